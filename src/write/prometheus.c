#include "write/prometheus.h"

#include "base/text.h"

#include <math.h>

#define PREFIX "rankscope_"
#define DECIMALS 9

/* One rank or one job, and its labels. */
struct subject {
    const void *vitals;
    struct rs_out labels;
};

typedef RS_VEC(struct subject) subjects;

struct family {
    const char *name;
    const char *type;
    const char *help;
    void (*put)(struct rs_out *out, const struct family *family, const struct subject *subject);
    size_t offset; /* of its numbers in the vitals */
};

static void put_label(struct rs_out *out, const char *name, const char *value)
{
    struct rs_out printable = {0};
    rs_put_printable(&printable, value != NULL ? value : "");
    rs_printf(out, "%s%s=\"", out->length > 0 ? "," : "", name);
    for (const char *at = rs_out_text(&printable); *at != '\0'; at++) {
        rs_put(out, *at == '"' || *at == '\\' ? "\\" : "");
        rs_put_char(out, *at);
    }
    rs_put_char(out, '"');
    rs_out_free(&printable);
}

/* UUID is spelt as by NVIDIA's DCGM exporter, so that the two join on it. */
static struct subject rank_subject(const struct rs_job_vitals *job, const struct rs_rank_vitals *vitals)
{
    const struct rs_identity *who = &vitals->rank->who;
    struct subject subject = {vitals};
    put_label(&subject.labels, "job_id", job->job);
    if (who->rank != RS_UNKNOWN) {
        rs_printf(&subject.labels, ",rank=\"%d\"", who->rank);
    } else {
        rs_printf(&subject.labels, ",rank=\"unknown%td\"", vitals - job->ranks.items);
    }
    if (who->host != NULL) {
        put_label(&subject.labels, "Hostname", who->host);
    }
    if (who->device != RS_UNKNOWN) {
        rs_printf(&subject.labels, ",gpu=\"%d\"", who->device);
    }
    if (who->gpu_uuid != NULL) {
        put_label(&subject.labels, "UUID", who->gpu_uuid);
    }
    return subject;
}

/* Leaves the braces open, for more labels. */
static void begin_sample(struct rs_out *out, const struct family *family, const char *suffix,
                         const struct subject *subject)
{
    rs_printf(out, PREFIX "%s%s{", family->name, suffix);
    rs_put_bytes(out, subject->labels.data, subject->labels.length);
}

static void end_sample(struct rs_out *out, double value)
{
    rs_put(out, "} ");
    rs_put_decimal(out, value, DECIMALS);
    rs_put_char(out, '\n');
}

static const double *numbers_of(const struct family *family, const struct subject *subject)
{
    return (const double *)((const char *)subject->vitals + family->offset);
}

static void put_number(struct rs_out *out, const struct family *family, const struct subject *subject)
{
    if (isfinite(*numbers_of(family, subject))) {
        begin_sample(out, family, "", subject);
        end_sample(out, *numbers_of(family, subject));
    }
}

static void begin_op_sample(struct rs_out *out, const struct family *family, const char *suffix,
                            const struct subject *subject, uint8_t kind)
{
    begin_sample(out, family, suffix, subject);
    rs_printf(out, ",op=\"%s\"", kind == RS_OP_UNKNOWN ? "other" : rs_op_kind_name(kind));
}

static void put_by_kind(struct rs_out *out, const struct family *family, const struct subject *subject)
{
    const struct rs_rank_vitals *vitals = subject->vitals;
    for (int kind = 0; kind < RS_VITAL_KINDS; kind++) {
        if (vitals->totals.ops[kind] > 0) {
            begin_op_sample(out, family, "", subject, kind);
            end_sample(out, numbers_of(family, subject)[kind]);
        }
    }
}

static void put_histogram(struct rs_out *out, const struct family *family, const struct subject *subject, int which)
{
    const struct rs_totals *totals = &((const struct rs_rank_vitals *)subject->vitals)->totals;
    uint8_t kind = rs_vital_histogram_kinds[which];
    double count = 0;
    for (int bucket = 0; bucket <= RS_VITAL_BOUNDS; bucket++) {
        count += totals->buckets[which][bucket];
        begin_op_sample(out, family, "_bucket", subject, kind);
        if (bucket < RS_VITAL_BOUNDS) {
            rs_printf(out, ",le=\"%g\"", (double)rs_vital_bounds_ns[bucket] / (double)RS_SECOND);
        } else {
            rs_put(out, ",le=\"+Inf\"");
        }
        end_sample(out, count);
    }
    begin_op_sample(out, family, "_sum", subject, kind);
    end_sample(out, totals->duration_ns[which] / (double)RS_SECOND);
    begin_op_sample(out, family, "_count", subject, kind);
    end_sample(out, count);
}

static void put_histograms(struct rs_out *out, const struct family *family, const struct subject *subject)
{
    for (int which = 0; which < RS_VITAL_HISTOGRAMS; which++) {
        if (numbers_of(family, subject)[which] > 0) {
            put_histogram(out, family, subject, which);
        }
    }
}

