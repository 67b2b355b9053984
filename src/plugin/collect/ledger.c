#include "plugin/collect/ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct rs_entry *rs_entries;
uint32_t *rs_older_parts;
/* The generation of the operation in each slot; 0 while the slot is not in a ledger. */
static uint32_t *held_generations;

bool rs_ledgers_create(void)
{
    rs_entries = rs_map_table(RS_POOL_SLOTS * sizeof *rs_entries, true);
    held_generations = rs_map_table(RS_POOL_SLOTS * sizeof *held_generations, true);
    rs_older_parts = rs_map_table(RS_POOL_SLOTS * sizeof *rs_older_parts, false);
    return rs_entries != NULL && held_generations != NULL && rs_older_parts != NULL;
}

struct rs_ledger *rs_ledger_new(struct rs_plugin_comm *comm, struct rs_local_rank *rank, uint32_t number)
{
    struct rs_ledger *ledger = malloc(sizeof *ledger);
    if (ledger == NULL) {
        return NULL;
    }
    *ledger = (struct rs_ledger){
        .comm = comm,
        .rank = rank,
        .described = {.number = number,
                      .membership = {ledger->id, comm->name[0] != '\0' ? comm->name : NULL, comm->rank, comm->size}},
        .first_unit = RS_NO_SLOT,
        .last_unit = RS_NO_SLOT,
        .open_group = RS_NO_SLOT,
        .horizon.launch = RS_LOAD(comm->launches) - INT32_MAX / 2,
    };
    snprintf(ledger->id, sizeof ledger->id, "0x%" PRIx64, comm->id);
    return ledger;
}

static uint64_t group_of(const struct rs_call *call)
{
    return rs_p2p_group(call->api_group, RS_LOAD(call->launch));
}

static bool join_open_group(struct rs_ledger *ledger, uint32_t slot, int64_t now_ns)
{
    uint32_t open = ledger->open_group;
    bool joins = open != RS_NO_SLOT && group_of(&rs_op_slot(open)->call) == group_of(&rs_op_slot(slot)->call);
    if (joins) {
        rs_entries[ledger->last_member].next_member = slot;
    } else {
        ledger->open_group = slot;
    }
    ledger->last_member = slot;
    ledger->group_grew_ns = now_ns;
    return joins;
}

void rs_ledger_adopt(struct rs_ledger *ledger, uint32_t slot, int64_t now_ns)
{
    const struct rs_call *call = &rs_op_slot(slot)->call;
    rs_entries[slot] = (struct rs_entry){RS_NO_SLOT, RS_NO_SLOT, RS_NO_SLOT};
    held_generations[slot] = RS_LOAD(call->head.generation);
    ledger->latest_enqueue_ns = RS_MAX(ledger->latest_enqueue_ns, call->enqueue_ns);
    if ((RS_LOAD(call->flags) & RS_CALL_P2P) && join_open_group(ledger, slot, now_ns)) {
        return;
    }
    if (ledger->last_unit == RS_NO_SLOT) {
        ledger->first_unit = slot;
    } else {
        rs_entries[ledger->last_unit].next_unit = slot;
    }
    ledger->last_unit = slot;
    ledger->unit_count++;
}

void rs_ledger_adopt_part(uint32_t slot)
{
    const void *token = (void *)(uintptr_t)RS_LOAD(rs_part(slot)->op);
    uint32_t op = rs_token_slot(token);
    if (rs_op_of(token, RS_TOKEN_OP) == NULL || held_generations[op] != RS_LOAD(rs_op_slot(op)->call.head.generation)) {
        rs_pool_give_back(&rs_tables.parts, slot);
        return;
    }
    rs_older_parts[slot] = rs_entries[op].newest_part;
    rs_entries[op].newest_part = slot;
}

void rs_ledger_retire(struct rs_ledger *ledger, uint32_t previous, uint32_t unit)
{
    *(previous == RS_NO_SLOT ? &ledger->first_unit : &rs_entries[previous].next_unit) = rs_entries[unit].next_unit;
    if (ledger->last_unit == unit) {
        ledger->last_unit = previous;
    }
    ledger->unit_count--;
    RS_FOR_MEMBERS (member, unit) {
        RS_FOR_PARTS (part, member) {
            rs_pool_give_back(&rs_tables.parts, part);
        }
        held_generations[member] = 0;
        rs_pool_give_back(&rs_tables.ops, member);
    }
}
