/* rankscope top: a terminal view of a running job. */
#include "cli/diagnosis.h"
#include "cli/following.h"
#include "cli/screen.h"
#include "cli/terminal.h"

#include <unistd.h>

#define INTERVAL_NS RS_SECOND
/* Rates are over this long. */
#define RECENT_NS (10 * RS_SECOND)
/* A socket has no past, so a single view must listen for a while first. */
#define LISTEN_NS (3 * RS_SECOND)
#define PLAIN_COLUMNS 100

struct settings {
    bool once;
    int order;
    int64_t rank;
    struct rs_diagnose_options diagnose;
    struct rs_following_input following;
};

static const struct rs_option options[] = {
    {"once", RS_OPTION_FLAG, offsetof(struct settings, once), "print every rank once, as when not on a terminal"},
    {"sort", RS_OPTION_CHOICE, offsetof(struct settings, order), "what comes first", "KEY", "trouble",
     rs_dashboard_order_names},
    {"rank", RS_OPTION_INT, offsetof(struct settings, rank),
     "show this rank's operations and Python stack; -1 is the table of all", "N", "-1"},
    {0},
};

/* To the screen if `out` is NULL. The dashboard counts runs from the newest. */
static void show(const struct rs_follower *follower, struct rs_dashboard *dashboard, struct rs_out *out)
{
    size_t count = follower->runs.count;
    dashboard->run_count = count;
    dashboard->run %= RS_MAX(count, 1);
    const struct rs_live_run *live = count > 0 ? follower->runs.items[count - 1 - dashboard->run] : NULL;
    const struct rs_job *job = live != NULL ? &live->recent : &follower->notes;
    struct rs_diagnosis diagnosis = {0};
    struct rs_pulse *pulses = NULL;
    if (live != NULL) {
        rs_live_run_diagnose(live, live->options->diagnose.min_loss, &diagnosis);
        pulses = rs_live_run_pulses(live);
    }
    dashboard->silent_ns = live != NULL ? live->silent_ns : RS_UNKNOWN;
    dashboard->has_ended = live != NULL && live->has_ended;
    struct rs_screen_lines lines = rs_dashboard_draw(dashboard, job, &diagnosis, pulses);
    if (out == NULL) {
        rs_screen_paint(&lines);
    } else {
        RS_VEC_FOR (line, &lines.all) {
            rs_printf(out, "%s\n", line->text);
        }
    }
    RS_VEC_FREE(&lines.all);
    free(pulses);
    rs_diagnosis_free(&diagnosis);
}

static int print_once(struct rs_following *following, struct rs_dashboard *dashboard)
{
    following->follower->options.live.is_one_look = true;
    rs_follow_poll(following->follower, following->listens ? LISTEN_NS : 0, -1);
    struct rs_out out = rs_stdout();
    for (size_t run = 0; run < RS_MAX(following->follower->runs.count, 1); run++) {
        rs_put(&out, run > 0 ? "\n" : "");
        dashboard->run = run;
        show(following->follower, dashboard, &out);
    }
    return rs_finish(&out, RS_EXIT_OK);
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    struct rs_following following;
    struct rs_follow_options follow_options = {
        .live = {settings->diagnose, .pulse_ns = RECENT_NS, .is_one_look = settings->once || !isatty(STDOUT_FILENO)}};
    int status = rs_following_begin(&following, &settings->following, paths.items, follow_options);
    if (status != RS_EXIT_OK) {
        return status;
    }
    struct rs_dashboard dashboard = {.path = following.name,
                                     .order = settings->order,
                                     .columns = PLAIN_COLUMNS,
                                     .shown_rank = settings->rank,
                                     .shows_rank = settings->rank >= 0};
    if (settings->once || !rs_screen_open()) {
        status = print_once(&following, &dashboard);
    } else {
        while (rs_following_next(&following, INTERVAL_NS, STDIN_FILENO) && rs_screen_read_keys(&dashboard)) {
            show(following.follower, &dashboard, NULL);
        }
        rs_screen_close();
    }
    rs_following_end(&following);
    return status;
}

const struct rs_command rs_command_top = {
    .name = "top",
    .topic = RS_TOPIC_FOLLOW,
    .summary = "show a running job's verdict and ranks in the terminal",
    .description =
        "Follows a job's folder, socket or URL, like 'watch'. Each rank has its bus bandwidth, its share of time "
        "spent waiting for others, and its oldest operation in flight. A star marks a culprit.\n\n"
        "Keys: q quits; arrows, Page Up and Page Down select a rank, and Enter shows it; the first letter "
        "of an order sorts by it; Tab shows the next job, if the folder has several.",
    .operands = "PATH",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{options, 0},
               {rs_diagnose_option_table, offsetof(struct settings, diagnose)},
               {rs_following_options, offsetof(struct settings, following)}},
    .examples = {{"rankscope top DIR", "the live view"}, {"rankscope top --once DIR", "every rank, as plain text"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
