/* The reader of the Chrome traces that PyTorch's profiler, Kineto, writes. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_kineto;

/*
 * Until 2025 the base of a trace's times came last, so a cut-off file lost it. Gives a rank whose times are relative
 * the base that puts them next to `peer_ns`, a time of another trace, and tells whether there is one.
 */
bool rs_kineto_restore_base(struct rs_rank *rank, int64_t peer_ns);
