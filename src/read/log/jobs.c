/*
 * A file is cut wherever a launch may have begun. Each part then joins the latest job that it does not contradict, so
 * the logs of several hosts make one job whether they are in one file or many.
 */
#include "read/log/jobs.h"

#include "base/hash.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/order.h"
#include "base/text.h"

/* Failures of one job lie within the longest usual timeout, and half as much again. */
#define MAX_FAILURE_SPREAD_S (45 * 60)
#define MIN_JOB_ID_DIGITS 4
#define MAX_JOBS_TRIED 64

enum claim {
    PID_OF_RANK,
    ERROR_OF_RANK,
};

/* A job, or a part of a file, with what another must agree with to be of the same job. */
struct job_part {
    struct rs_logged_job job;
    struct rs_map claims;
    int64_t size; /* of its largest communicator, or 0 */
    int64_t highest_rank;
    bool has_failure_clock;
    size_t number;
};

typedef RS_VEC(struct job_part) groups;

/* As in "slurm-4711.out" or "train_4711.err". */
static const char *job_id_in(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (strstr(path, ".out") == NULL && strstr(path, ".err") == NULL) {
        return NULL;
    }
    for (const char *at = slash != NULL ? slash : path; (at = strpbrk(at, "-_")) != NULL;) {
        size_t digits = strspn(++at, "0123456789");
        if (digits >= MIN_JOB_ID_DIGITS && at[digits] == '.') {
            return rs_intern_bytes(at, digits);
        }
    }
    return NULL;
}

static void add_claims(struct job_part *part, const struct rs_log_line *line)
{
    if (line->event == RS_LOG_JOINED && line->count == part->size && line->pid != RS_UNKNOWN) {
        rs_map_put(&part->claims, (struct rs_key){PID_OF_RANK, line->comm_rank}, line->pid);
    } else if (line->event == RS_LOG_EXIT && line->rank != RS_UNKNOWN && line->pid != RS_UNKNOWN) {
        rs_map_put(&part->claims, (struct rs_key){PID_OF_RANK, line->rank}, line->pid);
    } else if (rs_log_is_error(line->event) && line->rank != RS_UNKNOWN) {
        uint64_t error = rs_hash_mix(rs_log_hash(line->event, line->seq), line->clock_s);
        rs_map_put(&part->claims, (struct rs_key){ERROR_OF_RANK, line->rank}, (int64_t)error);
    }
}

static void describe(struct job_part *part)
{
    RS_VEC_FOR (line, &part->job.lines) {
        bool gives_size = line->event == RS_LOG_JOINED || line->event == RS_LOG_RAS_REPORT;
        part->size = gives_size ? RS_MAX(part->size, line->count) : part->size;
        part->highest_rank = RS_MAX(part->highest_rank, line->rank);
        if (line->clock_s != RS_UNKNOWN && !part->has_failure_clock) {
            part->job.trouble_s = line->clock_s;
            part->has_failure_clock = rs_log_shows_trouble(line);
        }
    }
    RS_VEC_FOR (line, &part->job.lines) {
        add_claims(part, line);
    }
}

static bool exceeds(const struct job_part *a, const struct job_part *b)
{
    return b->size > 0 && (a->size > b->size || a->highest_rank >= b->size);
}

static bool agrees(const struct job_part *job, const struct job_part *part)
{
    bool are_dated = job->has_failure_clock && part->has_failure_clock;
    bool has_one_id = job->job.id != NULL && job->job.id == part->job.id;
    if (job->job.attempt != part->job.attempt || (job->job.id != NULL && part->job.id != NULL && !has_one_id) ||
        (are_dated && llabs(rs_log_seconds_between(job->job.trouble_s, part->job.trouble_s)) > MAX_FAILURE_SPREAD_S)) {
        return false;
    }
    /* Standard output and error of one Slurm job. */
    if (has_one_id && RS_VEC_LAST(&job->job.lines)->file != part->job.lines.items[0].file) {
        return true;
    }
    for (size_t i = 0; i < part->claims.capacity; i++) {
        const struct rs_map_entry *claim = &part->claims.entries[i];
        const int64_t *known = claim->used ? rs_map_find(&job->claims, claim->key) : NULL;
        if (known != NULL && *known != claim->value) {
            return false;
        }
    }
    return !exceeds(job, part) && !exceeds(part, job);
}

