#include "analyse/incidents.h"

#include "base/order.h"

/* A hang has already lasted for its timer, so a second look is enough: it rules out one file read ahead of another. */
#define HANG_OPENS_NS (200 * RS_MS)
#define HANG_RESOLVES_NS (2 * RS_SECOND)
#define SLOW_OPENS_NS (2 * RS_SECOND)
/* Of the loss that opens an incident, the share that keeps it open. */
#define HOLDING_SHARE 0.6

static bool is_slow(enum rs_finding_kind kind)
{
    return rs_finding_verdict(kind) == RS_VERDICT_SLOW;
}

static bool has_rank(const struct rs_incident *incident, int32_t rank)
{
    size_t count = incident->ranks.count;
    return count > 0 && bsearch(&rank, incident->ranks.items, count, sizeof rank, rs_ascending_int32) != NULL;
}

static bool keeps_alive(const struct rs_incident *incident, const struct rs_finding *finding)
{
    bool is_related = !incident->ranks_are_culprits && !finding->ranks_are_culprits;
    RS_VEC_FOR (rank, &finding->ranks) {
        is_related = is_related || has_rank(incident, *rank);
    }
    return incident->kind == finding->kind && is_related;
}

/* With RS_UNKNOWN for a rank, whether any open incident is related to the finding. */
static bool is_announced(const struct rs_incidents *incidents, const struct rs_finding *finding, int32_t rank)
{
    RS_VEC_FOR (incident, &incidents->list) {
        if (incident->id != 0 && incident->kind == finding->kind &&
            (rank == RS_UNKNOWN ? keeps_alive(incident, finding) : has_rank(incident, rank))) {
            return true;
        }
    }
    return false;
}

/* Findings merge and split from one look to the next, so only a culprit that nothing open blames is news. */
static bool is_news(const struct rs_incidents *incidents, const struct rs_finding *finding)
{
    for (size_t i = 0; finding->ranks_are_culprits && i < finding->ranks.count; i++) {
        if (!is_announced(incidents, finding, finding->ranks.items[i])) {
            return true;
        }
    }
    return !is_announced(incidents, finding, RS_UNKNOWN);
}

static void free_description(struct rs_incident *incident)
{
    RS_VEC_FOR (host, &incident->hosts) {
        free(*host);
    }
    RS_VEC_FREE(&incident->hosts);
    RS_VEC_FREE(&incident->ranks);
    free(incident->summary);
    free(incident->job);
}

static void describe(struct rs_incident *incident, const struct rs_finding *finding, const char *job_id)
{
    free_description(incident);
    RS_VEC_APPEND(&incident->ranks, finding->ranks.items, finding->ranks.count);
    RS_VEC_FOR (host, &finding->hosts) {
        RS_VEC_PUSH(&incident->hosts, rs_format("%s", *host));
    }
    incident->ranks_are_culprits = finding->ranks_are_culprits;
    incident->summary = rs_format("%s", finding->summary);
    incident->job = job_id != NULL ? rs_format("%s", job_id) : NULL;
}

/* Over weeks, chance puts a few pauses into one window, so a pattern of them must outlast the windows that hold those.
 */
static int64_t time_to_open(const struct rs_incidents *incidents, const struct rs_incident *incident)
{
    if (incident->kind == RS_FINDING_ROTATING) {
        return RS_MAX(2 * RS_MIN(incidents->window_ns, RS_MAX_TIME / 2), SLOW_OPENS_NS);
    }
    return is_slow(incident->kind) ? SLOW_OPENS_NS : HANG_OPENS_NS;
}

/* A finding that has merged with another may have the other's cause. */
static bool has_same_culprits(const struct rs_incident *incident, const struct rs_finding *finding)
{
    bool are_same = incident->ranks_are_culprits == finding->ranks_are_culprits;
    if (are_same && finding->ranks_are_culprits) {
        are_same = incident->ranks.count == finding->ranks.count;
        RS_VEC_FOR (rank, &finding->ranks) {
            are_same = are_same && has_rank(incident, *rank);
        }
    }
    return are_same;
}

/* Stacks, counters and a launcher's records can come seconds after the finding. Replacing a cause takes longer. */
static void update_cause(const struct rs_incidents *incidents, struct rs_incident *incident,
                         const struct rs_finding *finding, const struct rs_look *look)
{
    bool differs = finding->cause.kind != incident->cause && has_same_culprits(incident, finding);
    enum rs_cause_kind cause = differs ? finding->cause.kind : RS_CAUSE_UNKNOWN;
    if (cause != incident->next_cause) {
        incident->next_cause = cause;
        incident->next_cause_ns = look->now_ns;
    }
    int64_t wait_ns = incident->cause == RS_CAUSE_UNKNOWN ? time_to_open(incidents, incident) : incidents->settle_ns;
    if (cause != RS_CAUSE_UNKNOWN && (look->is_final || look->now_ns - incident->next_cause_ns >= wait_ns)) {
        incident->cause = cause;
        incident->next_cause = RS_CAUSE_UNKNOWN;
        incidents->visit(incidents->context, incident, (struct rs_incident_event){RS_INCIDENT_UPDATES, finding});
    }
}

