/* rankscope ship: loads traces into ClickHouse. */
#include "base/clock.h"
#include "base/environment.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/stopping.h"
#include "cli/terminal.h"
#include "clickhouse/schema.h"
#include "clickhouse/ship/others.h"
#include "clickhouse/ship/segments.h"
#include "library/input.h"
#include "source/walk.h"

#include <unistd.h>

#define MOST_BATCH_ROWS 1000000
#define DEFAULT_RETRY_NS (60 * RS_SECOND)
#define LONGEST_RETENTION_NS (36500 * RS_CH_DAY_NS)

struct settings {
    const char *to;
    const char *retry_for; /* as text, to tell zero from absent */
    bool prints_schema;
    struct rs_ch_ship_options ship;
};

#define AT(member) offsetof(struct settings, member)

static const struct rs_option options[] = {
    {"to", RS_OPTION_TEXT, AT(to), "the server and database, if not CLICKHOUSE_URL", "URL"},
    {"follow", RS_OPTION_FLAG, AT(ship.follows), "keep loading what is new in the .rsc files, until stopped",
     .letter = 'f'},
    {"interval", RS_OPTION_DURATION, AT(ship.interval_ns), "how often to load when following", "T", "2s",
     .bound = RS_ABOVE_ZERO},
    {"retention", RS_OPTION_DURATION, AT(ship.retention_ns), "how long the rows are kept after loading", "T", "30d"},
    {"cluster", RS_OPTION_TEXT, AT(ship.cluster), "create Distributed tables over this cluster", "NAME"},
    {"job", RS_OPTION_TEXT, AT(ship.job), "the id for traces that name no job, if not their folder's name", "ID"},
    {"host", RS_OPTION_TEXT, AT(ship.host), "load only this host's ranks, from a folder that nodes share", "NAME"},
    {"batch-rows", RS_OPTION_INT, AT(ship.batch_rows), "rows in one insert; fewer take less memory and more time", "N",
     "250000"},
    {"retry-for", RS_OPTION_TEXT, AT(retry_for),
     "give up after failing for this long; else after 60s, or never when following", "T"},
    {"no-text", RS_OPTION_FLAG, AT(ship.no_text), RS_NO_TEXT_HELP},
    {"print-schema", RS_OPTION_FLAG, AT(prints_schema), "print the statements that create the tables, and stop"},
    {0},
};

/* Other formats beside a trace are taken for copies of it. */
static bool ship_path(char *path, struct rs_ch_shipper *shipper, struct rs_error *error)
{
    rs_files files = {0};
    struct rs_job notes = {0};
    struct rs_ch_segments *segments = rs_ch_segments_open(&path, 1, shipper);
    bool fine = rs_find_files(&path, 1, &files, &notes, error) && rs_ch_ship_segments(segments, error);
    size_t left_out = rs_ch_segments_passed_over(segments);
    if (fine && !rs_ch_segments_are_any(segments)) {
        fine = rs_ch_ship_others(path, &files, shipper, error);
    } else if (fine && left_out > 0) {
        rs_say("%s: left out %zu other file%s beside the .rsc traces; name any that you want by itself", path, left_out,
               rs_plural(left_out));
    }
    rs_ch_shipper_warn_of(shipper, &notes);
    rs_ch_segments_close(segments);
    RS_VEC_FREE(&files);
    return fine;
}

static bool ship_once(struct rs_operands paths, struct rs_ch_shipper *shipper, struct rs_error *error)
{
    for (int i = 0; i < paths.count; i++) {
        if (!ship_path(paths.items[i], shipper, error)) {
            return false;
        }
    }
    return paths.count == 0 || shipper->options.host == NULL || shipper->pieces_seen > 0 ||
           rs_fail(error, "--host: no rank was recorded on '%s'", shipper->options.host);
}

/* A folder may be absent or empty until a job starts. */
static bool follow(struct rs_operands paths, struct rs_ch_shipper *shipper, struct rs_error *error)
{
    struct rs_ch_segments *segments = rs_ch_segments_open(paths.items, paths.count, shipper);
    bool fine = rs_ch_ship_segments(segments, error);
    if (fine && !rs_ch_segments_are_any(segments)) {
        rs_say("there is no .rsc file yet, and only those are followed; waiting for one");
    }
    for (bool is_last = false; fine && !is_last;) {
        struct timespec pause = rs_timespec(rs_is_told_to_stop ? 0 : shipper->options.interval_ns);
        nanosleep(&pause, NULL);
        is_last = rs_is_told_to_stop;
        fine = rs_ch_ship_segments(segments, error);
        rs_ch_shipper_tidy(shipper);
        rs_ch_segments_sweep_strings(segments);
    }
    rs_ch_segments_close(segments);
    return fine;
}

