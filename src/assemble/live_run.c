#include "assemble/live_run.h"

#include "analyse/align.h"
#include "assemble/left_out.h"
#include "base/clock.h"
#include "base/hash.h"
#include "model/strings.h"

/* Of all ranks together. Operations without numbers are judged from the history alone, so more are kept. */
#define HISTORY_OPS ((size_t)1 << 19)
#define UNNUMBERED_HISTORY_OPS ((size_t)1 << 21)
#define MOST_HISTORY_OF_A_RANK ((size_t)4096)
#define LEAST_HISTORY_OF_A_RANK ((size_t)128)
/* A job of more ranks than this keeps half as much. */
#define VERY_WIDE_RANKS 65536
/* A run that is already under way is read from the start of --window, or this many operations of each rank back. */
#define OPS_TO_CATCH_UP_ON 16384.0
/* Operations are aligned if more than one in this many has no sequence number. */
#define UNNUMBERED_SHARE 100
/* The clocks are fitted at each of the first looks, and then at one in this many, in case one has been set. */
#define LOOKS_BETWEEN_FITS 16
/* A running rank writes a heartbeat at least every second. */
#define LONGEST_PAUSE (3 * RS_SECOND)

static bool needs_aligning(const struct rs_live_run *live)
{
    return live->unnumbered_ops * UNNUMBERED_SHARE > live->op_count;
}

static struct rs_history_limits history_limits(const struct rs_live_run *live)
{
    size_t ranks = live->reader.cursors.count;
    size_t most_ops =
        needs_aligning(live) ? UNNUMBERED_HISTORY_OPS / ranks : RS_MIN(HISTORY_OPS / ranks, MOST_HISTORY_OF_A_RANK);
    return (struct rs_history_limits){RS_MIN(live->options->window_ns, RS_MAX_TIME),
                                      RS_MAX(most_ops, LEAST_HISTORY_OF_A_RANK / (ranks > VERY_WIDE_RANKS ? 2 : 1))};
}

static void take_news(void *context, struct rs_cursor *cursor, const struct rs_rank *news)
{
    struct rs_live_run *live = context;
    size_t unnumbered = 0;
    RS_VEC_FOR (op, &news->ops) {
        unnumbered += op->seq == RS_UNKNOWN && op->flags == 0;
    }
    live->op_count += news->ops.count;
    live->unnumbered_ops += unnumbered;
    rs_history_add(cursor, news, history_limits(live));
    if (live->options->visit != NULL) {
        live->options->visit(live->options->context, cursor, news);
    }
}

static void take_window(void *context, const struct rs_job *window)
{
    struct rs_live_run *live = context;
    if (needs_aligning(live) || (window->last_ns < live->since_ns && window->last_ns != RS_NO_TIME)) {
        return;
    }
    const struct rs_match *match = rs_diagnoser_add(live->diagnoser, window);
    rs_diagnoser_forget(live->diagnoser, RS_MIN(live->options->window_ns, RS_MAX_TIME));
    if (live->meter.recent_ns > 0) {
        rs_pulse_meter_add(&live->meter, match);
    }
}

static void free_summaries(struct rs_live_run *live)
{
    if (live->diagnoser != NULL) {
        rs_diagnoser_free(live->diagnoser);
    }
    rs_pulse_meter_free(&live->meter);
}

/* The summaries start again when a rank joins or is renumbered. */
static void check_slots(struct rs_live_run *live)
{
    uint64_t slots = 0;
    RS_VEC_FOR (cursor, &live->reader.cursors) {
        slots = rs_hash_mix(slots, (uint64_t)cursor->process_id << 32 | (uint32_t)cursor->rank->who.rank);
    }
    if (slots != live->slots) {
        free_summaries(live);
        live->diagnoser = rs_diagnoser_new(&live->options->diagnose);
        live->slots = slots;
    }
}

struct rs_live_run *rs_live_run_new(struct rs_source *source, const struct rs_live_options *options)
{
    struct rs_live_run *live = rs_alloc(1, sizeof *live);
    live->options = options;
    live->meter.recent_ns = RS_MIN(options->pulse_ns, RS_MAX_TIME);
    live->reader.filling = (struct rs_filling){source, .is_live = true, .visit = take_news, .context = live};
    live->windows =
        (struct rs_windows){&live->reader, .visit = take_window, .context = live, .is_final = options->is_one_look};
    return live;
}

static int64_t start_of_catching_up(const struct rs_recording *recording, int64_t window_ns)
{
    struct rs_span span = recording->span;
    if (rs_span_is_empty(span)) {
        return RS_NO_TIME;
    }
    double share = OPS_TO_CATCH_UP_ON * (double)recording->processes.count / (double)(recording->op_count + 1);
    double length_ns = (double)span.last_ns - (double)span.first_ns;
    double back_ns = RS_MAX((double)window_ns, share * length_ns);
    return back_ns < length_ns ? span.last_ns - (int64_t)back_ns : RS_NO_TIME;
}

void rs_live_run_set(struct rs_live_run *live, const struct rs_run *run)
{
    struct rs_job *job = &live->reader.job;
    bool is_new = live->reader.cursors.count == 0;
    live->job_id = run->recordings.items[0]->job;
    live->has_news = true;
    rs_reader_set_run(&live->reader, run, &(struct rs_read_options){.device_offset = RS_UNKNOWN});
    struct rs_selection selection = {0};
    rs_respect_left_out(&live->reader.origins, job, &selection, &(struct rs_error){0});
    if (selection.range_count > 0 || job->selection.range_count > 0) {
        job->selection = selection;
        rs_job_seal(job);
    }
    check_slots(live);
    if (is_new) {
        live->since_ns = start_of_catching_up(run->recordings.items[0], live->options->window_ns);
        rs_reader_select_time(&live->reader,
                              (struct rs_span){live->options->visit == NULL ? live->since_ns : RS_NO_TIME, RS_NO_TIME});
    }
}

