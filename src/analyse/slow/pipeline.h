/* Finds which ranks feed which, from the order of their sends and receives alone. */
#pragma once

#include "analyse/match.h"

/* Slots; negative for an end that left no record. */
struct rs_feed {
    int32_t from;
    int32_t to;
    bool answered; /* something comes back, as gradients do */
};

struct rs_pipeline {
    RS_VEC(struct rs_feed) feeds;
    int32_t *depths; /* by slot: the stages before it; RS_UNKNOWN in a ring or behind a rank that left no record */
};

void rs_pipeline_find(struct rs_pipeline *pipeline, const struct rs_match *match);
void rs_pipeline_free(struct rs_pipeline *pipeline);
