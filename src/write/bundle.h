/* An incident as one archive: the verdict on a whole job, and the records of a stretch of it. */
#pragma once

#include "analyse/diagnose.h"
#include "base/out.h"

struct rs_bundle {
    const struct rs_job *stretch;
    const struct rs_diagnosis *diagnosis; /* of the whole job */
    const struct rs_diagnose_options *options;
};

/* A gzipped tar. Equal bundles give equal bytes, which say nothing of who made them. */
void rs_write_bundle(struct rs_out *out, const struct rs_bundle *bundle);
/* "12,000 of the 90,000 operations of a run of 30 min", interned. */
const char *rs_show_bundle(const struct rs_bundle *bundle);
