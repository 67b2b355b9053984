/* Tells the user what became of the files, in a few lines however many there are. */
#pragma once

#include "read/load/files.h"

/* Fails, naming the cause, if no file gave a rank. */
bool rs_files_check(const rs_files *files, const struct rs_format *only, struct rs_error *error);
/* Notes the stray files, the copies and those that could not be read. */
void rs_files_note_unread(const rs_files *files, struct rs_job *job);
/* Moves the notes of the files in use to the job. */
void rs_files_pass_on_notes(rs_files *files, struct rs_job *job);
/* The same for one file. Once the job has many notes, a last one stands for the rest. */
void rs_file_pass_on_notes(struct rs_file *file, struct rs_job *job);
