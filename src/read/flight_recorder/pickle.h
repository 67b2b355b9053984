/* Python's pickles, protocols 2 to 5, as data only: nothing is imported, built or called. */
#pragma once

#include "read/flight_recorder/tree.h"

bool rs_looks_like_pickle(const char *head, size_t length);
/*
 * A pickle that is cut off gives its first part, with `damage` set. One that would run code, contains itself or
 * expands beyond reason is refused, with a message that does not name the file.
 */
bool rs_parse_pickle(const char *bytes, size_t length, struct rs_tree *tree, struct rs_error *error);
