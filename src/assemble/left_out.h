/* Exports that were made with --ranks say so, and the ranks that they left out must not be taken for lost. */
#pragma once

#include "source/source.h"

/*
 * Narrows the ranks of `selection` to those that are in the sealed job, or that an origin's own selection has. It
 * stays as it is if no origin has one, or if nothing would remain.
 */
bool rs_respect_left_out(const rs_origins *origins, const struct rs_job *job, struct rs_selection *selection,
                         struct rs_error *error);
