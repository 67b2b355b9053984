#include "read/kineto/amend.h"

#include <inttypes.h>
#include <stdio.h>

#define COPY_BYTES (32 * RS_KIB)
/* The pid, the devices, the label, the sort index and Seq. */
#define MAX_EDITS (RS_KINETO_DEVICE_ARGUMENTS + 4)

struct edit {
    struct rs_kineto_span span;
    char text[80];
};

struct amender {
    struct rs_kineto_amendment *amendment;
    const struct rs_kineto_trace *trace;
    struct rs_input *original;
    size_t next_op;
    int64_t gpu_rows;     /* the pids below this are those of GPUs, unless a host process has one too */
    struct rs_map shared; /* of such pids, with the tids of their host threads */
    struct edit edits[MAX_EDITS];
    size_t edit_count;
};

static void copy_until(struct amender *amender, int64_t offset)
{
    char buffer[COPY_BYTES];
    size_t length = 1;
    while (length > 0 && rs_input_offset(amender->original) < offset) {
        int64_t wanted = RS_MIN(offset - rs_input_offset(amender->original), COPY_BYTES);
        length = rs_input_read(amender->original, buffer, (size_t)wanted);
        amender->amendment->write(amender->amendment->context, buffer, length);
    }
}

RS_PRINTF(3, 4) static void add_edit(struct amender *amender, struct rs_kineto_span span, const char *format, ...)
{
    struct edit *edit = &amender->edits[amender->edit_count++];
    va_list arguments;
    va_start(arguments, format);
    edit->span = span;
    vsnprintf(edit->text, sizeof edit->text, format, arguments);
    va_end(arguments);
}

static int by_offset(const void *a, const void *b)
{
    return RS_COMPARE(((const struct edit *)a)->span.from, ((const struct edit *)b)->span.from);
}

static void make_edits(struct amender *amender)
{
    qsort(amender->edits, amender->edit_count, sizeof *amender->edits, by_offset);
    for (const struct edit *edit = amender->edits; edit < amender->edits + amender->edit_count; edit++) {
        copy_until(amender, edit->span.from);
        rs_input_skip(amender->original, edit->span.to - edit->span.from);
        amender->amendment->write(amender->amendment->context, edit->text, strlen(edit->text));
    }
    amender->edit_count = 0;
}

static void add_seq(struct amender *amender, const struct rs_kineto_event *event)
{
    const struct rs_kineto_trace *trace = amender->trace;
    struct rs_kineto_amendment *amendment = amender->amendment;
    while (amender->next_op < trace->ops.count && trace->ops.items[amender->next_op].offset < event->offset) {
        amender->next_op++;
    }
    const struct rs_kineto_comm *op = amender->next_op < trace->ops.count ? &trace->ops.items[amender->next_op] : NULL;
    if (op == NULL || op->offset != event->offset || event->has_seq || event->last_argument_end == 0) {
        return;
    }
    struct rs_kineto_span end = {event->last_argument_end, event->last_argument_end};
    int64_t inferred = rs_kineto_inferred_seq(amendment->corrections, trace, op);
    if (op->collective.seq != RS_UNKNOWN) {
        add_edit(amender, end, ", \"Seq\": %" PRId64, op->collective.seq);
        amendment->stated_seqs++;
    } else if (inferred != RS_UNKNOWN) {
        add_edit(amender, end, ", \"Seq\": %" PRId64 ", \"" RS_KINETO_SEQ_INFERRED "\": true", inferred);
        amendment->inferred_seqs++;
    }
}

/* Kineto names more rows than there are GPUs. Those of the CPUs' nodes go to the end, so that none collide. */
static int64_t true_row(const struct amender *amender, int64_t pid)
{
    int64_t row = pid - amender->amendment->device_offset;
    return row >= 0 ? row : row + amender->gpu_rows;
}

/* Flows and metadata do not say which side they are on, and in a container a process's id may be as low as a GPU's. */
static bool is_on_gpu_row(const struct amender *amender, const struct rs_kineto_event *event)
{
    int64_t pid = event->pid.value;
    if (pid < 0 || pid >= amender->gpu_rows || rs_kineto_is_host_range(event->category) ||
        event->category == RS_KINETO_RUNTIME || strcmp(event->label, "CPU") == 0) {
        return false;
    }
    return rs_kineto_on_gpu(event->category) ||
           rs_map_find(&amender->shared, (struct rs_key){(uint64_t)pid, (uint64_t)event->tid}) == NULL;
}

