#include "analyse/align/groups.h"

#include "analyse/align/buckets.h"
#include "analyse/align/search.h"

#define SAMPLE_LENGTH 96
/* Shares of a sample that find a partner on another rank. Holes in the recordings lower them. */
#define MIN_SHARE 0.4
#define GOOD_SHARE 0.8
#define GROUP_SHARE_SLACK 0.1
#define RANK_SHARE_SLACK 0.25
/* Groups that run side by side overlap too, but their ends are this many times further apart. */
#define LOOSER 10
/* Closeness for each pair, below which two ranks' clocks are not taken to be known. */
#define MIN_CLOCK_CLOSENESS 1.5
/* Comparisons of a sample with a rank, for each rank and in all, after which the rest is left unmatched. */
#define TRIALS_PER_RANK 1024
#define TRIALS (256 * 1024)
#define TRIALS_PER_SEARCH 64

/* How well a sample goes with one rank, or on average with a group. */
struct vote {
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
        if (fit.pairs.count > 1 && fit.score >= MIN_CLOCK_CLOSENESS * (double)fit.pairs.count) {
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

static struct vote ask_rank(struct grouping *grouping, int32_t slot)
{
    if (slot < 0 || slot == grouping->sample.slot) {
        return (struct vote){.share = -1};
    }
    struct rs_fit fit = fit_sample(grouping, slot);
    struct vote vote = {rs_fit_share(&fit), (double)fit.error_ns, (double)fit.transfer_ns};
    rs_fit_free(&fit);
    return vote;
}

static struct vote ask_group(struct grouping *grouping, const struct rs_process_group *group)
{
    const size_t max_asked = 32;
    /* An odd stride does not fall in with groups whose sizes are powers of two. */
    size_t stride = group->slots.count / max_asked | 1;
    struct vote sum = {0};
    int asked = 0;
    for (size_t i = 0; i < group->slots.count && grouping->trials_left > 0; i += asked > 0 ? stride : 1) {
        struct vote vote = ask_rank(grouping, group->slots.items[i]);
        if (vote.share >= 0) {
            sum =
                (struct vote){sum.share + vote.share, sum.error_ns + vote.error_ns, sum.transfer_ns + vote.transfer_ns};
            asked++;
        }
    }
    return asked > 0 ? (struct vote){sum.share / asked, sum.error_ns / asked, sum.transfer_ns / asked} : sum;
}

/* The highest share, with the least error among those that come near it. */
static struct vote find_standard(const struct vote *votes, size_t count, double slack)
{
    struct vote standard = {.error_ns = (double)INT64_MAX};
    for (size_t i = 0; i < count; i++) {
        standard.share = RS_MAX(standard.share, votes[i].share);
    }
    standard.share = RS_MAX(standard.share - slack, MIN_SHARE);
    for (size_t i = 0; i < count; i++) {
        standard.error_ns =
            votes[i].share >= standard.share ? RS_MIN(standard.error_ns, votes[i].error_ns) : standard.error_ns;
    }
    return standard;
}

static bool ends_together(struct vote vote)
{
    return vote.error_ns * LOOSER <= vote.transfer_ns;
}

static bool meets(struct vote vote, struct vote standard)
{
    bool tight = vote.error_ns <= LOOSER * standard.error_ns + RS_STAMP_ERROR_NS ||
                 vote.error_ns * LOOSER * 2 <= vote.transfer_ns;
    return vote.share >= standard.share && tight;
}

/* A collective of a large group looks like one of each smaller group inside it, so the largest that fits is right. */
static struct rs_process_group *choose_listed(struct grouping *grouping, const rs_group_members *members)
{
    struct vote *votes = rs_alloc(members->count, sizeof *votes);
    struct rs_process_group *chosen = NULL;
    for (size_t i = 0; i < members->count; i++) {
        votes[i] = ask_group(grouping, members->items[i].group);
    }
    struct vote standard = find_standard(votes, members->count, GROUP_SHARE_SLACK);
    for (size_t i = 0; i < members->count && chosen == NULL; i++) {
        chosen = meets(votes[i], standard) ? members->items[i].group : NULL;
    }
    free(votes);
    return chosen;
}

static struct rs_process_group *discover(struct grouping *grouping)
{
    struct vote *votes = rs_alloc(grouping->rank_count, sizeof *votes);
    RS_VEC(int32_t) slots = {0};
    for (size_t slot = 0; slot < grouping->rank_count; slot++) {
        votes[slot] = ask_rank(grouping, (int32_t)slot);
        votes[slot].share = votes[slot].share >= GOOD_SHARE || ends_together(votes[slot]) ? votes[slot].share : 0;
    }
    struct vote standard = find_standard(votes, grouping->rank_count, RANK_SHARE_SLACK);
    for (int32_t slot = 0; (size_t)slot < grouping->rank_count; slot++) {
        if (slot == grouping->sample.slot || meets(votes[slot], standard)) {
            RS_VEC_PUSH(&slots, slot);
        }
    }
    struct rs_process_group *group =
        slots.count > 1 ? rs_process_groups_infer(grouping->groups, slots.items, slots.count) : NULL;
    grouping->aligner->guessed_members |= group != NULL && slots.count < grouping->rank_count;
    RS_VEC_FREE(&slots);
    free(votes);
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
