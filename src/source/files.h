/* The source for files and folders, finished or growing. */
#pragma once

#include "source/file_options.h"

/* Without `follows` it is polled once, which fails if no file gives a record. */
struct rs_source *rs_file_source(const struct rs_file_options *options);
