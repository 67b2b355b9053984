#include "plugin/torch_api.h"

#include "base/hash.h"
#include "base/secrets.h"
#include "plugin/collect/collector.h"
#include "plugin/facts/table.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/lifecycle.h"
#include "plugin/table/tables.h"

#include <signal.h>
#include <string.h>
#include <wchar.h>

#define KNOWN_CALLS 4096
#define LONGEST_NAME 256
#define LONGEST_MESSAGE 500
#define LONGEST_LIST (16 * RS_KIB)
/* Python collects its youngest objects many times a step, in far less than this. */
#define SHORTEST_COLLECTION_NS RS_MS

static char *copy_of(const char *text, size_t most)
{
    return text != NULL ? strndup(text, most) : NULL;
}

static int64_t unix_time(int64_t monotonic_ns)
{
    return monotonic_ns >= 0 ? rs_to_unix(monotonic_ns) : RS_NO_TIME;
}

static uint64_t add_record(enum rs_kind_id kind, union rs_any_record record, enum rs_fact_end end)
{
    return rs_fact_begin(&(struct rs_program_fact){RS_FACT_RECORD, &rs_kinds[kind], .record = record}, end);
}

static bool is_on(void)
{
    return RS_LOAD(rs_tables.details) != 0;
}

/* A later handler may call this one as the one before it, and must not be run again by the raise. */
static void flush_and_abort(int number)
{
    if (rs_plugin_is_running()) {
        rs_collector_flush_in_handler();
    }
    signal(number, SIG_DFL);
    raise(number);
}

/* gloo aborts the process that receives more than it expects, and the calls that show the mismatch would be lost. */
static void flush_on_abort(void)
{
    struct sigaction present;
    if (sigaction(SIGABRT, NULL, &present) == 0 && present.sa_handler == SIG_DFL) {
        sigaction(SIGABRT, &(struct sigaction){.sa_handler = flush_and_abort}, NULL);
    }
}

void rankscope_start(void)
{
    rs_plugin_start();
    flush_on_abort();
}

void rankscope_flush(void)
{
    if (rs_plugin_is_running()) {
        rs_collector_flush(false);
    }
}

void rankscope_warn(const char *message)
{
    RS_WARN_ONCE("%s", message);
}

void rankscope_end(uint64_t handle, int end)
{
    rs_fact_end(handle, end);
    /* The launcher may be about to stop this process. */
    if (end == RS_FACT_FAILED && rs_plugin_is_running()) {
        rs_collector_flush_soon();
    }
}

uint64_t rankscope_rank(int32_t rank, int32_t world_size)
{
    struct rs_rank_fact fact = {rs_sane_rank(rank),
                                world_size > 0 && world_size <= RS_MAX_RANKS ? world_size : RS_UNKNOWN};
    uint64_t handle = rs_fact_begin(&(struct rs_program_fact){RS_FACT_RANK, .rank = fact}, RS_FACT_LASTS);
    rs_wakeup_send(&rs_tables.wakeup);
    return handle;
}

uint64_t rankscope_group(const char *id, const char *name, int32_t rank, int32_t size)
{
    struct rs_membership membership = {copy_of(id, LONGEST_NAME), copy_of(name, LONGEST_NAME), rs_sane_rank(rank),
                                       RS_MIN(size, RS_MAX_RANKS)};
    return rs_fact_begin(&(struct rs_program_fact){RS_FACT_GROUP, .group = {membership}}, RS_FACT_LASTS);
}

int rankscope_kind(const char *name)
{
    return rs_name_id(RS_NAMES_OP, name);
}

int rankscope_dtype(const char *name)
{
    return rs_name_id(RS_NAMES_DTYPE, name);
}

/* Calls are told apart by a hash, so a process has no more than KNOWN_CALLS new ones however its sizes vary. */
static bool is_new_call(const struct rs_op_fact *op)
{
    static _Atomic bool known[KNOWN_CALLS];
    uint64_t hash = rs_hash_mix(rs_hash_mix(rs_hash_mix(0, op->group), op->kind), op->dtype);
    _Atomic bool *is_known = &known[rs_hash_mix(hash, op->kind == RS_OP_ALL_TO_ALL ? 0 : op->bytes) % KNOWN_CALLS];
    return !RS_LOAD(*is_known) && !atomic_exchange(is_known, true);
}

