/* Finds the plugin that was built or installed with this command. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

typedef RS_VEC(const char *) rs_plugin_names;

/* Interned and absolute; NULL on failure. */
const char *rs_find_plugin(struct rs_error *error);
/* The folder beside a plugin that holds the PyTorch recorder. Interned. */
const char *rs_python_folder(const char *plugin_path);
/* The plugins in NCCL_PROFILER_PLUGIN, which from NCCL 2.32.7 may be a list with commas. Interned. */
rs_plugin_names rs_named_plugins(void);
/* The first of them that is this plugin, or NULL. */
const char *rs_our_plugin_name(void);
/* Whether one of them means this plugin, in any of the forms that NCCL takes. */
bool rs_names_our_plugin(const char *value);
