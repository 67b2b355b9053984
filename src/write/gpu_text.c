#include "write/gpu.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "write/table.h"

/* A collective or a cause of idleness is named in the sentence from this share of the time. */
#define WORTH_NAMING 0.05
/* Rows of the lists of causes, unless all are asked for. */
#define MAX_CAUSES 5
#define NAME_COLUMNS 48

#define LABEL(symbol, key, label) label,
const char *const rs_gpu_part_labels[] = {RS_GPU_PARTS(LABEL)};

struct page {
    struct rs_out *out;
    const struct rs_gpu_time *gpu;
    size_t top;
    bool colour;
};

static const char *show_share(int64_t ns, int64_t whole_ns)
{
    double percent = RS_PERCENT * (double)ns / (double)RS_MAX(whole_ns, 1);
    return rs_intern_format("%.*f%%", percent > 0 && percent < 1, percent);
}

static const char *show_part(const struct rs_gpu_split *split, enum rs_gpu_part part)
{
    return show_share(split->ns[part], rs_gpu_span(split));
}

static enum rs_gpu_part longest_idle_part(const struct rs_gpu_split *split)
{
    enum rs_gpu_part longest = RS_GPU_FIRST_IDLE_PART;
    for (enum rs_gpu_part part = longest; part < RS_GPU_PART_COUNT; part++) {
        longest = split->ns[part] > split->ns[longest] ? part : longest;
    }
    return longest;
}

static const char *shorten(const char *name)
{
    if (name == NULL || rs_text_width(name) <= NAME_COLUMNS) {
        return name;
    }
    return rs_intern_format("%.*s...", (int)rs_fitting_length(name, NAME_COLUMNS - (int)strlen("...")), name);
}

static void put_idle_cause(struct rs_out *out, const struct rs_gpu_time *gpu)
{
    enum rs_gpu_part part = longest_idle_part(&gpu->total);
    const char *label = rs_gpu_part_labels[part];
    int64_t idle_ns = gpu->total.ns[part];
    if (part == RS_GPU_IDLE_ANNOTATED && gpu->idle_activities.count > 0) {
        label = shorten(gpu->idle_activities.items[0].name);
        idle_ns = gpu->idle_activities.items[0].idle_ns;
    }
    if (part != RS_GPU_IDLE_UNANNOTATED && (double)idle_ns >= WORTH_NAMING * (double)rs_gpu_span(&gpu->total)) {
        rs_printf(out, " (%s in %s)", show_share(idle_ns, rs_gpu_span(&gpu->total)), label);
    }
}

const char *rs_show_gpu_time(const struct rs_gpu_time *gpu)
{
    if (gpu->ranks.count == 0) {
        return NULL;
    }
    struct rs_out out = {0};
    int64_t span_ns = rs_gpu_span(&gpu->total);
    rs_printf(&out, "%s compute, %s exposed communication", show_part(&gpu->total, RS_GPU_COMPUTE),
              show_part(&gpu->total, RS_GPU_EXPOSED));
    const struct rs_gpu_collective *costliest = gpu->collectives.items;
    if (gpu->collectives.count > 0 && (double)costliest->exposed_ns >= WORTH_NAMING * (double)span_ns) {
        rs_printf(&out, " (%s in %s", show_share(costliest->exposed_ns, span_ns), shorten(costliest->name));
        if (costliest->sized > 0) {
            rs_printf(&out, " of %s", rs_show_bytes((int64_t)rs_gpu_mean_bytes(costliest)).text);
        }
        rs_put_char(&out, ')');
    }
    rs_printf(&out, ", %s idle", show_part(&gpu->total, RS_GPU_IDLE));
    put_idle_cause(&out, gpu);
    return rs_intern_out(&out);
}

static void finish_table(const struct page *page, struct rs_table *table, size_t left_out)
{
    rs_put_char(page->out, '\n');
    rs_table_finish(table, page->out, page->colour);
    rs_put_rows_left_out(page->out, left_out, "");
}

static struct rs_table begin_splits(const char *subject)
{
    struct rs_table table = {0};
    rs_table_figure_columns(&table,
                            (const char *[]){subject, "GPU time", "compute", "exposed", "idle", "hidden", NULL});
    rs_table_column(&table, "idle most in", RS_TABLE_LEFT);
    return table;
}

static void add_split(struct rs_table *table, int64_t number, const struct rs_gpu_split *split, int64_t ranks)
{
    rs_table_number(table, number);
    rs_table_cell(table, rs_show_duration(rs_gpu_span(split) / ranks).text);
    for (enum rs_gpu_part part = RS_GPU_COMPUTE; part <= RS_GPU_HIDDEN; part++) {
        rs_table_cell(table, show_part(split, part));
    }
    rs_table_cell(table, split->ns[RS_GPU_IDLE] > 0 ? rs_gpu_part_labels[longest_idle_part(split)] : NULL);
}

static int by_least_exposed(const void *a, const void *b)
{
    return RS_COMPARE(rs_gpu_share(&((const struct rs_gpu_rank *)a)->split, RS_GPU_EXPOSED),
                      rs_gpu_share(&((const struct rs_gpu_rank *)b)->split, RS_GPU_EXPOSED));
}

