#include "plugin/collect/backlog.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct rs_entry *rs_entries;
uint32_t *rs_older_parts;
/* The generation of the operation in each slot; 0 while the slot is not in a backlog. */
static uint32_t *held_generations;

bool rs_backlogs_create(void)
{
    rs_entries = rs_map_table(RS_POOL_SLOTS * sizeof *rs_entries, true);
    held_generations = rs_map_table(RS_POOL_SLOTS * sizeof *held_generations, true);
    rs_older_parts = rs_map_table(RS_POOL_SLOTS * sizeof *rs_older_parts, false);
    return rs_entries != NULL && held_generations != NULL && rs_older_parts != NULL;
}

struct rs_backlog *rs_backlog_new(struct rs_plugin_comm *comm, struct rs_local_rank *rank, uint32_t number)
{
    struct rs_backlog *backlog = malloc(sizeof *backlog);
    if (backlog == NULL) {
        return NULL;
    }
    *backlog = (struct rs_backlog){
        .comm = comm,
        .rank = rank,
        .described = {.number = number,
                      .membership = {backlog->id, comm->name[0] != '\0' ? comm->name : NULL, comm->rank, comm->size}},
        .first_unit = RS_NO_SLOT,
        .last_unit = RS_NO_SLOT,
        .open_group = RS_NO_SLOT,
        .ignores_stamps = RS_LOAD(rs_tables.shuns_kernel_bit),
        .horizon.launch = RS_LOAD(comm->launches) - INT32_MAX / 2,
    };
    snprintf(backlog->id, sizeof backlog->id, "0x%" PRIx64, comm->id);
    return backlog;
}

static uint64_t group_of(const struct rs_nccl_call *call)
{
    return rs_p2p_group(call->api_group, RS_LOAD(call->launch));
}

static bool join_open_group(struct rs_backlog *backlog, uint32_t slot, int64_t now_ns)
{
    uint32_t open = backlog->open_group;
    bool joins = open != RS_NO_SLOT && group_of(&rs_op_slot(open)->call) == group_of(&rs_op_slot(slot)->call);
    if (joins) {
        rs_entries[backlog->last_member].next_member = slot;
    } else {
        backlog->open_group = slot;
    }
    backlog->last_member = slot;
    backlog->group_grew_ns = now_ns;
    return joins;
}

void rs_backlog_adopt(struct rs_backlog *backlog, uint32_t slot, int64_t now_ns)
{
    const struct rs_nccl_call *call = &rs_op_slot(slot)->call;
    rs_entries[slot] = (struct rs_entry){RS_NO_SLOT, RS_NO_SLOT, RS_NO_SLOT};
    held_generations[slot] = RS_LOAD(call->head.generation);
    backlog->latest_enqueue_ns = RS_MAX(backlog->latest_enqueue_ns, call->enqueue_ns);
    if ((RS_LOAD(call->flags) & RS_CALL_P2P) && join_open_group(backlog, slot, now_ns)) {
        return;
    }
    if (backlog->last_unit == RS_NO_SLOT) {
        backlog->first_unit = slot;
    } else {
        rs_entries[backlog->last_unit].next_unit = slot;
    }
    backlog->last_unit = slot;
    backlog->unit_count++;
}

void rs_backlog_adopt_part(uint32_t slot)
{
    const void *token = (void *)(uintptr_t)RS_LOAD(rs_part_slot(slot)->op);
    uint32_t op = rs_token_slot(token);
    if (rs_op_of(token, RS_TOKEN_OP) == NULL || held_generations[op] != RS_LOAD(rs_op_slot(op)->call.head.generation)) {
        rs_pool_give_back(&rs_tables.parts, slot);
        return;
    }
    rs_older_parts[slot] = rs_entries[op].newest_part;
    rs_entries[op].newest_part = slot;
}

void rs_backlog_retire(struct rs_backlog *backlog, uint32_t previous, uint32_t unit)
{
    *(previous == RS_NO_SLOT ? &backlog->first_unit : &rs_entries[previous].next_unit) = rs_entries[unit].next_unit;
    if (backlog->last_unit == unit) {
        backlog->last_unit = previous;
    }
    backlog->unit_count--;
    RS_FOR_MEMBERS (member, unit) {
        RS_FOR_PARTS (part, member) {
            rs_pool_give_back(&rs_tables.parts, part);
        }
        held_generations[member] = 0;
        rs_pool_give_back(&rs_tables.ops, member);
    }
}
