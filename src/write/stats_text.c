#include "write/stats.h"

#include "base/text.h"
#include "base/units.h"
#include "write/gpu.h"
#include "write/table.h"

#include <math.h>

struct page {
    struct rs_out *out;
    const struct rs_stats *stats;
    const struct rs_job *job;
    size_t top;
    bool colour;
};

struct rank_line {
    const struct rs_rank *rank;
    const struct rs_stats_sums *sums;
};

static void add_number(struct rs_table *table, int64_t number)
{
    if (number == RS_UNKNOWN) {
        rs_table_cell(table, NULL);
    } else {
        rs_table_cellf(table, "%lld", (long long)number);
    }
}

static void add_duration(struct rs_table *table, int64_t ns)
{
    struct rs_shown shown = rs_show_duration(ns);
    rs_table_cell(table, ns == RS_UNKNOWN ? NULL : shown.text);
}

static void add_rate(struct rs_table *table, struct rs_stats_rate rate)
{
    double gbs = rs_stats_gbs(rate);
    if (isnan(gbs)) {
        rs_table_cell(table, NULL);
    } else {
        rs_table_cellf(table, "%.*f", gbs >= 1 ? 1 : 3, gbs);
    }
}

static void add_waiting(struct rs_table *table, const struct rs_stats_sums *sums)
{
    if (sums->wait_ns == RS_UNKNOWN || sums->time_ns == 0) {
        rs_table_cell(table, NULL);
    } else {
        rs_table_cellf(table, "%.0f%%", RS_PERCENT * (double)sums->wait_ns / (double)sums->time_ns);
    }
}

static void add_right_columns(struct rs_table *table, const char *const *titles)
{
    for (; *titles != NULL; titles++) {
        rs_table_column(table, *titles, RS_TABLE_RIGHT);
    }
}

static void add_keys(struct rs_table *table, const struct page *page, const struct rs_stats_row *row)
{
    unsigned by = page->stats->by;
    if (by & RS_BY_OP) {
        rs_table_cell(table, rs_op_kind_name(row->kind));
    }
    if (by & RS_BY_COMM) {
        const struct rs_comm *comm = row->comm == RS_NO_COMM ? NULL : &page->job->comms.items[row->comm];
        if (comm != NULL && comm->name != NULL) {
            rs_table_cellf(table, "%s (%s)", comm->name, comm->id);
        } else {
            rs_table_cell(table, comm != NULL ? comm->id : NULL);
        }
    }
    if (by & RS_BY_SIZE) {
        struct rs_shown size = rs_show_bytes(RS_MAX(row->bytes, 0));
        rs_table_cell(table, row->bytes == RS_UNKNOWN ? NULL : size.text);
    }
    if (by & RS_BY_RANK) {
        add_number(table, page->job->ranks.items[row->slot]->who.rank);
    }
}

static size_t shown_of(const struct page *page, size_t count)
{
    return page->top == 0 ? count : RS_MIN(count, page->top);
}

static void put_rows(const struct page *page)
{
    const struct rs_stats *stats = page->stats;
    struct rs_table table = {0};
    for (unsigned i = 0; rs_stats_key_names[i] != NULL; i++) {
        if (stats->by & (1U << i)) {
            rs_table_column(&table, rs_stats_key_names[i], (1U << i) < RS_BY_SIZE ? RS_TABLE_LEFT : RS_TABLE_RIGHT);
        }
    }
    add_right_columns(&table,
                      (const char *[]){"count", "total", "p50", "p99", "max", "alg GB/s", "bus GB/s", "waiting", NULL});
    size_t shown = shown_of(page, stats->rows.count);
    for (size_t i = 0; i < shown; i++) {
        const struct rs_stats_row *row = &stats->rows.items[i];
        add_keys(&table, page, row);
        rs_table_cell(&table, rs_show_count(row->sums.ops).text);
        add_duration(&table, row->max_ns == RS_UNKNOWN ? RS_UNKNOWN : row->sums.time_ns);
        add_duration(&table, row->p50_ns);
        add_duration(&table, row->p99_ns);
        add_duration(&table, row->max_ns);
        add_rate(&table, row->algorithm);
        add_rate(&table, row->bus);
        add_waiting(&table, &row->sums);
    }
    rs_put_char(page->out, '\n');
    rs_table_finish(&table, page->out, page->colour);
    if (shown < stats->rows.count) {
        rs_printf(page->out, "and %s more with less time; --top 0 shows all\n",
                  rs_show_count(stats->rows.count - shown).text);
    }
}

