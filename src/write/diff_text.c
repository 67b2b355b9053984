#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "write/diff.h"
#include "write/gpu.h"
#include "write/table.h"

#include <math.h>

/* Of the total. Less is shown as no change. */
#define NOTICEABLE 0.0005
#define NOTICEABLE_SIZE 0.05

static const char *const change_titles[] = {"before", "after", "change", NULL};

struct page {
    struct rs_out *out;
    const struct rs_diff *diff;
    int64_t top;
    bool colour;
};

static const char *show_time(double ns)
{
    return rs_intern(rs_show_duration((int64_t)fmin(fabs(ns), (double)RS_MAX_TIME)).text);
}

static bool is_noticeable(const struct page *page, double ns)
{
    return fabs(ns) > NOTICEABLE * rs_time_split_sum(page->diff->total.sides[RS_BEFORE].time);
}

static const char *show_change(const struct page *page, double ns)
{
    return is_noticeable(page, ns) ? rs_intern_format("%c%s", ns < 0 ? '-' : '+', show_time(ns)) : NULL;
}

static void put_headline(const struct page *page)
{
    const struct rs_diff *diff = page->diff;
    if (fabs(diff->change) > NOTICEABLE) {
        rs_printf(page->out, "AFTER takes %.1f%% %s", RS_PERCENT * fabs(diff->change),
                  diff->change > 0 ? "longer" : "less time");
    } else {
        rs_put(page->out, "No change");
    }
    rs_printf(page->out, ": %s %s, against %s.\n\n", show_time(rs_time_split_sum(diff->total.sides[RS_AFTER].time)),
              diff->is_per_step ? "a step" : "for the work that BEFORE did",
              show_time(rs_time_split_sum(diff->total.sides[RS_BEFORE].time)));
    for (int side = 0; side < RS_SIDES; side++) {
        const struct rs_diff_run *run = &diff->runs[side];
        rs_put(page->out, side == RS_BEFORE ? "before  " : "after   ");
        rs_put_printable(page->out, run->path);
        rs_printf(page->out, ": %s rank%s, ", rs_show_count(rs_diff_ranks(run)).text, rs_plural(rs_diff_ranks(run)));
        if (diff->is_per_step) {
            rs_printf(page->out, "%.0f steps, ", diff->units[side]);
        }
        rs_printf(page->out, "%s\n", rs_verdict_name(run->diagnosis.verdict));
        if (run->diagnosis.findings.count > 0) {
            rs_put(page->out, "        ");
            rs_put_printable(page->out, run->diagnosis.summary);
            rs_put_char(page->out, '\n');
        }
    }
}

static struct rs_table begin_table(const char *subject, const char *const *figures)
{
    struct rs_table table = {0};
    rs_table_column(&table, subject, RS_TABLE_LEFT);
    rs_table_figure_columns(&table, figures);
    return table;
}

static void add_part(const struct page *page, struct rs_table *table, const char *name, double before_ns,
                     double after_ns)
{
    rs_table_cell(table, name);
    rs_table_cell(table, before_ns > 0 ? show_time(before_ns) : NULL);
    rs_table_cell(table, after_ns > 0 ? show_time(after_ns) : NULL);
    rs_table_cell(table, show_change(page, after_ns - before_ns));
}

static void put_total(const struct page *page)
{
    struct rs_time_split before = page->diff->total.sides[RS_BEFORE].time;
    struct rs_time_split after = page->diff->total.sides[RS_AFTER].time;
    struct rs_table table = begin_table("mean of all ranks", change_titles);
    add_part(page, &table, "outside communication", before.outside_ns, after.outside_ns);
    add_part(page, &table, "waiting for other ranks", before.wait_ns, after.wait_ns);
    add_part(page, &table, "transfer", before.transfer_ns, after.transfer_ns);
    rs_put_char(page->out, '\n');
    rs_table_finish(&table, page->out, page->colour);
}

static void add_gpu_part(const struct page *page, struct rs_table *table, enum rs_gpu_part part, const char *indent)
{
    double before_ns = page->diff->gpu.ns[RS_BEFORE][part];
    double after_ns = page->diff->gpu.ns[RS_AFTER][part];
    if (part <= RS_GPU_IDLE || is_noticeable(page, fmax(before_ns, after_ns))) {
        add_part(page, table, rs_intern_format("%s%s", indent, rs_gpu_part_labels[part]), before_ns, after_ns);
    }
}

