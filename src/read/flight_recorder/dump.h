/* Turns a dump, in whichever form it came, into one rank. */
#pragma once

#include "read/flight_recorder/tree.h"
#include "read/reader.h"

bool rs_read_dump(struct rs_document *document, const struct rs_tree *tree, struct rs_error *error);
