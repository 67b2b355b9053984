/* Reads the latency files of Google's CoMMA profiler plugin and of its fork with kernel steps. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_comma;
