/* The range that the program named, in a profile or through rankscope.phase(), in which a rank loses its time. */
#pragma once

#include "analyse/cause/comparison.h"

/* Its shares of the subjects' time and of the peers'. */
struct rs_annotation {
    const char *name;
    double own;
    double peers;
};

/* Its name is NULL if none explains the loss. */
struct rs_annotation rs_annotation_in_excess(const struct rs_comparison *comparison);
