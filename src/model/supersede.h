/* A live stream tells of an operation while it is in flight and again when it ends. This keeps the last word. */
#pragma once

#include "model/rank.h"

/* Removes each unfinished operation of which the rank has another record that got as far or further. */
void rs_rank_drop_superseded(struct rs_rank *rank);
