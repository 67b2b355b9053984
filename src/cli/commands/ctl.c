/* rankscope ctl: changes what a running job records. */
#include "analyse/finding.h"
#include "base/clock.h"
#include "base/json_writer.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/control_client.h"
#include "cli/terminal.h"
#include "format/rank_list.h"

struct settings {
    const char *level;
    unsigned turn_on;
    unsigned turn_off;
    const char *ranks;
    int64_t for_ns;
    int64_t wait_ns;
    bool json;
};

#define AT(member) offsetof(struct settings, member)
static const struct rs_option options[] = {
    {"level", RS_OPTION_TEXT, AT(level), "the new level", "LEVEL", .choices = rs_level_names},
    {"on", RS_OPTION_CHOICES, AT(turn_on), "details to switch on, with commas", "DETAILS", .choices = rs_detail_names},
    {"off", RS_OPTION_CHOICES, AT(turn_off), "details to switch off, likewise", "DETAILS", .choices = rs_detail_names},
    {"ranks", RS_OPTION_TEXT, AT(ranks), "only these, such as 0-7,64", "LIST"},
    {"for", RS_OPTION_DURATION, AT(for_ns), "go back after this long", "TIME"},
    {"wait", RS_OPTION_DURATION, AT(wait_ns),
     "how long to wait for answers; by default 5s, and up to 32s in a large job", "TIME"},
    {"json", RS_OPTION_FLAG, AT(json), "print the answers as JSON"},
    {0},
};

static bool make_request(const struct settings *settings, struct rs_control_request *request, struct rs_error *error)
{
    *request = (struct rs_control_request){rs_unix_ns(), settings->turn_on, settings->turn_off, settings->for_ns,
                                           settings->ranks};
    if (settings->level == NULL && settings->turn_on == 0 && settings->turn_off == 0) {
        return rs_fail(error, "say what to change, with --level, --on or --off");
    }
    if (settings->turn_on & settings->turn_off) {
        return rs_fail(error, "a detail cannot be both --on and --off");
    }
    if (settings->ranks != NULL && !rs_rank_list_is_valid(settings->ranks)) {
        return rs_fail(error, "--ranks: '%s' is not a list such as 0-7,64", settings->ranks);
    }
    int level = 0;
    if (settings->level != NULL) {
        struct rs_option choice = {.type = RS_OPTION_CHOICE, .choices = rs_level_names};
        if (!rs_option_set(&choice, &level, settings->level, error)) {
            return rs_fail(error, "--level: %s", error->message);
        }
        request->turn_on = (rs_level_details(level) | settings->turn_on) & ~settings->turn_off;
        request->turn_off = rs_level_details(RS_LEVEL_STEP);
    }
    return true;
}

static void put_details(struct rs_out *out, unsigned details)
{
    const char *separator = "";
    for (int bit = 0; rs_detail_names[bit] != NULL; bit++) {
        if (details & 1U << bit) {
            rs_printf(out, "%s%s", separator, rs_detail_names[bit]);
            separator = ", ";
        }
    }
}

static const char *level_name(unsigned details)
{
    int level = rs_details_level(details & rs_level_details(RS_LEVEL_STEP));
    return level >= 0 ? rs_level_names[level] : NULL;
}

static bool answered_alike(const struct rs_rank_answer *a, const struct rs_rank_answer *b)
{
    return a->has_answered == b->has_answered && a->details == b->details && a->refused == b->refused;
}

static void put_answer(struct rs_out *out, const struct settings *settings, const struct rs_rank_answer *answer)
{
    if (!answer->has_answered) {
        rs_printf(out, "no answer in %s, so unchanged; dead, or its disk is stuck\n",
                  rs_show_duration(settings->wait_ns).text);
        return;
    }
    if (level_name(answer->details) != NULL) {
        rs_printf(out, "now at level %s", level_name(answer->details));
    } else {
        rs_put(out, "now recording ");
        put_details(out, answer->details);
    }
    if (settings->for_ns > 0) {
        rs_printf(out, ", for %s", rs_show_duration(settings->for_ns).text);
    }
    if (answer->refused != 0) {
        rs_put(out, "; from NCCL 2.31, kernel events must be on from the start of the job");
    }
    rs_put_char(out, '\n');
}

