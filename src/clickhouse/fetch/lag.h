/* Keeps the lateness of a host's `ship` from passing for the silence of its ranks. */
#pragma once

#include "clickhouse/fetch/stored.h"

/* For a piece whose row has just been read, at that time on the monotonic clock. */
void rs_ch_hear_heartbeat(struct rs_ch_stored *stored, int64_t now_ns);
/*
 * Hosts ship at different moments, and come back to a restarted server one by one. So each job's heartbeats are held
 * back to a watermark: the time up to which all its ranks have been heard. A rank no longer holds it once its host has
 * gone on shipping without it, or has been silent for long while the server answered.
 */
void rs_ch_hold_heartbeats(const rs_ch_stored_list *all, int64_t now_ns, int64_t answers_since_ns);
/* Says where the shipping, rather than the job, may be why a record ends. */
void rs_ch_note_lag(const rs_ch_stored_list *all, bool follows, struct rs_job *notes);
