/* The reader of what `nsys export --type sqlite` writes. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_nsight;
