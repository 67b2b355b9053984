/* Tells the user what became of the files, in a few lines however many there are. */
#pragma once

#include "source/file.h"

/* Notes those that were passed over. Fails, naming the cause, if none gave a record. */
bool rs_account_for_files(const rs_open_files *files, const struct rs_format *only, struct rs_job *job,
                          struct rs_error *error);
/* Notes which of the `changed` files cannot be followed, once. */
void rs_note_unfollowed_files(const rs_open_files *changed, const rs_open_files *all, struct rs_job *job);
