/* Gathers the notes of many files. Once a job has many, a last one stands for the rest. */
#pragma once

#include "model/job.h"

void rs_add_note(struct rs_job *job, enum rs_note_kind kind, const char *text);
void rs_move_notes(struct rs_job *from, struct rs_job *job);
