/* Learns what a plain .rsc file holds without decoding its operations. */
#pragma once

#include "read/load/files.h"

/* Gives the file a piece for each of its ranks, in the file's order. */
bool rs_scan_file(struct rs_file *file, struct rs_error *error);
