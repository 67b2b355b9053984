/* A live stream tells of an operation while it is in flight and again when it ends. This keeps the last word. */
#pragma once

#include "model/rank.h"

/* Removes each unfinished operation of which the rank has another record that got as far or further. */
void rs_rank_drop_superseded(struct rs_rank *rank);
/* A stream may lose the line that ends an operation. This removes each that a later one of its series has passed. */
void rs_rank_drop_overtaken(struct rs_rank *rank);
/* For when a later list of them stands. */
void rs_rank_drop_in_flight(struct rs_rank *rank);
