/* The questions that have text for an answer. */
#include "api/query.h"
#include "library/report.h"
#include "write/stats.h"
#include "write/verdict.h"

typedef bool answerer(struct rs_parsed_query *query, struct rs_out *out, struct rs_error *error);

static bool answer_check(struct rs_parsed_query *query, struct rs_out *out RS_UNUSED, struct rs_error *error)
{
    struct rs_assembler runs;
    bool is_open = rs_runs_open(&runs, &query->request, error);
    rs_assembler_free(&runs);
    return is_open;
}

static bool answer_why(struct rs_parsed_query *query, struct rs_out *out, struct rs_error *error)
{
    struct rs_assembler runs;
    struct rs_diagnosis diagnosis;
    bool is_diagnosed = rs_runs_open(&runs, &query->request, error) &&
                        rs_diagnose_run(&runs, &query->request, &query->diagnose, &diagnosis, error);
    if (is_diagnosed) {
        rs_put_verdict_json(out, &diagnosis);
        rs_put_verdict_text(out, &diagnosis, (struct rs_verdict_style){0});
        rs_diagnosis_free(&diagnosis);
    }
    rs_assembler_free(&runs);
    return is_diagnosed;
}

static void add_to_stats(void *stats, const struct rs_job *window)
{
    rs_stats_add(stats, window);
}

static bool answer_stats(struct rs_parsed_query *query, struct rs_out *out, struct rs_error *error)
{
    struct rs_stats stats = {.by = query->stats.by};
    struct rs_job job = {0};
    bool is_loaded = rs_load_input(query->request, add_to_stats, &stats, &job, error);
    if (is_loaded) {
        rs_stats_finish(&stats, &job);
        rs_write_stats_json(out, &stats, &job);
        rs_write_stats_text(out, &stats, &job, query->stats.top, false);
    }
    rs_stats_free(&stats);
    rs_job_free(&job);
    return is_loaded;
}

static bool answer_report(struct rs_parsed_query *query, struct rs_out *out, struct rs_error *error)
{
    struct rs_assembler runs;
    struct rs_analysis analysis = {&query->diagnose};
    bool is_open =
        rs_runs_open(&runs, &query->request, error) && rs_analysis_open(&analysis, &runs, &query->request, error);
    rs_assembler_free(&runs);
    if (is_open) {
        rs_put_report(out, &analysis, NULL);
        rs_analysis_close(&analysis);
    }
    return is_open;
}

static const struct {
    const char *question;
    answerer *answer;
    enum rs_kept_compute keep_compute;
} questions[] = {
    {"check", answer_check, RS_KEEP_NO_COMPUTE},
    {"why", answer_why, RS_KEEP_GPU_COMPUTE},
    {"stats", answer_stats, RS_KEEP_GPU_COMPUTE},
    {"report", answer_report, RS_KEEP_GPU_COMPUTE},
};

struct asking {
    const char *question;
    const struct rankscope_query *query;
    struct rs_out out;
};

static bool ask(void *argument, struct rs_error *error)
{
    struct asking *asking = argument;
    struct rs_parsed_query parsed;
    for (size_t i = 0; i < RS_COUNT_OF(questions); i++) {
        if (strcmp(asking->question, questions[i].question) == 0) {
            bool is_parsed = rs_parse_query(asking->query, questions[i].keep_compute, &parsed, error);
            parsed.request.read.bounds_samples = true;
            return is_parsed && questions[i].answer(&parsed, &asking->out, error);
        }
    }
    return rs_fail(error, "there is no question '%s'", asking->question);
}

bool rankscope_ask(const char *question, const struct rankscope_query *query, char **answer)
{
    struct asking asking = {question, query};
    struct rs_error error;
    bool succeeded = rs_with_library(ask, &asking, &error);
    *answer = asking.out.error != 0 ? NULL : strdup(succeeded ? rs_out_text(&asking.out) : error.message);
    rs_out_free(&asking.out);
    return succeeded;
}

void rankscope_free(void *memory)
{
    free(memory);
}
