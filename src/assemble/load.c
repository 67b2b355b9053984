#include "assemble/load.h"

#include "analyse/align.h"
#include "assemble/left_out.h"
#include "base/text.h"
#include "base/units.h"
#include "model/private.h"
#include "source/files.h"

static bool selects_a_time(const struct rs_load_request *request)
{
    return request->since.base != RS_MOMENT_UNSET || request->until.base != RS_MOMENT_UNSET;
}

struct rs_source *rs_request_files(const struct rs_load_request *request)
{
    return rs_file_source(&(struct rs_file_options){request->paths, request->path_count, request->read, request->only,
                                                    .skims = selects_a_time(request), .progress = request->progress});
}

bool rs_find_runs(struct rs_assembler *assembler, struct rs_source *source, struct rs_error *error)
{
    *assembler = (struct rs_assembler){source};
    bool has_changed = false;
    return source->methods->poll(source, error) && rs_assembler_update(assembler, &has_changed, error);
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
    if (!selects_a_time(request)) {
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

static bool check_ranks(const struct rs_selection *selection, const struct rs_job *job, struct rs_error *error)
{
    RS_VEC_FOR (rank, &job->ranks) {
        if (rs_selection_has_rank(selection, (*rank)->who.rank)) {
            return true;
        }
    }
    return rs_fail(error, "--ranks names none of the %zu rank%s in the input", job->ranks.count,
                   rs_plural(job->ranks.count));
}

static bool apply_selection(const struct rs_load_request *request, struct rs_run_reader *reader, struct rs_error *error)
{
    struct rs_span span = RS_NO_SPAN;
    RS_VEC_FOR (cursor, &reader->cursors) {
        rs_span_join(&span, cursor->process->span);
    }
    struct rs_selection selection = resolve_selection(request, span);
    if (!rs_respect_left_out(&reader->origins, &reader->job, &selection, error) ||
        !check_ranks(&selection, &reader->job, error) || !check_times(request, &selection, span, error)) {
        return false;
    }
    if (selects_a_time(request)) {
        rs_reader_select_time(reader, (struct rs_span){selection.since_ns, selection.until_ns});
    }
    if (selection.range_count > 0 || selects_a_time(request)) {
        rs_job_select(&reader->job, &selection);
        rs_reader_follow_job(reader);
    }
    return true;
}

static void show_progress(struct rs_progress *progress, const rs_cursors *cursors)
{
    size_t done = 0;
    size_t total = 0;
    RS_VEC_FOR (cursor, cursors) {
        done += cursor->rank->earlier_ops;
        total += cursor->op_count;
    }
    if (progress != NULL) {
        progress->done = (int64_t)done;
        progress->total = (int64_t)total;
    }
}

static void add_in_flight(struct rs_cursor *cursor, const struct rs_selection *selection)
{
    size_t count = cursor->rank->ops.count;
    rs_cursor_add_in_flight(cursor);
    if (cursor->rank->ops.count > count) {
        rs_selection_cut(selection, cursor->rank);
    }
}

static void read_windows(const struct rs_load_request *request, struct rs_run_reader *reader)
{
    struct rs_job *job = &reader->job;
    size_t window_ops = request->visit != NULL ? request->window_ops : SIZE_MAX;
    struct rs_windows windows = {reader, window_ops, request->visit, request->context};
    for (bool is_first = true; rs_windows_fill(&windows); is_first = false) {
        if (request->visit == NULL) {
            windows.growth++;
            continue;
        }
        if (is_first) {
            rs_windows_set_clocks(&windows, job);
        }
        show_progress(request->progress, &reader->cursors);
        if (request->drops_text) {
            rs_job_drop_text(job);
        }
        rs_windows_show(&windows);
    }
    RS_VEC_FOR (cursor, &reader->cursors) {
        add_in_flight(cursor, &job->selection);
    }
    rs_reader_take_notes(reader);
    rs_job_reseal_ops(job);
    if (request->drops_text) {
        rs_job_drop_text(job);
    }
    if (request->visit != NULL) {
        request->visit(request->context, job);
    }
}

/* The last command that ended without a record of any rank, or NULL. */
static const struct rs_termination *last_empty_command(const struct rs_assembler *assembler)
{
    const struct rs_termination *last = NULL;
    RS_VEC_FOR (termination, &assembler->terminations) {
        if (termination->role == RS_PROCESS_COMMAND && (last == NULL || termination->start_ns > last->start_ns)) {
            last = termination;
        }
    }
    return last;
}

static bool take_no_run(const struct rs_assembler *assembler, const struct rs_load_request *request, struct rs_job *job,
                        struct rs_error *error)
{
    const struct rs_termination *command = last_empty_command(assembler);
    rs_records_append(&job->records, &assembler->records);
    rs_records_keep_between(&job->records, command != NULL ? command->start_ns : RS_NO_TIME, RS_NO_TIME);
    rs_job_seal(job);
    return request->takes_no_rank ||
           rs_fail(error,
                   "the input holds no rank, only how a command ended or what it printed; 'rankscope why' shows that");
}

static bool take_run(const struct rs_assembler *assembler, const struct rs_load_request *request,
                     struct rs_run_reader *reader, struct rs_error *error)
{
    const struct rs_run *run = rs_runs_choose(&assembler->runs, request->run, &reader->job, error);
    if (run == NULL) {
        return false;
    }
    const struct rs_termination *command = last_empty_command(assembler);
    if (request->run == NULL && command != NULL && command->start_ns > run->recordings.items[0]->span.last_ns) {
        rs_job_note(&reader->job, RS_NOTE_DOUBT, "this is not the last launch: a command begun at %s recorded no rank",
                    rs_show_time(command->start_ns).text);
    }
    rs_reader_set_run(reader, run, &request->read);
    rs_align(&reader->job);
    rs_reader_follow_job(reader);
    return apply_selection(request, reader, error);
}

bool rs_load_run(struct rs_assembler *assembler, const struct rs_load_request *request, struct rs_job *job,
                 struct rs_error *error)
{
    struct rs_run_reader reader = {.filling.source = assembler->source, .job = *job};
    *job = (struct rs_job){0};
    RS_VEC_FOR (note, &assembler->source->notes.notes) {
        rs_job_note(&reader.job, note->kind, "%s", note->text);
    }
    reader.job.run_count = assembler->runs.count;
    bool is_loaded = assembler->runs.count > 0 ? take_run(assembler, request, &reader, error)
                                               : take_no_run(assembler, request, &reader.job, error);
    if (is_loaded) {
        read_windows(request, &reader);
        is_loaded = assembler->source->failure == NULL || rs_fail(error, "%s", assembler->source->failure);
    }
    if (is_loaded) {
        *job = reader.job;
        reader.job = (struct rs_job){0};
    }
    rs_reader_free(&reader);
    return is_loaded;
}
