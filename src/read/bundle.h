/* Reads the archives that `bundle` writes. It recognises any tar archive, so as to say what to do with the others. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_bundle;
