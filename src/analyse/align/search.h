/* Finds how two lists line up when their clocks may differ, and knows when it cannot tell. */
#pragma once

#include "analyse/align/fit.h"

/*
 * Keeps near `expected_ns` unless another shift is clearly better. Gives no pairs if none is: a training loop
 * repeats itself, so a shift by whole steps may fit as well as the true one.
 */
struct rs_fit rs_fit_search(const struct rs_list *first, const struct rs_list *second, int64_t expected_ns);
