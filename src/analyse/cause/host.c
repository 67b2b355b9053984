#include "analyse/cause/host.h"

#include "analyse/cause/annotations.h"
#include "analyse/cause/lines.h"
#include "analyse/cause/thresholds.h"
#include "base/intern.h"

#include <math.h>

static bool has_gpu(const struct rs_comparison *comparison)
{
    return rs_rank_has_gpu(comparison->subjects.items->rank);
}

static const char *words_for(const struct rs_comparison *comparison, enum rs_doing doing)
{
    return rs_doing_words(doing, has_gpu(comparison));
}

static double lost_samples(const struct rs_comparison *comparison, const struct rs_sample_tally *tally)
{
    return comparison->lost_share * tally->totals.own;
}

static double clear_excess(struct rs_contrast contrast)
{
    return contrast.subject > RS_MEASURED_RATIO * contrast.high ? contrast.subject - contrast.usual : 0;
}

/* On a busy host a rank that computes more also queues more, which is not why it is late. Queueing is noisy,
 * so only what exceeds the upper quartile counts. */
static double starved_excess(const struct rs_comparison *comparison)
{
    struct rs_contrast queued = rs_comparison_measure(comparison, rs_counter_share, RS_METRIC_run_queue_ns);
    struct rs_contrast running = rs_comparison_measure(comparison, rs_counter_share, RS_METRIC_cpu_ns);
    if (running.usual == 0) {
        return 0;
    }
    double more_work = fmax(running.subject / running.usual, 1);
    return clear_excess((struct rs_contrast){queued.subject, queued.high * more_work, queued.high * more_work});
}

static struct rs_cause starved(const struct rs_comparison *comparison, double excess)
{
    bool has_quota = clear_excess(rs_comparison_measure(comparison, rs_counter_share, RS_METRIC_cpu_throttled_ns)) >=
                     RS_EXPLAINED_SHARE * excess;
    return (struct rs_cause){RS_CAUSE_CPU_STARVED,
                             rs_intern_format("%s waits %s more for a CPU than its peers%s", comparison->who,
                                              rs_comparison_show_time(comparison, excess),
                                              has_quota ? ", because its cgroup's quota is spent" : "")};
}

static const char *loader_stack(const struct rs_comparison *comparison, const struct rs_sample_tally *tally)
{
    const char *worker = rs_worker_stack(comparison->subjects.items);
    return worker != NULL ? worker : rs_likeliest_line(tally, RS_DOING_LOADING);
}

static struct rs_cause spends_more(const struct rs_comparison *comparison, enum rs_cause_kind kind, double excess,
                                   const char *words, const char *stack)
{
    return (struct rs_cause){kind,
                             rs_intern_format("%s spends %s more than its peers %s%s", comparison->who,
                                              rs_comparison_show_time(comparison, excess), words, rs_show_line(stack)),
                             stack};
}

struct rs_cause rs_cause_from_measures(const struct rs_comparison *comparison, const struct rs_sample_tally *tally)
{
    double queueing = starved_excess(comparison);
    double reclaiming = clear_excess(rs_comparison_measure(comparison, rs_counter_share, RS_METRIC_memory_pressure_ns));
    double loading = clear_excess(rs_comparison_measure(comparison, rs_activity_share, RS_ACTIVITY_DATA_LOADING));
    double collecting =
        clear_excess(rs_comparison_measure(comparison, rs_activity_share, RS_ACTIVITY_GARBAGE_COLLECTION));
    double most = fmax(fmax(queueing, reclaiming), fmax(loading, collecting));
    if (most <= RS_EXPLAINED_SHARE * comparison->lost_share) {
        return (struct rs_cause){0};
    }
    /* Each of these can lie inside those after it. */
    if (queueing >= RS_NESTED_SHARE * most) {
        return starved(comparison, queueing);
    }
    if (reclaiming >= RS_NESTED_SHARE * most) {
        return spends_more(comparison, RS_CAUSE_MEMORY_PRESSURE, reclaiming, "waiting for memory", NULL);
    }
    if (collecting >= RS_NESTED_SHARE * most) {
        return spends_more(comparison, RS_CAUSE_GARBAGE_COLLECTION, collecting,
                           words_for(comparison, RS_DOING_COLLECTING),
                           rs_proven_line(tally, RS_DOING_COLLECTING, lost_samples(comparison, tally)));
    }
    return spends_more(comparison, RS_CAUSE_DATA_LOADING, loading, "waiting for its DataLoader",
                       loader_stack(comparison, tally));
}

static bool has_activity(const struct rs_rank *rank, enum rs_activity_kind kind)
{
    RS_VEC_FOR (activity, &rank->activities) {
        if (activity->kind == kind) {
            return true;
        }
    }
    return false;
}

/* Waiting for others makes no rank late. Loading and collecting are judged by their measured times, if there are any.
 */
static bool is_candidate(const struct rs_comparison *comparison, enum rs_doing doing)
{
    const struct rs_rank *rank = comparison->subjects.items->rank;
    return doing != RS_DOING_COMMUNICATION &&
           !(doing == RS_DOING_LOADING && has_activity(rank, RS_ACTIVITY_DATA_LOADING)) &&
           !(doing == RS_DOING_COLLECTING && has_activity(rank, RS_ACTIVITY_GARBAGE_COLLECTION));
}

static enum rs_doing doing_that_differs(const struct rs_comparison *comparison, const struct rs_sample_tally *tally)
{
    enum rs_doing found = RS_DOING_UNKNOWN;
    double most = fmax(RS_EXPLAINED_SHARE * lost_samples(comparison, tally), RS_LEAST_SAMPLES);
    for (enum rs_doing doing = 0; doing < RS_DOING_COUNT; doing++) {
        double excess = rs_tally_excess(tally, tally->by_doing[doing]);
        bool differs = rs_tally_sigmas(tally, tally->by_doing[doing]) > RS_DIFFERENT_SIGMAS;
        if (is_candidate(comparison, doing) && differs && excess >= most) {
            found = doing;
            most = excess;
        }
    }
    return found;
}

