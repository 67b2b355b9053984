#include "plugin/facts/table.h"

#include "base/clock.h"

#include <stdlib.h>

/* A handle is the table's tag, the slot's generation and the slot. */
#define TAG_SHIFT (RS_SLOT_BITS + 32)
/* Operations and evidence leave this many slots, so that a failure is recorded even when they fill the table. */
#define SLOTS_KEPT_FROM_OPS 1024

struct rs_fact_table rs_fact_table;

bool rs_fact_table_create(struct rs_wakeup *wakeup)
{
    static uint16_t tables_created;
    bool created = rs_pool_create(&rs_fact_table.pool, sizeof(struct rs_fact_slot), false, wakeup);
    RS_STORE(rs_fact_table.dropped, 0);
    RS_RELEASE(rs_fact_table.tag, created ? ++tables_created : 0);
    return created;
}

void rs_fact_table_disown(void)
{
    RS_STORE(rs_fact_table.tag, 0);
}

static uint64_t handle_of(uint32_t slot)
{
    uint64_t generation = RS_LOAD(rs_fact_slot(slot)->head.generation);
    return (uint64_t)RS_LOAD(rs_fact_table.tag) << TAG_SHIFT | generation << RS_SLOT_BITS | slot;
}

struct rs_fact_slot *rs_fact_of(uint64_t handle)
{
    uint32_t slot = handle % RS_POOL_SLOTS;
    return RS_ACQUIRE(rs_fact_table.tag) != 0 && handle == handle_of(slot) ? rs_fact_slot(slot) : NULL;
}

uint64_t rs_fact_begin(struct rs_program_fact *fact, enum rs_fact_end end)
{
    bool is_op = fact->type == RS_FACT_OP;
    bool can_be_spared = is_op || fact->type == RS_FACT_EVIDENCE;
    struct rs_claim claim = {RS_NO_SLOT};
    if (RS_ACQUIRE(rs_fact_table.tag) != 0) {
        claim = rs_pool_claim(&rs_fact_table.pool, can_be_spared ? SLOTS_KEPT_FROM_OPS : 0);
    }
    if (claim.slot == RS_NO_SLOT) {
        rs_fact_free_texts(fact);
        atomic_fetch_add(&rs_fact_table.dropped, is_op);
        return RS_NO_FACT;
    }
    struct rs_fact_slot *slot = rs_fact_slot(claim.slot);
    slot->fact = *fact;
    slot->begin_ns = rs_monotonic_ns();
    RS_STORE(slot->end_ns, RS_NO_TIME);
    RS_STORE(slot->end, end);
    uint64_t handle = handle_of(claim.slot);
    rs_pool_publish(&rs_fact_table.pool, claim);
    return handle;
}

void rs_fact_end(uint64_t handle, enum rs_fact_end end)
{
    struct rs_fact_slot *slot = rs_fact_of(handle);
    if (slot != NULL && RS_LOAD(slot->end) == RS_FACT_LASTS) {
        RS_STORE(slot->end_ns, rs_monotonic_ns());
        RS_RELEASE(slot->end, end);
    }
}

void rs_fact_free_texts(struct rs_program_fact *fact)
{
    if (fact->type == RS_FACT_GROUP) {
        free((void *)fact->group.membership.id);
        free((void *)fact->group.membership.name);
    } else if (fact->kind != NULL) {
        RS_FOR_FIELDS (field, fact->kind) {
            free(rs_field_is_text(field) ? (void *)rs_field_text(field, &fact->record) : NULL);
        }
    }
}
