/* Loads a system library when a command first needs it, so that the others neither need it nor wait for it. */
#pragma once

#include "base/error.h"

/* For a list of functions: members of their own types, and the table that fills those members of `api`. */
#define RS_LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define RS_LIBRARY_SYMBOL(name) {#name, (void **)&api.name},

struct rs_symbol {
    const char *name;
    void **address;
};

struct rs_shared_library {
    const char *purpose;  /* "talking to ClickHouse" */
    const char *package;  /* what to install */
    const char *files[3]; /* tried in turn; ends with NULL */
    const struct rs_symbol *symbols;
    size_t symbol_count;
};

/* Any thread may call it, any number of times. */
bool rs_shared_library_load(const struct rs_shared_library *library, struct rs_error *error);
