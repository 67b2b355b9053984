/*
 * When a rank waits for an operation, what follows keeps its distance from the operation's end. When it works on, what
 * follows keeps its distance from the start. Jitter supplies the experiment: each call is set beside the same call one
 * period of the program earlier, and votes for whichever distance changed less.
 */
#include "analyse/slow/overlap.h"

#include "analyse/slow/thresholds.h"

#include <math.h>

#define MAX_HISTORY 2048
#define MAX_LAG 256
#define PAIRS_PROBED 96
#define CLASSES_PER_DOUBLING 4

static float misfit(const struct rs_call_pair *now, const struct rs_call_pair *before)
{
    float change = fabsf(now->pause_ns - before->pause_ns) + fabsf(now->stride_ns - before->stride_ns);
    float size = now->stride_ns + before->stride_ns + (float)RS_QUEUED_NS;
    return now->site == before->site ? fminf(change / size, 1) : 1;
}

/* Neighbours share a wait, so the lag is at least 2. Gives 0 if the history is too short. */
static size_t find_lag(const struct rs_call_pair *pairs, size_t count)
{
    size_t best = 0;
    float least = INFINITY;
    for (size_t lag = 2; lag <= RS_MIN(count / 2, MAX_LAG); lag++) {
        size_t probed = RS_MIN(count - lag, PAIRS_PROBED);
        float limit = least * (float)probed;
        float sum = 0;
        for (size_t i = count - probed; i < count && sum < limit; i++) {
            sum += misfit(&pairs[i], &pairs[i - lag]);
        }
        best = sum < limit ? lag : best;
        least = sum < limit ? sum / (float)probed : least;
    }
    return best;
}

static void vote(struct rs_overlap *overlap, const struct rs_call_pair *pair, float pause_ns, float weight)
{
    size_t place = rs_site_place(overlap, pair->site);
    if (place == RS_OVERLAP_SITES) {
        return;
    }
    float pause_class = CLASSES_PER_DOUBLING * log2f(pause_ns / RS_US);
    struct rs_overlap_votes *votes = &overlap->votes[place][(size_t)fminf(pause_class, RS_PAUSE_CLASSES - 1)];
    overlap->sites[place].site = pair->site;
    votes->sum += weight;
    votes->squares += weight * weight;
    votes->stride_ns = pair->stride_ns;
}

static void compare_calls(struct rs_overlap *overlap, const struct rs_call_pair *now, const struct rs_call_pair *before)
{
    if (now->site == 0 || now->site != before->site || fminf(now->pause_ns, before->pause_ns) <= RS_QUEUED_NS) {
        return;
    }
    float pause_change = fabsf(now->pause_ns - before->pause_ns);
    float stride_change = fabsf(now->stride_ns - before->stride_ns);
    if (pause_change + stride_change > 0 && fminf(pause_change, stride_change) < RS_SAME_CALL * now->stride_ns) {
        vote(overlap, now, now->pause_ns, (pause_change - stride_change) / (pause_change + stride_change));
    }
}

/* What brings in the data for the next piece of work cannot run behind that work. */
static bool can_be_hidden(uint8_t kind)
{
    return kind == RS_OP_ALL_REDUCE || kind == RS_OP_REDUCE_SCATTER || kind == RS_OP_ALL_GATHER ||
           kind == RS_OP_SENDRECV || kind == RS_OP_SEND;
}

static struct rs_call_pair pair_at(const struct rs_op *op, int64_t burst_ns)
{
    if (!rs_op_is_placed(op) || !rs_op_is_placed(op + 1)) {
        return (struct rs_call_pair){0};
    }
    return (struct rs_call_pair){can_be_hidden(op->kind) ? rs_site_of(rs_call_of(op), rs_call_of(op + 1)) : 0,
                                 (float)(op[1].start_ns - op->end_ns),
                                 (float)(op[1].start_ns - RS_MIN(op->start_ns, burst_ns))};
}

/* Whether another communicator's operation was launched later, and was over sooner. */
static bool runs_within(const struct rs_op *inner, const struct rs_op *op)
{
    bool is_blocking = op->kind == RS_OP_SEND || rs_kind_synchronises(inner->kind) || inner->kind == RS_OP_SENDRECV;
    return inner->comm != op->comm && is_blocking && rs_op_is_placed(inner) && inner->end_ns < op->end_ns &&
           (double)(inner->start_ns - op->start_ns) > RS_QUEUED_NS;
}

