#include "write/links.h"

#include "analyse/links/faults.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "write/table.h"

#define SCHEMA 1
#define DECIMALS 4

static const char *path_name(const struct rs_link *link)
{
    return link->by_kernel ? "gpu" : "net";
}

static void put_headline(struct rs_out *out, const struct rs_links *links)
{
    int64_t slow = 0;
    int64_t compared = 0;
    RS_VEC_FOR (link, &links->list) {
        slow += link->is_slow;
        compared += link->compared.ops > 0;
    }
    rs_findings findings = {0};
    rs_links_report(links, RS_UNKNOWN, &findings);
    RS_VEC_FOR (finding, &findings) {
        rs_put_printable(out, finding->summary);
        rs_put_char(out, '\n');
    }
    if (findings.count > 0) {
        rs_printf(out, "%s\n", findings.items[0].advice);
    } else if (slow > 0) {
        rs_printf(out, "%s of %s links are slow, with no rank or host in common. Suspect the fabric between them.\n",
                  rs_show_count(slow).text, rs_show_count(compared).text);
    } else if (compared > 0) {
        rs_printf(out, "No link is consistently far slower than comparable ones, of %s compared.\n",
                  rs_show_count(compared).text);
    } else {
        rs_put(out, "No two links are comparable, or the transfers are too small to tell.\n");
    }
    rs_put_char(out, '\n');
    rs_findings_free(&findings);
}

static void add_row(struct rs_table *table, const struct rs_link *link)
{
    rs_table_cellf(table, "%d", link->from.rank);
    rs_table_cell(table, link->from.host);
    rs_table_cellf(table, "%d", link->to.rank);
    rs_table_cell(table, link->to.host);
    rs_table_cell(table, path_name(link));
    rs_table_cell(table, rs_show_count(link->all.ops).text);
    rs_table_cell(table, rs_show_bytes((int64_t)RS_MIN(link->all.bytes, (double)RS_MAX_TIME)).text);
    rs_table_cellf(table, "%.2f", rs_link_shown_rate(link));
    if (link->compared.ops > 0) {
        rs_table_cellf(table, "%s%.0f%%", link->is_slow ? "slow " : "", RS_PERCENT * rs_link_relative(link));
    } else {
        rs_table_cell(table, NULL);
    }
}

void rs_write_links_text(struct rs_out *out, const struct rs_links *links, int64_t top, bool colour)
{
    static const struct {
        const char *title;
        enum rs_table_side side;
    } columns[] = {
        {"sender", RS_TABLE_RIGHT}, {"host", RS_TABLE_LEFT},  {"receiver", RS_TABLE_RIGHT},
        {"host", RS_TABLE_LEFT},    {"path", RS_TABLE_LEFT},  {"ops", RS_TABLE_RIGHT},
        {"sent", RS_TABLE_RIGHT},   {"GB/s", RS_TABLE_RIGHT}, {"of usual", RS_TABLE_RIGHT},
    };
    put_headline(out, links);
    struct rs_table table = {0};
    for (size_t i = 0; i < RS_COUNT_OF(columns); i++) {
        rs_table_column(&table, columns[i].title, columns[i].side);
    }
    size_t shown = rs_rows_shown((size_t)top, links->list.count);
    for (size_t i = 0; i < shown; i++) {
        add_row(&table, &links->list.items[i]);
    }
    rs_table_finish(&table, out, colour);
    rs_put_rows_left_out(out, links->list.count - shown, "");
}

static void put_link(struct rs_json_writer *json, const struct rs_link *link)
{
    rs_json_begin_object(json, NULL);
    rs_json_put_int(json, "sender", link->from.rank);
    rs_json_put_int(json, "receiver", link->to.rank);
    rs_json_put_string(json, "sender_host", link->from.host);
    rs_json_put_string(json, "receiver_host", link->to.host);
    rs_json_put_string(json, "path", path_name(link));
    rs_json_put_int(json, "ops", link->all.ops);
    rs_json_put_decimal(json, "bytes", link->all.bytes, 0);
    rs_json_put_decimal(json, "rate_gbs", rs_link_shown_rate(link), DECIMALS);
    rs_json_put_decimal(json, "relative", rs_link_relative(link), DECIMALS);
    rs_json_put_bool(json, "slow", link->is_slow);
    rs_json_put_int_or_null(json, "slow_since_ns", link->is_slow ? link->slow_since_ns : RS_NO_TIME, RS_NO_TIME);
    rs_json_put_string(json, "scope", rs_link_fault_name(link->fault));
    rs_json_end_object(json);
}

void rs_write_links_json(struct rs_out *out, const struct rs_links *links)
{
    struct rs_json_writer json = {.out = out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_int(&json, "schema", SCHEMA);
    rs_json_begin_array(&json, "links");
    RS_VEC_FOR (link, &links->list) {
        put_link(&json, link);
    }
    rs_json_end_array(&json);
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}
