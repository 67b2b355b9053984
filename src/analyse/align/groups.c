#include "analyse/align/groups.h"

#include "analyse/align/buckets.h"
#include "analyse/align/search.h"

#define SAMPLE_LENGTH 96
/* Comparisons of a sample with a rank, for each rank and in all, after which the rest is left unmatched. */
#define TRIALS_PER_RANK 1024
#define TRIALS (256 * 1024)
#define TRIALS_PER_SEARCH 64

/* How well a sample goes with one rank, or on average with a group. */
struct agreement {
    double share; /* negative if they were not recording at the same time */
    double error_ns;
    double transfer_ns;
};

struct grouping {
    struct rs_aligner *aligner;
    struct rs_process_groups *groups;
    struct rs_buckets *ranks; /* by slot */
    size_t rank_count;
    struct rs_list sample; /* of the bucket in hand */
    bool searching;        /* for each rank's clock afresh */
    int64_t trials_left;
};

/* Without this, a clock's error could not be told from another group's being out of step. */
static void compare_clocks(struct grouping *grouping)
{
    const struct rs_list *longest = &grouping->ranks[0].all;
    for (size_t slot = 0; slot < grouping->rank_count; slot++) {
        const struct rs_list *list = &grouping->ranks[slot].all;
        longest = list->anchors.count > longest->anchors.count ? list : longest;
    }
    for (size_t slot = 0; slot < grouping->rank_count; slot++) {
        struct rs_fit fit = rs_fit_search(longest, &grouping->ranks[slot].all, 0);
        bool beyond_error = llabs(fit.shift.ns) / 2 > fit.error_ns;
        if (fit.pairs.count > 1 && fit.score >= RS_MIN_CLOCK_CLOSENESS * (double)fit.pairs.count) {
            rs_aligner_learn_lead(grouping->aligner, longest->slot, (int32_t)slot, beyond_error ? fit.shift.ns : 0);
        }
        rs_fit_free(&fit);
    }
}

static struct rs_fit fit_sample(struct grouping *grouping, int32_t slot)
{
    const struct rs_list *list = &grouping->ranks[slot].all;
    int64_t lead_ns = rs_aligner_lead(grouping->aligner, slot, grouping->sample.slot);
    grouping->trials_left -= grouping->searching ? TRIALS_PER_SEARCH : 1;
    return (grouping->searching ? rs_fit_search : rs_fit_overlapping)(list, &grouping->sample, lead_ns);
}

static struct agreement compare_with_rank(struct grouping *grouping, int32_t slot)
{
    if (slot < 0 || slot == grouping->sample.slot) {
        return (struct agreement){.share = -1};
    }
    struct rs_fit fit = fit_sample(grouping, slot);
    struct agreement agreement = {rs_fit_share(&fit), (double)fit.error_ns, (double)fit.transfer_ns};
    rs_fit_free(&fit);
    return agreement;
}

static struct agreement compare_with_group(struct grouping *grouping, const struct rs_process_group *group)
{
    const size_t max_compared = 32;
    /* An odd stride does not fall in with groups whose sizes are powers of two. */
    size_t stride = group->slots.count / max_compared | 1;
    struct agreement sum = {0};
    int compared = 0;
    for (size_t i = 0; i < group->slots.count && grouping->trials_left > 0; i += compared > 0 ? stride : 1) {
        struct agreement agreement = compare_with_rank(grouping, group->slots.items[i]);
        if (agreement.share >= 0) {
            sum = (struct agreement){sum.share + agreement.share, sum.error_ns + agreement.error_ns,
                                     sum.transfer_ns + agreement.transfer_ns};
            compared++;
        }
    }
    return compared > 0 ? (struct agreement){sum.share / compared, sum.error_ns / compared, sum.transfer_ns / compared}
                        : sum;
}

/* The highest share, with the least error among those that come near it. */
static struct agreement find_cutoff(const struct agreement *agreements, size_t count, double slack)
{
    struct agreement cutoff = {.error_ns = (double)INT64_MAX};
    for (size_t i = 0; i < count; i++) {
        cutoff.share = RS_MAX(cutoff.share, agreements[i].share);
    }
    cutoff.share = RS_MAX(cutoff.share - slack, RS_MIN_PAIRED_SHARE);
    for (size_t i = 0; i < count; i++) {
        cutoff.error_ns =
            agreements[i].share >= cutoff.share ? RS_MIN(cutoff.error_ns, agreements[i].error_ns) : cutoff.error_ns;
    }
    return cutoff;
}