static void resolve(const struct rs_incidents *incidents, struct rs_incident *incident, const char *reason)
{
    if (incident->id != 0) {
        incidents->visit(incidents->context, incident,
                         (struct rs_incident_event){RS_INCIDENT_RESOLVES, .reason = reason});
    }
    free_description(incident);
}

static void take_finding(struct rs_incidents *incidents, const struct rs_finding *finding, const struct rs_look *look)
{
    bool news = is_news(incidents, finding);
    struct rs_incident *own = NULL;
    RS_VEC_FOR (incident, &incidents->list) {
        if (keeps_alive(incident, finding) && (incident->id != 0 || news)) {
            incident->last_seen_ns = look->now_ns;
            own = incident->id == 0 ? incident : own;
        }
        if (incident->id != 0 && keeps_alive(incident, finding)) {
            update_cause(incidents, incident, finding, look);
        }
    }
    if (!news) {
        return;
    }
    if (own == NULL) {
        struct rs_incident added = {.kind = finding->kind, .first_seen_ns = look->now_ns, .last_seen_ns = look->now_ns};
        own = RS_VEC_PUSH(&incidents->list, added);
    }
    describe(own, finding, look->job_id);
    if (look->is_final || look->now_ns - own->first_seen_ns >= time_to_open(incidents, own)) {
        own->id = ++incidents->last_id;
        own->opened_ns = look->now_ns;
        own->cause = finding->cause.kind;
        incidents->visit(incidents->context, own, (struct rs_incident_event){RS_INCIDENT_OPENS, finding});
    }
}

static bool is_fading(const struct rs_incident *incident, int64_t now_ns)
{
    return incident->id != 0 && is_slow(incident->kind) && incident->last_seen_ns < now_ns;
}

/* A lower cost keeps a slow incident open, and so does too little data to judge speed by. */
static void look_closer(struct rs_incidents *incidents, const struct rs_look *look)
{
    struct rs_diagnosis diagnosis;
    look->diagnose(look->job, incidents->min_loss * HOLDING_SHARE, &diagnosis);
    RS_VEC_FOR (incident, &incidents->list) {
        bool holds = diagnosis.pace.unjudged != NULL;
        RS_VEC_FOR (finding, &diagnosis.findings) {
            holds |= keeps_alive(incident, finding);
        }
        if (holds && is_fading(incident, look->now_ns)) {
            incident->last_seen_ns = look->now_ns;
        }
    }
    rs_diagnosis_free(&diagnosis);
}

static void drop_the_gone(struct rs_incidents *incidents, int64_t now_ns)
{
    size_t kept = 0;
    RS_VEC_FOR (incident, &incidents->list) {
        int64_t gone_ns = now_ns - incident->last_seen_ns;
        int64_t grace_ns = is_slow(incident->kind) ? incidents->settle_ns : HANG_RESOLVES_NS;
        if (gone_ns == 0 || (incident->id != 0 && gone_ns < grace_ns)) {
            incidents->list.items[kept++] = *incident;
        } else {
            resolve(incidents, incident, "gone");
        }
    }
    incidents->list.count = kept;
}

enum rs_verdict rs_incidents_look(struct rs_incidents *incidents, const struct rs_look *look)
{
    int64_t now_ns = look->now_ns;
    struct rs_diagnosis diagnosis;
    look->diagnose(look->job, incidents->min_loss, &diagnosis);
    RS_VEC_FOR (finding, &diagnosis.findings) {
        take_finding(incidents, finding, look);
    }
    enum rs_verdict verdict = diagnosis.verdict;
    rs_diagnosis_free(&diagnosis);
    bool any_fades = false;
    RS_VEC_FOR (incident, &incidents->list) {
        any_fades |= is_fading(incident, now_ns);
    }
    if (any_fades) {
        look_closer(incidents, look);
    }
    drop_the_gone(incidents, now_ns);
    return verdict;
}

bool rs_incidents_are_pending(const struct rs_incidents *incidents, int64_t last_look_ns)
{
    RS_VEC_FOR (incident, &incidents->list) {
        if (incident->id == 0 || incident->next_cause != RS_CAUSE_UNKNOWN || incident->last_seen_ns < last_look_ns) {
            return true;
        }
    }
    return false;
}

void rs_incidents_resolve(struct rs_incidents *incidents, enum rs_verdict gravest, const char *reason)
{
    size_t kept = 0;
    RS_VEC_FOR (incident, &incidents->list) {
        if (rs_finding_verdict(incident->kind) > gravest) {
            incidents->list.items[kept++] = *incident;
        } else {
            resolve(incidents, incident, reason);
        }
    }
    incidents->list.count = kept;
}

void rs_incidents_free(struct rs_incidents *incidents)
{
    RS_VEC_FOR (incident, &incidents->list) {
        free_description(incident);
    }
    RS_VEC_FREE(&incidents->list);
}
