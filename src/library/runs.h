/* The runs in whatever a user may name: files, folders, standard input or a ClickHouse URL. */
#pragma once

#include "assemble/diagnosed.h"

/* Its `runs` are the list, oldest first. A URL may add times to the request. Free it even after a failure. */
bool rs_runs_open(struct rs_assembler *runs, struct rs_load_request *request, struct rs_error *error);

/* Opens, loads and closes. Without a visitor the job is loaded whole. */
bool rs_load_input(struct rs_load_request request, rs_window_visitor *visit, void *context, struct rs_job *job,
                   struct rs_error *error);
/* Loads the run that the request names, window by window, and diagnoses it. The caller frees the diagnosis. */
bool rs_diagnose_run(struct rs_assembler *runs, const struct rs_load_request *request,
                     const struct rs_diagnose_options *options, struct rs_diagnosis *diagnosis, struct rs_error *error);
