/* What a report shows beside the diagnosis: where each rank's time went, and when it waited. Flat over windows. */
#pragma once

#include "analyse/links/links.h"
#include "analyse/slow/series.h"

/* Sums over operations. They are doubles so that no input can overflow them. */
struct rs_usage {
    double ops;
    double unfinished;
    double bytes;
    double time_ns;
    double wait_ns;
    double bus_bytes;   /* these two count only the operations that have a bus bandwidth */
    double transfer_ns; /* without waiting, where that can be told apart */
    double longest_ns;
};

/* One rank's operations of one kind and about one size on one communicator. */
struct rs_usage_cell {
    int32_t slot;
    uint32_t comm; /* a place in the job's communicators, or RS_NO_COMM */
    uint8_t kind;
    int8_t size_class; /* sizes in one class are within a factor of two; RS_UNKNOWN if they are not known */
    struct rs_usage usage;
};

struct rs_overview {
    RS_VEC(struct rs_usage_cell) cells;
    struct rs_series waiting; /* nanoseconds, with a row for each slot; empty if nothing has a time */
    struct rs_links links;
    struct rs_span span; /* of the operations, on the common clock */
    int64_t skew_ns;     /* the furthest that a rank's clock is from the common one */
    int64_t ops;
    struct rs_map cell_places;
};

struct rs_overview rs_blank_overview(void);
/* Takes each window of a job in turn. */
void rs_overview_add(struct rs_overview *overview, const struct rs_match *match);
void rs_overview_free(struct rs_overview *overview);

void rs_usage_join(struct rs_usage *sum, const struct rs_usage *more);
