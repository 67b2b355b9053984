/* What both the reading and the judging of logs ask of their lines. */
#pragma once

#include "base/hash.h"
#include "base/vec.h"
#include "format/kinds.h"

#define RS_LOG_DAY_S INT64_C(86400)
#define RS_LOG_YEAR_S (366 * RS_LOG_DAY_S)
/* PyTorch's name for it. */
#define RS_LOG_DEFAULT_GROUP "0"
/* What Python exits with after an uncaught exception. One that PyTorch marked as uncaught has it as its code. */
#define RS_LOG_UNCAUGHT_STATUS 1

typedef RS_VEC(struct rs_log_line) rs_log_lines;

/* Begins a hash. rs_hash_mix() alone would confuse two pairs of small numbers, such as ranks and their pids. */
static inline uint64_t rs_log_hash(uint64_t a, uint64_t b)
{
    return rs_hash_mix(rs_hash_mix(0, a), b);
}

/* How long after `from_s` a clock reads `to_s`, across a new year too. */
static inline int64_t rs_log_seconds_between(int64_t from_s, int64_t to_s)
{
    int64_t seconds = (to_s - from_s) % RS_LOG_YEAR_S;
    return seconds > RS_LOG_YEAR_S / 2    ? seconds - RS_LOG_YEAR_S
           : seconds < -RS_LOG_YEAR_S / 2 ? seconds + RS_LOG_YEAR_S
                                          : seconds;
}

/* Whether `a` is known to have been written first. Either may be NULL. Logs joined end to end go by their clocks. */
static inline bool rs_log_precedes(const struct rs_log_line *a, const struct rs_log_line *b)
{
    const int64_t clock_error_s = 2;
    if (a == NULL || b == NULL) {
        return false;
    }
    bool are_dated = a->clock_s != RS_UNKNOWN && b->clock_s != RS_UNKNOWN;
    int64_t seconds = are_dated ? rs_log_seconds_between(a->clock_s, b->clock_s) : 0;
    return a->file == b->file && llabs(seconds) <= clock_error_s ? a->line < b->line : seconds > 0;
}

/* Whether it shows that the job failed or was stopped. */
static inline bool rs_log_shows_trouble(const struct rs_log_line *line)
{
    return (rs_log_is_error(line->event) && line->outlived != 1) ||
           (rs_log_role_of(line->event) == RS_LOG_ROLE_LAUNCHER && line->event != RS_LOG_FINISHED &&
            line->event != RS_LOG_RESTART);
}

/* How long its writer had waited. */
static inline int64_t rs_log_wait_s(const struct rs_log_line *line)
{
    bool is_timeout = line->event == RS_LOG_TIMEOUT || line->event == RS_LOG_SETUP_TIMEOUT;
    return is_timeout && line->code != RS_UNKNOWN ? line->code / (RS_SECOND / RS_MS) : 0;
}

static inline bool rs_log_is_rank(int64_t number)
{
    return number >= 0 && number < RS_MAX_RANKS;
}
