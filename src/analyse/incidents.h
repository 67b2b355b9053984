/*
 * Turns a series of diagnoses of a running job into incidents, each opened once and resolved once. A finding must
 * last to open one and stay away to resolve it, and an open one holds at a lower cost than it took to open. A cause
 * that shows only later, and lasts, updates it.
 */
#pragma once

#include "analyse/diagnose.h"

struct rs_incident {
    int64_t id; /* from 1; 0 until it opens */
    enum rs_finding_kind kind;
    RS_VEC(int32_t) ranks;
    bool ranks_are_culprits;
    RS_VEC(char *) hosts; /* these three are copies, since an incident outlives the strings of its job */
    char *summary;        /* as it opened */
    char *job;            /* or NULL */
    int64_t first_seen_ns;
    int64_t last_seen_ns;
    int64_t opened_ns;
    enum rs_cause_kind cause;      /* as last announced */
    enum rs_cause_kind next_cause; /* another that the last look gave; or unknown */
    int64_t next_cause_ns;         /* since when it has been given */
};

enum rs_incident_change {
    RS_INCIDENT_OPENS,
    RS_INCIDENT_UPDATES,
    RS_INCIDENT_RESOLVES
};

struct rs_incident_event {
    enum rs_incident_change change;
    const struct rs_finding *finding; /* unless it resolves */
    const char *reason;               /* if it does */
};

typedef void rs_incident_visitor(void *context, const struct rs_incident *incident, struct rs_incident_event event);

struct rs_incidents {
    double min_loss;
    int64_t settle_ns; /* how long a slow finding must be gone to resolve */
    rs_incident_visitor *visit;
    void *context;
    int64_t window_ns; /* how much of the past a diagnosis covers */

    RS_VEC(struct rs_incident) list;
    int64_t last_id;
};

struct rs_look {
    /* Diagnoses the job as it now is. It may be called twice, with different values of `min_loss`. */
    void (*diagnose)(const void *job, double min_loss, struct rs_diagnosis *diagnosis);
    const void *job;
    const char *job_id;
    int64_t now_ns; /* on any clock */
    bool is_final;  /* no later look will come, so findings open at once */
};

enum rs_verdict rs_incidents_look(struct rs_incidents *incidents, const struct rs_look *look);
/* Whether time alone, with no new records, could open, update or resolve one. */
bool rs_incidents_are_pending(const struct rs_incidents *incidents, int64_t last_look_ns);
/* Resolves those whose verdict is no graver than `gravest`. */
void rs_incidents_resolve(struct rs_incidents *incidents, enum rs_verdict gravest, const char *reason);
void rs_incidents_free(struct rs_incidents *incidents);
