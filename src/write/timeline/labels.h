/* What each kind of record other than an operation is called on a timeline. */
#pragma once

#include "format/kinds.h"

struct rs_slice_labels {
    const char *track; /* interned */
    const char *name;
    const char *category;
};

/* Samples and counters are not drawn. */
bool rs_kind_is_drawn(const struct rs_kind *kind);
/* For a kind that is drawn. */
struct rs_slice_labels rs_labels_of(const struct rs_kind *kind, const void *record);
