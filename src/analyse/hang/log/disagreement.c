/* Ranks whose programs disagree, where the log does not give the operations that the wait graph would need. */
#include "analyse/hang/log/rules.h"
#include "base/hash.h"
#include "base/intern.h"

#define ADVICE "Look for a branch, a tensor shape or a count of batches that depends on the rank or on its data."

static bool is_fingerprint(const struct rs_log_evidence *evidence RS_UNUSED, const struct rs_logged_rank *rank)
{
    return rank->victim != NULL && rank->victim->event == RS_LOG_FINGERPRINT;
}

static struct rs_key call_of(const struct rs_log_line *line)
{
    return (struct rs_key){rs_log_hash((uintptr_t)line->name, line->seq), (uintptr_t)line->other};
}

/* Each rank gives its own call rightly, and may garble the other's. More than half of the job must agree. */
static void vote(const struct rs_log_evidence *evidence, struct rs_finding *finding)
{
    rs_rank_set voters = rs_log_ranks_where(evidence, is_fingerprint);
    struct rs_map votes = {0};
    const struct rs_log_line *usual = NULL;
    RS_VEC_FOR (rank, &voters) {
        const struct rs_log_line *line = evidence->ranks[*rank].victim;
        usual = 2 * ++*rs_map_put(&votes, call_of(line), 0) > evidence->size ? line : usual;
    }
    RS_VEC_FOR (rank, &voters) {
        const struct rs_log_line *line = evidence->ranks[*rank].victim;
        if (usual == NULL || rs_map_find(&votes, call_of(line)) != rs_map_find(&votes, call_of(usual))) {
            RS_VEC_PUSH(&finding->ranks, *rank);
            rs_finding_quote(finding, line);
        }
    }
    finding->ranks_are_culprits = usual != NULL && finding->ranks.count > 0;
    rs_finding_quote(finding, usual);
    rs_map_free(&votes);
    RS_VEC_FREE(&voters);
}

bool rs_log_find_disagreement(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *fingerprint = evidence->first[RS_LOG_FINGERPRINT];
    const struct rs_log_line *size = evidence->first[RS_LOG_WRONG_SIZE];
    /* An operation that timed out leaves garbage. */
    size = rs_log_precedes(evidence->first_timeout, size) ? NULL : size;
    if (fingerprint == NULL && size == NULL) {
        return false;
    }
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_MISMATCH, (rs_rank_set){0}, false);
    finding->advice = ADVICE;
    if (fingerprint == NULL) {
        finding->summary =
            "A rank received something other than it expected, and the log does not show whose call was wrong.";
        finding->advice = "Fetch the Flight Recorder's dumps, or run it again with TORCH_DISTRIBUTED_DEBUG=DETAIL.";
        rs_finding_quote(finding, size);
        return true;
    }
    vote(evidence, finding);
    finding->summary = finding->ranks_are_culprits
                           ? rs_intern_format("%s made another call than the rest.", rs_subject(finding))
                           : "Ranks made different calls, and no majority shows which is right.";
    rs_finding_quote(finding, fingerprint);
    return true;
}

/* The line in which it waits, or NULL. A timeout with only a place in a group is that rank's if it did not finish. */
static const struct rs_log_line *wait_of(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    const struct rs_log_line *timeout = evidence->first_timeout;
    bool is_its = timeout != NULL && timeout->rank == RS_UNKNOWN &&
                  timeout->comm_rank == rs_log_rank_number(evidence, rank) && !rs_log_rank_finished(evidence, rank);
    return rank->victim == NULL && is_its ? timeout : rank->victim;
}

static bool is_victim(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    return wait_of(evidence, rank) != NULL;
}

/* Where some ranks ended in good order and all the others waited for them, the fewer are in the wrong. */
bool rs_log_find_early_finish(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    rs_rank_set finished = rs_log_ranks_where(evidence, rs_log_rank_finished);
    rs_rank_set waiting = rs_log_ranks_where(evidence, is_victim);
    /* A closed connection shows that a rank went, whatever those were doing that had yet to notice. */
    bool covers_job = finished.count + waiting.count == (size_t)evidence->size ||
                      (evidence->first_timeout == NULL && finished.count < waiting.count);
    if (finished.count == 0 || waiting.count == 0 || !covers_job) {
        RS_VEC_FREE(&finished);
        RS_VEC_FREE(&waiting);
        return false;
    }
    const struct rs_log_line *wait = wait_of(evidence, &evidence->ranks[waiting.items[0]]);
    const struct rs_log_line *end = evidence->ranks[finished.items[0]].destroyed;
    const char *others = rs_show_rank_set(&finished);
    struct rs_finding *finding = NULL;
    if (waiting.count <= finished.count) {
        finding = rs_log_begin_finding(verdict, RS_FINDING_MISMATCH, waiting, waiting.count < finished.count);
        finding->summary =
            rs_intern_format("%s made a call after %s had ended in good order.", rs_subject(finding), others);
        RS_VEC_FREE(&finished);
    } else {
        finding = rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, finished, true);
        finding->summary = rs_intern_format("%s exited while the others still needed %s.", rs_subject(finding),
                                            rs_one_or_many(finding, "it", "them"));
        RS_VEC_FREE(&waiting);
    }
    if (end == NULL) {
        rs_finding_add_reason(finding, "the launcher lists all that failed or were still running, and not %s", others);
    }
    finding->advice = ADVICE;
    rs_finding_quote(finding, wait);
    rs_finding_quote(finding, end != NULL ? end : evidence->first[RS_LOG_FIRST_EXIT]);
    return true;
}