static bool ends_together(struct agreement agreement)
{
    return agreement.error_ns * RS_OTHER_GROUP_FACTOR <= agreement.transfer_ns;
}

static bool meets(struct agreement agreement, struct agreement cutoff)
{
    bool tight = agreement.error_ns <= RS_OTHER_GROUP_FACTOR * cutoff.error_ns + RS_STAMP_ERROR_NS ||
                 agreement.error_ns * RS_OTHER_GROUP_FACTOR * 2 <= agreement.transfer_ns;
    return agreement.share >= cutoff.share && tight;
}

/* A collective of a large group looks like one of each smaller group inside it, so the largest that fits is right. */
static struct rs_process_group *choose_listed(struct grouping *grouping, const rs_group_members *members)
{
    struct agreement *agreements = rs_alloc(members->count, sizeof *agreements);
    struct rs_process_group *chosen = NULL;
    for (size_t i = 0; i < members->count; i++) {
        agreements[i] = compare_with_group(grouping, members->items[i].group);
    }
    struct agreement cutoff = find_cutoff(agreements, members->count, RS_GROUP_SHARE_SLACK);
    for (size_t i = 0; i < members->count && chosen == NULL; i++) {
        chosen = meets(agreements[i], cutoff) ? members->items[i].group : NULL;
    }
    free(agreements);
    return chosen;
}

static struct rs_process_group *discover(struct grouping *grouping)
{
    struct agreement *agreements = rs_alloc(grouping->rank_count, sizeof *agreements);
    RS_VEC(int32_t) slots = {0};
    for (size_t slot = 0; slot < grouping->rank_count; slot++) {
        agreements[slot] = compare_with_rank(grouping, (int32_t)slot);
        agreements[slot].share =
            agreements[slot].share >= RS_MEMBER_SHARE || ends_together(agreements[slot]) ? agreements[slot].share : 0;
    }
    struct agreement cutoff = find_cutoff(agreements, grouping->rank_count, RS_RANK_SHARE_SLACK);
    for (int32_t slot = 0; (size_t)slot < grouping->rank_count; slot++) {
        if (slot == grouping->sample.slot || meets(agreements[slot], cutoff)) {
            RS_VEC_PUSH(&slots, slot);
        }
    }
    struct rs_process_group *group =
        slots.count > 1 ? rs_process_groups_infer(grouping->groups, slots.items, slots.count) : NULL;
    grouping->aligner->guessed_members |= group != NULL && slots.count < grouping->rank_count;
    RS_VEC_FREE(&slots);
    free(agreements);
    return group;
}

static void settle(struct grouping *grouping, struct rs_bucket *bucket, struct rs_group_member member)
{
    if (!bucket->settled && member.place != RS_UNKNOWN) {
        grouping->aligner->grouped += rs_bucket_settle(bucket, rs_process_group_join(grouping->aligner->job, member));
    }
}

/* Settles the member's buckets that hold a fair part of the sample's partners. */
static void settle_member(struct grouping *grouping, struct rs_group_member member)
{
    struct rs_buckets *own = &grouping->ranks[member.group->slots.items[member.place]];
    struct rs_fit fit = fit_sample(grouping, own->all.slot);
    size_t *partners = rs_alloc(own->buckets.count, sizeof *partners);
    RS_VEC_FOR (pair, &fit.pairs) {
        int32_t bucket = own->bucket_of[own->all.items.items[pair->first].op - own->rank->ops.items];
        if (bucket != RS_UNKNOWN && 3 * ++partners[bucket] > fit.pairs.count) {
            settle(grouping, &own->buckets.items[bucket], member);
        }
    }
    free(partners);
    rs_fit_free(&fit);
}

