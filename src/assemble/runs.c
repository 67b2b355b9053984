#include "assemble/runs.h"

#include "assemble/logs.h"
#include "base/intern.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"

static bool shows_a_stall(const struct rs_recording *recording)
{
    RS_VEC_FOR (process, &recording->processes) {
        RS_VEC_FOR (op, &(*RS_VEC_LAST(&(*process)->pieces))->rank->ops) {
            if (op->state != RS_STATE_DONE) {
                return true;
            }
        }
    }
    return false;
}

/* A recording with what it takes to rate it. */
struct rated {
    const struct rs_recording *recording;
    bool tells_the_end; /* it is ours, or shows a stall that a profile cannot */
};

static int by_usefulness(const void *left, const void *right)
{
    const struct rated *a = left;
    const struct rated *b = right;
    const int orders[] = {
        RS_COMPARE(rs_is_log(a->recording->format), rs_is_log(b->recording->format)),
        RS_COMPARE(b->recording->op_count > 0, a->recording->op_count > 0),
        RS_COMPARE(b->tells_the_end, a->tells_the_end),
        RS_COMPARE(b->recording->processes.count, a->recording->processes.count),
        RS_COMPARE(a->recording->format, b->recording->format),
        RS_COMPARE(a->recording, b->recording),
    };
    return RS_FIRST_ORDER(orders);
}

static bool shows_same_run(const struct rs_run *run, const struct rs_recording *recording)
{
    RS_VEC_FOR (other, &run->recordings) {
        if ((*other)->format == recording->format) {
            return false;
        }
    }
    if (rs_is_log(recording->format)) {
        return rs_log_shows_run(&recording->processes.items[0]->origin->job, run->recordings.items[0]);
    }
    const struct rs_recording *first = run->recordings.items[0];
    return (first->job == recording->job || first->job == NULL || recording->job == NULL) &&
           rs_span_distance(first->span, recording->span) == 0;
}

static int by_age(const void *left, const void *right)
{
    const struct rs_recording *a = ((const struct rs_run *)left)->recordings.items[0];
    const struct rs_recording *b = ((const struct rs_run *)right)->recordings.items[0];
    /* Logs have no times, and so come before all else, in the order in which they were joined. */
    if (rs_is_log(a->format) != rs_is_log(b->format)) {
        return rs_is_log(a->format) ? -1 : 1;
    }
    if (rs_is_log(a->format)) {
        return RS_COMPARE(a->processes.items[0]->origin->number, b->processes.items[0]->origin->number);
    }
    if (a->span.last_ns != b->span.last_ns) {
        return RS_COMPARE(a->span.last_ns, b->span.last_ns);
    }
    return a->attempt != b->attempt ? RS_COMPARE(a->attempt, b->attempt) : RS_COMPARE(a, b);
}

static void join_run(rs_runs *runs, const struct rs_recording *recording)
{
    size_t at = runs->count;
    while (at > 0 && !shows_same_run(&runs->items[at - 1], recording)) {
        at--;
    }
    struct rs_run *run = at > 0 ? &runs->items[at - 1] : RS_VEC_PUSH(runs, (struct rs_run){0});
    RS_VEC_PUSH(&run->recordings, recording);
}

void rs_runs_find(const rs_recordings *recordings, rs_runs *runs)
{
    RS_VEC(struct rated) rated = {0};
    RS_VEC_FOR (recording, recordings) {
        bool tells_the_end = recording->format->is_ours || (recordings->count > 1 && shows_a_stall(recording));
        RS_VEC_PUSH(&rated, (struct rated){recording, tells_the_end});
    }
    RS_VEC_SORT(&rated, by_usefulness);
    RS_VEC_FOR (next, &rated) {
        join_run(runs, next->recording);
    }
    RS_VEC_FREE(&rated);
    RS_VEC_SORT(runs, by_age);
}

void rs_runs_free(rs_runs *runs)
{
    RS_VEC_FOR (run, runs) {
        RS_VEC_FREE(&run->recordings);
        rs_records_free(&run->records);
    }
    RS_VEC_FREE(runs);
}

