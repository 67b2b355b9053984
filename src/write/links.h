/* The output of `links`. The links must be sorted. */
#pragma once

#include "analyse/links/links.h"
#include "base/out.h"

/* `top` is the most rows to show, or 0 for all. */
void rs_write_links_text(struct rs_out *out, const struct rs_links *links, int64_t top, bool colour);
void rs_write_links_json(struct rs_out *out, const struct rs_links *links);