static int by_least_time(const void *left, const void *right)
{
    const struct rank_line *a = left;
    const struct rank_line *b = right;
    return a->sums->time_ns != b->sums->time_ns ? RS_COMPARE(a->sums->time_ns, b->sums->time_ns)
                                                : RS_COMPARE(a->sums, b->sums);
}

static void add_rank_line(struct rs_table *table, const struct rank_line *line)
{
    add_number(table, line->rank->who.rank);
    rs_table_cell(table, line->rank->who.host);
    add_number(table, line->rank->who.device);
    rs_table_cell(table, rs_show_count(line->sums->ops).text);
    add_duration(table, line->sums->time_ns);
    add_waiting(table, line->sums);
    rs_table_cell(table, rs_show_count(line->sums->unfinished).text);
    rs_table_cell(table, rs_show_count(rs_rank_dropped(line->rank)).text);
}

/* When there are too many to show, the ranks at both extremes are the ones worth seeing. */
static void put_ranks(const struct page *page)
{
    RS_VEC(struct rank_line) lines = {0};
    for (size_t slot = 0; slot < page->job->ranks.count; slot++) {
        RS_VEC_PUSH(&lines, (struct rank_line){page->job->ranks.items[slot], &page->stats->ranks.items[slot]});
    }
    size_t shown = shown_of(page, lines.count);
    if (shown < lines.count) {
        RS_VEC_SORT(&lines, by_least_time);
    }
    struct rs_table table = {0};
    rs_table_column(&table, "rank", RS_TABLE_RIGHT);
    rs_table_column(&table, "host", RS_TABLE_LEFT);
    add_right_columns(&table, (const char *[]){"device", "count", "total", "waiting", "unfinished", "dropped", NULL});
    for (size_t i = 0; i < shown; i++) {
        add_rank_line(&table, &lines.items[2 * i < shown ? i : lines.count - shown + i]);
    }
    rs_put_char(page->out, '\n');
    rs_table_finish(&table, page->out, page->colour);
    if (shown < lines.count) {
        rs_printf(page->out, "and %s more between the least and the most time; --top 0 shows all\n",
                  rs_show_count(lines.count - shown).text);
    }
    RS_VEC_FREE(&lines);
}

static void put_summary(struct rs_out *out, const struct rs_stats *stats, const struct rs_job *job)
{
    rs_printf(out, "%s operation%s on %s", rs_show_count(stats->ops).text, rs_plural(stats->ops),
              rs_show_count(job->ranks.count).text);
    if ((size_t)job->world_size > job->ranks.count) {
        rs_printf(out, " of %s", rs_show_count(job->world_size).text);
    }
    rs_printf(out, " rank%s", rs_plural(job->world_size));
    if (!rs_span_is_empty(stats->span)) {
        rs_printf(out, " over %s", rs_show_duration(stats->span.last_ns - stats->span.first_ns).text);
    }
    rs_printf(out, "; %s collective%s matched across ranks\n", rs_show_count(stats->matched).text,
              rs_plural(stats->matched));
}

void rs_write_stats_text(struct rs_out *out, const struct rs_stats *stats, const struct rs_job *job, size_t top,
                         bool colour)
{
    struct page page = {out, stats, job, top, colour};
    put_summary(out, stats, job);
    if (stats->rows.count > 0) {
        put_rows(&page);
    }
    put_ranks(&page);
    rs_write_gpu_text(out, &stats->gpu, top, colour);
}