/* Gradients and activations go out on side streams. The rank's work must lie between other calls, which are more. */
static void note_if_on_side_stream(struct rs_overlap *overlap, const struct rs_rank *rank, size_t place)
{
    const struct rs_op *op = &rank->ops.items[place];
    if (!rs_op_is_placed(op)) {
        return;
    }
    const struct rs_op *inner = place + 2 < rank->ops.count && runs_within(op + 2, op) ? op + 2 : op + 1;
    bool goes_out = op->kind == RS_OP_ALL_REDUCE || op->kind == RS_OP_REDUCE_SCATTER || op->kind == RS_OP_SEND;
    if (!goes_out || !runs_within(inner, op) || overlap->side_stream_count == RS_SIDE_STREAM_CALLS ||
        rs_overlap_aside_reach(overlap, rs_call_of(op)) > 0) {
        return;
    }
    double calls = 0;
    double alike = 0;
    double others = 0;
    for (size_t i = place - RS_MIN(place, PAIRS_PROBED); i < RS_MIN(place + PAIRS_PROBED, rank->ops.count); i++) {
        calls++;
        alike += rs_call_of(&rank->ops.items[i]) == rs_call_of(op);
        others += rank->ops.items[i].comm == inner->comm;
    }
    if (others > alike) {
        /* Buckets follow one another closely, so only the last of a step is further from the next than their mean. */
        overlap->side_stream_reaches[overlap->side_stream_count] = (uint8_t)fmax(RS_CALLS_PER_LAYER, calls / alike / 2);
        overlap->side_stream_calls[overlap->side_stream_count++] = rs_call_of(op);
    }
}

static void learn_from_rank(struct rs_overlap *overlap, const struct rs_rank *rank, size_t sampled)
{
    __typeof__(*overlap->histories) *history = &overlap->histories[sampled];
    history->count = history->count < MAX_HISTORY ? history->count : 0;
    int64_t burst_ns = RS_MAX_TIME;
    size_t first_new = history->count;
    for (size_t i = 0; i + 1 < rank->ops.count && history->count < MAX_HISTORY; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        if (i == 0 || RS_VEC_LAST(history)->pause_ns > RS_QUEUED_NS || !rs_op_is_placed(op)) {
            burst_ns = rs_leads_burst(op) && rs_op_is_placed(op) ? op->start_ns : RS_MAX_TIME;
        }
        RS_VEC_PUSH(history, pair_at(op, burst_ns));
        note_if_on_side_stream(overlap, rank, i);
    }
    size_t lag = find_lag(history->items, history->count);
    for (size_t i = RS_MAX(first_new, lag); lag > 0 && i < history->count; i++) {
        compare_calls(overlap, &history->items[i], &history->items[i - lag]);
    }
}

/*
 * A site may hold both the calls within a backward pass and the last one, which is waited for and has a whole forward
 * pass after it. So this is a decision stump: hidden up to some length of pause.
 */
static void decide(struct rs_site *site, const struct rs_overlap_votes *votes)
{
    double sum = 0;
    double squares = 0;
    double best = 0;
    float stride_ns = 0;
    size_t end = 0;
    *site = (struct rs_site){site->site};
    for (size_t i = 0; i < RS_PAUSE_CLASSES; i++) {
        sum += votes[i].sum;
        squares += votes[i].squares;
        stride_ns = votes[i].sum > 0 ? fmaxf(stride_ns, votes[i].stride_ns) : stride_ns;
        if (sum > best && sum > RS_OVERLAP_SIGMAS * sqrt(squares)) {
            best = sum;
            end = i + 1;
            site->longest_duration_ns = stride_ns;
        }
    }
    /* A slower rank's pauses are longer, so the limit reaches a little further, and on while no votes say otherwise. */
    size_t reach = RS_MIN(end + CLASSES_PER_DOUBLING, RS_PAUSE_CLASSES);
    end += end > 0 && end < reach;
    while (end > 0 && end < reach && votes[end].squares == 0) {
        end++;
    }
    site->longest_pause_ns = end > 0 ? RS_US * exp2f((float)end / CLASSES_PER_DOUBLING) : 0;
}

void rs_overlap_learn(struct rs_overlap *overlap, const struct rs_job *window)
{
    /* An odd stride does not keep to one place in the communicators. */
    size_t stride = (window->ranks.count / RS_OVERLAP_RANKS) | 1;
    for (size_t i = 0; i < RS_OVERLAP_RANKS && i * stride < window->ranks.count; i++) {
        learn_from_rank(overlap, window->ranks.items[i * stride], i);
    }
    overlap->any_hidden = false;
    for (size_t place = 0; place < RS_OVERLAP_SITES; place++) {
        if (overlap->sites[place].site != 0) {
            decide(&overlap->sites[place], overlap->votes[place]);
            overlap->any_hidden |= overlap->sites[place].longest_pause_ns > 0;
        }
    }
}

bool *rs_overlap_calls(const struct rs_overlap *overlap)
{
    bool *may_overlap = rs_alloc(UINT16_MAX + 1, sizeof *may_overlap);
    for (size_t i = 0; i < overlap->side_stream_count; i++) {
        may_overlap[overlap->side_stream_calls[i]] = true;
    }
    for (size_t i = 0; i < RS_OVERLAP_SITES; i++) {
        may_overlap[overlap->sites[i].site >> 16] |= overlap->sites[i].longest_pause_ns > 0;
    }
    return may_overlap;
}

void rs_overlap_free(struct rs_overlap *overlap)
{
    for (size_t i = 0; i < RS_OVERLAP_RANKS; i++) {
        RS_VEC_FREE(&overlap->histories[i]);
    }
}
