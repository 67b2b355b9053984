/* The sending end of `ship`: one server, one batch, and retries. */
#pragma once

#include "clickhouse/ship/batch.h"

#include <signal.h>

struct rs_ch_ship_options {
    const char *cluster; /* or NULL */
    const char *job;     /* for traces that name none; NULL to name them after their folder or file */
    const char *host;    /* ship only this host's ranks; or NULL */
    int64_t batch_rows;  /* about so many operations are held at once, whatever the size of the traces */
    int64_t retention_ns;
    int64_t retry_for_ns; /* after which a failure that might pass is final */
    int64_t interval_ns;
    bool follows;
    bool no_text;
    const volatile sig_atomic_t *is_told_to_stop;
    void (*warn)(const char *text);
};

struct rs_ch_shipper {
    struct rs_ch_ship_options options;
    struct rs_ch_server server;
    struct rs_ch_batch batch;
    size_t held_ops;
    int lock_fd;
    int64_t tidied_ns;
    int64_t pieces_seen;
};

/* Makes sure of the schema, and that no other process here ships these paths there. Close it even after a failure. */
bool rs_ch_shipper_open(struct rs_ch_shipper *shipper, const struct rs_ch_url *url, char *const *paths,
                        const struct rs_ch_ship_options *options, struct rs_error *error);
void rs_ch_shipper_close(struct rs_ch_shipper *shipper);

/* Adds a piece to the batch, unless it is another host's. A job with no id is named after the path `origin`. */
void rs_ch_shipper_take(struct rs_ch_shipper *shipper, struct rs_ch_piece *piece, const char *origin);
/* These retry, with ever longer waits. The first learns the checkpoints of the batch, and empties it unsent. */
bool rs_ch_shipper_look_up(struct rs_ch_shipper *shipper, struct rs_error *error);
bool rs_ch_shipper_flush(struct rs_ch_shipper *shipper, struct rs_error *error);
/* Counts operations newly read into the batch's pieces, and flushes once there are enough. */
bool rs_ch_shipper_hold(struct rs_ch_shipper *shipper, size_t op_count, struct rs_error *error);
/* Drops expired days, at most once a day. Trouble with that is only a warning. */
void rs_ch_shipper_tidy(struct rs_ch_shipper *shipper);
/* Warns of the notes that are doubts, and frees the job. */
void rs_ch_shipper_warn_of(const struct rs_ch_shipper *shipper, struct rs_job *notes);