/* A line for each set of ranks that answered alike. */
static void put_text(struct rs_out *out, const struct settings *settings, const rs_rank_answers *ranks)
{
    bool *is_shown = rs_alloc(ranks->count, sizeof *is_shown);
    for (size_t first = 0; first < ranks->count; first++) {
        RS_VEC(int32_t) alike = {0};
        for (size_t i = first; !is_shown[first] && i < ranks->count; i++) {
            if (answered_alike(&ranks->items[first], &ranks->items[i])) {
                RS_VEC_PUSH(&alike, ranks->items[i].rank);
                is_shown[i] = i != first;
            }
        }
        if (alike.count > 0) {
            rs_printf(out, "%s: ", rs_show_ranks(alike.items, alike.count));
            put_answer(out, settings, &ranks->items[first]);
        }
        RS_VEC_FREE(&alike);
    }
    free(is_shown);
}

static void put_detail_array(struct rs_json_writer *json, const char *key, unsigned details)
{
    rs_json_begin_array(json, key);
    for (int bit = 0; rs_detail_names[bit] != NULL; bit++) {
        if (details & 1U << bit) {
            rs_json_put_string(json, NULL, rs_detail_names[bit]);
        }
    }
    rs_json_end_array(json);
}

static void put_json(struct rs_out *out, const rs_rank_answers *ranks)
{
    struct rs_json_writer json = {out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_int(&json, "schema", 1);
    rs_json_begin_array(&json, "ranks");
    RS_VEC_FOR (rank, ranks) {
        rs_json_begin_object(&json, NULL);
        rs_json_put_int_or_null(&json, "rank", rank->rank, RS_UNKNOWN);
        rs_json_put_bool(&json, "answered", rank->has_answered);
        if (rank->has_answered) {
            rs_json_put_string(&json, "level", level_name(rank->details));
            put_detail_array(&json, "details", rank->details);
            put_detail_array(&json, "refused", rank->refused);
        }
        rs_json_end_object(&json);
    }
    rs_json_end_array(&json);
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}

static int run(const void *given, struct rs_operands operands)
{
    struct settings settings = *(const struct settings *)given;
    struct rs_control_request request;
    struct rs_error error;
    if (!make_request(&settings, &request, &error)) {
        return rs_usage_error("ctl", "%s", error.message);
    }
    rs_rank_answers ranks = {0};
    if (!rs_send_control_request(operands.items[0], &request, &settings.wait_ns, &ranks, &error)) {
        RS_VEC_FREE(&ranks);
        return rs_failure(&error);
    }
    struct rs_out out = rs_stdout();
    if (settings.json) {
        put_json(&out, &ranks);
    } else {
        put_text(&out, &settings, &ranks);
    }
    bool all_took_it = true;
    RS_VEC_FOR (rank, &ranks) {
        all_took_it &= rank->has_answered && rank->refused == 0;
    }
    RS_VEC_FREE(&ranks);
    return rs_finish(&out, all_took_it ? RS_EXIT_OK : RS_EXIT_FAILURE);
}

const struct rs_command rs_command_ctl = {
    .name = "ctl",
    .topic = RS_TOPIC_FOLLOW,
    .summary = "change what a running job records",
    .description =
        "Reaches every process that traces into the folder, on this host or across a shared file system, and says "
        "which ranks took the change. Operations in flight finish as they began. Only the job's owner can do it.\n"
        "Exit status: 0 if every rank took it in full, and otherwise 1.",
    .operands = "DIR",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {{options, 0}},
    .examples = {{"rankscope ctl trace --level step --ranks 8-15 --for 60s", "look at one host's links for a minute"},
                 {"rankscope ctl trace --on proxy --off kernel", "choose details one by one"},
                 {"rankscope ctl trace --level off", "stop recording"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
