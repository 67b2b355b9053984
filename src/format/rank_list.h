/* Lists of ranks as people type them: "0,4-7". Spaces around the numbers are passed over. */
#pragma once

#include "base/common.h"

/* Reads "N" or "N-M", and a comma if more follows. Gives the rest of the list, or NULL if there is no such thing. */
const char *rs_rank_list_next(const char *list, int64_t *first, int64_t *last);
bool rs_rank_list_is_valid(const char *list);
bool rs_rank_list_has(const char *list, int32_t rank);
