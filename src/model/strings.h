/* Keeps the strings that the model points to through the next sweep. See base/intern.h. */
#pragma once

#include "base/intern.h"
#include "model/job.h"

void rs_identity_keep_strings(const struct rs_identity *who);
void rs_records_keep_strings(const struct rs_records *records);
/* Those of its operations alone. */
void rs_details_keep_strings(const struct rs_rank *rank);
/* Takes NULL. */
void rs_rank_keep_strings(const struct rs_rank *rank);
void rs_job_keep_strings(const struct rs_job *job);
/* For a map that has addresses of strings among its keys or values. */
void rs_map_keep_strings(const struct rs_map *map);
