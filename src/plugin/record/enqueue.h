/*
 * The callbacks of the threads that call and launch. Like all callbacks, they take no lock, allocate nothing and
 * format nothing, unless a tracer's library or the timing by CUDA events does. Each start returns the handle to give
 * NCCL.
 */
#pragma once

#include "plugin/record/events.h"
#include "plugin/table/tables.h"

/* Before version 4, every task carries its communicator's identity. */
void rs_on_comm_identity(void *context, uint64_t id, const char *name, int32_t rank);

void *rs_on_api_group(void *context);
void rs_on_api_group_end(void *handle);
void *rs_on_coll_api(void *context, const struct rs_call_event *event, bool captured);
void *rs_on_p2p_api(void *context, void *parent, const char *func, bool captured);

void *rs_on_launch(void *context);
void rs_on_launch_end(void *handle);
void *rs_on_coll(void *context, const struct rs_task_event *event);
void *rs_on_p2p(void *context, const struct rs_task_event *event);
void *rs_on_copy_engine(void *context, const struct rs_call_event *event, void *stream);
void rs_on_copy_engine_end(void *handle);