static void put_verdict(struct rs_out *out, const struct family *family, const struct subject *subject)
{
    begin_sample(out, family, "", subject);
    rs_printf(out, ",verdict=\"%s\"", rs_verdict_name(((const struct rs_job_vitals *)subject->vitals)->verdict));
    end_sample(out, 1);
}

/* Only the kind of a cause is a label, since its summary can hold the job's text. */
static void put_cause(struct rs_out *out, const struct family *family, const struct subject *subject,
                      enum rs_cause_kind cause, enum rs_next_action action)
{
    if (action != RS_NEXT_NONE) {
        begin_sample(out, family, "", subject);
        rs_printf(out, ",cause=\"%s\",action=\"%s\"", rs_cause_kind_name(cause), rs_next_action_name(action));
        end_sample(out, 1);
    }
}

static void put_job_cause(struct rs_out *out, const struct family *family, const struct subject *subject)
{
    const struct rs_job_vitals *vitals = subject->vitals;
    put_cause(out, family, subject, vitals->cause, vitals->action);
}

static void put_rank_cause(struct rs_out *out, const struct family *family, const struct subject *subject)
{
    const struct rs_rank_vitals *vitals = subject->vitals;
    put_cause(out, family, subject, vitals->cause, vitals->action);
}

#define OF_JOB(member) offsetof(struct rs_job_vitals, member)
#define OF_RANK(member) offsetof(struct rs_rank_vitals, member)

static const struct family job_families[] = {
    {"verdict", "gauge", "1, labelled with the verdict on the recent past of the ranks seen here.", put_verdict},
    {"cause", "gauge", "1, labelled with the cause and the action of the gravest finding, if any.", put_job_cause},
    {"slowdown_ratio", "gauge", "The time taken over the time it would have taken without the findings.", put_number,
     OF_JOB(slowdown)},
    {"ranks_seen", "gauge", "Ranks whose records are read here.", put_number, OF_JOB(ranks_seen)},
    {"ranks_expected", "gauge", "Ranks that the whole job is known to have.", put_number, OF_JOB(ranks_expected)},
    {0},
};

static const struct family rank_families[] = {
    {"operations_total", "counter", "Finished operations.", put_by_kind, OF_RANK(totals.ops)},
    {"operation_bytes_total", "counter", "Their sizes, as nccl-tests counts them.", put_by_kind, OF_RANK(totals.bytes)},
    {"operation_duration_seconds", "histogram", "Their durations, waiting included.", put_histograms,
     OF_RANK(totals.duration_ns)},
    {"dropped_operations_total", "counter", "Operations that could not be recorded.", put_number,
     OF_RANK(totals.dropped)},
    {"waiting_ratio", "gauge", "The share of the recent past in which this rank waited for others.", put_number,
     OF_RANK(waiting)},
    {"waiting_caused_ratio", "gauge", "The share of the recent past in which others waited for this rank to arrive.",
     put_number, OF_RANK(waiting_caused)},
    {"bus_bandwidth_bytes_per_second", "gauge", "Recent bus bandwidth, without the waiting that is known.", put_number,
     OF_RANK(bus_bytes_per_second)},
    {"oldest_in_flight_seconds", "gauge", "The age of the oldest unfinished operation, or 0.", put_number,
     OF_RANK(oldest_in_flight_s)},
    {"heartbeat_age_seconds", "gauge", "Time since the rank's last record. Absent once it has exited.", put_number,
     OF_RANK(heartbeat_age_s)},
    {"culprit", "gauge", "1 if the verdict blames this rank.", put_number, OF_RANK(is_culprit)},
    {"rank_cause", "gauge", "1 for a culprit, labelled with its cause and the action.", put_rank_cause},
    {0},
};

/* Frees the subjects. */
static void put_families(struct rs_out *out, const struct family *families, subjects *all)
{
    for (const struct family *family = families; family->name != NULL; family++) {
        rs_printf(out, "# HELP " PREFIX "%s %s\n", family->name, family->help);
        rs_printf(out, "# TYPE " PREFIX "%s %s\n", family->name, family->type);
        RS_VEC_FOR (subject, all) {
            family->put(out, family, subject);
        }
    }
    RS_VEC_FOR (subject, all) {
        rs_out_free(&subject->labels);
    }
    RS_VEC_FREE(all);
}

void rs_put_prometheus(struct rs_out *out, const struct rs_job_vitals *jobs, size_t count)
{
    subjects of_jobs = {0};
    subjects of_ranks = {0};
    for (size_t i = 0; i < count; i++) {
        put_label(&RS_VEC_PUSH(&of_jobs, (struct subject){&jobs[i]})->labels, "job_id", jobs[i].job);
        RS_VEC_FOR (rank, &jobs[i].ranks) {
            RS_VEC_PUSH(&of_ranks, rank_subject(&jobs[i], rank));
        }
    }
    put_families(out, job_families, &of_jobs);
    put_families(out, rank_families, &of_ranks);
}
