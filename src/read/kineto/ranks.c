#include "read/kineto/ranks.h"

#include "base/intern.h"
#include "read/kineto/ops.h"
#include "read/kineto/samples.h"
#include "read/profile/annotations.h"
#include "read/profile/kernel_names.h"

#include <string.h>

enum slot_key {
    BY_NUMBER,
    BY_PID
};

struct rank_builder {
    struct rs_document *document;
    const struct rs_kineto_trace *trace;
    struct rs_rank **of_thread; /* NULL for a thread of a merged file that is nobody's */
    struct rs_map slots;
};

static struct rs_rank *add_rank(const struct rank_builder *builder, int32_t number)
{
    const struct rs_kineto_trace *trace = builder->trace;
    const struct rs_kineto_header *header = &trace->header;
    struct rs_rank *rank = rs_job_add_rank(builder->document->job);
    rank->path = builder->document->path;
    rank->source = RS_KINETO_READER_NAME;
    rank->listed_devices = header->listed_devices;
    rank->who.rank = number;
    rank->who.world_size = header->world_size > number ? header->world_size : RS_UNKNOWN;
    rank->who.host = !trace->merged || number == header->rank ? header->host : NULL;
    rank->who.gpu_name = header->gpu_name;
    rank->who.began_ns = rs_kineto_unix_ns(trace, trace->began_ns);
    if (header->nccl_version != NULL) {
        rank->who.library = rs_intern_format("%s %s", trace->from_rocm ? "RCCL" : "NCCL", header->nccl_version);
    }
    return rank;
}

static struct rs_rank *find_rank(struct rank_builder *builder, struct rs_key key, int32_t number)
{
    struct rs_job *job = builder->document->job;
    size_t slot = (size_t)*rs_map_put(&builder->slots, key, (int64_t)job->ranks.count);
    return slot < job->ranks.count ? job->ranks.items[slot] : add_rank(builder, number);
}

/* Beside NCCL's kernels, gloo is only a side channel of the same process. */
static bool makes_a_rank(const struct rs_kineto_trace *trace, const struct rs_kineto_thread *thread)
{
    return thread->has_ops && (thread->on_gpu || !trace->saw_kernel);
}

/* A file that states no rank may still hold several, each with operations in a process or on a GPU of its own. */
static struct rs_rank *find_owner(struct rank_builder *builder, const struct rs_kineto_thread *thread)
{
    const struct rs_job *job = builder->document->job;
    int32_t number = builder->trace->merged ? thread->merged_rank : builder->trace->header.rank;
    if (number != RS_UNKNOWN) {
        return find_rank(builder, (struct rs_key){BY_NUMBER, (uint64_t)number}, number);
    }
    struct rs_key process = {BY_PID, (uint64_t)thread->pid};
    if (makes_a_rank(builder->trace, thread) || job->ranks.count == 0 ||
        rs_map_find(&builder->slots, process) != NULL) {
        return find_rank(builder, process, RS_UNKNOWN);
    }
    return thread->has_ops || job->ranks.count == 1 ? job->ranks.items[0] : NULL;
}

static void learn_thread(const struct rs_kineto_trace *trace, const struct rs_kineto_thread *thread,
                         struct rs_identity *who)
{
    if (thread->on_gpu && who->device == RS_UNKNOWN && thread->device != RS_UNKNOWN) {
        int32_t taken = trace->header.device_offset;
        who->device = thread->device;
        who->raw_device = taken > 0 ? thread->device + taken : trace->from_rocm ? thread->device : RS_UNKNOWN;
    } else if (!thread->on_gpu && !trace->merged && thread->pid > 0 && thread->pid <= INT32_MAX) {
        who->pid = (int32_t)thread->pid;
    }
}

/* The GPU on which a rank communicates is its own, so those threads go first. */
static void add_ranks(struct rank_builder *builder)
{
    const struct rs_kineto_trace *trace = builder->trace;
    for (int pass = 0; pass < 2; pass++) {
        RS_VEC_FOR (thread, &trace->threads) {
            bool first = makes_a_rank(trace, thread);
            struct rs_rank *rank = first == (pass == 0) ? find_owner(builder, thread) : NULL;
            if (rank != NULL) {
                builder->of_thread[thread - trace->threads.items] = rank;
                learn_thread(trace, thread, &rank->who);
            }
        }
    }
    if (builder->document->job->ranks.count == 0) {
        add_rank(builder, trace->header.rank);
    }
}

static bool is_in_default_group(const struct rs_kineto_comm *call)
{
    return call->collective.group_description != NULL && strcmp(call->collective.group_description, "default_pg") == 0;
}

/* Where a collective has no root or peer, its "Rank" is the caller's own place in the group. */
static int32_t rank_in_call(const struct rs_kineto_comm *call, int64_t *filled_ranks)
{
    const struct rs_kineto_collective *collective = &call->collective;
    if (!rs_kind_synchronises(call->named.kind) || collective->subject < 0) {
        return RS_UNKNOWN;
    }
    if (is_in_default_group(call)) {
        return rs_kineto_as_rank(collective->subject);
    }
    if (collective->group_ranks == NULL) {
        return RS_UNKNOWN;
    }
    struct rs_torch_ranks members = rs_torch_parse_ranks(collective->group_ranks);
    rs_torch_complete_ranks(&members, RS_UNKNOWN, filled_ranks);
    int32_t rank =
        (size_t)collective->subject < members.ranks.count ? members.ranks.items[collective->subject] : RS_UNKNOWN;
    RS_VEC_FREE(&members.ranks);
    return rank;
}

