#include "last_arriver.h"

#include "analyse/diagnose.h"

#define LAST_ARRIVER_MARGIN 2 /* times the mean */

/* Whoever is missing from the operation that has waited longest. */
static bool name_absentees(const struct rs_match *match, rs_sim_rank_list *named)
{
    const struct rs_job *job = match->job;
    const struct rs_group *oldest = NULL;
    int64_t oldest_ns = INT64_MAX;
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        RS_VEC_FOR (op, &rank->ops) {
            const struct rs_group *group = rs_match_group(match, (int32_t)slot, op - rank->ops.items);
            bool is_stuck =
                op->start_ns != RS_NO_TIME && op->start_ns < job->last_ns - RS_DEFAULT_DIAGNOSE_OPTIONS.hang_after_ns;
            if (op->state != RS_STATE_DONE && is_stuck && group != NULL && op->start_ns < oldest_ns) {
                oldest = group;
                oldest_ns = op->start_ns;
            }
        }
    }
    if (oldest == NULL) {
        return false;
    }
    const struct rs_track *track = rs_group_track(match, oldest);
    const struct rs_comm *comm = &job->comms.items[track->comm];
    for (int32_t place = 0; place < comm->size; place++) {
        struct rs_member member = comm->members[place];
        bool is_due = track->kind != RS_OP_SEND || member.slot == track->sender || member.slot == track->receiver;
        for (int32_t i = 0; i < oldest->joined; i++) {
            const struct rs_part *part = &rs_match_parts(match, oldest)[i];
            is_due &=
                part->slot != member.slot || job->ranks.items[part->slot]->ops.items[part->op].start_ns == RS_NO_TIME;
        }
        if (is_due && member.rank != RS_UNKNOWN) {
            RS_VEC_PUSH(named, member.rank);
        }
    }
    return true;
}

/* Whoever came last most often, if that stands out. */
static void name_latest(const struct rs_match *match, rs_sim_rank_list *named)
{
    size_t ranks = match->job->ranks.count;
    int64_t *lasts = rs_alloc(ranks, sizeof *lasts);
    int64_t total = 0;
    int32_t worst = 0;
    RS_VEC_FOR (group, &match->groups) {
        int32_t slot = rs_group_last(match, group);
        if (slot != RS_UNKNOWN) {
            total++;
            worst = ++lasts[slot] > lasts[worst] ? slot : worst;
        }
    }
    if (lasts[worst] * (int64_t)ranks > LAST_ARRIVER_MARGIN * total) {
        RS_VEC_PUSH(named, match->job->ranks.items[worst]->who.rank);
    }
    free(lasts);
}

void apply_last_arriver_rule(const struct rs_job *job, rs_sim_rank_list *named)
{
    struct rs_match match = {0};
    rs_match_build(&match, job);
    rs_match_list_parts(&match);
    if (!name_absentees(&match, named)) {
        name_latest(&match, named);
    }
    rs_match_free(&match);
}