static bool settle_options(const struct settings *settings, const struct rs_ch_url *url,
                           struct rs_ch_ship_options *wanted, struct rs_error *error)
{
    *wanted = settings->ship;
    wanted->warn = rs_warn;
    wanted->is_told_to_stop = &rs_is_told_to_stop;
    wanted->job = wanted->job != NULL ? wanted->job : url->job;
    wanted->retention_ns = RS_MIN(wanted->retention_ns, LONGEST_RETENTION_NS);
    wanted->retry_for_ns = wanted->follows ? INT64_MAX : DEFAULT_RETRY_NS;
    const struct rs_option duration = {.type = RS_OPTION_DURATION};
    if (settings->retry_for != NULL && !rs_option_set(&duration, &wanted->retry_for_ns, settings->retry_for, error)) {
        return rs_fail(error, "--retry-for: %s", error->message);
    }
    if (wanted->retention_ns < RS_CH_DAY_NS) {
        return rs_fail(error, "--retention must be at least 1d");
    }
    return (wanted->batch_rows >= 1 && wanted->batch_rows <= MOST_BATCH_ROWS) ||
           rs_fail(error, "--batch-rows must be from 1 to %d", MOST_BATCH_ROWS);
}

static int ship(const struct rs_ch_ship_options *wanted, const struct rs_ch_url *url, struct rs_operands paths)
{
    if (wanted->follows) {
        rs_catch_stops();
    }
    struct rs_error error;
    struct rs_ch_shipper shipper;
    bool fine = rs_ch_shipper_open(&shipper, url, paths.items, wanted, &error) &&
                (wanted->follows ? follow(paths, &shipper, &error) : ship_once(paths, &shipper, &error));
    if (fine) {
        rs_ch_shipper_tidy(&shipper);
    }
    if (fine && paths.count == 0) {
        rs_say("%s has the schema; name a PATH to load", url->shown);
    } else if (fine) {
        int64_t rows = shipper.batch.rows_sent[RS_CH_OPS];
        rs_say("loaded %s new operation%s into %s", rs_show_count(rows).text, rs_plural(rows), url->shown);
    }
    rs_ch_shipper_close(&shipper);
    return fine ? RS_EXIT_OK : rs_failure(&error);
}

static int print_schema(const struct settings *settings, const struct rs_ch_url *url)
{
    struct rs_out out = rs_stdout();
    rs_ch_put_schema(&out, &(struct rs_ch_layout){url->database, settings->ship.cluster, true});
    return rs_finish(&out, RS_EXIT_OK);
}

/* The URL may also stand among the operands, from which it is then removed. */
static bool take_url(const struct settings *settings, struct rs_operands *paths, struct rs_ch_url *url,
                     struct rs_error *error)
{
    const char *text = settings->to;
    int kept = 0;
    for (int i = 0; i < paths->count; i++) {
        if (!rs_is_url(paths->items[i])) {
            paths->items[kept++] = paths->items[i];
        } else if (text == NULL || strcmp(text, paths->items[i]) == 0) {
            text = paths->items[i];
        } else {
            return rs_fail(error, "name only one server; a URL is where to load, and cannot be a PATH");
        }
    }
    paths->items[kept] = NULL;
    paths->count = kept;
    text = text != NULL ? text : rs_variable("CLICKHOUSE_URL");
    if (text == NULL && !settings->prints_schema) {
        return rs_fail(error, "name the server with --to http://HOST:8123, or in CLICKHOUSE_URL");
    }
    return rs_ch_url_parse(text != NULL ? text : "http://localhost", url, error);
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    struct rs_error error;
    struct rs_ch_url url = {0};
    struct rs_ch_ship_options wanted;
    if (!take_url(settings, &paths, &url, &error) || !settle_options(settings, &url, &wanted, &error)) {
        return rs_usage_error("ship", "%s", error.message);
    }
    if (settings->ship.follows && paths.count == 0) {
        return rs_usage_error("ship", "--follow needs a folder");
    }
    return settings->prints_schema ? print_schema(settings, &url) : ship(&wanted, &url, paths);
}

const struct rs_command rs_command_ship = {
    .name = "ship",
    .topic = RS_TOPIC_FLEET,
    .summary = "load traces into ClickHouse, once or as they grow",
    .description =
        "Run it on each node. It creates the tables if need be, and loads each record exactly once, "
        "however often it is run or killed; its checkpoint is kept in ClickHouse. Without a PATH it only "
        "creates the tables.\n"
        "URL is http[s]://HOST:PORT[/DATABASE]; the database is 'rankscope' unless named. Credentials come "
        "from CLICKHOUSE_USER, and CLICKHOUSE_PASSWORD or CLICKHOUSE_PASSWORD_FILE. Afterwards every command "
        "takes 'URL?job=ID' in place of a PATH, 'watch', 'top' and 'metrics' included.",
    .operands = "[PATH...]",
    .max_operands = RS_ANY_NUMBER,
    .groups = {{options, 0}},
    .examples = {{"rankscope ship --to http://ch:8123 rankscope-4711", "load one job"},
                 {"rankscope ship --to http://ch:8123 --follow /var/rankscope",
                  "load every job on this node as it runs"},
                 {"rankscope ship --to http://shard1:8123 --cluster gpus",
                  "create sharded tables; once on each shard"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
