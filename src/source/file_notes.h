/* Tells the user what became of the files, in a few lines however many there are. */
#pragma once

#include "source/file.h"

/* Fails, naming the cause, if no file gave a record. */
bool rs_check_files(const rs_open_files *files, const struct rs_format *only, struct rs_error *error);
/* Notes the stray files, the copies and those that could not be read. */
void rs_note_unread_files(const rs_open_files *files, struct rs_job *job);
/* Notes which of the `changed` files cannot be followed, once. */
void rs_note_unfollowed_files(const rs_open_files *changed, const rs_open_files *all, struct rs_job *job);
