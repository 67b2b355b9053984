#include "api/query.h"

#include "library/library.h"

struct option_group {
    const struct rs_option *options;
    void *values;
};

static bool set_option(const struct option_group *groups, char *const *pair, struct rs_error *error)
{
    for (const struct option_group *group = groups; group->options != NULL; group++) {
        const struct rs_option *option = rs_options_find(group->options, pair[0]);
        if (option != NULL) {
            return rs_option_set(option, group->values, pair[1], error) ||
                   rs_fail(error, "--%s: %s", pair[0], error->message);
        }
    }
    return rs_fail(error, "there is no option --%s", pair[0]);
}

bool rs_parse_query(const struct rankscope_query *query, enum rs_kept_compute keep_compute,
                    struct rs_parsed_query *parsed, struct rs_error *error)
{
    *parsed = (struct rs_parsed_query){.input.keep_compute = keep_compute};
    const struct option_group groups[] = {
        {rs_job_input_options, &parsed->input},
        {rs_diagnose_option_table, &parsed->diagnose},
        {rs_stats_option_table, &parsed->stats},
        {0},
    };
    for (const struct option_group *group = groups; group->options != NULL; group++) {
        rs_options_set_defaults(group->options, group->values);
    }
    for (char *const *pair = query->options; *pair != NULL; pair += 2) {
        if (!set_option(groups, pair, error)) {
            return false;
        }
    }
    size_t path_count = 0;
    while (query->paths[path_count] != NULL) {
        path_count++;
    }
    return (path_count > 0 || rs_fail(error, "there is no path to read")) &&
           rs_request_input(&parsed->input, query->paths, path_count, &parsed->request, error);
}

struct call {
    bool (*work)(void *argument, struct rs_error *error);
    void *argument;
    struct rs_error *error;
    bool succeeded;
};

static void make_call(void *argument)
{
    struct call *call = argument;
    call->succeeded = call->work(call->argument, call->error);
}

bool rs_with_library(bool (*work)(void *argument, struct rs_error *error), void *argument, struct rs_error *error)
{
    struct rs_library *library = rs_library_open();
    if (library == NULL) {
        return rs_fail(error, "out of memory");
    }
    struct call call = {work, argument, error};
    bool returned = rs_library_call(library, make_call, &call, error);
    rs_library_close(library);
    return returned && call.succeeded;
}
