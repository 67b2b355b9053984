#include "write/stats.h"

#include "base/text.h"
#include "base/units.h"
#include "write/gpu.h"
#include "write/table.h"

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

static void add_waiting(struct rs_table *table, const struct rs_stats_sums *sums)
{
    if (sums->wait_ns == RS_UNKNOWN || sums->time_ns == 0) {
        rs_table_cell(table, NULL);
    } else {
        rs_table_cellf(table, "%.0f%%", RS_PERCENT * (double)sums->wait_ns / (double)sums->time_ns);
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
        rs_table_bytes(table, row->bytes);
    }
    if (by & RS_BY_RANK) {
        rs_table_number(table, page->job->ranks.items[row->slot]->who.rank);
    }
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
    rs_table_figure_columns(
        &table, (const char *[]){"count", "total", "p50", "p99", "max", "alg GB/s", "bus GB/s", "waiting", NULL});
    size_t shown = rs_rows_shown(page->top, stats->rows.count);
    for (size_t i = 0; i < shown; i++) {
        const struct rs_stats_row *row = &stats->rows.items[i];
        add_keys(&table, page, row);
        rs_table_cell(&table, rs_show_count(row->sums.ops).text);
        rs_table_duration(&table, row->max_ns == RS_UNKNOWN ? RS_UNKNOWN : row->sums.time_ns);
        rs_table_duration(&table, row->p50_ns);
        rs_table_duration(&table, row->p99_ns);
        rs_table_duration(&table, row->max_ns);
        rs_table_rate(&table, rs_stats_gbs(row->algorithm));
        rs_table_rate(&table, rs_stats_gbs(row->bus));
        add_waiting(&table, &row->sums);
    }
    rs_put_char(page->out, '\n');
    rs_table_finish(&table, page->out, page->colour);
    rs_put_rows_left_out(page->out, stats->rows.count - shown, "with less time");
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
    rs_table_number(table, line->rank->who.rank);
    rs_table_cell(table, line->rank->who.host);
    rs_table_number(table, line->rank->who.device);
    rs_table_cell(table, rs_show_count(line->sums->ops).text);
    rs_table_duration(table, line->sums->time_ns);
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
    size_t shown = rs_rows_shown(page->top, lines.count);
    if (shown < lines.count) {
        RS_VEC_SORT(&lines, by_least_time);
    }
    struct rs_table table = {0};
    rs_table_column(&table, "rank", RS_TABLE_RIGHT);
    rs_table_column(&table, "host", RS_TABLE_LEFT);
    rs_table_figure_columns(&table,
                            (const char *[]){"device", "count", "total", "waiting", "unfinished", "dropped", NULL});
    for (size_t i = 0; i < shown; i++) {
        add_rank_line(&table, &lines.items[rs_extreme_row(i, shown, lines.count)]);
    }
    rs_put_char(page->out, '\n');
    rs_table_finish(&table, page->out, page->colour);
    rs_put_rows_left_out(page->out, lines.count - shown, "between the least and the most time");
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
