/* One followed run. Its speed is judged from summaries of the recent windows, and a hang from its history. */
#pragma once

#include "analyse/diagnose.h"
#include "analyse/pulse.h"
#include "assemble/history.h"
#include "assemble/windows.h"

struct rs_live_options {
    struct rs_diagnose_options diagnose;
    int64_t window_ns; /* how much of the past to judge by */
    int64_t pulse_ns;  /* how much of it to measure rates over; 0 if they are not wanted */
    bool is_one_look;  /* no later records will be waited for */
    /* Sees every record once, so the run is read from its start. May be NULL. */
    rs_news_visitor *visit;
    void *context;
};

struct rs_live_run {
    int64_t id;         /* from 1, in the order in which they were first followed */
    const char *job_id; /* or NULL */
    /* The recent past, sealed. This and all below hold until the next poll. */
    struct rs_job recent;
    int64_t silent_ns; /* since any rank wrote a record; RS_UNKNOWN if none has a time */
    bool has_news;
    bool has_ended; /* every rank that it is known to have has ended in good order */

    const struct rs_live_options *options;
    struct rs_run_reader reader;
    struct rs_windows windows;
    struct rs_diagnoser *diagnoser;
    struct rs_pulse_meter meter;
    uint64_t slots;         /* a hash of who has which, since those two go by slot */
    int64_t since_ns;       /* windows before this are not diagnosed */
    int64_t grew_ns;        /* these two are on the monotonic clock */
    int64_t noted_until_ns; /* when the notes expire; 0 while there are none */
    int64_t looks;
    _Atomic size_t op_count;
    _Atomic size_t unnumbered_ops;
};

struct rs_live_run *rs_live_run_new(struct rs_source *source, const struct rs_live_options *options);
/* For a new one, and whenever the assembler's lists have changed. */
void rs_live_run_set(struct rs_live_run *live, const struct rs_run *run);
/* Takes in what is new. */
void rs_live_run_read(struct rs_live_run *live);
/* As `why` would judge the recent past, with this in place of --min-loss. */
void rs_live_run_diagnose(const struct rs_live_run *live, double min_loss, struct rs_diagnosis *diagnosis);
/* One for each slot. The caller frees them. */
struct rs_pulse *rs_live_run_pulses(const struct rs_live_run *live);
void rs_live_run_keep_strings(const struct rs_live_run *live);
void rs_live_run_free(struct rs_live_run *live);