/* A few percent more of what a rank mostly does is lost in the noise, but the lost time must lie somewhere. */
static enum rs_doing only_doing_left(const struct rs_comparison *comparison, const struct rs_sample_tally *tally)
{
    double lost = lost_samples(comparison, tally);
    enum rs_doing left = RS_DOING_UNKNOWN;
    size_t count = 0;
    for (enum rs_doing doing = 0; doing < RS_DOING_COUNT; doing++) {
        struct rs_counts counts = tally->by_doing[doing];
        double room = rs_tally_excess(tally, counts) + RS_RULED_OUT_SIGMAS * rs_tally_noise(tally, counts);
        if (is_candidate(comparison, doing) && room >= lost) {
            left = doing;
            count++;
        }
    }
    return count == 1 && lost >= RS_LEAST_SAMPLES && left != RS_DOING_NATIVE ? left : RS_DOING_UNKNOWN;
}

/* The peers wait in native code too, so the time spent there shows nothing. A different line can. */
static struct rs_cause hint_of_native_code(const struct rs_comparison *comparison, const struct rs_sample_tally *tally)
{
    const char *stack = rs_differing_line(tally, RS_DOING_NATIVE, lost_samples(comparison, tally));
    const char *summary = rs_intern_format("%s loses its time %s%s", comparison->who,
                                           words_for(comparison, RS_DOING_NATIVE), rs_show_line(stack));
    return (struct rs_cause){RS_CAUSE_UNKNOWN, stack != NULL ? summary : NULL, stack};
}

static struct rs_cause cause_from_samples(const struct rs_comparison *comparison, const struct rs_sample_tally *tally)
{
    if (tally->totals.peers < RS_LEAST_SAMPLES) {
        return (struct rs_cause){0};
    }
    enum rs_doing doing = doing_that_differs(comparison, tally);
    bool differs = doing != RS_DOING_UNKNOWN;
    doing = !differs && comparison->is_on_host ? only_doing_left(comparison, tally) : doing;
    bool needs_line = doing == RS_DOING_USER_CODE || doing == RS_DOING_NATIVE;
    const char *stack = needs_line                  ? rs_proven_line(tally, doing, lost_samples(comparison, tally))
                        : doing == RS_DOING_LOADING ? loader_stack(comparison, tally)
                                                    : rs_likeliest_line(tally, doing);
    if (stack == NULL) {
        return hint_of_native_code(comparison, tally);
    }
    if (differs) {
        double excess = rs_tally_excess(tally, tally->by_doing[doing]) / tally->totals.own;
        return spends_more(comparison, rs_doing_cause(doing), excess, words_for(comparison, doing), stack);
    }
    return (struct rs_cause){rs_doing_cause(doing),
                             rs_intern_format("%s loses its time %s%s; its samples leave room for nothing else",
                                              comparison->who, words_for(comparison, doing), rs_show_line(stack)),
                             stack};
}

/* The kernel's count is exact where samples are few. It says nothing with a GPU, where peers spin as they wait. */
static bool is_lost_asleep(const struct rs_comparison *comparison)
{
    struct rs_contrast running = rs_comparison_measure(comparison, rs_counter_share, RS_METRIC_cpu_ns);
    struct rs_contrast queued = rs_comparison_measure(comparison, rs_counter_share, RS_METRIC_run_queue_ns);
    if (has_gpu(comparison) || running.usual <= 0 || running.subject <= 0) {
        return false;
    }
    /* On a busy host, more work also takes its share of the queueing. */
    double stretch = 1 + queued.subject / running.subject;
    return stretch * (running.subject - running.usual) < RS_NEGLIGIBLE_SHARE * comparison->lost_share;
}

/* Where the peers run the same code, a host that takes longer over it may be waiting for its own GPU. */
static enum rs_cause_kind cause_of_annotation(const struct rs_comparison *comparison, struct rs_annotation annotation)
{
    enum rs_doing doing = rs_doing_named(annotation.name);
    bool may_await_gpu = doing == RS_DOING_USER_CODE && !comparison->gpu_is_idle && has_gpu(comparison);
    double least_ratio = may_await_gpu ? RS_RARE_CODE_RATIO : RS_OWN_CODE_RATIO;
    return annotation.own >= least_ratio * annotation.peers ? rs_doing_cause(doing) : RS_CAUSE_UNKNOWN;
}

struct rs_cause rs_cause_from_code(const struct rs_comparison *comparison, const struct rs_sample_tally *tally)
{
    struct rs_sample_tally asleep = rs_tally_asleep(tally);
    struct rs_cause sampled = cause_from_samples(comparison, is_lost_asleep(comparison) ? &asleep : tally);
    rs_tally_free(&asleep);
    struct rs_annotation annotation = rs_annotation_in_excess(comparison);
    if (annotation.name == NULL) {
        return sampled;
    }
    enum rs_cause_kind kind = cause_of_annotation(comparison, annotation);
    if (sampled.kind != RS_CAUSE_UNKNOWN && (kind == RS_CAUSE_UNKNOWN || kind == RS_CAUSE_USER_CODE)) {
        kind = sampled.kind;
    } else if (sampled.stack != NULL && kind == RS_CAUSE_USER_CODE) {
        kind = RS_CAUSE_UNKNOWN; /* it may be waiting for its GPU there */
    }
    return spends_more(comparison, kind, annotation.own - annotation.peers,
                       rs_intern_format("in '%s'", annotation.name), sampled.stack);
}
