/* The view of `top`. */
#pragma once

#include "analyse/diagnose.h"
#include "analyse/pulse.h"
#include "write/dashboard/lines.h"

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
    int64_t silent_ns; /* since the job's last record, or RS_UNKNOWN */
    bool has_ended;
    int order; /* enum rs_dashboard_order */
    int columns;
    int lines;            /* 0 for every rank, and no line of keys */
    int64_t first_row;    /* how far it is scrolled; it follows the selected row */
    int64_t selected_row; /* brought within bounds on drawing */
    bool shows_rank;      /* the page of the selected rank, in place of the table */
    int64_t shown_rank;   /* on that page, however the rows are sorted; RS_UNKNOWN for the selected one */
    size_t run;           /* which of the followed runs it shows */
    size_t run_count;
};

/* `pulses` has one for each of the job's slots. */
struct rs_screen_lines rs_dashboard_draw(struct rs_dashboard *dashboard, const struct rs_job *job,
                                         const struct rs_diagnosis *diagnosis, const struct rs_pulse *pulses);
