/*
 * Writes a simulated job, and prints its truth and its spec as JSON.
 *
 *     simulate [--kind KIND | --draw] [--format ndjson|rsc | --plugin PATH] [-o OUT] [--OPTION VALUE]...
 *     simulate --kinds
 *
 * The options are rs_sim_options. --kind takes the scorecard's job of that kind for --seed, and other options then
 * change that. --draw does the same for the kind that --fault names. With --plugin, a process for each rank acts
 * the job out in real time, and the plugin writes the folder.
 */
#include "sim/draw.h"
#include "sim/job_kinds.h"
#include "sim/last_arriver.h"
#include "sim/nccl/processes.h"
#include "sim/sim.h"
#include "write/ndjson.h"
#include "write/rsc.h"

#include <stdio.h>

struct request {
    struct rs_sim_spec spec;
    bool draws;
    const char *kind;
    const char *format;
    const char *plugin;
    const char *output;
};

static bool parse(struct request *request, char **arguments, struct rs_error *error)
{
    for (; *arguments != NULL; arguments++) {
        const char *name = *arguments + strspn(*arguments, "-");
        const struct rs_option *option = rs_options_find(rs_sim_options, name);
        bool has_value = arguments[1] != NULL && strncmp(arguments[1], "--", 2) != 0 && strcmp(arguments[1], "-o") != 0;
        const char *value = has_value ? *++arguments : "1";
        if (strcmp(name, "draw") == 0) {
            request->draws = true;
        } else if (strcmp(name, "kind") == 0) {
            request->kind = value;
        } else if (strcmp(name, "format") == 0) {
            request->format = value;
        } else if (strcmp(name, "plugin") == 0) {
            request->plugin = value;
        } else if (strcmp(name, "o") == 0) {
            request->output = value;
        } else if (option == NULL) {
            return rs_fail(error, "there is no option --%s", name);
        } else if (!rs_option_set(option, &request->spec, value, error)) {
            return false;
        }
    }
    return true;
}

static bool write_job(const struct request *request, const struct rs_job *job, struct rs_error *error)
{
    if (request->output == NULL) {
        return true;
    }
    if (request->plugin != NULL) {
        return rs_sim_replay_job(job, request->plugin, request->output, error);
    }
    if (strcmp(request->format, "rsc") == 0) {
        return rs_write_rsc(job, request->output, error);
    }
    if (strcmp(request->format, "ndjson") != 0) {
        return rs_fail(error, "there is no format %s", request->format);
    }
    struct rs_out out;
    if (!rs_out_open(&out, request->output, error)) {
        return false;
    }
    rs_write_ndjson(&out, job);
    return rs_out_close(&out, error);
}

static bool print_truth(const struct rs_sim_spec *spec, const struct rs_job *job, const struct rs_sim_truth *truth,
                        struct rs_error *error)
{
    struct rs_out out = rs_out_to_fd(fileno(stdout), "standard output");
    struct rs_json_writer json = {.out = &out};
    rs_json_begin_object(&json, NULL);
    rs_sim_put_truth(&json, truth);
    rs_sim_rank_list named = rs_last_arrivers(job);
    rs_json_put_ints(&json, "last_arrivers", named.items, named.count);
    RS_VEC_FREE(&named);
    rs_json_put_int(&json, "ranks", rs_sim_ranks(spec));
    rs_json_put_uint(&json, "ops", job->op_count);
    rs_json_put_int(&json, "duration_ns", job->last_ns - job->first_ns);
    rs_sim_put_spec(&json, "spec", spec);
    rs_json_end_object(&json);
    rs_put_char(&out, '\n');
    return rs_out_close(&out, error);
}

static bool simulate(char **arguments, struct rs_error *error)
{
    struct request request = {.spec = rs_sim_default_spec(), .format = "ndjson"};
    if (!parse(&request, arguments, error)) {
        return false;
    }
    if (request.draws || request.kind != NULL) {
        const char *kind = request.kind != NULL ? request.kind : rs_sim_fault_names[request.spec.fault];
        if (!rs_sim_draw_spec(kind, request.spec.seed, &request.spec, error)) {
            return false;
        }
        int64_t drawn_seed = request.spec.seed;
        parse(&request, arguments, error);
        request.spec.seed = drawn_seed;
    }
    struct rs_job job = {0};
    struct rs_sim_truth truth = {0};
    bool done = rs_simulate(&request.spec, &job, &truth, error) && write_job(&request, &job, error) &&
                print_truth(&request.spec, &job, &truth, error);
    rs_sim_truth_free(&truth);
    rs_job_free(&job);
    return done;
}

int main(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], "--kinds") == 0) {
        for (const struct rs_sim_job_kind *kind = rs_sim_job_kinds; kind->name != NULL; kind++) {
            puts(kind->name);
        }
        return 0;
    }
    struct rs_error error;
    if (!simulate(arguments + 1, &error)) {
        fprintf(stderr, "simulate: %s\n", error.message);
        return 1;
    }
    return 0;
}
