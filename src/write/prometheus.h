/* Vitals in Prometheus's text format. docs/operate/prometheus.md lists the metrics. */
#pragma once

#include "analyse/vitals.h"

#define RS_PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void rs_put_prometheus(struct rs_out *out, const struct rs_job_vitals *jobs, size_t count);
