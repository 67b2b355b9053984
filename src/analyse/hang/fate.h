/* What each rank's own record says of it: when it last moved, and whether it is busy, dead or hidden by a gap. */
#pragma once

#include "analyse/hang/scene.h"

/* Part of rs_scene_build(). */
void rs_judge_fates(struct rs_scene *scene, const struct rs_match *match);
