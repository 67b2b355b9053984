/* Finds the plugin that was built or installed with this command. */
#pragma once

#include "base/error.h"

/* Interned and absolute; NULL on failure. */
const char *rs_find_plugin(struct rs_error *error);
/* Whether a value of NCCL_PROFILER_PLUGIN means this plugin, in any of the forms that NCCL takes. */
bool rs_names_our_plugin(const char *value);
