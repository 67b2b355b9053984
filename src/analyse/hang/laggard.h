/* A rank whose GPU or host has failed can have unfinished operations like any victim. Its peers show the difference. */
#pragma once

#include "analyse/hang/meeting.h"

/* Gives the fates RS_FATE_LEFT_BEHIND and RS_FATE_STOPPED_SHORT to those of the members that have earned them. */
void rs_mark_laggards(struct rs_scene *scene, const struct rs_meeting *meeting);
/* Whether a member finished it so near the end of its record that the others may simply have had no time to. */
bool rs_meeting_has_just_ended(const struct rs_scene *scene, const struct rs_meeting *meeting);
