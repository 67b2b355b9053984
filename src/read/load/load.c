#include "read/load/load.h"

#include "base/text.h"
#include "base/units.h"
#include "read/load/file_notes.h"
#include "read/load/find.h"
#include "read/load/left_out.h"
#include "read/load/numbering.h"
#include "read/load/runs.h"
#include "read/load/windows.h"

/* All that the input holds. Each member points into those before it. */
struct survey {
    struct rs_read_options options;
    rs_files files;
    rs_processes processes;
    rs_recordings recordings;
    rs_runs runs;
};

static bool take_survey(struct survey *survey, const struct rs_load_request *request, struct rs_job *notes,
                        struct rs_error *error)
{
    /* Runs are told apart and ranks aligned on all that there is, so readers are given no limits. */
    survey->options = request->read;
    survey->options.since_ns = RS_NO_TIME;
    survey->options.until_ns = RS_NO_TIME;
    struct rs_reading reading = {&survey->options, request->source, request->progress};
    if (!rs_find_files(request->paths, request->path_count, &survey->files, notes, error)) {
        return false;
    }
    rs_files_read(&survey->files, &reading);
    if (!rs_files_check(&survey->files, reading.only, error)) {
        return false;
    }
    rs_files_note_unread(&survey->files, notes);
    rs_processes_gather(&survey->files, &survey->processes);
    if (!rs_recordings_find(&survey->processes, &survey->recordings, error)) {
        return false;
    }
    rs_runs_find(&survey->recordings, &survey->runs);
    return true;
}

static void free_survey(struct survey *survey)
{
    rs_runs_free(&survey->runs);
    rs_recordings_free(&survey->recordings);
    rs_processes_free(&survey->processes);
    rs_files_free(&survey->files);
}

static void take_rosters(const rs_files *files, struct rs_job *job)
{
    RS_VEC_FOR (file, files) {
        for (size_t i = 0; file->is_used && i < file->job.rosters.count; i++) {
            const struct rs_roster *roster = &file->job.rosters.items[i];
            rs_job_add_roster(job, roster->id, roster->ranks.items, roster->ranks.count);
        }
    }
}

static bool began_during(const rs_chosen_processes *chosen, const struct rs_termination *termination)
{
    RS_VEC_FOR (process, chosen) {
        int64_t began_ns = (*process)->who.began_ns;
        if (began_ns >= termination->start_ns && began_ns <= termination->end_ns) {
            return true;
        }
    }
    return false;
}

/* A parent's file has no rank, so its records go to the run whose processes began while its child lived. */
static void take_terminations(const rs_files *files, const rs_chosen_processes *chosen, struct rs_job *job)
{
    RS_VEC_FOR (file, files) {
        RS_VEC_FOR (termination, &file->job.terminations) {
            if (file->is_used || (file->pieces.count == 0 && !file->is_copy && began_during(chosen, termination))) {
                RS_VEC_PUSH(&job->terminations, *termination);
            }
        }
    }
}

static void assemble(struct survey *survey, const rs_chosen_processes *chosen, struct rs_job *job)
{
    RS_VEC_FOR (process, chosen) {
        RS_VEC_FOR (piece, &(*process)->pieces) {
            (*piece)->file->is_used = true;
        }
        (*process)->rank = *RS_VEC_PUSH(&job->ranks, rs_process_take_rank(*process));
    }
    take_rosters(&survey->files, job);
    take_terminations(&survey->files, chosen, job);
    rs_files_pass_on_notes(&survey->files, job);
    const struct rs_file *first = chosen->items[0]->file;
    if (first->format->reader->finish != NULL) {
        first->format->reader->finish(job, &survey->options);
    }
    rs_resolve_rank_collisions(job);
    rs_job_seal(job);
    /* The plugin reports every communicator that a rank joins, but old releases of NCCL do not tell it their sizes. */
    if (first->format->is_ours && chosen->items[0]->who.pid != RS_UNKNOWN) {
        rs_job_infer_comm_sizes(job);
    }
}

