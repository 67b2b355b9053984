/*
 * Up to NCCL 2.30 the GPU and the host each count a channel's work, and the host reads the stamp that has its own
 * number. Once the counts part, the channel reports earlier operations' stamps for good. This notes when that happens,
 * and asks NCCL for the events that give times another way. A callback may call any of it.
 */
#pragma once

#include "plugin/table/tables.h"

/* For a new communicator. */
void rs_prepare_fallbacks(struct rs_plugin_comm *comm);
/* From this launch on, so many of the channels lag. */
void rs_note_lag(struct rs_plugin_comm *comm, uint32_t launch, unsigned channels);
/* The mask at a graph's capture holds for all its replays, so what they may need is asked for beforehand. */
void rs_prepare_for_replays(const struct rs_plugin_comm *comm);
/* Whether a communicator's first sends make it lag shows only after their launch, so that launch is asked for. */
void rs_prepare_for_first_sends(const struct rs_plugin_comm *comm);
/* Whether the network's work is all that can show the end of an operation with these enum rs_call_flag. */
bool rs_falls_back_on_network(const struct rs_plugin_comm *comm, uint8_t call_flags);
