#include "analyse/overview.h"

#include "analyse/clocks.h"

#include <math.h>

#define WAITING_BINS 256
#define BITS_OF_A_SIZE 64

struct rs_overview rs_blank_overview(void)
{
    return (struct rs_overview){.waiting = {.width = WAITING_BINS}, .span = RS_NO_SPAN};
}

void rs_overview_free(struct rs_overview *overview)
{
    RS_VEC_FREE(&overview->cells);
    rs_series_free(&overview->waiting);
    rs_links_free(&overview->links);
    rs_map_free(&overview->cell_places);
}

void rs_usage_join(struct rs_usage *sum, const struct rs_usage *more)
{
    sum->ops += more->ops;
    sum->unfinished += more->unfinished;
    sum->bytes += more->bytes;
    sum->time_ns += more->time_ns;
    sum->wait_ns += more->wait_ns;
    sum->bus_bytes += more->bus_bytes;
    sum->transfer_ns += more->transfer_ns;
    sum->longest_ns = RS_MAX(sum->longest_ns, more->longest_ns);
}

static int8_t size_class_of(const struct rs_op *op)
{
    if (op->bytes < 0 || (op->flags & RS_FLAG_BYTES_PER_RANK)) {
        return RS_UNKNOWN;
    }
    return (int8_t)(op->bytes == 0 ? 0 : BITS_OF_A_SIZE - __builtin_clzll(op->bytes));
}

static struct rs_usage_cell *cell_of(struct rs_overview *overview, int32_t slot, const struct rs_rank *rank,
                                     const struct rs_op *op)
{
    struct rs_usage_cell cell = {slot, rs_op_comm(rank, op), op->kind, size_class_of(op)};
    struct rs_key key = {(uint64_t)cell.comm << 32 | (uint64_t)slot, (uint64_t)(cell.size_class + 1) << 8 | cell.kind};
    size_t place = (size_t)*rs_map_put(&overview->cell_places, key, (int64_t)overview->cells.count);
    return place == overview->cells.count ? RS_VEC_PUSH(&overview->cells, cell) : &overview->cells.items[place];
}

static void add_to_cell(struct rs_usage_cell *cell, const struct rs_op *op, int32_t comm_size, int64_t wait_ns)
{
    double time_ns = rs_op_is_timed(op) ? (double)rs_op_duration(op) : 0;
    struct rs_usage usage = {.ops = 1,
                             .unfinished = op->state != RS_STATE_DONE,
                             .bytes = cell->size_class != RS_UNKNOWN ? (double)op->bytes : 0,
                             .time_ns = time_ns,
                             .wait_ns = (double)wait_ns,
                             .longest_ns = time_ns};
    double bus_bytes = usage.bytes * rs_bus_factor(op->kind, comm_size);
    if (bus_bytes > 0 && time_ns > usage.wait_ns) {
        usage.bus_bytes = bus_bytes;
        usage.transfer_ns = time_ns - usage.wait_ns;
    }
    rs_usage_join(&cell->usage, &usage);
}

/* A long wait is shared among the bins that it lasts through. */
static void add_wait(struct rs_series *waiting, int32_t slot, int64_t from_ns, int64_t wait_ns)
{
    float *row = rs_series_row(waiting, slot);
    size_t bin = rs_series_bin(waiting, from_ns);
    double left_ns = (double)wait_ns;
    double room_ns = fmax((double)rs_series_time(waiting, bin + 1) - (double)from_ns, 0);
    for (; left_ns > room_ns && bin + 1 < waiting->used; bin++) {
        row[bin] += (float)room_ns;
        left_ns -= room_ns;
        room_ns = (double)waiting->bin_ns;
    }
    row[bin] += (float)left_ns;
}

static void add_rank(struct rs_overview *overview, const struct rs_match *match, int32_t slot,
                     const struct rs_clock *clock)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    for (size_t i = 0; i < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        int64_t wait_ns = rs_match_wait(match, slot, i);
        add_to_cell(cell_of(overview, slot, rank, op), op, rs_op_membership(rank, op)->size, RS_MAX(wait_ns, 0));
        if (wait_ns > 0 && rs_op_is_placed(op)) {
            add_wait(&overview->waiting, slot, rs_common_time(clock, op->start_ns), wait_ns);
        }
    }
}

static void cover_window(struct rs_overview *overview, const struct rs_job *window, const struct rs_clock *clocks)
{
    for (size_t slot = 0; slot < window->ranks.count; slot++) {
        struct rs_span own = rs_rank_op_span(window->ranks.items[slot]);
        rs_span_cover(&overview->span, rs_common_time(&clocks[slot], own.first_ns));
        rs_span_cover(&overview->span, rs_common_time(&clocks[slot], own.last_ns));
        overview->skew_ns = RS_MAX(overview->skew_ns, llabs(clocks[slot].offset_ns));
    }
    if (!rs_span_is_empty(overview->span)) {
        rs_series_cover(&overview->waiting, window->ranks.count, overview->span.first_ns, overview->span.last_ns);
    }
}

void rs_overview_add(struct rs_overview *overview, const struct rs_match *match)
{
    const struct rs_job *window = match->job;
    struct rs_clock *clocks = rs_clocks_fit(match);
    cover_window(overview, window, clocks);
    for (int32_t slot = 0; (size_t)slot < window->ranks.count; slot++) {
        add_rank(overview, match, slot, &clocks[slot]);
    }
    overview->ops += (int64_t)window->op_count;
    rs_links_add(&overview->links, match);
    if (!window->more_windows) {
        rs_links_sort(&overview->links);
    }
    free(clocks);
}
