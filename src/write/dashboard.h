/* The view of `top`, as lines of text for any kind of terminal. */
#pragma once

#include "analyse/diagnose.h"
#include "analyse/pulse.h"

/* Symbol and name, whose first letter is its key. */
#define RS_DASHBOARD_ORDERS(X) \
    X(TROUBLE, "trouble")      \
    X(RANK, "rank")            \
    X(BANDWIDTH, "bandwidth")  \
    X(WAITING, "waiting")      \
    X(OLDEST, "oldest")

#define RS_DECLARE_DASHBOARD_ORDER(symbol, name) RS_ORDER_##symbol,
enum rs_dashboard_order {
    RS_DASHBOARD_ORDERS(RS_DECLARE_DASHBOARD_ORDER) RS_ORDERS
};

/* NULL follows the last. */
extern const char *const rs_dashboard_order_names[];

struct rs_dashboard {
    const char *path;
    int64_t now_ns; /* Unix time */
    int order;      /* enum rs_dashboard_order */
    int columns;
    int lines;          /* 0 for every rank, and no line of keys */
    int64_t first_rank; /* how far it is scrolled; brought within bounds on drawing */
    size_t run;         /* which of the followed runs it shows */
    size_t run_count;
};

enum rs_tone {
    RS_TONE_PLAIN,
    RS_TONE_GOOD,
    RS_TONE_DOUBT,
    RS_TONE_BAD,
    RS_TONE_BAR,
    RS_TONES
};

/* Printable, interned, and no wider than the dashboard. */
struct rs_dashboard_line {
    const char *text;
    enum rs_tone tone;
};

typedef RS_VEC(struct rs_dashboard_line) rs_dashboard_lines;

/* `pulses` has one for each of the job's slots. */
rs_dashboard_lines rs_dashboard_draw(struct rs_dashboard *dashboard, const struct rs_job *job,
                                     const struct rs_diagnosis *diagnosis, const struct rs_pulse *pulses);
