/* The reader of the Chrome traces that PyTorch's profiler, Kineto, writes. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_kineto;
