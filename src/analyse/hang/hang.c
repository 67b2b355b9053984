#include "analyse/hang/hang.h"

#include "analyse/hang/log/weigh.h"
#include "analyse/hang/precheck.h"
#include "analyse/hang/search.h"
#include "analyse/hang/silence.h"
#include "analyse/hang/thresholds.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

/* How the names of the Flight Recorder's readers begin. */
#define DUMP_READERS "flight"
#define LOOK_AGAIN "Look again later, or with a lower --hang-after, with records from every rank."

/* A follower looks often, so while a job runs it searches only a wait that rules out `healthy`. */
static bool needs_search(const struct rs_precheck *precheck, const struct rs_job *job, const struct rs_endings *endings)
{
    bool may_hide_death = !job->is_running && precheck->wait_ns >= RS_MIN_WAIT_NS;
    return precheck->may_be_stuck || precheck->was_aborted || precheck->is_in_setup || endings->has_failed ||
           (precheck->unfinished > 0 && !precheck->has_heartbeats) || may_hide_death ||
           rs_precheck_has_odd_wait(precheck);
}

/* The first error in communication, or NULL. If most ranks had one, in a wait that is not on record, the rest are
 * suspects. */
static const struct rs_ending *find_comm_error(const struct rs_job *job, const struct rs_endings *endings,
                                               rs_rank_set *suspects)
{
    const struct rs_ending *error = NULL;
    rs_rank_set others = {0};
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        const struct rs_ending *ending = &endings->ranks[slot];
        if (!rs_ending_is_comm_error(ending)) {
            rs_rank_set_add(&others, job->ranks.items[slot]->who.rank);
        } else if (error == NULL || ending->ns < error->ns) {
            error = ending;
        }
    }
    if (error != NULL && suspects->count == 0 && 2 * others.count <= job->ranks.count) {
        RS_VEC_APPEND(suspects, others.items, others.count);
    }
    RS_VEC_FREE(&others);
    return error;
}

static void explain_failure(struct rs_hang_result *result, const struct rs_job *job, const struct rs_precheck *precheck,
                            const struct rs_endings *endings)
{
    const char *after_a_wait =
        precheck->wait_ns >= RS_ODD_WAIT_NS && !precheck->may_be_stuck && rs_precheck_has_odd_wait(precheck)
            ? rs_intern_format(
                  "It ended in a wait of %s. To judge that as a hang, ask again with a lower --hang-after.",
                  rs_show_duration(precheck->wait_ns).text)
            : NULL;
    if (endings->was_cancelled) {
        result->unjudged = "the job was ended from outside, as by Ctrl-C, scancel or a time limit";
        result->advice = after_a_wait != NULL
                             ? after_a_wait
                             : "No rank ended it. If it seemed stuck, ask again with a lower --hang-after.";
        return;
    }
    const struct rs_ending *error = find_comm_error(job, endings, &result->suspects);
    const struct rs_ending command = {.termination = endings->command};
    const char *how = error != NULL ? rs_ending_cause(error).summary : rs_show_ending(&command);
    result->unjudged = rs_intern_format("the job failed%s%s%s, and its records do not show a rank at fault",
                                        how != NULL ? " (" : "", how != NULL ? how : "", how != NULL ? ")" : "");
    result->advice = after_a_wait != NULL ? after_a_wait : "Read the job's log from its first error.";
}

static const char *doubt_from(const struct rs_precheck *precheck, const char *unjudged, int64_t hang_after_ns)
{
    if (unjudged != NULL) {
        return unjudged;
    }
    if (precheck->cannot_follow) {
        return "overdue operations lack the communicator, number or peer that would tie them to other ranks";
    }
    if (precheck->unfinished > 0 && !precheck->has_heartbeats) {
        return "operations are unfinished, and without heartbeats a hung job looks like one that was stopped";
    }
    if (precheck->wait_ns < hang_after_ns && rs_precheck_has_odd_wait(precheck)) {
        return rs_intern_format("the records end in a wait of %s, which is odd but short of --hang-after",
                                rs_show_duration(precheck->wait_ns).text);
    }
    return precheck->is_in_setup ? "the job is still in set-up" : NULL;
}

/* Ranks write dumps when something has failed, so a few that wrote none may be what failed. */
static void suspect_missing_dumps(struct rs_hang_result *result, const struct rs_job *job)
{
    size_t missing = (size_t)job->world_size - job->ranks.count;
    if (missing == 0 || missing >= job->ranks.count || job->selection.range_count > 0) {
        return;
    }
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->source == NULL || strncmp((*rank)->source, DUMP_READERS, strlen(DUMP_READERS)) != 0) {
            return;
        }
    }
    for (int32_t rank = 0; rank < job->world_size; rank++) {
        if (rs_job_slot(job, rank) == RS_UNKNOWN) {
            rs_rank_set_add(&result->suspects, rank);
        }
    }
    result->unjudged =
        rs_intern_format("nothing in the dumps is unfinished, but %s wrote none", rs_show_rank_set(&result->suspects));
    result->advice = "Read the logs of the ranks without a dump: the others may have waited for them in a set-up.";
}

/* For a job in which the search found nothing. */
static void explain_doubts(struct rs_hang_result *result, const struct rs_job *job, const struct rs_precheck *precheck,
                           const struct rs_endings *endings)
{
    /* At any moment somebody is awaited, so a short wait casts no suspicion. */
    if (result->unjudged == NULL || (precheck->wait_ns < RS_ODD_WAIT_NS && !precheck->may_be_stuck)) {
        result->suspects.count = 0;
    }
    if (endings->has_failed || endings->was_cancelled) {
        explain_failure(result, job, precheck, endings);
    } else if (result->unjudged == NULL && precheck->unfinished == 0) {
        suspect_missing_dumps(result, job);
    } else if (result->unjudged == NULL && result->note == NULL) {
        result->note =
            rs_intern_format("%s operation%s unfinished when the records end, the oldest for %s",
                             rs_show_count(precheck->unfinished).text, precheck->unfinished == 1 ? " is" : "s are",
                             rs_show_duration(precheck->oldest_ns).text);
    }
}

struct rs_hang_result rs_find_hangs(const struct rs_match *match, int64_t hang_after_ns, rs_findings *findings)
{
    const struct rs_job *job = match->job;
    struct rs_precheck precheck = rs_precheck_job(job, hang_after_ns);
    struct rs_endings endings;
    rs_endings_read(&endings, job);
    size_t before = findings->count;
    struct rs_search_result search = {0};
    if (needs_search(&precheck, job, &endings)) {
        struct rs_waits waits;
        rs_waits_build(&waits, match, hang_after_ns);
        search = rs_search_waits(&waits, findings);
        rs_waits_free(&waits);
    }
    struct rs_hang_result result = {.advice = LOOK_AGAIN, .note = search.note, .suspects = search.suspects};
    if (findings->count == before) {
        result.unjudged = doubt_from(&precheck, search.unjudged, hang_after_ns);
        explain_doubts(&result, job, &precheck, &endings);
    } else if (!precheck.has_heartbeats && precheck.may_be_stuck) {
        result.note = "dumps do not say how long they waited, so they are taken as a hang";
    }
    if (findings->count == before) {
        rs_find_silence(job, hang_after_ns, findings, &result.suspects);
    }
    rs_weigh_logs(job, findings, before, &result);
    rs_endings_free(&endings);
    return result;
}
