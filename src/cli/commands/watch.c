/* rankscope watch: findings of a running job, as they open and resolve. */
#include "base/clock.h"
#include "cli/diagnosis.h"
#include "cli/following.h"
#include "cli/hook.h"
#include "cli/terminal.h"
#include "write/incident.h"

#define INTERVAL_NS (250 * RS_MS)

struct settings {
    const char *on_finding;
    int64_t hook_limit_ns;
    int64_t settle_ns;
    bool until_end;
    bool updates;
    struct rs_diagnose_options diagnose;
    struct rs_following_input following;
};

static const struct rs_option options[] = {
    {"on-finding", RS_OPTION_TEXT, offsetof(struct settings, on_finding),
     "run this for each line, with the line on its standard input", "CMD"},
    {"on-finding-timeout", RS_OPTION_DURATION, offsetof(struct settings, hook_limit_ns),
     "end that command after this long", "T", "60s"},
    {"settle", RS_OPTION_DURATION, offsetof(struct settings, settle_ns),
     "how long a slow finding must stay away to resolve", "T", "10s"},
    {"until-end", RS_OPTION_FLAG, offsetof(struct settings, until_end),
     "stop when every rank has exited or 'run' has ended, with the status of 'why'"},
    {"updates", RS_OPTION_FLAG, offsetof(struct settings, updates),
     "also print a line when an open finding's cause shows late or changes"},
    {0},
};

struct watched_run {
    int64_t id;
    struct rs_incidents incidents;
    int64_t looked_ns;
    enum rs_verdict verdict;
    bool has_ended;
};

struct watch {
    const struct settings *settings;
    struct rs_following following;
    RS_VEC(struct watched_run) runs; /* in the order of the follower's */
    int64_t last_incident;
    struct rs_hook hook;
    struct rs_out out;
};

static void announce(void *context, const struct rs_incident *incident, struct rs_incident_event event)
{
    struct watch *watch = context;
    if (!watch->settings->updates && event.change == RS_INCIDENT_UPDATES) {
        return;
    }
    struct rs_out line = {0};
    rs_put_incident(&line, incident, event, rs_monotonic_ns(), rs_unix_ns());
    rs_put(&watch->out, rs_out_text(&line));
    rs_out_flush(&watch->out);
    if (watch->hook.command != NULL) {
        rs_hook_send(&watch->hook, rs_out_text(&line));
    }
    rs_out_free(&line);
}

static void diagnose(const void *live, double min_loss, struct rs_diagnosis *diagnosis)
{
    rs_live_run_diagnose(live, min_loss, diagnosis);
}

static void look(struct watch *watch, struct watched_run *run, const struct rs_live_run *live)
{
    bool had_ended = run->has_ended;
    run->has_ended = live->has_ended;
    if (had_ended && run->has_ended) {
        return;
    }
    run->looked_ns = rs_monotonic_ns();
    run->incidents.last_id = watch->last_incident;
    run->verdict = rs_incidents_look(&run->incidents,
                                     &(struct rs_look){diagnose, live, live->job_id, run->looked_ns, run->has_ended});
    watch->last_incident = run->incidents.last_id;
    /* A hang that ended in an abort stays open until the job restarts: its cause is still there. */
    if (run->has_ended) {
        rs_incidents_resolve(&run->incidents, RS_VERDICT_SLOW, "ended");
    }
}

/* Both lists are in order of id, and new runs come last. */
static void keep_up_with_runs(struct watch *watch)
{
    const struct rs_follower *follower = watch->following.follower;
    size_t kept = 0;
    RS_VEC_FOR (run, &watch->runs) {
        if (kept < follower->runs.count && follower->runs.items[kept]->id == run->id) {
            watch->runs.items[kept++] = *run;
        } else {
            rs_incidents_resolve(&run->incidents, RS_VERDICT_DEAD, "restarted");
            rs_incidents_free(&run->incidents);
        }
    }
    struct rs_incidents none = {watch->settings->diagnose.min_loss, watch->settings->settle_ns, announce, watch,
                                watch->settings->following.window_ns};
    for (watch->runs.count = kept; kept < follower->runs.count; kept++) {
        RS_VEC_PUSH(&watch->runs, (struct watched_run){follower->runs.items[kept]->id, none});
    }
}

