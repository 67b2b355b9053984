#include "model/selection.h"

#include "base/intern.h"
#include "format/rank_list.h"

/* Ranks that are listed one by one, as by a script, take a single range where they follow each other. */
static bool add_range(struct rs_selection *selection, struct rs_rank_range range)
{
    if (selection->range_count > 0 && selection->ranges[selection->range_count - 1].last + 1 == range.first) {
        selection->ranges[selection->range_count - 1].last = range.last;
    } else if (selection->range_count < RS_MAX_RANK_RANGES) {
        selection->ranges[selection->range_count++] = range;
    } else {
        return false;
    }
    return true;
}

bool rs_selection_parse_ranks(struct rs_selection *selection, const char *text, struct rs_error *error)
{
    struct rs_selection parsed = *selection;
    parsed.range_count = 0;
    selection->range_count = 0;
    const char *rest = text;
    do {
        int64_t first = 0;
        int64_t last = 0;
        rest = rs_rank_list_next(rest, &first, &last);
        if (rest == NULL || last >= RS_MAX_RANKS) {
            return rs_fail(error, "expected ranks such as 0,4-7, not '%s'", text);
        }
        if (!add_range(&parsed, (struct rs_rank_range){(int32_t)first, (int32_t)last})) {
            return rs_fail(error, "expected at most %d ranks or ranges", RS_MAX_RANK_RANGES);
        }
    } while (*rest != '\0');
    *selection = parsed;
    return true;
}

const char *rs_selection_show_ranks(const struct rs_selection *selection)
{
    struct rs_out out = {0};
    for (size_t i = 0; i < selection->range_count; i++) {
        const struct rs_rank_range *range = &selection->ranges[i];
        rs_printf(&out, "%s%d", i > 0 ? "," : "", range->first);
        if (range->last > range->first) {
            rs_printf(&out, "-%d", range->last);
        }
    }
    return rs_intern_out(&out);
}

bool rs_selection_has_rank(const struct rs_selection *selection, int32_t rank)
{
    for (size_t i = 0; i < selection->range_count; i++) {
        if (rank >= selection->ranges[i].first && rank <= selection->ranges[i].last) {
            return true;
        }
    }
    return selection->range_count == 0;
}

static bool is_before(const struct rs_selection *selection, int64_t ns)
{
    return selection->has_since && ns != RS_NO_TIME && ns < selection->since_ns;
}

static bool is_after(const struct rs_selection *selection, int64_t ns)
{
    return selection->has_until && ns > selection->until_ns;
}

bool rs_selection_has_op(const struct rs_selection *selection, const struct rs_op *op)
{
    int64_t ns = rs_op_is_dated(op) ? rs_op_time(op) : RS_NO_TIME;
    return !is_after(selection, ns) && (op->state != RS_STATE_DONE || !is_before(selection, ns));
}

static bool keeps_op(const struct rs_op *op, const void *selection)
{
    return rs_selection_has_op(selection, op);
}

void rs_selection_cut_records(const struct rs_selection *selection, struct rs_records *records)
{
    rs_records_keep_between(records, selection->has_since ? selection->since_ns : RS_NO_TIME,
                            selection->has_until ? selection->until_ns : RS_NO_TIME);
}

void rs_selection_cut(const struct rs_selection *selection, struct rs_rank *rank)
{
    if (!selection->has_since && !selection->has_until) {
        return;
    }
    rs_rank_filter_ops(rank, keeps_op, selection);
    rs_selection_cut_records(selection, &rank->records);
    if (is_after(selection, RS_MAX(rank->alive_ns, rank->exit_ns))) {
        rank->alive_ns = selection->until_ns;
        rank->exit_ns = RS_NO_TIME;
    }
}