static void merge(struct job_part *job, struct job_part *part)
{
    RS_VEC_APPEND(&job->job.lines, part->job.lines.items, part->job.lines.count);
    for (size_t i = 0; i < part->claims.capacity; i++) {
        if (part->claims.entries[i].used) {
            rs_map_put(&job->claims, part->claims.entries[i].key, part->claims.entries[i].value);
        }
    }
    if (!job->has_failure_clock && part->job.trouble_s != RS_UNKNOWN) {
        job->job.trouble_s = part->job.trouble_s;
        job->has_failure_clock = part->has_failure_clock;
    }
    job->job.id = job->job.id != NULL ? job->job.id : part->job.id;
    job->size = RS_MAX(job->size, part->size);
    job->highest_rank = RS_MAX(job->highest_rank, part->highest_rank);
    RS_VEC_FREE(&part->job.lines);
    rs_map_free(&part->claims);
}

/* Leaves the part empty, for the lines that follow. */
static void place(groups *jobs, struct job_part *part)
{
    if (part->job.lines.count == 0) {
        return;
    }
    describe(part);
    size_t tried = 0;
    size_t most = RS_MIN(jobs->count, MAX_JOBS_TRIED);
    while (tried < most && !agrees(RS_VEC_LAST(jobs) - tried, part)) {
        tried++;
    }
    if (tried < most) {
        merge(RS_VEC_LAST(jobs) - tried, part);
    } else {
        part->number = jobs->count;
        RS_VEC_PUSH(jobs, *part);
    }
    *part = (struct job_part){.job = {.attempt = part->job.attempt, .id = part->job.id, .trouble_s = RS_UNKNOWN}};
}

static int by_age(const void *left, const void *right)
{
    const struct job_part *a = left;
    const struct job_part *b = right;
    const int orders[] = {RS_COMPARE(a->job.trouble_s, b->job.trouble_s), RS_COMPARE(a->number, b->number)};
    return RS_FIRST_ORDER(orders);
}

/* A later part of a file that has no clock is no older than the part before it. */
static void sort_by_age(groups *jobs)
{
    for (size_t i = 1; i < jobs->count; i++) {
        struct rs_logged_job *job = &jobs->items[i].job;
        const struct rs_logged_job *before = &jobs->items[i - 1].job;
        if (job->lines.items[0].file == before->lines.items[0].file) {
            job->trouble_s = job->trouble_s != RS_UNKNOWN ? job->trouble_s : before->trouble_s;
        }
    }
    RS_VEC_SORT(jobs, by_age);
}

static bool begins_a_launch(const struct rs_log_line *line)
{
    return line->event == RS_LOG_LAUNCHED || line->event == RS_LOG_ADDRESS || line->event == RS_LOG_JOINED;
}

static void cut_files(const rs_log_lines *lines, groups *jobs, rs_log_lines *kernel)
{
    struct job_part part = {0};
    const char *file = NULL;
    bool has_ended = false;
    bool is_restarting = false;
    RS_VEC_FOR (line, lines) {
        enum rs_log_role role = rs_log_role_of(line->event);
        if (line->file != file) {
            place(jobs, &part);
            file = line->file;
            part = (struct job_part){.job = {.id = job_id_in(file), .trouble_s = RS_UNKNOWN}};
            has_ended = is_restarting = false;
        }
        /* Each host's launcher says that it restarts, and may stop its workers after another has said so. */
        bool restarts = line->event == RS_LOG_RESTART && !is_restarting;
        if (restarts || (has_ended && begins_a_launch(line))) {
            place(jobs, &part);
            part.job.attempt += restarts;
            has_ended = false;
        }
        is_restarting = restarts || (is_restarting && role == RS_LOG_ROLE_LAUNCHER && line->event != RS_LOG_FIRST_EXIT);
        has_ended |= role == RS_LOG_ROLE_LAUNCHER && !is_restarting;
        if (!is_restarting || line->event != RS_LOG_STOPPING) {
            RS_VEC_PUSH(role == RS_LOG_ROLE_KERNEL ? kernel : &part.job.lines, *line);
        }
    }
    place(jobs, &part);
}

rs_logged_jobs rs_log_sort_into_jobs(const rs_log_lines *lines)
{
    groups found = {0};
    rs_log_lines kernel = {0};
    cut_files(lines, &found, &kernel);
    sort_by_age(&found);
    if (found.count == 0 && kernel.count > 0) {
        RS_VEC_PUSH(&found, (struct job_part){.job.trouble_s = RS_UNKNOWN});
    }
    rs_logged_jobs jobs = {0};
    RS_VEC_FOR (group, &found) {
        if (RS_VEC_LAST(&found) - group < MAX_JOBS_TRIED) {
            RS_VEC_APPEND(&group->job.lines, kernel.items, kernel.count);
        }
        RS_VEC_PUSH(&jobs, group->job);
        rs_map_free(&group->claims);
    }
    RS_VEC_FREE(&found);
    RS_VEC_FREE(&kernel);
    return jobs;
}