/* A killed rank writes no exit. The command may be only one host's, so the others are given time to show a hang. */
static bool was_cut_short(const struct rs_live_run *live)
{
    RS_VEC_FOR (ended, &live->recent.terminations) {
        if (ended->role == RS_PROCESS_COMMAND) {
            return live->silent_ns > live->options->diagnose.hang_after_ns;
        }
    }
    return false;
}

/* Gives whether all have ended. */
static bool look_at_runs(struct watch *watch)
{
    keep_up_with_runs(watch);
    bool have_ended = watch->runs.count > 0;
    RS_VEC_FOR (run, &watch->runs) {
        const struct rs_live_run *live = watch->following.follower->runs.items[run - watch->runs.items];
        if (live->has_news || rs_incidents_are_pending(&run->incidents, run->looked_ns)) {
            look(watch, run, live);
        }
        have_ended &=
            run->has_ended || (was_cut_short(live) && !rs_incidents_are_pending(&run->incidents, run->looked_ns));
    }
    return have_ended;
}

static void follow(struct watch *watch)
{
    for (bool is_first = true, is_done = false;
         !is_done && watch->out.error == 0 && rs_following_next(&watch->following, INTERVAL_NS, -1); is_first = false) {
        if (is_first && watch->following.follower->assembler.runs.count == 0 && !watch->following.listens) {
            rs_say("no records yet in %s; waiting for .rsc or NDJSON files (for the rest use 'rankscope why')",
                   watch->following.name);
        }
        is_done = look_at_runs(watch) && watch->settings->until_end;
        rs_following_say_notes(&watch->following);
        rs_hook_tend(&watch->hook);
    }
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    struct watch watch = {settings, .hook = {settings->on_finding, settings->hook_limit_ns}};
    struct rs_follow_options follow_options = {.live.diagnose = settings->diagnose};
    int status = rs_following_begin(&watch.following, &settings->following, paths.items, follow_options);
    if (status != RS_EXIT_OK) {
        return status;
    }
    watch.out = rs_stdout();
    follow(&watch);
    rs_following_end(&watch.following);
    rs_hook_finish(&watch.hook);
    enum rs_verdict gravest = watch.runs.count > 0 ? RS_VERDICT_HEALTHY : RS_VERDICT_INCONCLUSIVE;
    RS_VEC_FOR (run, &watch.runs) {
        gravest = RS_MAX(gravest, run->verdict);
        rs_incidents_free(&run->incidents);
    }
    RS_VEC_FREE(&watch.runs);
    return rs_finish(&watch.out, settings->until_end ? rs_verdict_exit_status(gravest) : RS_EXIT_OK);
}

const struct rs_command rs_command_watch = {
    .name = "watch",
    .topic = RS_TOPIC_FOLLOW,
    .summary = "follow a running job, and print a line when a finding opens or resolves",
    .description = "Follows a job's folder or its ClickHouse URL, or listens on a Unix socket for its live records, "
                   "and judges the recent past as 'why' would. Each line of output is one JSON object; a healthy job "
                   "prints nothing. It "
                   "follows every job in the folder, and carries on through restarts, until it is stopped.",
    .operands = "PATH",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{options, 0},
               {rs_diagnose_option_table, offsetof(struct settings, diagnose)},
               {rs_following_options, offsetof(struct settings, following)}},
    .examples = {{"rankscope watch DIR", "print findings as they come"},
                 {"rankscope watch --on-finding ./page-me DIR", "hand each to a script as well"},
                 {"rankscope watch 'http://ch:8123?job=4711'", "with 'ship --follow' on each host"},
                 {"rankscope watch --listen /tmp/job.sock", "for a job with RANKSCOPE_SOCKET=/tmp/job.sock"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
