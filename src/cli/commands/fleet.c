/* rankscope fleet: questions across all the jobs in ClickHouse. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/diagnosis.h"
#include "cli/terminal.h"
#include "clickhouse/fleet/answer.h"
#include "clickhouse/fleet/judge.h"
#include "clickhouse/schema.h"

#include <unistd.h>

#define SCHEMA 1

#define NAME_OF_QUESTION(name) #name,
#define ADDRESS_OF_QUESTION(name) &rs_ch_question_##name,
static const char *const question_names[] = {RS_CH_QUESTIONS(NAME_OF_QUESTION) NULL};
static const struct rs_ch_question *const questions[] = {RS_CH_QUESTIONS(ADDRESS_OF_QUESTION)};

enum judging {
    JUDGE_NEW,
    JUDGE_ALL,
    JUDGE_NONE,
};

static const char *const judging_names[] = {"new", "all", "none", NULL};

struct settings {
    bool json;
    unsigned show;
    const char *since;
    const char *until;
    int64_t limit;
    int judge;
    bool judge_only;
    struct rs_diagnose_options diagnose;
};

#define AT(member) offsetof(struct settings, member)

static const struct rs_option options[] = {
    {"json", RS_OPTION_FLAG, AT(json), "print JSON"},
    {"show", RS_OPTION_CHOICES, AT(show), "which questions to answer", "LIST", "hosts,jobs,bandwidth", question_names},
    {"since", RS_OPTION_TEXT, AT(since), "from this day: -7d from now, an ISO time or a Unix time", "TIME"},
    {"until", RS_OPTION_TEXT, AT(until), "up to this day, given like --since", "TIME"},
    {"limit", RS_OPTION_INT, AT(limit), "the most rows in each answer", "N", "50", .bound = RS_ABOVE_ZERO},
    {"judge", RS_OPTION_CHOICE, AT(judge), "which jobs to diagnose first; 'none' only reads", "WHICH", "new",
     judging_names},
    {"judge-only", RS_OPTION_FLAG, AT(judge_only), "diagnose and answer nothing, as from a timer"},
    {0},
};

static bool parse_time(const char *name, const char *text, int64_t *ns, struct rs_error *error)
{
    struct rs_moment moment = {0};
    if (!rs_parse_moment_option(name, text, &moment, error)) {
        return false;
    }
    /* History has no start to count from, so "7d" too is that long ago. */
    moment.base = moment.base == RS_MOMENT_FROM_START ? RS_MOMENT_FROM_END : moment.base;
    *ns = rs_moment_resolve(moment, (struct rs_span){0, rs_unix_ns()});
    return true;
}

static bool parse_scope(const struct settings *settings, const struct rs_ch_url *url, struct rs_ch_scope *scope,
                        struct rs_error *error)
{
    *scope = (struct rs_ch_scope){.job = url->job, .limit = settings->limit};
    return parse_time("since", settings->since != NULL ? settings->since : url->since, &scope->since_ns, error) &&
           parse_time("until", settings->until != NULL ? settings->until : url->until, &scope->until_ns, error);
}

static bool judge(const struct settings *settings, struct rs_ch_server *server, const struct rs_ch_scope *scope,
                  struct rs_error *error)
{
    struct rs_ch_judging judging = {settings->diagnose, settings->judge == JUDGE_ALL, rs_warn};
    if (!rs_ch_judge(server, scope, &judging, error)) {
        return rs_fail(error, "%s; --judge none answers from the findings already stored", error->message);
    }
    if (judging.judged > 0) {
        rs_say("judged %lld job%s", (long long)judging.judged, rs_plural(judging.judged));
    }
    return true;
}

static bool answer(const struct settings *settings, struct rs_ch_server *server, const struct rs_ch_scope *scope,
                   struct rs_json_writer *json, struct rs_error *error)
{
    for (size_t i = 0; i < RS_COUNT_OF(questions); i++) {
        struct rs_ch_rows rows;
        if (!(settings->show & 1U << i)) {
            continue;
        }
        if (!rs_ch_ask(server, questions[i], scope, &rows, error)) {
            return false;
        }
        if (settings->json) {
            rs_ch_put_answer_json(json, questions[i], &rows);
        } else {
            rs_put(json->out, json->out->length > 0 ? "\n" : "");
            rs_ch_put_answer_text(json->out, questions[i], &rows, rs_wants_colour(STDOUT_FILENO));
        }
        if (!rs_ch_rows_were_whole(server, &rows, error)) {
            return false;
        }
    }
    return true;
}

/* Nothing is printed unless every answer came. */
static int print_answers(const struct settings *settings, struct rs_ch_server *server, const struct rs_ch_scope *scope)
{
    struct rs_error error;
    struct rs_out text = {0};
    struct rs_json_writer json = {.out = &text};
    if (settings->json) {
        rs_json_begin_object(&json, NULL);
        rs_json_put_int(&json, "schema", SCHEMA);
    }
    bool answered = answer(settings, server, scope, &json, &error);
    if (settings->json) {
        rs_json_end_object(&json);
        rs_put_char(&text, '\n');
    }
    struct rs_out out = rs_stdout();
    rs_put(&out, answered ? rs_out_text(&text) : "");
    rs_out_free(&text);
    return rs_finish(&out, answered ? RS_EXIT_OK : rs_failure(&error));
}

static int run(const void *given, struct rs_operands operands)
{
    const struct settings *settings = given;
    struct rs_error error;
    struct rs_ch_url url;
    struct rs_ch_scope scope;
    if (!rs_ch_url_parse(operands.items[0], &url, &error) || !parse_scope(settings, &url, &scope, &error)) {
        return rs_usage_error("fleet", "%s", error.message);
    }
    struct rs_ch_server server;
    int status = RS_EXIT_OK;
    if (!rs_ch_open(&server, &url, &error) || !rs_ch_check_schema(&server, &error) ||
        (settings->judge != JUDGE_NONE && !judge(settings, &server, &scope, &error))) {
        status = rs_failure(&error);
    } else if (!settings->judge_only) {
        status = print_answers(settings, &server, &scope);
    }
    rs_ch_close(&server);
    return status;
}

const struct rs_command rs_command_fleet = {
    .name = "fleet",
    .topic = RS_TOPIC_FLEET,
    .summary = "ask ClickHouse about many jobs: bad hosts, GPU hours lost, bandwidth",
    .description =
        "First diagnoses, as 'why' would, each job that has changed since it was last judged, and stores the "
        "findings. Then ClickHouse counts across jobs: the hosts that are culprits again and again, the GPU "
        "hours that each job lost, and the bandwidth by day, operation and library version.\n"
        "URL and credentials are as for 'ship'.",
    .operands = "URL",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{options, 0}, {rs_diagnose_option_table, AT(diagnose)}},
    .examples = {{"rankscope fleet http://ch:8123", "all three answers"},
                 {"rankscope fleet --show hosts --since -7d URL", "this week's bad hosts"},
                 {"rankscope fleet --judge-only URL", "keep the findings up to date"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