/* When there are too many to show, the ranks at both extremes are the ones worth seeing. */
static void put_ranks(const struct page *page)
{
    RS_VEC(struct rs_gpu_rank) ranks = {0};
    RS_VEC_APPEND(&ranks, page->gpu->ranks.items, page->gpu->ranks.count);
    size_t shown = rs_rows_shown(page->top, ranks.count);
    if (shown < ranks.count) {
        RS_VEC_SORT(&ranks, by_least_exposed);
    }
    struct rs_table table = begin_splits("rank");
    for (size_t i = 0; i < shown; i++) {
        const struct rs_gpu_rank *rank = &ranks.items[rs_extreme_row(i, shown, ranks.count)];
        add_split(&table, rank->rank, &rank->split, 1);
    }
    finish_table(page, &table, ranks.count - shown);
    RS_VEC_FREE(&ranks);
}

static void put_steps(const struct page *page)
{
    const struct rs_gpu_time *gpu = page->gpu;
    size_t shown = rs_rows_shown(page->top, gpu->steps.count);
    if (shown == 0) {
        return;
    }
    struct rs_table table = begin_splits("step");
    for (const struct rs_gpu_step *step = gpu->steps.items; step < gpu->steps.items + shown; step++) {
        add_split(&table, step->number, &step->split, step->ranks);
    }
    finish_table(page, &table, gpu->steps.count - shown);
}

static void add_cost(const struct page *page, struct rs_table *table, int64_t ns)
{
    rs_table_cell(table, rs_show_duration(ns / (int64_t)page->gpu->ranks.count).text);
    rs_table_cell(table, show_share(ns, rs_gpu_span(&page->gpu->total)));
}

static void add_collective(const struct page *page, struct rs_table *table, const struct rs_gpu_collective *collective)
{
    const char *size = collective->comm_size > 0 ? rs_intern_format("of %d", collective->comm_size) : NULL;
    rs_table_cell(table, shorten(collective->name));
    rs_table_cell(table, collective->comm_name != NULL ? shorten(collective->comm_name) : size);
    rs_table_bytes(table, collective->sized > 0 ? (int64_t)rs_gpu_mean_bytes(collective) : RS_UNKNOWN);
    add_cost(page, table, collective->exposed_ns);
    rs_table_cell(table,
                  collective->wait_ns != RS_UNKNOWN ? show_share(collective->wait_ns, collective->time_ns) : NULL);
    rs_table_rate(table, rs_gpu_bus_gbs(collective));
    rs_table_cell(table, shorten(collective->call));
}

static size_t causes_shown(const struct page *page, size_t count)
{
    return rs_rows_shown(RS_MIN(page->top, MAX_CAUSES), count);
}

static void put_collectives(const struct page *page)
{
    size_t shown = causes_shown(page, page->gpu->collectives.count);
    if (shown == 0) {
        return;
    }
    struct rs_table table = {0};
    rs_table_column(&table, "communication", RS_TABLE_LEFT);
    rs_table_column(&table, "group", RS_TABLE_LEFT);
    rs_table_figure_columns(&table, (const char *[]){"size", "exposed", "share", "waiting", "bus GB/s", NULL});
    rs_table_column(&table, "called in", RS_TABLE_LEFT);
    for (size_t i = 0; i < shown; i++) {
        add_collective(page, &table, &page->gpu->collectives.items[i]);
    }
    finish_table(page, &table, page->gpu->collectives.count - shown);
}

static void put_idle(const struct page *page)
{
    const struct rs_gpu_time *gpu = page->gpu;
    if (gpu->total.ns[RS_GPU_IDLE] == 0) {
        return;
    }
    struct rs_table table = {0};
    rs_table_column(&table, "GPU idle during", RS_TABLE_LEFT);
    rs_table_column(&table, "idle", RS_TABLE_RIGHT);
    rs_table_column(&table, "share", RS_TABLE_RIGHT);
    size_t shown = causes_shown(page, gpu->idle_activities.count);
    for (size_t i = 0; i < shown; i++) {
        rs_table_cell(&table, shorten(gpu->idle_activities.items[i].name));
        add_cost(page, &table, gpu->idle_activities.items[i].idle_ns);
    }
    for (enum rs_gpu_part part = RS_GPU_IDLE_UNANNOTATED; part < RS_GPU_PART_COUNT; part++) {
        if (gpu->total.ns[part] > 0) {
            rs_table_cell(&table, rs_gpu_part_labels[part]);
            add_cost(page, &table, gpu->total.ns[part]);
        }
    }
    finish_table(page, &table, gpu->idle_activities.count - shown);
}

void rs_write_gpu_text(struct rs_out *out, const struct rs_gpu_time *gpu, size_t top, bool colour)
{
    if (gpu->ranks.count == 0) {
        return;
    }
    struct page page = {out, gpu, top, colour};
    rs_put(out, "\nGPU time: ");
    rs_put_printable(out, rs_show_gpu_time(gpu));
    rs_put(out,
           gpu->ranks.count > 1 ? "\nTimes of steps, communication and idleness are means over the ranks.\n" : "\n");
    put_ranks(&page);
    put_steps(&page);
    put_collectives(&page);
    put_idle(&page);
}
