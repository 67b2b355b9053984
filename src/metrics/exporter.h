/* The metrics of every job that a follower finds, until it has finished. */
#pragma once

#include "assemble/follow.h"
#include "metrics/tallies.h"

#include <pthread.h>

struct rs_exporter {
    int64_t keep_ns; /* how long a job stays after all its ranks have exited */
    struct rs_tallies tallies;
    pthread_mutex_t lock; /* for the tallies, while the follower reads */
};

/* Has a follower with these options choose the exporter's runs and count their operations. */
void rs_exporter_attach(struct rs_exporter *exporter, struct rs_follow_options *options);
/* Writes the follower's runs as Prometheus's text, and forgets the counts of all others. */
void rs_exporter_publish(struct rs_exporter *exporter, const struct rs_follower *follower, struct rs_out *out);
