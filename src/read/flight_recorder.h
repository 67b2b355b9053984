/* PyTorch's Flight Recorder dumps, in both of their forms. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_flight_pickle;
extern const struct rs_reader rs_reader_flight_json;
