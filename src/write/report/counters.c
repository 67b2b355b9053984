/* The counters of the first finding's culprit round its onset, beside the median of a few other ranks'. */
#include "analyse/robust.h"
#include "write/report/sections.h"

#include <math.h>

#define MAX_BINS 60
#define MAX_SERIES 18
#define MAX_PEERS 8
#define MAX_PARTS_LISTED 512
#define REACH_NS (5 * RS_MINUTE)
/* The host is read twice a second. */
#define LEAST_BIN_NS (500 * RS_MS)
#define DECIMALS 3

struct bins {
    double first_ns;
    double each_ns;
    size_t count;
};

/* An amount is for each second. NaN where it was not read. */
static void bin_counters(const struct bins *bins, const struct rs_rank *rank, const struct rs_counter *example,
                         double *values)
{
    bool is_amount = rs_metric_is_amount(example->metric);
    bool is_of_port = example->metric >= RS_METRIC_port_up;
    for (size_t bin = 0; bin < bins->count; bin++) {
        values[bin] = NAN;
    }
    RS_VEC_FOR (counter, &rank->counters) {
        if (counter->metric != example->metric || (is_of_port && counter->part != example->part) ||
            counter->value < 0) {
            continue;
        }
        double to = ((double)counter->end_ns - bins->first_ns) / bins->each_ns;
        double from = is_amount ? fmin(((double)counter->start_ns - bins->first_ns) / bins->each_ns, to) : to;
        double per_second = (double)counter->value * RS_SECOND / bins->each_ns;
        /* Either holds until the next record: a level its value, and an amount 0. */
        for (size_t bin = (size_t)fmin(fmax(from, 0), MAX_BINS); bin < bins->count; bin++) {
            double inside = fmin(to, (double)bin + 1) - fmax(from, (double)bin);
            double share = to > from ? fmax(inside, 0) / (to - from) : inside == 0;
            values[bin] = is_amount ? fmax(values[bin], 0) + share * per_second : (double)counter->value;
        }
    }
}

static void bin_peers(const struct bins *bins, const struct rs_report *report, const struct rs_counter *example,
                      double *values)
{
    double all[MAX_PEERS][MAX_BINS];
    size_t peers = 0;
    const struct rs_job *job = report->job;
    for (size_t slot = 0; slot < job->ranks.count && peers < MAX_PEERS; slot += job->ranks.count / MAX_PEERS / 2 + 1) {
        if (!rs_rank_set_has(&report->diagnosis->findings.items->ranks, job->ranks.items[slot]->who.rank)) {
            bin_counters(bins, job->ranks.items[slot], example, all[peers++]);
        }
    }
    for (size_t bin = 0; bin < bins->count; bin++) {
        double known[MAX_PEERS];
        size_t count = 0;
        for (size_t peer = 0; peer < peers; peer++) {
            known[count] = all[peer][bin];
            count += !isnan(all[peer][bin]);
        }
        values[bin] = count > 0 ? rs_median(known, count) : NAN;
    }
}

static bool is_flat(const struct bins *bins, const double *own, const double *peers)
{
    double least = INFINITY;
    double most = -INFINITY;
    for (size_t bin = 0; bin < bins->count; bin++) {
        least = fmin(least, fmin(own[bin], peers[bin]));
        most = fmax(most, fmax(own[bin], peers[bin]));
    }
    return most <= least;
}

static void put_values(struct rs_json_writer *json, const char *key, const double *values, size_t count)
{
    rs_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++) {
        rs_json_put_decimal(json, NULL, values[i], DECIMALS);
    }
    rs_json_end_array(json);
}