/* An on-demand trace states as its rank the "Rank" of a kernel in the default group, even if that is a root or peer. */
static void doubt_stated_rank(struct rs_kineto_trace *trace)
{
    RS_VEC_FOR (call, &trace->calls) {
        bool names_another = rs_kind_has_root(call->named.kind) || rs_kind_has_peer(call->named.kind);
        if (names_another && is_in_default_group(call) && call->collective.subject == trace->header.rank) {
            trace->header.rank = RS_UNKNOWN;
        }
    }
}

static void infer_rank_from_calls(const struct rank_builder *builder)
{
    struct rs_job *job = builder->document->job;
    struct rs_identity *who = &job->ranks.items[0]->who;
    if (job->ranks.count > 1 || who->rank != RS_UNKNOWN) {
        return;
    }
    int64_t filled_ranks = 0;
    RS_VEC_FOR (call, &builder->trace->calls) {
        who->rank = rank_in_call(call, &filled_ranks);
        if (who->rank != RS_UNKNOWN) {
            who->rank_source = RS_RANK_COMMUNICATOR;
            rs_job_note(job, RS_NOTE_INFO,
                        "a trace that does not state its rank has it inferred from its collectives' arguments");
            return;
        }
    }
}

static void add_ops(const struct rank_builder *builder)
{
    struct rs_kineto_ops ops = {.trace = builder->trace, .job = builder->document->job};
    rs_kineto_begin_ops(&ops);
    RS_VEC_FOR (op, &builder->trace->ops) {
        rs_kineto_add_op(&ops, builder->of_thread[op->thread], op);
    }
    rs_kineto_end_ops(&ops);
}

static void add_work(const struct rank_builder *builder, const struct rs_kineto_work *work)
{
    const struct rs_kineto_trace *trace = builder->trace;
    if (builder->of_thread[work->thread] != NULL) {
        RS_VEC_PUSH(&builder->of_thread[work->thread]->compute,
                    (struct rs_compute){rs_kineto_unix_ns(trace, work->start_ns),
                                        rs_kineto_unix_ns(trace, work->end_ns), work->name,
                                        trace->threads.items[work->thread].label, work->kind});
    }
}

/* The GPU's kernels and copies; in a trace without a GPU, each thread's outermost operators. */
static void add_compute(const struct rank_builder *builder, struct rs_kineto_trace *trace)
{
    RS_VEC_FOR (work, &trace->work) {
        add_work(builder, work);
    }
    if (trace->saw_kernel) {
        return;
    }
    const struct rs_kineto_work *outer = NULL;
    RS_VEC_SORT(&trace->operators, rs_kineto_work_order);
    RS_VEC_FOR (work, &trace->operators) {
        if (outer == NULL || outer->thread != work->thread || work->end_ns > outer->end_ns) {
            outer = work;
            add_work(builder, work);
        }
    }
}

static void add_annotations(const struct rank_builder *builder)
{
    const struct rs_kineto_trace *trace = builder->trace;
    RS_VEC_FOR (range, &trace->annotations) {
        if (builder->of_thread[range->thread] != NULL) {
            rs_profile_add_range(builder->of_thread[range->thread], range->name,
                                 rs_kineto_unix_ns(trace, range->start_ns), rs_kineto_unix_ns(trace, range->end_ns));
        }
    }
    RS_VEC_FOR (rank, &builder->document->job->ranks) {
        rs_profile_finish_ranges(*rank);
    }
}

/* These name no file, so that a thousand ranks make one note. */
static void note_what_is_unseen(const struct rs_kineto_trace *trace, struct rs_job *job)
{
    rs_note_bypass(job, trace->bypass_count, trace->bypass_name);
    if (trace->ops.count == 0 && trace->calls.count > 0) {
        rs_job_note(job, RS_NOTE_INFO, "the host called collectives that ran no kernel: %s",
                    trace->saw_kernel ? "a group of one rank needs none"
                                      : "profile with ProfilerActivity.CUDA to record the GPU's side");
    }
}

void rs_kineto_add_ranks(struct rs_document *document, struct rs_kineto_trace *trace)
{
    struct rank_builder builder = {document, trace, rs_alloc(trace->threads.count, sizeof *builder.of_thread)};
    if (trace->header.is_on_demand) {
        doubt_stated_rank(trace);
    }
    add_ranks(&builder);
    infer_rank_from_calls(&builder);
    add_ops(&builder);
    add_compute(&builder, trace);
    add_annotations(&builder);
    if (trace->frames.count > 0 && document->job->ranks.count == 1) {
        rs_kineto_sample_frames(trace, document->job->ranks.items[0]);
    }
    note_what_is_unseen(trace, document->job);
    if (trace->header.has_too_many_ranks) {
        rs_job_note(document->job, RS_NOTE_DOUBT, "%s: ignored its world size, which is over the limit of %d",
                    document->path, RS_MAX_RANKS);
    }
    rs_map_free(&builder.slots);
    free(builder.of_thread);
}