static struct rs_selection resolve_selection(const struct rs_load_request *request, struct rs_span span)
{
    struct rs_selection selection = request->selection;
    selection.since_ns = rs_moment_resolve(request->since, span);
    selection.until_ns = rs_moment_resolve(request->until, span);
    selection.has_since = selection.since_ns != RS_NO_TIME;
    selection.has_until = selection.until_ns != RS_NO_TIME;
    return selection;
}

static bool check_times(const struct rs_load_request *request, const struct rs_selection *selection,
                        struct rs_span span, struct rs_error *error)
{
    if (request->since.base == RS_MOMENT_UNSET && request->until.base == RS_MOMENT_UNSET) {
        return true;
    }
    if (rs_span_is_empty(span)) {
        return rs_fail(error, "the input has no times for --since or --until to go by");
    }
    int64_t from_ns = RS_MAX(selection->since_ns, span.first_ns);
    int64_t to_ns = selection->has_until ? RS_MIN(selection->until_ns, span.last_ns) : span.last_ns;
    return from_ns <= to_ns ||
           rs_fail(error, "--since and --until leave nothing: the run begins at %s and lasts %s",
                   rs_show_time(span.first_ns).text, rs_show_duration(span.last_ns - span.first_ns).text);
}

/* Also drops from `chosen` the processes whose ranks are left out. */
static bool apply_selection(const struct rs_load_request *request, const rs_files *files, rs_chosen_processes *chosen,
                            struct rs_job *job, struct rs_error *error)
{
    struct rs_span span = RS_NO_SPAN;
    RS_VEC_FOR (process, chosen) {
        rs_span_join(&span, (*process)->span);
    }
    struct rs_selection selection = resolve_selection(request, span);
    if (!rs_respect_left_out(files, job, &selection, error)) {
        return false;
    }
    size_t kept = 0;
    RS_VEC_FOR (process, chosen) {
        if (rs_selection_has_rank(&selection, (*process)->rank->who.rank)) {
            chosen->items[kept++] = *process;
        }
    }
    if (kept == 0) {
        return rs_fail(error, "--ranks names none of the %zu rank%s in the input", chosen->count,
                       rs_plural(chosen->count));
    }
    chosen->count = kept;
    if (!check_times(request, &selection, span, error)) {
        return false;
    }
    if (selection.range_count > 0 || selection.has_since || selection.has_until) {
        rs_job_select(job, &selection);
    }
    return true;
}

static bool load_run(struct survey *survey, const struct rs_run *run, const struct rs_load_request *request,
                     struct rs_job *job, struct rs_error *error)
{
    rs_chosen_processes chosen = {0};
    job->run_count = survey->runs.count;
    rs_run_choose_processes(run, &chosen, job);
    assemble(survey, &chosen, job);
    if (request->prepare != NULL) {
        request->prepare(job);
    }
    bool loaded = apply_selection(request, &survey->files, &chosen, job, error);
    if (loaded) {
        rs_read_windows(&chosen, request, job);
    }
    RS_VEC_FREE(&chosen);
    return loaded;
}

bool rs_load(const struct rs_load_request *request, struct rs_job *job, struct rs_error *error)
{
    struct survey survey = {0};
    bool loaded = take_survey(&survey, request, job, error);
    const struct rs_run *run = loaded ? rs_runs_choose(&survey.runs, request->run, job, error) : NULL;
    loaded = run != NULL && load_run(&survey, run, request, job, error);
    free_survey(&survey);
    if (!loaded) {
        rs_job_free(job);
    }
    return loaded;
}

bool rs_list_runs(const struct rs_load_request *request, struct rs_out *out, struct rs_error *error)
{
    struct survey survey = {0};
    struct rs_job notes = {0};
    bool surveyed = take_survey(&survey, request, &notes, error);
    RS_VEC_FOR (run, &survey.runs) {
        rs_printf(out, "%td  ", run - survey.runs.items + 1);
        rs_put_printable(out, rs_run_describe(run));
        rs_put(out, ", such as ");
        rs_put_printable(out, run->recordings.items[0]->processes.items[0]->file->path);
        rs_put_char(out, '\n');
    }
    rs_job_free(&notes);
    free_survey(&survey);
    return surveyed;
}
