/* Numbers the operations that have no sequence number, by aligning the ranks with each other. */
#pragma once

#include "model/job.h"

/*
 * Takes a sealed job and leaves it sealed. An operation that is surely the same as some on other ranks gets their
 * communicator and a common `seq`, flagged RS_FLAG_SEQ_INFERRED. One that is unsure keeps RS_UNKNOWN, and a note
 * says how many there are.
 */
void rs_align(struct rs_job *job);
