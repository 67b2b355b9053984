/* Reads the JSON logs of NCCL Inspector. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_inspector;
