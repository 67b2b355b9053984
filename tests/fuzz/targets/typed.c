/* The targets of what people and `ctl` type: control files, settings, quantities, lists of ranks and times. */
#include "../target.h"
#include "assemble/moment.h"
#include "base/text.h"
#include "base/units.h"
#include "base/vec.h"
#include "format/control.h"
#include "format/launcher.h"
#include "format/rank_list.h"
#include "format/records.h"
#include "model/selection.h"

#include <limits.h>
#include <unistd.h>

static bool same_text(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static void check_request(char *text)
{
    struct rs_control_request first;
    struct rs_control_request again;
    struct rs_error error;
    struct rs_out out = {0};
    if (!rs_control_parse_request(text, &first, &error)) {
        return;
    }
    if (first.ranks != NULL) {
        long lowest = strtol(first.ranks, NULL, 10);
        RS_FUZZ_CHECK(lowest >= RS_MAX_RANKS || rs_rank_list_has(first.ranks, (int32_t)lowest));
        RS_FUZZ_CHECK(!rs_rank_list_has(first.ranks, RS_UNKNOWN));
    }
    rs_control_put_request(&out, &first);
    RS_FUZZ_CHECK(rs_control_parse_request((char *)rs_out_text(&out), &again, &error));
    RS_FUZZ_CHECK(again.id == first.id && again.turn_on == first.turn_on && again.turn_off == first.turn_off &&
                  again.for_ns == first.for_ns && same_text(again.ranks, first.ranks));
    rs_out_free(&out);
}

static void check_answer(char *text)
{
    struct rs_control_answer first;
    struct rs_control_answer again;
    struct rs_error error;
    struct rs_out out = {0};
    if (!rs_control_parse_answer(text, &first, &error)) {
        return;
    }
    rs_control_put_answer(&out, &first);
    RS_FUZZ_CHECK(rs_control_parse_answer((char *)rs_out_text(&out), &again, &error));
    RS_FUZZ_CHECK(again.id == first.id && again.details == first.details && again.refused == first.refused &&
                  same_text(again.ranks, first.ranks));
    rs_out_free(&out);
}

void rs_fuzz_control(char *data, size_t size RS_UNUSED)
{
    char *copy = rs_format("%s", data);
    check_request(data);
    check_answer(copy);
    free(copy);
}

static void check_quantities(const char *text)
{
    int64_t value = 0;
    double fraction = 0;
    if (rs_parse_int(text, &value)) {
        RS_FUZZ_CHECK(*rs_show_count(value).text && *rs_show_duration(value).text && *rs_show_bytes(value).text);
        RS_FUZZ_CHECK(*rs_show_time(value).text);
    }
    RS_FUZZ_CHECK(!rs_parse_duration(text, &value) || value >= 0);
    RS_FUZZ_CHECK(!rs_parse_size(text, &value) || value >= 0);
    RS_FUZZ_CHECK(!rs_parse_percent(text, &fraction) || fraction >= 0);
}

static void check_ranks(const char *text)
{
    struct rs_selection first = {0};
    struct rs_selection again = {0};
    struct rs_error error;
    if (rs_selection_parse_ranks(&first, text, &error)) {
        const char *shown = rs_selection_show_ranks(&first);
        RS_FUZZ_CHECK(rs_selection_parse_ranks(&again, shown, &error));
        RS_FUZZ_CHECK(memcmp(first.ranges, again.ranges, sizeof first.ranges) == 0);
        RS_FUZZ_CHECK(rs_rank_list_is_valid(shown));
    }
}

static void check_moment(const char *text)
{
    const struct rs_span widest = {1 - RS_MAX_TIME, RS_MAX_TIME - 1};
    struct rs_moment moment;
    struct rs_error error;
    RS_FUZZ_CHECK(!rs_moment_parse(text, &moment, &error) || rs_moment_resolve(moment, widest) != RS_NO_TIME);
}

static void check_complaint(void *context RS_UNUSED, const char *message)
{
    RS_FUZZ_CHECK(rs_starts_with(message, RS_SETTING_PREFIX));
}

static void check_environment(char **variables)
{
    char **real = environ;
    struct rs_settings settings;
    char folder[PATH_MAX];
    environ = variables;
    rs_settings_read(&settings, check_complaint, NULL);
    struct rs_launcher launcher = rs_launcher_read(&settings);
    environ = real;
    rs_trace_folder(&settings, &launcher, folder, sizeof folder);
    RS_FUZZ_CHECK(settings.level >= RS_LEVEL_OFF && settings.level <= RS_LEVEL_STEP);
    RS_FUZZ_CHECK(launcher.rank >= RS_UNKNOWN && launcher.rank < RS_MAX_RANKS && launcher.world_size <= RS_MAX_RANKS);
    RS_FUZZ_CHECK(settings.dir != NULL || strchr(folder + strlen("./"), '/') == NULL);
}

/* The lines are an environment, and each value also goes to every parser of a single quantity. */
void rs_fuzz_settings(char *data, size_t size RS_UNUSED)
{
    RS_VEC(char *) variables = {0};
    while (data != NULL) {
        char *line = strsep(&data, "\n");
        /* glibc's getenv reads two bytes of each entry, which for an empty one can be past the input. */
        if (*line != '\0') {
            RS_VEC_PUSH(&variables, line);
        }
        const char *equals = strchr(line, '=');
        char *value = rs_format("%s", equals != NULL ? equals + 1 : line);
        check_quantities(value);
        check_ranks(value);
        check_moment(value);
        free(value);
    }
    RS_VEC_PUSH(&variables, NULL);
    check_environment(variables.items);
    RS_VEC_FREE(&variables);
}