uint64_t rankscope_op(const struct rankscope_op *call)
{
    struct rs_op_fact op = {
        .group = call->group,
        .seq = call->seq,
        .bytes = call->bytes >= 0 ? RS_MIN(call->bytes, RS_MAX_BYTES) : RS_UNKNOWN,
        .received_bytes = RS_MIN(call->received_bytes, RS_MAX_BYTES),
        .peer = rs_sane_rank((int32_t)call->peer),
        .kind = (uint8_t)call->kind,
        .dtype = (uint8_t)call->dtype,
    };
    uint64_t handle =
        is_on() ? rs_fact_begin(&(struct rs_program_fact){RS_FACT_OP, .op = op}, RS_FACT_LASTS) : RS_NO_FACT;
    /* A wrong call can abort a peer, and the launcher then kills this process before the next timed write. */
    if (handle != RS_NO_FACT && is_new_call(&op) && rs_plugin_is_running()) {
        rs_collector_flush_soon();
    }
    return handle;
}

void rankscope_step(void)
{
    static _Atomic int64_t last_end_ns = RS_NO_TIME;
    static _Atomic int64_t steps;
    int64_t end_ns = rs_to_unix(rs_monotonic_ns());
    struct rs_step step = {atomic_exchange(&last_end_ns, end_ns), end_ns, steps++};
    if (is_on()) {
        add_record(RS_KIND_step, (union rs_any_record){.step = step}, RS_FACT_ENDED);
    }
}

uint64_t rankscope_activity(const char *kind, const char *name, int64_t number, const char *members)
{
    if (!is_on()) {
        return RS_NO_FACT;
    }
    struct rs_activity activity = {rs_to_unix(rs_monotonic_ns()), RS_NO_TIME, .name = copy_of(name, LONGEST_NAME),
                                   .number = number};
    /* Half a list would name too few. */
    activity.members = members != NULL && strlen(members) < LONGEST_LIST ? strdup(members) : NULL;
    for (int i = 0; i < RS_ACTIVITY_KINDS; i++) {
        activity.kind = strcmp(kind, rs_activity_kind_names[i]) == 0 ? i : activity.kind;
    }
    return add_record(RS_KIND_activity, (union rs_any_record){.activity = activity}, RS_FACT_LASTS);
}

void rankscope_collecting(const wchar_t *phase, const void *statistics RS_UNUSED)
{
    /* Python runs one collection at a time. */
    static int64_t start_ns;
    int64_t now_ns = rs_monotonic_ns();
    if (wcscmp(phase, L"start") == 0) {
        start_ns = now_ns;
    } else if (start_ns != 0 && now_ns - start_ns >= SHORTEST_COLLECTION_NS && is_on()) {
        struct rs_activity activity = {rs_to_unix(start_ns), rs_to_unix(now_ns), RS_ACTIVITY_GARBAGE_COLLECTION,
                                       .number = RS_UNKNOWN};
        add_record(RS_KIND_activity, (union rs_any_record){.activity = activity}, RS_FACT_ENDED);
    }
}

void rankscope_failure(const char *exception, const char *message, const char *stack)
{
    /* Masked before it is cut, since the start of a key may not look like one. */
    char *masked = copy_of(message, LONGEST_LIST);
    if (masked != NULL) {
        rs_mask_secrets(masked);
        masked[strnlen(masked, LONGEST_MESSAGE)] = '\0';
    }
    struct rs_failure failure = {rs_to_unix(rs_monotonic_ns()), RS_UNKNOWN, copy_of(exception, LONGEST_NAME), masked,
                                 copy_of(stack, LONGEST_LIST)};
    add_record(RS_KIND_failure, (union rs_any_record){.failure = failure}, RS_FACT_ENDED);
}

void rankscope_termination(int32_t pid, int32_t rank, int32_t exit_code, int32_t parent_signal, int64_t start_ns,
                           int64_t stopped_ns)
{
    struct rs_termination termination = {
        .end_ns = rs_to_unix(rs_monotonic_ns()),
        .role = RS_PROCESS_WORKER,
        .start_ns = unix_time(start_ns),
        .host = copy_of(rs_this_process.host, LONGEST_NAME),
        .pid = pid,
        .rank = rs_sane_rank(rank),
        .status = exit_code >= 0 ? exit_code : RS_UNKNOWN,
        .signal = exit_code < 0 ? -exit_code : RS_UNKNOWN,
        .parent_signal = parent_signal,
        .stopped_ns = unix_time(stopped_ns),
    };
    add_record(RS_KIND_termination, (union rs_any_record){.termination = termination}, RS_FACT_ENDED);
}
