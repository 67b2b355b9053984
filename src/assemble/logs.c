#include "assemble/logs.h"

#include "assemble/notes.h"
#include "read/log/ranks.h"

#include <time.h>

/* Time zones are multiples of the first, up to the second. */
#define ZONE_STEP_S (30 * 60)
#define MAX_ZONE_S (14 * 60 * 60)
/* How long after the last record a wait can begin or an error be printed, and how long before. */
#define MAX_LATENESS_S 30
#define MAX_EARLINESS_S 10
#define LEAP_YEAR 72 /* since 1900 */

void rs_join_logs(struct rs_source *source)
{
    rs_log_lines lines = {0};
    const struct rs_format *format = NULL;
    RS_VEC_FOR (place, &source->origins) {
        struct rs_origin *origin = *place;
        /* A file's origin has its source's state, and those that are made here have none. */
        if (rs_is_log(origin->format) && origin->state != NULL) {
            format = origin->format;
            RS_VEC_APPEND(&lines, origin->job.log_lines.items, origin->job.log_lines.count);
            RS_VEC_FREE(&origin->job.log_lines);
            rs_move_notes(&origin->job, &source->notes);
        }
    }
    rs_logged_jobs jobs = rs_log_sort_into_jobs(&lines);
    RS_VEC_FREE(&lines);
    RS_VEC_FOR (job, &jobs) {
        struct rs_origin *origin = rs_source_add_origin(source, job->lines.items[0].file);
        origin->format = format;
        rs_log_make_job(job, &origin->job);
        rs_origin_update(origin);
    }
    RS_VEC_FREE(&jobs);
}

/* As rs_log_line.clock_s would read in UTC. */
static int64_t clock_of(int64_t ns)
{
    struct tm time = {0};
    gmtime_r(&(time_t){ns / RS_SECOND}, &time);
    time.tm_year = LEAP_YEAR;
    return timegm(&time) - timegm(&(struct tm){.tm_year = LEAP_YEAR, .tm_mday = 1});
}

/* Whether the job's trouble began, in some time zone, as the records end. */
static bool ends_together(const struct rs_job *log, struct rs_span span)
{
    int64_t wait_s = 0;
    RS_VEC_FOR (line, &log->log_lines) {
        wait_s = RS_MAX(wait_s, rs_log_wait_s(line));
        if (rs_log_shows_trouble(line) && line->clock_s != RS_UNKNOWN && !rs_span_is_empty(span)) {
            int64_t late_s = rs_log_seconds_between(clock_of(span.last_ns), line->clock_s) - wait_s + MAX_EARLINESS_S;
            return llabs(late_s) <= MAX_ZONE_S &&
                   (late_s + MAX_ZONE_S) % ZONE_STEP_S <= MAX_EARLINESS_S + MAX_LATENESS_S;
        }
    }
    return false;
}

static bool waits_in_same_op(const struct rs_rank *logged, const struct rs_process *process)
{
    RS_VEC_FOR (op, &(*RS_VEC_LAST(&process->pieces))->rank->ops) {
        const struct rs_op *waited = logged->ops.count > 0 ? RS_VEC_LAST(&logged->ops) : NULL;
        if (waited != NULL && op->state != RS_STATE_DONE && op->seq == waited->seq && op->kind == waited->kind) {
            return true;
        }
    }
    return false;
}

static bool is_only_the_kernels(const struct rs_job *log)
{
    RS_VEC_FOR (line, &log->log_lines) {
        if (rs_log_role_of(line->event) != RS_LOG_ROLE_KERNEL) {
            return false;
        }
    }
    return true;
}

/* Dumps of a job that never got through its set-up have no pid, operation or time to go by. */
static bool both_end_in_setup(const struct rs_recording *recording, const struct rs_job *log)
{
    if (recording->op_count > 0 || !rs_span_is_empty(recording->span) || log->ranks.count == 0 ||
        log->ranks.items[0]->who.world_size != recording->world_size) {
        return false;
    }
    RS_VEC_FOR (line, &log->log_lines) {
        if (line->event == RS_LOG_SETUP_TIMEOUT) {
            return true;
        }
    }
    return false;
}

bool rs_log_shows_run(const struct rs_job *log, const struct rs_recording *recording)
{
    if (rs_is_log(recording->format)) {
        return false;
    }
    struct rs_map slots = {0};
    bool differs = false;
    RS_VEC_FOR (rank, &log->ranks) {
        rs_map_put(&slots, (struct rs_key){.low = (*rank)->who.rank}, rank - log->ranks.items);
        differs |= recording->world_size != RS_UNKNOWN && (*rank)->who.world_size > recording->world_size;
    }
    bool shares_pid = false;
    bool shares_op = false;
    RS_VEC_FOR (process, &recording->processes) {
        const int64_t *slot = rs_map_find(&slots, (struct rs_key){.low = (*process)->who.rank});
        const struct rs_rank *logged = slot != NULL ? log->ranks.items[*slot] : NULL;
        if (logged != NULL && logged->who.pid != RS_UNKNOWN && (*process)->who.pid != RS_UNKNOWN) {
            shares_pid |= logged->who.pid == (*process)->who.pid;
            differs |= logged->who.pid != (*process)->who.pid;
        }
        shares_op |= logged != NULL && waits_in_same_op(logged, *process);
    }
    rs_map_free(&slots);
    return !differs && (shares_pid || shares_op || ends_together(log, recording->span) ||
                        both_end_in_setup(recording, log) || is_only_the_kernels(log));
}
