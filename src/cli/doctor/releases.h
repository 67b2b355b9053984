/* What each NCCL and RCCL release can and cannot show, declared once for `doctor` and docs/reference/releases.md. */
#pragma once

#include "base/out.h"
#include "cli/doctor/checkup.h"
#include "cli/doctor/inspect.h"

/* Adds what the library can show, and each trap of its release that the environment does not already avoid. */
void rs_check_release(struct rs_checkup *checkup, const struct rs_inspected *library);
/* The same facts for all releases, in Markdown. */
void rs_put_releases(struct rs_out *out);
