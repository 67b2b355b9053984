/* The reader of what `rocprofv3 --output-format json` writes. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_rocprof;
