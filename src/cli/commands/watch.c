/* rankscope watch: findings of a running job, as they open and resolve. */
#include "base/clock.h"
#include "base/intern.h"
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
     "stop when every rank has exited, with the status of 'why'"},
    {0},
};

struct watch {
    struct rs_following following;
    struct rs_incidents incidents;
    struct rs_hook hook;
    struct rs_out out;
    int64_t run;
    int64_t looked_ns;
    enum rs_verdict verdict;
    bool is_first_round;
    bool has_ended;
};

static void announce(void *context, const struct rs_incident *incident, const struct rs_finding *finding,
                     const char *reason)
{
    struct watch *watch = context;
    struct rs_out line = {0};
    rs_put_incident(&line, incident, finding, reason, rs_monotonic_ns(), rs_unix_ns());
    rs_put(&watch->out, rs_out_text(&line));
    rs_out_flush(&watch->out);
    if (watch->hook.command != NULL) {
        rs_hook_send(&watch->hook, rs_out_text(&line));
    }
    rs_out_free(&line);
}

static void look(struct watch *watch)
{
    const struct rs_job *job = rs_follow_job(watch->following.follower);
    if (rs_follow_run(watch->following.follower) != watch->run) {
        watch->run = rs_follow_run(watch->following.follower);
        watch->has_ended = false;
        rs_incidents_resolve(&watch->incidents, RS_VERDICT_DEAD, "restarted");
    }
    bool had_ended = watch->has_ended;
    watch->has_ended = rs_job_has_ended(job);
    if (had_ended && watch->has_ended) {
        return;
    }
    size_t strings = rs_intern_mark();
    watch->looked_ns = rs_monotonic_ns();
    watch->verdict = rs_incidents_look(&watch->incidents, job, watch->looked_ns, watch->has_ended);
    rs_intern_forget(strings);
    /* A hang that ended in an abort stays open until the job restarts: its cause is still there. */
    if (watch->has_ended) {
        rs_incidents_resolve(&watch->incidents, RS_VERDICT_SLOW, "ended");
    }
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    struct watch watch = {
        .incidents = {settings->diagnose, settings->settle_ns, announce, &watch},
        .hook = {settings->on_finding, settings->hook_limit_ns},
        .verdict = RS_VERDICT_INCONCLUSIVE,
        .is_first_round = true,
    };
    int status = rs_following_begin(&watch.following, &settings->following, (struct rs_follow_options){paths.items[0]});
    if (status != RS_EXIT_OK) {
        return status;
    }
    watch.out = rs_stdout();
    while (watch.out.error == 0 && !(settings->until_end && watch.has_ended) &&
           rs_following_next(&watch.following, INTERVAL_NS, -1)) {
        if (watch.is_first_round && !watch.following.has_news && !watch.following.listens) {
            rs_say("no records yet in %s; waiting for .rsc or NDJSON files", paths.items[0]);
        }
        watch.is_first_round = false;
        if (watch.following.has_news || rs_incidents_are_pending(&watch.incidents, watch.looked_ns)) {
            look(&watch);
        }
        rs_following_say_notes(&watch.following);
        rs_hook_tend(&watch.hook);
    }
    rs_following_end(&watch.following);
    rs_hook_finish(&watch.hook);
    rs_incidents_free(&watch.incidents);
    return rs_finish(&watch.out, settings->until_end ? rs_verdict_exit_status(watch.verdict) : RS_EXIT_OK);
}

const struct rs_command rs_command_watch = {
    .name = "watch",
    .topic = RS_TOPIC_FOLLOW,
    .summary = "follow a running job, and print a line when a finding opens or resolves",
    .description = "Follows a job's folder, or listens on a Unix socket for its live records, and judges the recent "
                   "past as 'why' would. Each line of output is one JSON object; a healthy job prints nothing. It "
                   "carries on through restarts of the job, until it is stopped.",
    .operands = "PATH",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{options, 0},
               {rs_diagnose_option_table, offsetof(struct settings, diagnose)},
               {rs_following_options, offsetof(struct settings, following)}},
    .examples = {{"rankscope watch DIR", "print findings as they come"},
                 {"rankscope watch --on-finding ./page-me DIR", "hand each to a script as well"},
                 {"rankscope watch --listen /tmp/job.sock", "for a job with RANKSCOPE_SOCKET=/tmp/job.sock"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
