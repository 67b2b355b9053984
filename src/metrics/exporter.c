#include "metrics/exporter.h"

#include "write/prometheus.h"

#include <math.h>

/* A job that falls silent without exiting was killed or is in trouble, so it stays for long enough to alert. */
#define SILENT_JOB_STAYS_NS (900 * RS_SECOND)

static bool has_finished(const struct rs_exporter *exporter, const struct rs_run_state *run)
{
    int64_t stay_ns = run->has_exited ? exporter->keep_ns : RS_MAX(exporter->keep_ns, SILENT_JOB_STAYS_NS);
    return run->silent_ns > stay_ns;
}

/* Series are labelled by job, so of the runs with one id only the one that began last can be shown. */
static bool is_shown(void *context, const struct rs_run_state *runs, size_t count, size_t index)
{
    const struct rs_run_state *run = &runs[index];
    if (has_finished(context, run)) {
        return false;
    }
    for (const struct rs_run_state *other = runs; other < runs + count; other++) {
        bool began_later =
            other->span.first_ns != run->span.first_ns ? other->span.first_ns > run->span.first_ns : other > run;
        if (other->job_id == run->job_id && began_later && !has_finished(context, other)) {
            return false;
        }
    }
    return true;
}

static void count_news(void *context, struct rs_cursor *cursor, const struct rs_rank *news)
{
    struct rs_exporter *exporter = context;
    struct rs_totals totals = {0};
    rs_totals_count(&totals, news);
    pthread_mutex_lock(&exporter->lock);
    cursor->tag = rs_tallies_add(&exporter->tallies, news, &totals);
    pthread_mutex_unlock(&exporter->lock);
}

static const struct rs_last_record *find_last_record(void *context, const struct rs_rank *rank)
{
    const struct rs_tally *tally = rs_tallies_find(&((struct rs_exporter *)context)->tallies, rs_tally_id(rank));
    return tally != NULL ? &tally->last_record : NULL;
}

void rs_exporter_attach(struct rs_exporter *exporter, struct rs_follow_options *options)
{
    options->wants = is_shown;
    options->find_last_record = find_last_record;
    options->live.visit = count_news;
    options->live.context = exporter;
}

static void add_tally(struct rs_rank_vitals *vitals, struct rs_tally *tally, const struct rs_process *process)
{
    int64_t silent_ns = vitals->rank->exit_ns == RS_NO_TIME ? rs_silence_of(process) : RS_UNKNOWN;
    vitals->heartbeat_age_s = silent_ns != RS_UNKNOWN ? (double)silent_ns / (double)RS_SECOND : NAN;
    vitals->totals = tally->earlier;
    rs_totals_add(&vitals->totals, &tally->current);
    tally->last_record = *rs_last_record_of(process);
}

static struct rs_job_vitals vitals_of(struct rs_exporter *exporter, const struct rs_live_run *live)
{
    struct rs_diagnosis diagnosis;
    rs_live_run_diagnose(live, live->options->diagnose.min_loss, &diagnosis);
    struct rs_pulse *pulses = rs_live_run_pulses(live);
    struct rs_job_vitals vitals = rs_vitals_take(&live->recent, &diagnosis, pulses);
    free(pulses);
    rs_diagnosis_free(&diagnosis);
    vitals.job = live->job_id;
    for (size_t slot = 0; slot < vitals.ranks.count; slot++) {
        const struct rs_cursor *cursor = &live->reader.cursors.items[slot];
        add_tally(&vitals.ranks.items[slot], rs_tallies_find(&exporter->tallies, cursor->tag), cursor->process);
    }
    return vitals;
}

void rs_exporter_publish(struct rs_exporter *exporter, const struct rs_follower *follower, struct rs_out *out)
{
    RS_VEC(struct rs_job_vitals) all = {0};
    struct rs_map shown = {0};
    RS_VEC_FOR (live, &follower->runs) {
        RS_VEC_PUSH(&all, vitals_of(exporter, *live));
        RS_VEC_FOR (cursor, &(*live)->reader.cursors) {
            rs_map_put(&shown, (struct rs_key){.low = cursor->tag}, 0);
        }
    }
    rs_tallies_keep(&exporter->tallies, &shown);
    rs_map_free(&shown);
    rs_put_prometheus(out, all.items, all.count);
    RS_VEC_FOR (vitals, &all) {
        RS_VEC_FREE(&vitals->ranks);
    }
    RS_VEC_FREE(&all);
}
