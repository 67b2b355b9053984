#include "clickhouse/fleet/questions.h"

#include "format/records.h"

#include <inttypes.h>

#define NS_PER_HOUR "3.6e12"

/* A job's rows from its last diagnosis. Those of earlier ones stay until a merge, or for good if there were more. */
static void put_latest(struct rs_out *sql, const char *database, const char *table, const struct rs_ch_scope *scope)
{
    rs_printf(
        sql,
        "`%s`.%s WHERE (job, judged_ns) GLOBAL IN (SELECT job, max(judged_ns) FROM `%s`.verdicts GROUP BY job) AND ",
        database, table, database);
    rs_ch_put_scope(sql, scope, "last_day");
}

/* Tables that an earlier release made lack these two until `ship` has added them. */
static const char *cause_and_action(const struct rs_ch_server *server, const char *table)
{
    return rs_ch_has_column(server, table, "action") ? "toString(cause) AS why, toString(action) AS what"
                                                     : "'' AS why, '' AS what";
}

/* A finding's cost is shared among the hosts that it blames. */
static void put_hosts_query(struct rs_out *sql, const struct rs_ch_server *server, const struct rs_ch_scope *scope)
{
    rs_printf(sql,
              "SELECT toString(host), blamed, greatest(ran, blamed), hours, kinds, toString(latest), causes, "
              "if(drains > 0, 'drain', last_action) FROM ("
              "SELECT host, uniqExact(job) AS blamed, sum(share) AS hours, max(ended) AS latest, "
              "arrayStringConcat(arraySort(groupUniqArray(toString(kind))), ',') AS kinds, "
              "arrayStringConcat(arraySort(groupUniqArrayIf(why, why != '')), ',') AS causes, "
              "countIf(what = 'drain') AS drains, argMax(what, (ended, judged_ns)) AS last_action FROM ("
              "SELECT job, kind, judged_ns, %s, last_day AS ended, arrayJoin(hosts) AS host, "
              "toFloat64(ifNull(lost_ns, toInt64(0))) * gpus / length(hosts) / " NS_PER_HOUR " AS share FROM ",
              cause_and_action(server, "findings"));
    put_latest(sql, server->url.database, "findings", scope);
    rs_printf(sql,
              " AND blames_hosts = 1) GROUP BY host) AS culprits ANY LEFT JOIN ("
              "SELECT host, uniqExact(job) AS ran FROM `%s`.ranks WHERE ",
              server->url.database);
    rs_ch_put_scope(sql, scope, "last_day");
    rs_printf(sql, " GROUP BY host) AS everyone USING host ORDER BY blamed DESC, hours DESC, host LIMIT %" PRId64,
              scope->limit);
}

const struct rs_ch_question rs_ch_question_hosts = {
    "hosts",
    "Hosts that were culprits",
    "No host was a culprit.",
    {{"host", "HOST", RS_CH_CELL_TEXT},
     {"jobs_blamed", "JOBS BLAMED", RS_CH_CELL_COUNT},
     {"jobs", "JOBS RUN", RS_CH_CELL_COUNT},
     {"gpu_hours_lost", "GPU HOURS LOST", RS_CH_CELL_DECIMAL},
     {"kinds", "KINDS", RS_CH_CELL_TEXT},
     {"last_day", "LAST", RS_CH_CELL_TEXT},
     {"causes", "CAUSES", RS_CH_CELL_TEXT},
     {"action", "ACTION", RS_CH_CELL_TEXT}},
    put_hosts_query,
};

static void put_jobs_query(struct rs_out *sql, const struct rs_ch_server *server, const struct rs_ch_scope *scope)
{
    rs_printf(sql,
              "SELECT toString(job), toString(min(day)), count(), max(gpus), toString(argMax(verdict, cost)), "
              "sum(toFloat64(span_ns) * gpus) / " NS_PER_HOUR " AS used, "
              "sum(toFloat64(lost_ns) * gpus) / " NS_PER_HOUR " AS lost, "
              "argMax(why, cost), argMax(what, cost), argMax(summary, cost) FROM ("
              "SELECT job, day, gpus, verdict, span_ns, lost_ns, summary, (lost_ns, run) AS cost, %s FROM ",
              cause_and_action(server, "verdicts"));
    put_latest(sql, server->url.database, "verdicts", scope);
    rs_printf(sql, ") GROUP BY job ORDER BY lost DESC, job LIMIT %" PRId64, scope->limit);
}

