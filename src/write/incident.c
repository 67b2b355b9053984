#include "write/incident.h"

#include "write/verdict.h"

#define SCHEMA 1

static const char *const change_names[] = {
    [RS_INCIDENT_OPENS] = "open", [RS_INCIDENT_UPDATES] = "update", [RS_INCIDENT_RESOLVES] = "resolve"};

static void put_resolution(struct rs_json_writer *json, const struct rs_incident *incident, const char *reason,
                           int64_t now_ns)
{
    rs_json_put_string(json, "kind", rs_finding_kind_name(incident->kind));
    rs_json_put_ints(json, "ranks", incident->ranks.items, incident->ranks.count);
    rs_json_put_strings(json, "hosts", (const char *const *)incident->hosts.items, incident->hosts.count);
    rs_json_put_string(json, "summary", incident->summary);
    rs_json_put_string(json, "reason", reason);
    rs_json_put_int(json, "lasted_ns", now_ns - incident->opened_ns);
}

void rs_put_incident(struct rs_out *out, const struct rs_incident *incident, struct rs_incident_event event,
                     int64_t now_ns, int64_t unix_ns)
{
    struct rs_json_writer json = {.out = out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_int(&json, "schema", SCHEMA);
    rs_json_put_string(&json, "type", "finding");
    rs_json_put_string(&json, "event", change_names[event.change]);
    rs_json_put_int(&json, "id", incident->id);
    rs_json_put_int(&json, "ns", unix_ns);
    rs_json_put_string(&json, "job", incident->job);
    rs_json_put_string(&json, "verdict", rs_verdict_name(rs_finding_verdict(incident->kind)));
    rs_json_put_ints(&json, "culprits", incident->ranks.items,
                     incident->ranks_are_culprits ? incident->ranks.count : 0);
    if (event.finding != NULL) {
        rs_json_put_finding_members(&json, event.finding);
    } else {
        put_resolution(&json, incident, event.reason, now_ns);
    }
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}
