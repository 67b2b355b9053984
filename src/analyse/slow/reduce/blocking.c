/*
 * Nine in ten of a large job's operations are tensor parallelism's syncs. Each ends before the next starts and hides
 * behind nothing, so it need not be listed as running, and its sums can stay in registers.
 */
#include "analyse/slow/reduce/blocking.h"

#include "analyse/slow/reduce/running.h"

struct run {
    const struct rs_op *first; /* which has been accounted for */
    const struct rs_instance_traits *traits;
    const bool *may_overlap;
    int64_t until_ns; /* when the next of the other running operations ends */
};

static RS_INLINE bool blocks(const struct run *run, const struct rs_op *op, uint32_t instance)
{
    return instance != RS_NO_INSTANCE && run->traits[instance].is_plain_sync && !run->may_overlap[rs_call_of(op)] &&
           op[1].start_ns >= op->end_ns;
}

static RS_INLINE bool continues(const struct run *run, const struct rs_op *op, uint32_t instance, int64_t free_ns)
{
    return op->comm == run->first->comm && op->flags == run->first->flags && op->timing == run->first->timing &&
           op->enqueue_ns != RS_NO_TIME && blocks(run, op, instance) &&
           op->start_ns - free_ns < run->until_ns - op->end_ns;
}

/* Whether the operation left the pass in a state that the short cut can go on from. */
static bool can_begin(const struct rs_pass *pass, const struct run *run, uint32_t instance)
{
    const struct rs_rank_summary *state = pass->state;
    const struct rs_op *op = run->first;
    return blocks(run, op, instance) && op->timing != RS_TIMING_HOST && !(op->flags & RS_FLAG_DURATION_ONLY) &&
           op->comm <= UINT16_MAX && state->running[0].instance == pass->window->first_instance + instance &&
           state->free_ns <= op->end_ns && !state->awaits_batch && !pass->has_gaps && pass->rank->compute.count == 0 &&
           !pass->window->lacks_pairs[pass->slot];
}

/* What the run adds to the rank's summary. */
struct sums {
    int64_t own_ns;
    int64_t transfer_ns;
    int64_t device_ns;
    uint32_t calls;
};

static void add_sums(struct rs_pass *pass, const struct rs_op *last, size_t count, struct sums sums)
{
    struct rs_rank_summary *state = pass->state;
    state->budget.work_ns += sums.own_ns;
    state->budget.transfer_ns += sums.transfer_ns;
    state->budget.waiting_ns += last->end_ns - state->free_ns - sums.own_ns - sums.transfer_ns;
    state->free_ns = last->end_ns;
    state->enqueue_ns = last->enqueue_ns;
    state->timed_ops += (int64_t)count;
    if (!(last->flags & RS_FLAG_GRAPH)) {
        state->enqueued_own_ns += (double)sums.own_ns;
        state->device_ns += (double)sums.device_ns;
    }
    state->progress.own_ns += (double)sums.own_ns;
    state->progress.calls += sums.calls;
    rs_member_syncs(&state->comms.items[last->comm], &state->progress, last->seq);
}

static size_t take_run(struct rs_pass *pass, const struct run *run, size_t place, size_t end)
{
    struct rs_rank_summary *state = pass->state;
    const struct rs_instance *instances = pass->window->match->instances.items;
    const uint32_t *links = pass->window->match->op_instances[pass->slot];
    const uint32_t first_instance = pass->window->first_instance;
    const uint16_t known_flags = run->first->flags & RS_FLAG_GRAPH ? (uint16_t)~RS_NODE_HOST_BOUND : UINT16_MAX;
    const bool is_alone = state->running_count == 0;
    struct rs_node *node = &pass->graph->nodes.items[pass->graph->nodes.count];
    struct rs_arrival *arrival = pass->arrival;
    const struct rs_op *op = run->first + 1;
    float recent_ns = state->recent_gap_ns;
    struct sums sums = {0};
    do {
        uint32_t link = links[place];
        const struct rs_instance *instance = &instances[link];
        rs_op_fetch_ahead(op);
        rs_instance_fetch_ahead(instance);
        int64_t own_ns = op->start_ns - op[-1].end_ns;
        int64_t duration_ns = op->end_ns - op->start_ns;
        int64_t queued_ns = rs_op_queued_time(op);
        uint32_t call_hash = run->traits[link].call_hash;
        uint16_t call = rs_call_of(op) & ~RS_CALL_SCALAR;
        uint16_t flags = RS_NODE_ARRIVES | RS_NODE_COMPARABLE | (rs_host_bound_flag(queued_ns, own_ns) & known_flags);
        if (own_ns > (int64_t)RS_QUEUED_NS) {
            state->burst_ns = rs_leads_burst(op) ? op->start_ns : RS_MAX_TIME;
        } else {
            flags |= RS_NODE_QUEUED;
        }
        sums = (struct sums){sums.own_ns + own_ns, sums.transfer_ns + instance->shortest_ns,
                             sums.device_ns + RS_MIN(queued_ns, own_ns), sums.calls + call_hash};
        recent_ns = rs_recent_own_time(recent_ns, (float)own_ns);
        rs_pass_bin_own_time(pass, op, (float)own_ns);
        *node++ = (struct rs_node){first_instance + link, (float)own_ns, (float)(duration_ns - instance->shortest_ns),
                                   call, flags | (is_alone ? RS_NODE_AWAITS : 0)};
        if (!is_alone) {
            *node++ = (struct rs_node){first_instance + link, (float)duration_ns, 0, call, RS_NODE_AWAITS};
        }
        rs_arrival_fetch_ahead(arrival);
        *arrival++ = (struct rs_arrival){run->traits[link].sync, call_hash + (uint32_t)op[-1].seq, (uint32_t)place,
                                         (uint16_t)op->comm, .values = {(float)own_ns, (float)duration_ns}};
        if (instance->shortest_slot == pass->slot) {
            rs_pass_describe_instance(pass, place, (struct rs_op_instances){&links[place], NULL, 1}, 0);
        }
        op++;
    } while (++place < end && continues(run, op, links[place], op[-1].end_ns));
    state->recent_gap_ns = recent_ns;
    pass->graph->nodes.count = (size_t)(node - pass->graph->nodes.items);
    pass->latest_is_last_node = false;
    pass->arrival = arrival;
    add_sums(pass, op - 1, (size_t)(op - 1 - run->first), sums);
    return place;
}

size_t rs_pass_blocking_syncs(struct rs_pass *pass, size_t place)
{
    const struct rs_rank_summary *state = pass->state;
    const struct rs_op *op = &pass->rank->ops.items[place];
    const uint32_t *link = &pass->window->match->op_instances[pass->slot][place];
    struct run run = {op - 1, pass->window->traits, pass->window->may_overlap,
                      state->running_count > 1 ? state->running[1].end_ns : RS_MAX_TIME};
    /* Each takes two nodes at most, and so does the end of the first. */
    size_t room = (pass->graph->nodes.capacity - pass->graph->nodes.count) / 2;
    if (room < 2 || place + 1 >= pass->rank->ops.count || op->comm != op[-1].comm || !can_begin(pass, &run, link[-1]) ||
        !continues(&run, op, *link, state->free_ns)) {
        return place;
    }
    rs_pass_await_first(pass, op);
    return take_run(pass, &run, place, RS_MIN(pass->rank->ops.count - 1, place + room - 1));
}