/* The middle of a bucket is the likeliest to have been recorded by all. */
static void take_sample(struct grouping *grouping, int32_t slot, const struct rs_bucket *bucket)
{
    size_t count = RS_MIN(bucket->items.count, SAMPLE_LENGTH);
    grouping->sample.slot = slot;
    grouping->sample.items.count = 0;
    for (size_t i = 0; i < count; i++) {
        RS_VEC_PUSH(&grouping->sample.items, bucket->items.items[(bucket->items.count - count) / 2 + i]);
    }
    rs_list_sort(&grouping->sample);
}

static void place_bucket(struct grouping *grouping, int32_t slot, struct rs_bucket *bucket)
{
    const rs_group_members *listed = &grouping->groups->listed[slot];
    take_sample(grouping, slot, bucket);
    if (grouping->sample.anchors.count == 0 || !rs_item_is_anchor(&grouping->sample.anchors.items[0])) {
        return;
    }
    /* With both the clocks and the members free, some ranks would always be found to fit. */
    struct rs_process_group *group = listed->count > 0     ? choose_listed(grouping, listed)
                                     : grouping->searching ? NULL
                                                           : discover(grouping);
    if (group == NULL) {
        return;
    }
    settle(grouping, bucket, (struct rs_group_member){group, rs_process_group_place(group, slot)});
    RS_VEC_FOR (member, &group->slots) {
        if (*member >= 0 && *member != slot) {
            settle_member(grouping, (struct rs_group_member){group, (int32_t)(member - group->slots.items)});
        }
    }
}

static void place_buckets(struct grouping *grouping, bool with_vague)
{
    for (int32_t slot = 0; (size_t)slot < grouping->rank_count; slot++) {
        RS_VEC_FOR (bucket, &grouping->ranks[slot].buckets) {
            bool is_due = with_vague || !rs_kind_is_vague(bucket->items.items[0].kind);
            if (is_due && !bucket->settled && grouping->trials_left > 0) {
                place_bucket(grouping, slot, bucket);
            }
        }
    }
}

static void follow_streams(struct grouping *grouping)
{
    for (size_t slot = 0; slot < grouping->rank_count; slot++) {
        grouping->aligner->grouped += rs_buckets_follow_streams(&grouping->ranks[slot]);
    }
}

/* What time cannot place belongs to the only group that its rank is known to be in; the world, if there is none. */
static void place_the_rest(struct grouping *grouping, int32_t slot)
{
    struct rs_buckets *buckets = &grouping->ranks[slot];
    const rs_group_members *listed = &grouping->groups->listed[slot];
    struct rs_process_group *only =
        listed->count > 0 ? listed->items[0].group : rs_process_groups_world(grouping->groups);
    bool alone = listed->count <= 1;
    RS_VEC_FOR (joined, &buckets->rank->comms) {
        alone &= joined->membership.id == NULL || joined->membership.id == only->id;
    }
    RS_VEC_FOR (bucket, &buckets->buckets) {
        if (alone && !bucket->settled && !rs_item_is_anchor(&bucket->items.items[0])) {
            settle(grouping, bucket, (struct rs_group_member){only, rs_process_group_place(only, slot)});
        }
    }
}

void rs_infer_groups(struct rs_aligner *aligner, struct rs_process_groups *groups)
{
    size_t count = aligner->job->ranks.count;
    struct grouping grouping = {aligner, groups, rs_alloc(count, sizeof *grouping.ranks), count};
    grouping.trials_left = TRIALS + TRIALS_PER_RANK * (int64_t)count;
    for (size_t slot = 0; slot < count; slot++) {
        grouping.ranks[slot] = rs_buckets_new(aligner->job, (int32_t)slot);
    }
    follow_streams(&grouping);
    compare_clocks(&grouping);
    /* A kernel whose call came before the profile has a vague kind, and its stream tells more than its times do. */
    place_buckets(&grouping, false);
    follow_streams(&grouping);
    place_buckets(&grouping, true);
    follow_streams(&grouping);
    grouping.searching = true;
    place_buckets(&grouping, true);
    follow_streams(&grouping);
    for (size_t slot = 0; slot < count; slot++) {
        place_the_rest(&grouping, (int32_t)slot);
        rs_buckets_free(&grouping.ranks[slot]);
    }
    rs_list_free(&grouping.sample);
    free(grouping.ranks);
}
