/* The lines of `watch`. */
#pragma once

#include "analyse/incidents.h"
#include "base/out.h"

/* Takes what an rs_incident_visitor is given. `now_ns` is on the incident's clock. */
void rs_put_incident(struct rs_out *out, const struct rs_incident *incident, struct rs_incident_event event,
                     int64_t now_ns, int64_t unix_ns);
