/* Turns a linked trace into ranks. A merged file, or one of several processes, holds more than one. */
#pragma once

#include "read/kineto/trace.h"

#define RS_KINETO_READER_NAME "pytorch"

/* The document's job must be empty. */
void rs_kineto_add_ranks(struct rs_document *document, struct rs_kineto_trace *trace);
