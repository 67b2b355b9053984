/* Explains the slow links by what they have in common. */
#pragma once

#include "analyse/links/link.h"

/* NULL for RS_LINK_FAULT_NONE. */
const char *rs_link_fault_name(enum rs_link_fault fault);

/* A host, a rank or one link. */
struct rs_link_suspect {
    enum rs_link_fault fault;
    struct rs_link_end end; /* the sender, for a link */
    int32_t receiver;       /* for a link */
};

typedef RS_VEC(struct rs_link_suspect) rs_link_suspects;

/* None if it would take more than a few: then it is the fabric or the communicator, and no link, that is slow. */
rs_link_suspects rs_link_suspects_find(const struct rs_links *links);
bool rs_link_suspect_covers(const struct rs_link_suspect *suspect, const struct rs_link *link);
