/* Says on standard error when a rank is stuck, and when it moves again. It never does more than that. */
#pragma once

#include "format/fields.h"

#define RS_STUCK_TEXT_BYTES 320

struct rs_watchdog {
    bool is_stuck;
    bool has_reported_abandoned;
    int64_t stuck_since_ns;
    /* The oldest stuck operation of this round. */
    bool has_candidate;
    bool candidate_is_unseen;
    int64_t candidate_since_ns;
    char candidate[RS_STUCK_TEXT_BYTES];
};

/* Shows it an unfinished operation that has made no progress since `since_ns`. */
void rs_watchdog_see(struct rs_watchdog *watchdog, const struct rs_op_record *record, int64_t since_ns, int64_t now_ns,
                     bool is_overtaken);
/* Ends a round. `was_torn_down` says that operations vanished with their communicator, which is no recovery. */
void rs_watchdog_report(struct rs_watchdog *watchdog, const struct rs_identity *who, int64_t now_ns,
                        bool was_torn_down);