/* "8 ranks, 637 operations, 2.1 s from ..., in PyTorch traces" */
static const char *describe(const struct rs_run *run)
{
    const struct rs_recording *shown = run->recordings.items[0];
    struct rs_out text = {0};
    if (shown->job != NULL) {
        rs_printf(&text, "job %s, ", shown->job);
    }
    if (shown->attempt > 0) {
        rs_printf(&text, "attempt %d, ", shown->attempt);
    }
    bool is_estimated = shown->processes.items[0]->pieces.items[0]->op_count_is_estimated;
    rs_printf(&text, "%s rank%s, %s%s operation%s", rs_show_count(shown->processes.count).text,
              rs_plural(shown->processes.count), is_estimated ? "roughly " : "", rs_show_count(shown->op_count).text,
              rs_plural(shown->op_count));
    if (!rs_span_is_empty(shown->span)) {
        rs_printf(&text, ", %s from %s", rs_show_duration(shown->span.last_ns - shown->span.first_ns).text,
                  rs_show_time(shown->span.first_ns).text);
    }
    RS_VEC_FOR (recording, &run->recordings) {
        rs_printf(&text, "%s%s", *recording == shown ? ", in " : " and ", (*recording)->format->title);
    }
    return rs_intern_out(&text);
}

/* A run that recorded nothing, such as a helper process, does not hide one that did. */
static const struct rs_run *newest_run(const rs_runs *runs, const char *job)
{
    const struct rs_run *newest = NULL;
    RS_VEC_FOR (run, runs) {
        const struct rs_recording *shown = run->recordings.items[0];
        bool wanted = job == NULL || (shown->job != NULL && strcmp(shown->job, job) == 0);
        const struct rs_recording *older = newest != NULL ? newest->recordings.items[0] : NULL;
        if (wanted && (older == NULL || shown->op_count > 0 || older->op_count == 0 || rs_is_log(older->format))) {
            newest = run;
        }
    }
    return newest;
}

const struct rs_run *rs_runs_choose(const rs_runs *runs, const char *wanted, struct rs_job *notes,
                                    struct rs_error *error)
{
    int64_t number = 0;
    bool by_number = wanted != NULL && rs_parse_int(wanted, &number) && number >= 1 && (size_t)number <= runs->count;
    const struct rs_run *run = by_number ? &runs->items[number - 1] : newest_run(runs, wanted);
    if (run == NULL) {
        rs_fail(error, "there is no run '%s': the input holds %zu run%s, which --run list shows", wanted, runs->count,
                rs_plural(runs->count));
    } else if (runs->count > 1 && !by_number) {
        rs_job_note(notes, RS_NOTE_INFO, "the input holds %zu runs; this is run %td, the newest (%s); see --run list",
                    runs->count, run - runs->items + 1, describe(run));
    }
    return run;
}

static bool fits_in(const struct rs_format *format, const struct rs_format *best)
{
    return format->family == NULL || (best->family != NULL && strcmp(format->family, best->family) == 0);
}

void rs_run_choose_processes(const struct rs_run *run, rs_process_list *chosen, rs_process_list *others,
                             struct rs_job *notes)
{
    const struct rs_format *best = run->recordings.items[0]->format;
    struct rs_map taken = {0};
    struct rs_out unused = {0};
    RS_VEC_FOR (recording, &run->recordings) {
        const struct rs_format *format = (*recording)->format;
        size_t others_before = others->count;
        RS_VEC_FOR (process, &(*recording)->processes) {
            int32_t rank = (*process)->who.rank;
            bool is_new = fits_in(format, best) && !rs_is_log(format) && rank != RS_UNKNOWN &&
                          ++*rs_map_put(&taken, (struct rs_key){.low = rank}, 0) == 1;
            RS_VEC_PUSH(is_new || format == best ? chosen : others, *process);
        }
        if (others->count > others_before && format->family != NULL) {
            rs_printf(&unused, "%s%s", unused.length > 0 ? " or " : "", format->name);
        }
    }
    if (unused.length > 0) {
        rs_job_note(notes, RS_NOTE_INFO,
                    "the run was recorded in more than one way; using its %s (or choose --source %s)", best->title,
                    rs_out_text(&unused));
    }
    rs_out_free(&unused);
    rs_map_free(&taken);
}

void rs_put_runs(struct rs_out *out, const rs_runs *runs)
{
    RS_VEC_FOR (run, runs) {
        rs_printf(out, "%td  ", run - runs->items + 1);
        rs_put_printable(out, describe(run));
        rs_put(out, ", such as ");
        rs_put_printable(out, run->recordings.items[0]->processes.items[0]->origin->path);
        rs_put_char(out, '\n');
    }
}
