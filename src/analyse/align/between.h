/* Pairs what time cannot: a broadcast, a buffered send or an unfinished operation, by its place between anchors. */
#pragma once

#include "analyse/align/fit.h"

/* Adds to pairs that are in order, and keeps them so. */
void rs_pair_between_anchors(const struct rs_list *first, const struct rs_list *second, struct rs_fit *fit);