static void put_gpu(const struct page *page)
{
    bool is_per_step = page->diff->gpu.is_per_marked_step || page->diff->is_per_step;
    struct rs_table table = begin_table(is_per_step ? "a GPU's time in a step" : "a GPU's time", change_titles);
    add_gpu_part(page, &table, RS_GPU_COMPUTE, "");
    add_gpu_part(page, &table, RS_GPU_HIDDEN, "  with ");
    add_gpu_part(page, &table, RS_GPU_EXPOSED, "");
    add_gpu_part(page, &table, RS_GPU_IDLE, "");
    for (enum rs_gpu_part part = RS_GPU_FIRST_IDLE_PART; part < RS_GPU_PART_COUNT; part++) {
        add_gpu_part(page, &table, part, "  in ");
    }
    rs_put_char(page->out, '\n');
    rs_table_finish(&table, page->out, page->colour);
}

static const char *show_name_change(enum rs_name_set set, uint8_t before, uint8_t after)
{
    bool changed = before != after && before != 0 && after != 0;
    return changed ? rs_intern_format("%s to %s", rs_name_text(set, before), rs_name_text(set, after)) : NULL;
}

/* The likeliest reason for a change in transfer time, if the records show one. */
static const char *show_remark(const struct rs_diff_row *row)
{
    const struct rs_run_time_row *before = &row->sides[RS_BEFORE];
    const struct rs_run_time_row *after = &row->sides[RS_AFTER];
    if (before->ops == 0 || after->ops == 0) {
        return before->ops == 0 ? "new" : "gone";
    }
    if (before->bytes > 0 && after->bytes > 0 && fabs(after->bytes / before->bytes - 1) > NOTICEABLE_SIZE) {
        return rs_intern_format("%.2fx the bytes", after->bytes / before->bytes);
    }
    if (fabs(after->ops / before->ops - 1) > NOTICEABLE_SIZE) {
        return rs_intern_format("%.2fx as many", after->ops / before->ops);
    }
    const char *algo = show_name_change(RS_NAMES_ALGO, before->algo, after->algo);
    return algo != NULL ? algo : show_name_change(RS_NAMES_PROTO, before->proto, after->proto);
}

static void add_operations(const struct page *page, struct rs_table *table, const struct rs_diff_row *row)
{
    add_part(page, table, row->label, rs_time_split_sum(row->sides[RS_BEFORE].time),
             rs_time_split_sum(row->sides[RS_AFTER].time));
    rs_table_cell(table, show_change(page, row->change.wait_ns));
    rs_table_cell(table, show_change(page, row->change.transfer_ns));
    const char *remark = show_remark(row);
    rs_table_cell(table, remark != NULL ? remark : "");
}

static void add_rank(const struct page *page, struct rs_table *table, const struct rs_diff_row *row)
{
    const char *number = row->rank != RS_UNKNOWN ? rs_intern_format("%d", row->rank) : "?";
    rs_table_cell(table, row->label != NULL ? rs_intern_format("%s (%s)", number, row->label) : number);
    rs_table_cell(table, show_change(page, row->change.outside_ns));
    rs_table_cell(table, show_change(page, row->change.wait_ns));
    rs_table_cell(table, show_change(page, row->change.transfer_ns));
    rs_table_cell(table, row->sides[RS_BEFORE].ops == 0 ? "new" : row->sides[RS_AFTER].ops == 0 ? "gone" : "");
}

static void put_breakdown(const struct page *page, enum rs_breakdown by)
{
    static const char *const subjects[] = {"operation", "communicator", "rank"};
    static const char *const of_operations[] = {"before", "after", "change", "waiting", "transfer", NULL};
    static const char *const of_ranks[] = {"outside", "waiting", "transfer", NULL};
    const rs_diff_rows *rows = &page->diff->rows[by];
    struct rs_table table = begin_table(subjects[by], by == RS_BREAKDOWN_RANK ? of_ranks : of_operations);
    rs_table_column(&table, "", RS_TABLE_LEFT);
    size_t shown = rs_rows_shown((size_t)page->top, rows->count);
    for (size_t i = 0; i < shown; i++) {
        (by == RS_BREAKDOWN_RANK ? add_rank : add_operations)(page, &table, &rows->items[i]);
    }
    rs_put_char(page->out, '\n');
    rs_table_finish(&table, page->out, page->colour);
    rs_put_rows_left_out(page->out, rows->count - shown, "");
}

void rs_write_diff_text(struct rs_out *out, const struct rs_diff *diff, int64_t top, bool colour)
{
    struct page page = {out, diff, top, colour};
    put_headline(&page);
    if (rs_diff_has_ops(diff->runs)) {
        put_total(&page);
    }
    if (rs_diff_has_gpu(diff->runs)) {
        put_gpu(&page);
    }
    for (int by = 0; by < RS_BREAKDOWNS && rs_diff_has_ops(diff->runs); by++) {
        put_breakdown(&page, by);
    }
    RS_VEC_FOR (note, &diff->notes) {
        rs_printf(out, "%sNote: %s.\n", note == diff->notes.items ? "\n" : "", *note);
    }
}
