/* What schedulers and launchers tell a process through its environment. */
#pragma once

#include "format/settings.h"

/* Numbers are RS_UNKNOWN and texts NULL where nothing says. */
struct rs_launcher {
    const char *job;
    int32_t attempt;
    int32_t rank;
    int32_t world_size;
    bool rank_may_be_inherited; /* by the workers that a process spawns, which then all have the same */
};

/* Some process's environment. */
struct rs_variables {
    const char *(*find)(void *context, const char *name); /* NULL if it is not set */
    void *context;
};

struct rs_launcher rs_launcher_of(struct rs_variables variables);
/* This process's. */
struct rs_launcher rs_launcher_read(const struct rs_settings *settings);
/* The folder that the traces go to. */
void rs_trace_folder(const struct rs_settings *settings, const struct rs_launcher *launcher, char *path, size_t size);
/* Copies text for use as one part of a file name. */
void rs_file_name_part(char *to, size_t size, const char *text);
