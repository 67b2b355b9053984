/* Loads a run window by window, and diagnoses it. */
#pragma once

#include "analyse/diagnose.h"
#include "assemble/load.h"

struct rs_diagnose_request {
    const struct rs_diagnose_options *options;
    void (*visit)(void *context, const struct rs_match *window); /* or NULL */
    void *context;
};

/* As rs_load_run(), whose visitor it supplies. After a failure there is no diagnosis to free. */
bool rs_load_diagnosed(struct rs_assembler *assembler, struct rs_load_request load, struct rs_diagnose_request request,
                       struct rs_job *last_window, struct rs_diagnosis *diagnosis, struct rs_error *error);
