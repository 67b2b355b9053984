#include "clickhouse/fleet/scope.h"

#include "base/units.h"
#include "format/records.h"

#define DATE_LENGTH ((int)sizeof "2025-12-25" - 1)

void rs_ch_put_scope(struct rs_out *sql, const struct rs_ch_scope *scope, const char *last_day)
{
    rs_put_char(sql, '1');
    if (scope->job != NULL) {
        rs_put(sql, " AND job = ");
        rs_ch_put_literal(sql, scope->job);
    }
    if (scope->since_ns > RS_FIRST_DATE_NS) {
        rs_printf(sql, " AND %s >= toDate('%.*s')", last_day, DATE_LENGTH, rs_show_time(scope->since_ns).text);
    }
    if (scope->until_ns != RS_NO_TIME) {
        rs_printf(sql, " AND day <= toDate('%.*s')", DATE_LENGTH,
                  rs_show_time(RS_MAX(scope->until_ns, RS_FIRST_DATE_NS)).text);
    }
}
