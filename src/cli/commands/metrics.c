/* rankscope metrics: running jobs as Prometheus's text. */
#include "base/files.h"
#include "base/intern.h"
#include "base/text.h"
#include "cli/diagnosis.h"
#include "cli/following.h"
#include "cli/terminal.h"
#include "metrics/board.h"
#include "net/http_server.h"
#include "write/prometheus.h"

#include <unistd.h>

struct settings {
    const char *output;
    const char *serve;
    bool follows;
    int64_t interval_ns;
    const char *state;
    struct rs_board_options board;
    struct rs_following_input following;
};

#define AT(member) offsetof(struct settings, member)

static const struct rs_option options[] = {
    {"output", RS_OPTION_PATH, AT(output), "replace this file in one step, as node_exporter's textfile collector needs",
     "FILE", .letter = 'o'},
    {"follow", RS_OPTION_FLAG, AT(follows), "keep replacing it, until stopped", .letter = 'f'},
    {"serve", RS_OPTION_TEXT, AT(serve), "serve /metrics on this port; on loopback unless given as HOST:PORT", "PORT"},
    {"interval", RS_OPTION_DURATION, AT(interval_ns), "how often to read the traces again", "T", "5s",
     .bound = RS_ABOVE_ZERO},
    {"keep", RS_OPTION_DURATION, AT(board.keep_ns), "how long a finished job is still shown", "T", "60s"},
    {"state", RS_OPTION_PATH, AT(state), "keep the counters here between runs; with --output it is FILE.state", "FILE"},
    {0},
};

struct exporter {
    const char *output; /* each of these three may be NULL */
    const char *state;
    struct rs_http_server *server;
    struct rs_board board;
};

static bool print(struct rs_out *text, struct rs_error *error)
{
    struct rs_out out = rs_stdout();
    rs_put(&out, rs_out_text(text));
    return rs_out_close(&out, error);
}

/* The state goes first, so that no counter is ever shown higher than a restart would find it. */
static bool publish(struct exporter *exporter, struct rs_error *error)
{
    struct rs_out text = {0};
    rs_board_publish(&exporter->board, &text);
    bool fine = exporter->state == NULL || rs_tallies_save(&exporter->board.tallies, exporter->state, error);
    if (exporter->output != NULL) {
        fine = fine && rs_replace_file(exporter->output, text.data, text.length, error);
    } else if (exporter->server == NULL) {
        fine = fine && print(&text, error);
    }
    if (exporter->server != NULL) {
        rs_http_server_publish(exporter->server, &text);
    }
    rs_out_free(&text);
    return fine;
}

static void explain_if_empty(const struct rs_board *board, const char *path)
{
    if (board->jobs.count == 0 && board->jobs_gone > 0) {
        rs_say("no job in %s is running; --keep shows those that have finished for longer", path);
    } else if (board->jobs.count == 0) {
        rs_say("%s holds no .rsc trace and no NDJSON records", path);
    }
}

/* A first failure is a mistake in the command line. A later one, such as a full disk, may pass. */
static void keep_publishing(struct exporter *exporter, struct rs_following *following, int64_t interval_ns)
{
    for (bool was_fine = true; rs_following_next(following, interval_ns, -1);) {
        struct rs_error error;
        bool is_fine = publish(exporter, &error);
        if (was_fine && !is_fine) {
            rs_warn(error.message);
        }
        was_fine = is_fine;
        rs_following_say_notes(following);
    }
}

static int export_rounds(struct exporter *exporter, const struct settings *settings, const char *path, bool repeats)
{
    struct rs_following following;
    struct rs_follow_options follow = {.path = path, .on_batch = rs_board_take, .context = &exporter->board};
    int status = rs_following_begin(&following, &settings->following, follow);
    if (status != RS_EXIT_OK) {
        return status;
    }
    struct rs_error error;
    rs_following_next(&following, settings->interval_ns, -1);
    status = publish(exporter, &error) ? RS_EXIT_OK : rs_failure(&error);
    rs_following_say_notes(&following);
    if (status == RS_EXIT_OK && repeats) {
        keep_publishing(exporter, &following, settings->interval_ns);
    } else if (status == RS_EXIT_OK) {
        explain_if_empty(&exporter->board, path);
    }
    rs_following_end(&following);
    return status;
}

/* Our own file may be started afresh, but one that the user named could be anything. */
static bool restore_counters(struct exporter *exporter, const struct settings *settings, struct rs_error *error)
{
    exporter->state = settings->state;
    if (exporter->state == NULL && exporter->output != NULL) {
        exporter->state = rs_intern_format("%s.state", exporter->output);
    }
    if (exporter->state == NULL || rs_tallies_restore(&exporter->board.tallies, exporter->state, error)) {
        return true;
    }
    if (settings->state == NULL) {
        rs_say("warning: %s; they start again", error->message);
    }
    return settings->state == NULL;
}

static bool start_serving(struct exporter *exporter, const char *address, struct rs_error *error)
{
    exporter->server =
        rs_http_server_start(address, (struct rs_http_page){"/metrics", RS_PROMETHEUS_CONTENT_TYPE}, error);
    if (exporter->server != NULL) {
        rs_say("serving %s", rs_http_server_url(exporter->server));
    }
    return exporter->server != NULL;
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    bool to_stdout = settings->output == NULL || strcmp(settings->output, "-") == 0;
    bool repeats = settings->follows || settings->serve != NULL;
    if (settings->serve == NULL && (repeats ? to_stdout : settings->following.listen)) {
        return rs_usage_error("metrics", "give --serve PORT, or --follow with --output FILE");
    }
    struct rs_error error;
    if (!repeats && access(paths.items[0], R_OK) != 0) {
        rs_fail_errno(&error, "cannot read %s", paths.items[0]);
        return rs_failure(&error);
    }
    struct exporter exporter = {.output = to_stdout ? NULL : settings->output, .board.options = settings->board};
    exporter.board.options.window_ns = settings->following.window_ns;
    bool is_ready = restore_counters(&exporter, settings, &error) &&
                    (settings->serve == NULL || start_serving(&exporter, settings->serve, &error));
    int status = is_ready ? export_rounds(&exporter, settings, paths.items[0], repeats) : rs_failure(&error);
    if (exporter.server != NULL) {
        rs_http_server_stop(exporter.server);
    }
    rs_board_free(&exporter.board);
    return status;
}

const struct rs_command rs_command_metrics = {
    .name = "metrics",
    .topic = RS_TOPIC_FLEET,
    .summary = "give running jobs' metrics to Prometheus: once, as a file, or served",
    .description = "Reads every job under a folder, and gives its operations, bytes, durations, waiting, oldest "
                   "operation in flight, heartbeats, drops, coverage and verdict, in under 100 series for each GPU. "
                   "Finished jobs vanish. A Grafana dashboard and alert rules come with it, in deploy/.",
    .operands = "DIR",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{options, 0}, {rs_diagnose_option_table, AT(board.diagnose)}, {rs_following_options, AT(following)}},
    .examples = {{"rankscope metrics DIR", "print them once"},
                 {"rankscope metrics -o textfiles/rankscope.prom DIR", "for node_exporter, from a timer"},
                 {"rankscope metrics --serve 0.0.0.0:9464 DIR", "for Prometheus on another host"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