const struct rs_ch_question rs_ch_question_jobs = {
    "jobs",
    "GPU hours lost, by job",
    "No job has been judged.",
    {{"job", "JOB", RS_CH_CELL_TEXT},
     {"day", "BEGAN", RS_CH_CELL_TEXT},
     {"runs", "RUNS", RS_CH_CELL_COUNT},
     {"gpus", "GPUS", RS_CH_CELL_COUNT},
     {"verdict", "VERDICT", RS_CH_CELL_TEXT},
     {"gpu_hours", "GPU HOURS", RS_CH_CELL_DECIMAL},
     {"gpu_hours_lost", "LOST", RS_CH_CELL_DECIMAL},
     {"cause", "CAUSE", RS_CH_CELL_TEXT},
     {"action", "ACTION", RS_CH_CELL_TEXT},
     {"summary", NULL, RS_CH_CELL_TEXT}},
    put_jobs_query,
};

static void put_synchronising_kinds(struct rs_out *sql)
{
    const char *separator = "";
    for (uint8_t kind = 0; kind < RS_FIRST_CUSTOM_NAME; kind++) {
        if (rs_kind_synchronises(kind)) {
            rs_printf(sql, "%s'%s'", separator, rs_op_kind_name(kind));
            separator = ", ";
        }
    }
}

/*
 * A collective's shortest duration is its transfer; the other members' include waiting. All members lie on one shard,
 * so each shard finds that by itself.
 */
static void put_bandwidth_query(struct rs_out *sql, const struct rs_ch_server *server, const struct rs_ch_scope *scope)
{
    rs_printf(sql,
              "SELECT toString(day), toString(op), toString(release), uniqExact(job), count(), "
              "sum(toFloat64(size)) / 1e9, sum(toFloat64(rate) * transfer) / sum(toFloat64(transfer)) FROM ("
              "SELECT day, job, op, max(library) AS release, max(assumeNotNull(bytes)) AS size, "
              "min(assumeNotNull(dur_ns)) AS transfer, max(assumeNotNull(busbw_gbs)) AS rate FROM `%s`.ops "
              "WHERE isNotNull(busbw_gbs) AND isNotNull(seq) AND comm != '' AND bitAnd(flags, %d) = 0 AND op IN (",
              server->url.database, RS_FLAG_SUSPECT | RS_FLAG_BYTES_PER_RANK);
    put_synchronising_kinds(sql);
    rs_put(sql, ") AND ");
    rs_ch_put_scope(sql, scope, "day");
    rs_printf(sql,
              " GROUP BY day, job, comm, op, assumeNotNull(seq) "
              "HAVING count() > 1 AND count() >= max(toUInt64(assumeNotNull(comm_size)))%s) "
              "GROUP BY day, op, release ORDER BY day DESC, op, release LIMIT %" PRId64,
              server->is_sharded ? " SETTINGS distributed_group_by_no_merge = 1" : "", scope->limit);
}

const struct rs_ch_question rs_ch_question_bandwidth = {
    "bandwidth",
    "Bus bandwidth without waiting, by day, operation and library",
    "No collective was timed on all of its members.",
    {{"day", "DAY", RS_CH_CELL_TEXT},
     {"op", "OP", RS_CH_CELL_TEXT},
     {"library", "LIBRARY", RS_CH_CELL_TEXT},
     {"jobs", "JOBS", RS_CH_CELL_COUNT},
     {"collectives", "COLLECTIVES", RS_CH_CELL_COUNT},
     {"gigabytes", "GB", RS_CH_CELL_DECIMAL},
     {"busbw_gbs", "BUS GB/S", RS_CH_CELL_DECIMAL}},
    put_bandwidth_query,
};
