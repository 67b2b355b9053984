/* The data of the link matrix. The slowest links come first, so a cut loses only sound ones. */
#include "write/report/sections.h"

#define MAX_LINKS 6000
#define DECIMALS 3

static void put_link(struct rs_json_writer *json, const struct rs_link *link)
{
    rs_json_begin_array(json, NULL);
    rs_json_put_int(json, NULL, link->from.rank);
    rs_json_put_int(json, NULL, link->to.rank);
    rs_json_put_bool(json, NULL, link->by_kernel);
    rs_json_put_whole(json, NULL, link->all.bytes);
    rs_json_put_decimal(json, NULL, rs_link_shown_rate(link), DECIMALS);
    rs_json_put_decimal(json, NULL, rs_link_relative(link), DECIMALS);
    rs_json_put_bool(json, NULL, link->is_slow);
    rs_json_end_array(json);
}

void rs_report_put_links(struct rs_report *report)
{
    const struct rs_links *links = &report->overview->links;
    rs_json_put_uint(&report->json, "link_count", links->list.count);
    rs_json_begin_array(&report->json, "links");
    for (size_t i = 0; i < RS_MIN(links->list.count, MAX_LINKS); i++) {
        put_link(&report->json, &links->list.items[i]);
    }
    rs_json_end_array(&report->json);
}
