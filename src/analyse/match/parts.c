/* What a match says of each member of an instance. */
#include "analyse/match/members.h"

/* While the list is filled, first_part[instance + 1] is where the instance's next member goes. */
static RS_INLINE uint32_t list_part(void *context, struct rs_match_member member)
{
    struct rs_match *match = context;
    if (*member.link != RS_NO_INSTANCE) {
        match->parts[match->first_part[*member.link + 1]++] = member.part;
    }
    return 0;
}

void rs_match_list_parts(struct rs_match *match)
{
    if (match->first_part != NULL) {
        return;
    }
    match->first_part = rs_alloc(match->instances.count + 1, sizeof *match->first_part);
    uint32_t total = 0;
    for (size_t i = 0; i < match->instances.count; i++) {
        match->first_part[i + 1] = total;
        total += (uint32_t)match->instances.items[i].joined;
    }
    match->parts = rs_alloc(total, sizeof *match->parts);
    for (int32_t slot = 0; (size_t)slot < match->job->ranks.count; slot++) {
        rs_visit_members_of(match, slot, list_part, match);
    }
}

static int64_t wait_in(const struct rs_match *match, uint32_t instance, int64_t duration_ns)
{
    bool known = instance != RS_NO_INSTANCE && rs_instance_splits(match, &match->instances.items[instance]);
    return known ? duration_ns - match->instances.items[instance].shortest_ns : RS_UNKNOWN;
}

int64_t rs_match_wait(const struct rs_match *match, int32_t slot, size_t op)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    const struct rs_op *timed = &rank->ops.items[op];
    if (!rs_op_is_timed(timed)) {
        return RS_UNKNOWN;
    }
    if (match->op_instances[slot][op] != RS_NO_INSTANCE || timed->detail == 0) {
        return wait_in(match, match->op_instances[slot][op], rs_op_duration(timed));
    }
    const struct rs_stored_detail *detail = &rank->details.items[timed->detail - 1];
    int64_t longest = RS_UNKNOWN;
    for (uint32_t i = detail->first_child; i < detail->first_child + detail->child_count; i++) {
        int64_t wait =
            wait_in(match, match->child_instances[slot][i], rs_child_duration(timed, &rank->children.items[i]));
        longest = RS_MAX(longest, wait);
    }
    return RS_MIN(longest, rs_op_duration(timed));
}
