/* rankscope metrics: running jobs as Prometheus's text. */
#include "base/files.h"
#include "base/intern.h"
#include "base/text.h"
#include "cli/diagnosis.h"
#include "cli/following.h"
#include "cli/terminal.h"
#include "clickhouse/url.h"
#include "metrics/exporter.h"
#include "net/http_server.h"
#include "write/packer.h"
#include "write/prometheus.h"

#include <unistd.h>

struct settings {
    const char *output;
    const char *serve;
    bool follows;
    int64_t interval_ns;
    const char *state;
    int64_t keep_ns;
    struct rs_diagnose_options diagnose;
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
    {"keep", RS_OPTION_DURATION, AT(keep_ns), "how long a finished job is still shown", "T", "60s"},
    {"state", RS_OPTION_PATH, AT(state), "keep the counters here between runs; with --output it is FILE.state", "FILE"},
    {0},
};

struct publisher {
    const char *output; /* each of these three may be NULL */
    const char *state;
    struct rs_http_server *server;
    struct rs_exporter exporter;
    struct rs_following following;
};

static bool print(struct rs_out *text, struct rs_error *error)
{
    struct rs_out out = rs_stdout();
    rs_put(&out, rs_out_text(text));
    return rs_out_close(&out, error);
}

/* Leaves the text empty. If memory ran out, the last page stays. */
static void serve(struct rs_http_server *server, struct rs_out *text)
{
    struct rs_out bodies[RS_ENCODINGS] = {[RS_ENCODING_PLAIN] = *text};
    struct rs_packer *packer = rs_packer_new(&bodies[RS_ENCODING_GZIP], RS_COMPRESSION_GZIP);
    rs_packer_write(packer, text->data, text->length);
    rs_packer_finish(packer);
    if (text->error == 0 && bodies[RS_ENCODING_GZIP].error == 0) {
        rs_http_server_publish(server, bodies);
    }
    *text = bodies[RS_ENCODING_PLAIN];
    rs_out_free(&bodies[RS_ENCODING_GZIP]);
}

/* The state goes first, so that no counter is ever shown higher than a restart would find it. */
static bool publish(struct publisher *publisher, struct rs_error *error)
{
    struct rs_out text = {0};
    rs_exporter_publish(&publisher->exporter, publisher->following.follower, &text);
    bool fine = publisher->state == NULL || rs_tallies_save(&publisher->exporter.tallies, publisher->state, error);
    if (publisher->output != NULL) {
        fine = fine && rs_replace_file(publisher->output, text.data, text.length, error);
    } else if (publisher->server == NULL) {
        fine = fine && print(&text, error);
    }
    if (publisher->server != NULL) {
        serve(publisher->server, &text);
    }
    rs_out_free(&text);
    return fine;
}

static void explain_if_empty(const struct rs_follower *follower, const char *path)
{
    if (follower->runs.count == 0 && follower->assembler.runs.count > 0) {
        rs_say("no job in %s is running; --keep shows those that have finished for longer", path);
    } else if (follower->runs.count == 0) {
        rs_say("%s holds no .rsc trace and no NDJSON records", path);
    }
}

/* A first failure is a mistake in the command line. A later one, such as a full disk, may pass. */
static void keep_publishing(struct publisher *publisher, int64_t interval_ns)
{
    struct rs_following *following = &publisher->following;
    for (bool was_fine = true; rs_following_next(following, interval_ns, -1);) {
        struct rs_error error;
        bool is_fine = publish(publisher, &error);
        if (was_fine && !is_fine) {
            rs_warn(error.message);
        }
        was_fine = is_fine;
        rs_following_say_notes(following);
    }
}

static int export_rounds(struct publisher *publisher, const struct settings *settings, char *const *path, bool repeats)
{
    struct rs_following *following = &publisher->following;
    struct rs_follow_options follow = {
        .live = {settings->diagnose, .pulse_ns = settings->following.window_ns, .is_one_look = !repeats}};
    rs_exporter_attach(&publisher->exporter, &follow);
    int status = rs_following_begin(following, &settings->following, path, follow);
    if (status != RS_EXIT_OK) {
        return status;
    }
    struct rs_error error;
    rs_following_next(following, settings->interval_ns, -1);
    status = publish(publisher, &error) ? RS_EXIT_OK : rs_failure(&error);
    rs_following_say_notes(following);
    if (status == RS_EXIT_OK && repeats) {
        keep_publishing(publisher, settings->interval_ns);
    } else if (status == RS_EXIT_OK) {
        explain_if_empty(following->follower, *path);
    }
    rs_following_end(following);
    return status;
}

/* Our own file may be started afresh, but one that the user named could be anything. */
static bool restore_counters(struct publisher *publisher, const struct settings *settings, struct rs_error *error)
{
    publisher->state = settings->state;
    if (publisher->state == NULL && publisher->output != NULL) {
        publisher->state = rs_intern_format("%s.state", publisher->output);
    }
    if (publisher->state == NULL || rs_tallies_restore(&publisher->exporter.tallies, publisher->state, error)) {
        return true;
    }
    if (settings->state == NULL) {
        rs_say("warning: %s; they start again", error->message);
    }
    return settings->state == NULL;
}

static bool start_serving(struct publisher *publisher, const char *address, struct rs_error *error)
{
    publisher->server =
        rs_http_server_start(address, (struct rs_http_route){"/metrics", RS_PROMETHEUS_CONTENT_TYPE}, error);
    if (publisher->server != NULL) {
        rs_say("serving %s", rs_http_server_url(publisher->server));
    }
    return publisher->server != NULL;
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
    if (!repeats && !rs_is_url(paths.items[0]) && access(paths.items[0], R_OK) != 0) {
        rs_fail_errno(&error, "cannot read %s", paths.items[0]);
        return rs_failure(&error);
    }
    struct publisher publisher = {.output = to_stdout ? NULL : settings->output,
                                  .exporter = {settings->keep_ns, .lock = PTHREAD_MUTEX_INITIALIZER}};
    bool is_ready = restore_counters(&publisher, settings, &error) &&
                    (settings->serve == NULL || start_serving(&publisher, settings->serve, &error));
    int status = is_ready ? export_rounds(&publisher, settings, paths.items, repeats) : rs_failure(&error);
    if (publisher.server != NULL) {
        rs_http_server_stop(publisher.server);
    }
    rs_tallies_free(&publisher.exporter.tallies);
    return status;
}

const struct rs_command rs_command_metrics = {
    .name = "metrics",
    .topic = RS_TOPIC_FLEET,
    .summary = "give running jobs' metrics to Prometheus: once, as a file, or served",
    .description =
        "Reads every job under a folder or in ClickHouse, and gives its operations, bytes, durations, waiting, oldest "
        "operation in flight, heartbeats, drops, coverage and verdict, in under 100 series for each GPU. "
        "Finished jobs vanish. A Grafana dashboard and alert rules come with it, in deploy/.",
    .operands = "DIR",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{options, 0}, {rs_diagnose_option_table, AT(diagnose)}, {rs_following_options, AT(following)}},
    .examples = {{"rankscope metrics DIR", "print them once"},
                 {"rankscope metrics -o textfiles/rankscope.prom DIR", "for node_exporter, from a timer"},
                 {"rankscope metrics --serve 0.0.0.0:9464 DIR", "for Prometheus on another host"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