static void rename_row(struct amender *amender, const struct rs_kineto_event *event, int64_t row)
{
    /* What Kineto has added to a GPU's number, over the years, to sort it after the processes. */
    static const int64_t sort_bases[] = {0, 5000000, 0x1000000};
    if (rs_kineto_gpu_of_label(event->label) == event->pid.value) {
        add_edit(amender, event->label_span, "\"GPU %" PRId64 "\"", row);
    }
    for (size_t i = 0; i < RS_COUNT_OF(sort_bases) && strcmp(event->name, "process_sort_index") == 0; i++) {
        if (event->sort_index.value == sort_bases[i] + event->pid.value) {
            add_edit(amender, event->sort_index.span, "%" PRId64, sort_bases[i] + row);
        }
    }
}

static void renumber_devices(struct amender *amender, const struct rs_kineto_event *event)
{
    int32_t offset = amender->amendment->device_offset;
    if (is_on_gpu_row(amender, event)) {
        add_edit(amender, event->pid.span, "%" PRId64, true_row(amender, event->pid.value));
        if (event->phase == 'M') {
            rename_row(amender, event, true_row(amender, event->pid.value));
        }
    }
    for (size_t i = 0; i < RS_KINETO_DEVICE_ARGUMENTS && rs_kineto_on_gpu(event->category); i++) {
        if (event->devices[i].value >= offset) {
            add_edit(amender, event->devices[i].span, "%" PRId64, event->devices[i].value - offset);
        }
    }
}

static const char *visit(void *context, const struct rs_kineto_event *event)
{
    struct amender *amender = context;
    if (event->category == RS_KINETO_KERNEL) {
        add_seq(amender, event);
    }
    if (amender->amendment->device_offset > 0) {
        renumber_devices(amender, event);
    }
    make_edits(amender);
    return NULL;
}

static bool wants_kernels(RS_UNUSED void *context, enum rs_kineto_category category, RS_UNUSED const char *name)
{
    return category == RS_KINETO_KERNEL;
}

static void find_gpu_rows(struct amender *amender)
{
    amender->gpu_rows = amender->trace->gpu_rows;
    RS_VEC_FOR (thread, &amender->trace->threads) {
        amender->gpu_rows = RS_MAX(amender->gpu_rows, thread->device + 1);
        if (!thread->on_gpu) {
            rs_map_put(&amender->shared, (struct rs_key){(uint64_t)thread->pid, (uint64_t)thread->tid}, true);
        }
    }
}

static void rewrite(struct amender *amender, struct rs_input *scanned)
{
    int32_t offset = amender->amendment->device_offset;
    struct rs_kineto_header header = rs_kineto_blank_header();
    struct rs_json json;
    rs_json_open(&json, scanned);
    find_gpu_rows(amender);
    if (offset > 0 && rs_json_peek(&json) == RS_JSON_OBJECT) {
        struct rs_kineto_span inside = {rs_json_offset(&json) + 1, rs_json_offset(&json) + 1};
        add_edit(amender, inside, "\"" RS_KINETO_DEVICE_OFFSET "\": %d,", offset);
        make_edits(amender);
    }
    rs_kineto_walk(&json, &header, &(struct rs_kineto_visitor){amender, offset > 0 ? NULL : wants_kernels, visit});
    copy_until(amender, INT64_MAX);
    rs_kineto_free_header(&header);
    rs_map_free(&amender->shared);
    rs_json_close(&json);
}

static bool survey(const char *path, struct rs_kineto_trace *trace, struct rs_error *error)
{
    struct rs_input *input = rs_input_open(path, error);
    struct rs_json json;
    if (input == NULL) {
        return false;
    }
    rs_json_open(&json, input);
    rs_kineto_read_trace(&json, RS_KEEP_NO_COMPUTE, trace);
    rs_json_close(&json);
    bool is_bomb = rs_input_is_bomb(input);
    if (is_bomb) {
        rs_fail(error, "%s: %s", path, rs_input_problem(input));
        rs_kineto_free_trace(trace);
    }
    rs_input_close(input);
    return !is_bomb;
}

bool rs_kineto_amend(struct rs_kineto_amendment *amendment, struct rs_error *error)
{
    struct rs_kineto_trace trace;
    if (!survey(amendment->path, &trace, error)) {
        return false;
    }
    struct amender amender = {amendment, &trace, rs_input_open(amendment->path, error)};
    struct rs_input *scanned = amender.original != NULL ? rs_input_open(amendment->path, error) : NULL;
    bool opened = scanned != NULL;
    if (opened) {
        amendment->device_offset = rs_kineto_device_offset(amendment->corrections, &trace, amendment->path);
        rewrite(&amender, scanned);
    }
    rs_input_close(scanned);
    rs_input_close(amender.original);
    rs_kineto_free_trace(&trace);
    return opened;
}
