#include "read/kineto/kineto.h"

#include "read/kineto/devices.h"
#include "read/kineto/ranks.h"
#include "read/profile/ranks.h"
#include "read/profile/times.h"

/* Kineto rounds the base of its times down to a multiple of this. */
#define BASE_PERIOD_NS (7889238 * RS_SECOND)
#define SAME_RUN_NS (600 * RS_SECOND)
#define MOST_JOINED_TRACES 16384

/* With many groups or devices listed first, the events may begin after the head. */
static bool recognises(const char *head, size_t length)
{
    size_t space = 0;
    while (space < length && head[space] != '\0' && strchr(" \t\r\n", head[space]) != NULL) {
        space++;
    }
    if (space == length || (head[space] != '{' && head[space] != '[')) {
        return false;
    }
    if (head[space] == '[') {
        return rs_head_has(head, length, "\"ph\"") && rs_head_has(head, length, "\"pid\"") &&
               !rs_head_has(head, length, "\"seq_num\"");
    }
    return rs_head_has(head, length, "\"" RS_KINETO_EVENTS "\"") || rs_head_has(head, length, "\"distributedInfo\"") ||
           rs_head_has(head, length, "\"deviceProperties\"");
}

static bool read_trace(struct rs_json *json, struct rs_document *document, struct rs_error *error)
{
    struct rs_kineto_trace trace;
    rs_kineto_read_trace(json, document->options->keep_compute, &trace);
    bool usable = trace.saw_host || trace.threads.count > 0 || trace.header.rank != RS_UNKNOWN;
    if (usable) {
        rs_kineto_add_ranks(document, &trace);
    } else {
        const char *problem = rs_input_problem(document->input);
        problem = problem != NULL ? problem : json->damage.cut_off ? "it is cut off" : json->damage.first_cause;
        rs_fail(error, "%s: no event of PyTorch's profiler was found in this trace%s%s", document->path,
                problem != NULL ? "; " : "", problem != NULL ? problem : "");
    }
    rs_kineto_free_trace(&trace);
    return usable;
}

static void move_ranks(struct rs_job *job, struct rs_job *from)
{
    RS_VEC_APPEND(&job->ranks, from->ranks.items, from->ranks.count);
    from->ranks.count = 0;
    RS_VEC_FOR (roster, &from->rosters) {
        rs_job_add_roster(job, roster->id, roster->ranks.items, roster->ranks.count);
    }
    RS_VEC_FOR (note, &from->notes) {
        rs_job_note(job, note->kind, "%s", note->text);
    }
    rs_job_free(from);
}

/* Several may have been joined, as by cat. Each is read as if it were alone. */
static bool read_traces(struct rs_document *document, struct rs_error *error)
{
    struct rs_json json;
    rs_json_open(&json, document->input);
    bool is_read = read_trace(&json, document, error);
    for (size_t count = 1; count < MOST_JOINED_TRACES && rs_kineto_at_trace(&json); count++) {
        struct rs_job job = {0};
        rs_json_resume(&json, "");
        if (read_trace(&json, &(struct rs_document){document->path, document->input, document->options, &job}, error)) {
            is_read = true;
        } else {
            rs_job_note(&job, RS_NOTE_DOUBT, "%s: passed over JSON that follows a trace", document->path);
        }
        move_ranks(document->job, &job);
    }
    if (rs_kineto_at_trace(&json)) {
        is_read = rs_fail(error, "%s: it is more than %d traces joined, which is the limit", document->path,
                          MOST_JOINED_TRACES);
    }
    rs_json_note_damage(&json, document->job, document->path, "event");
    rs_json_close(&json);
    return is_read;
}

static void finish(struct rs_job *job, const struct rs_read_options *options)
{
    rs_kineto_settle_devices(job, options);
    rs_profile_number_ranks(job, options);
}

const struct rs_reader rs_reader_kineto = {
    .name = RS_KINETO_READER_NAME,
    .recognises = recognises,
    .read = read_traces,
    .finish = finish,
};

bool rs_kineto_restore_base(struct rs_rank *rank, int64_t peer_ns)
{
    int64_t first_ns = rank->ops.count > 0 ? rank->ops.items[0].start_ns : RS_NO_TIME;
    if (first_ns == RS_NO_TIME || first_ns > BASE_PERIOD_NS + SAME_RUN_NS || peer_ns < RS_EARLIEST_UNIX_NS) {
        return false;
    }
    int64_t base_ns = (peer_ns - first_ns + BASE_PERIOD_NS / 2) / BASE_PERIOD_NS * BASE_PERIOD_NS;
    if (llabs(base_ns + first_ns - peer_ns) > SAME_RUN_NS) {
        return false;
    }
    rs_profile_shift_times(rank, base_ns);
    return true;
}