/* A note is about records, so it goes when they do. */
static void expire_notes(struct rs_live_run *live)
{
    struct rs_job *job = &live->reader.job;
    int64_t now_ns = rs_monotonic_ns();
    if (live->noted_until_ns != 0 && now_ns > live->noted_until_ns) {
        job->notes.count = 0;
    }
    rs_reader_take_notes(&live->reader);
    if (job->notes.count == 0) {
        live->noted_until_ns = 0;
    } else if (live->noted_until_ns == 0) {
        live->noted_until_ns = now_ns + RS_MIN(live->options->window_ns, RS_MAX_TIME);
    }
}

static bool has_ended(const struct rs_job *job)
{
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->exit_ns == RS_NO_TIME) {
            return false;
        }
    }
    return job->ranks.count >= (size_t)job->world_size;
}

/* At the first look only the hosts' clocks can tell. */
static bool is_growing(const struct rs_live_run *live)
{
    if (live->grew_ns != 0) {
        return rs_monotonic_ns() - live->grew_ns < LONGEST_PAUSE;
    }
    return live->recent.last_ns > rs_unix_ns() - LONGEST_PAUSE && live->recent.last_ns < rs_unix_ns() + LONGEST_PAUSE;
}

static void fit_clocks(struct rs_live_run *live)
{
    if (live->looks < LOOKS_BETWEEN_FITS || live->looks % LOOKS_BETWEEN_FITS == 0) {
        rs_history_show(&live->reader, history_limits(live), &live->recent);
        rs_windows_set_clocks(&live->windows, &live->recent);
    }
    live->looks++;
}

void rs_live_run_read(struct rs_live_run *live)
{
    struct rs_windows *windows = &live->windows;
    bool has_more = rs_windows_fill(windows);
    live->has_news |= windows->has_news;
    if (windows->has_news && live->looks > 0) {
        live->grew_ns = rs_monotonic_ns();
    }
    if (live->has_news) {
        fit_clocks(live);
        for (rs_windows_show(windows); has_more; rs_windows_show(windows)) {
            has_more = rs_windows_fill(windows);
        }
        windows->growth = 0;
    }
    expire_notes(live);
    bool was_running = live->reader.job.is_running;
    live->has_ended = has_ended(&live->reader.job);
    live->reader.job.is_running = !live->has_ended && is_growing(live);
    live->has_news |= live->reader.job.is_running != was_running;
    if (live->has_news) {
        rs_history_show(&live->reader, history_limits(live), &live->recent);
    }
    live->recent.notes = live->reader.job.notes;
}

/* A run that its history still holds whole is judged as `why` judges a short one, whenever its ranks arrived. */
static bool is_judged_by_history(const struct rs_live_run *live)
{
    RS_VEC_FOR (rank, &live->recent.ranks) {
        if ((*rank)->earlier_ops > 0) {
            return needs_aligning(live);
        }
    }
    return true;
}

/* `aligned` starts empty, and must outlive the match. */
static void match_history(const struct rs_live_run *live, struct rs_job *aligned, struct rs_match *match)
{
    if (needs_aligning(live)) {
        rs_job_copy(aligned, &live->recent, &live->recent.selection);
        rs_align(aligned);
    }
    rs_match_build(match, needs_aligning(live) ? aligned : &live->recent);
}

void rs_live_run_diagnose(const struct rs_live_run *live, double min_loss, struct rs_diagnosis *diagnosis)
{
    struct rs_diagnose_options options = live->options->diagnose;
    options.min_loss = min_loss;
    struct rs_job aligned = {0};
    struct rs_match match;
    match_history(live, &aligned, &match);
    if (is_judged_by_history(live)) {
        struct rs_diagnoser *diagnoser = rs_diagnoser_new(&options);
        rs_diagnoser_reduce(diagnoser, &match);
        rs_diagnoser_ask(diagnoser, &match, &options, diagnosis);
        rs_diagnoser_free(diagnoser);
    } else {
        rs_diagnoser_ask(live->diagnoser, &match, &options, diagnosis);
    }
    const char *failure = live->reader.filling.source->failure;
    if (failure != NULL && !live->has_ended && diagnosis->verdict == RS_VERDICT_HEALTHY) {
        rs_diagnosis_give_up(diagnosis, "the newest records cannot be fetched", failure);
    }
    rs_match_free(&match);
    rs_job_free(&aligned);
}

struct rs_pulse *rs_live_run_pulses(const struct rs_live_run *live)
{
    if (!is_judged_by_history(live)) {
        return rs_pulses_take(&live->meter, &live->recent);
    }
    struct rs_job aligned = {0};
    struct rs_match match;
    struct rs_pulse_meter meter = {live->meter.recent_ns};
    match_history(live, &aligned, &match);
    rs_pulse_meter_add(&meter, &match);
    struct rs_pulse *pulses = rs_pulses_take(&meter, &live->recent);
    rs_pulse_meter_free(&meter);
    rs_match_free(&match);
    rs_job_free(&aligned);
    return pulses;
}

void rs_live_run_keep_strings(const struct rs_live_run *live)
{
    rs_job_keep_strings(&live->reader.job);
    RS_VEC_FOR (history, &live->recent.ranks) {
        rs_details_keep_strings(*history);
    }
    rs_diagnoser_keep_strings(live->diagnoser);
}

void rs_live_run_free(struct rs_live_run *live)
{
    free_summaries(live);
    rs_history_free_shown(&live->recent);
    rs_reader_free(&live->reader);
    free(live);
}
