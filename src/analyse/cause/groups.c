#include "analyse/cause/groups.h"

#include "analyse/cause/stuck.h"
#include "base/order.h"

#define NAME_SOURCE(symbol, name) name,
static const char *const source_names[] = {RS_STACK_SOURCES(NAME_SOURCE)};

struct stack_grouping {
    struct rs_stack_groups groups;
    struct rs_map places;
    struct rs_map logged; /* a rank to the last line of a log that has its stack */
};

static void add(struct stack_grouping *grouping, int32_t rank, const char *host, struct rs_stack_group like)
{
    struct rs_key key = {(uint64_t)like.role << 16 | like.source << 8 | like.doing, (uintptr_t)like.stack};
    size_t place = (size_t)*rs_map_put(&grouping->places, key, (int64_t)grouping->groups.list.count);
    if (place == grouping->groups.list.count) {
        RS_VEC_PUSH(&grouping->groups.list, like)->host = host;
    }
    struct rs_stack_group *group = &grouping->groups.list.items[place];
    group->host = group->host == host ? host : NULL;
    rs_rank_set_add(&group->ranks, rank);
}

/* A process may have been on its way out at its last sample, so this is its commonest stack of the last seconds. */
static struct rs_stack_group sampled_stack(const struct rs_rank *rank)
{
    struct rs_view view = rs_stuck_view(rank, RS_UNKNOWN);
    view.span.first_ns = RS_MIN(view.span.first_ns, view.span.last_ns);
    struct rs_sample_tally tally = rs_tally_samples(&(struct rs_comparison){.subjects = {&view, 1}});
    struct rs_stack_group group = {.source = RS_STACK_FROM_SAMPLES, .has_gpu = rs_rank_has_gpu(rank)};
    double most = 0;
    RS_VEC_FOR (row, &tally.rows) {
        if (row->stack != NULL && row->counts.own >= most) {
            group.stack = row->stack;
            group.doing = row->doing;
            most = row->counts.own;
        }
    }
    rs_tally_free(&tally);
    return group;
}

static struct rs_stack_group main_stack(const struct stack_grouping *grouping, const struct rs_job *job,
                                        const struct rs_rank *rank)
{
    if (rank->failures.count > 0 && rank->failures.items->stack != NULL) {
        return (struct rs_stack_group){rank->failures.items->stack, .source = RS_STACK_FROM_EXCEPTION};
    }
    struct rs_stack_group sampled = sampled_stack(rank);
    if (sampled.stack != NULL) {
        return sampled;
    }
    const int64_t *line = rs_map_find(&grouping->logged, (struct rs_key){.low = (uint64_t)rank->who.rank});
    if (line != NULL) {
        return (struct rs_stack_group){job->log_lines.items[*line].stack, .source = RS_STACK_FROM_LOG};
    }
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state != RS_STATE_DONE && rs_op_detail(rank, op).stack != NULL) {
            return (struct rs_stack_group){rs_op_detail(rank, op).stack, .source = RS_STACK_FROM_CALL};
        }
    }
    return (struct rs_stack_group){0};
}

static void add_last_dump(struct stack_grouping *grouping, const struct rs_rank *rank)
{
    int64_t dumped_ns = RS_NO_TIME;
    RS_VEC_FOR (sample, &rank->samples) {
        dumped_ns = sample->reason == RS_SAMPLE_DUMP ? RS_MAX(dumped_ns, sample->ns) : dumped_ns;
    }
    RS_VEC_FOR (sample, &rank->samples) {
        if (sample->reason == RS_SAMPLE_DUMP && sample->ns == dumped_ns && sample->role != RS_THREAD_MAIN &&
            sample->stack != NULL) {
            add(grouping, rank->who.rank, rank->who.host,
                (struct rs_stack_group){sample->stack, sample->role, RS_STACK_FROM_SAMPLES});
        }
    }
}

static int odd_first(const void *a, const void *b)
{
    const struct rs_stack_group *left = a;
    const struct rs_stack_group *right = b;
    const int orders[] = {
        RS_COMPARE(left->role, right->role),
        RS_COMPARE(left->ranks.count, right->ranks.count),
        RS_COMPARE(left->doing == RS_DOING_COMMUNICATION, right->doing == RS_DOING_COMMUNICATION),
        RS_COMPARE(left->ranks.items[0], right->ranks.items[0]),
        strcmp(left->stack, right->stack),
    };
    return RS_FIRST_ORDER(orders);
}

struct rs_stack_groups rs_group_stacks(const struct rs_job *job, bool all_threads)
{
    struct stack_grouping grouping = {0};
    RS_VEC_FOR (line, &job->log_lines) {
        if (line->stack != NULL && line->rank != RS_UNKNOWN) {
            *rs_map_put(&grouping.logged, (struct rs_key){.low = (uint64_t)line->rank}, 0) =
                line - job->log_lines.items;
        }
    }
    RS_VEC_FOR (rank, &job->ranks) {
        struct rs_stack_group main = main_stack(&grouping, job, *rank);
        if (main.stack != NULL) {
            add(&grouping, (*rank)->who.rank, (*rank)->who.host, main);
        } else {
            rs_rank_set_add(&grouping.groups.without_stack, (*rank)->who.rank);
        }
        if (all_threads) {
            add_last_dump(&grouping, *rank);
        }
    }
    RS_VEC_SORT(&grouping.groups.list, odd_first);
    rs_map_free(&grouping.places);
    rs_map_free(&grouping.logged);
    return grouping.groups;
}

void rs_stack_groups_free(struct rs_stack_groups *groups)
{
    RS_VEC_FOR (group, &groups->list) {
        RS_VEC_FREE(&group->ranks);
    }
    RS_VEC_FREE(&groups->list);
    RS_VEC_FREE(&groups->without_stack);
}

const char *rs_stack_source_name(enum rs_stack_source source)
{
    return source_names[source];
}