/* Gives whether it had anything to show. */
static bool put_series(struct rs_report *report, const struct bins *bins, const struct rs_rank *rank,
                       const struct rs_counter *example)
{
    double own[MAX_BINS];
    double peers[MAX_BINS];
    bin_counters(bins, rank, example, own);
    bin_peers(bins, report, example, peers);
    if (is_flat(bins, own, peers)) {
        return false;
    }
    struct rs_json_writer *json = &report->json;
    rs_json_begin_object(json, NULL);
    rs_json_put_string(json, "metric", rs_metric_names[example->metric]);
    rs_json_put_string(json, "part", example->metric >= RS_METRIC_port_up ? example->part : NULL);
    rs_json_put_bool(json, "is_amount", rs_metric_is_amount(example->metric));
    put_values(json, "own", own, bins->count);
    put_values(json, "peers", peers, bins->count);
    rs_json_end_object(json);
    return true;
}

static struct bins choose_bins(const struct rs_report *report, const struct rs_rank *rank, int64_t onset_ns)
{
    struct rs_span span = RS_NO_SPAN;
    RS_VEC_FOR (counter, &rank->counters) {
        rs_span_cover(&span, counter->end_ns);
    }
    double last_ns = (double)span.last_ns;
    double centre_ns = onset_ns != RS_NO_TIME ? fmin((double)onset_ns, last_ns) : last_ns - REACH_NS;
    double first_ns = fmax((double)RS_MAX(span.first_ns, report->overview->span.first_ns), centre_ns - REACH_NS);
    double length_ns = fmax(fmin(last_ns, fmax(centre_ns, first_ns) + REACH_NS) - first_ns, LEAST_BIN_NS);
    size_t count = (size_t)fmin(length_ns / LEAST_BIN_NS, MAX_BINS);
    return (struct bins){first_ns, length_ns / (double)count, count};
}

static int by_metric(const void *a, const void *b)
{
    const struct rs_counter *left = a;
    const struct rs_counter *right = b;
    return left->metric != right->metric
               ? RS_COMPARE(left->metric, right->metric)
               : strcmp(left->part != NULL ? left->part : "", right->part != NULL ? right->part : "");
}

static void put_all_series(struct rs_report *report, const struct bins *bins, const struct rs_rank *rank)
{
    RS_VEC(struct rs_counter) kinds = {0};
    struct rs_map seen = {0};
    RS_VEC_FOR (counter, &rank->counters) {
        struct rs_key key = {counter->metric, counter->metric >= RS_METRIC_port_up ? (uintptr_t)counter->part : 0};
        if (kinds.count < MAX_PARTS_LISTED && ++*rs_map_put(&seen, key, 0) == 1) {
            RS_VEC_PUSH(&kinds, *counter);
        }
    }
    RS_VEC_SORT(&kinds, by_metric);
    rs_json_begin_array(&report->json, "series");
    for (size_t i = 0, shown = 0; i < kinds.count && shown < MAX_SERIES; i++) {
        shown += put_series(report, bins, rank, &kinds.items[i]);
    }
    rs_json_end_array(&report->json);
    rs_map_free(&seen);
    RS_VEC_FREE(&kinds);
}

void rs_report_put_counters(struct rs_report *report)
{
    struct rs_json_writer *json = &report->json;
    const struct rs_finding *finding = report->diagnosis->findings.items;
    bool has_culprit = report->diagnosis->findings.count > 0 && finding->ranks_are_culprits && finding->ranks.count > 0;
    bool was_sampled = has_culprit && finding->samples.count > 0;
    int32_t slot = has_culprit ? rs_job_slot(report->job, was_sampled ? finding->sampled_rank : finding->ranks.items[0])
                               : RS_UNKNOWN;
    const struct rs_rank *rank = slot != RS_UNKNOWN ? report->job->ranks.items[slot] : NULL;
    if (rank == NULL || rank->counters.count == 0) {
        rs_json_put_null(json, "counters");
        return;
    }
    struct bins bins = choose_bins(report, rank, finding->onset_ns);
    rs_json_begin_object(json, "counters");
    rs_json_put_int(json, "rank", rank->who.rank);
    rs_json_put_whole(json, "from_ns", bins.first_ns + rs_report_time(report, 0));
    rs_json_put_whole(json, "bin_ns", bins.each_ns);
    put_all_series(report, &bins, rank);
    rs_json_end_object(json);
}
