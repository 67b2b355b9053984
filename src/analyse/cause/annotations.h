/* The range that the program named, in a profile or through rankscope.phase(), in which a rank loses its time. */
#pragma once

#include "analyse/cause/scene.h"

struct rs_annotation_excess {
    const char *name; /* NULL if none explains the loss */
    double excess;    /* a share of the subjects' time */
    bool is_far_longer;
};

struct rs_annotation_excess rs_annotation_in_excess(const struct rs_scene *scene);
