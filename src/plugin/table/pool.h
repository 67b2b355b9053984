/*
 * Preallocated slots that any thread claims and only the collector gives back.
 *
 * The collector lists free slots in a ring. A callback takes the next ticket, fills in the slot listed under it, and
 * publishes it by a release store of the ticket. The collector adopts slots in ticket order and returns each whenever
 * it is done with it, so a stuck operation keeps its slot and holds up no other.
 */
#pragma once

#include "plugin/table/wakeup.h"

#define RS_NO_SLOT UINT32_MAX
#define RS_SLOT_BITS 16
#define RS_POOL_SLOTS (1U << RS_SLOT_BITS)
/* A burst wakes the collector this often, in tickets, so that it can sleep long when there is none. */
#define RS_TICKETS_PER_WAKEUP 4096
/* The collector finds the slots in other cores' caches. */
#define RS_SLOTS_FETCHED_AHEAD 16

/* Every slot begins with this. */
struct rs_slot_head {
    _Atomic uint32_t published;  /* 1 plus its ticket */
    _Atomic uint32_t generation; /* counts its uses, so that old handles miss */
};

struct rs_pool {
    char *slots;
    size_t slot_bytes;
    uint32_t *free_ring;
    struct rs_wakeup *wakeup;
    _Alignas(RS_CACHE_LINE) _Atomic uint32_t next_ticket;
    /* The first ticket with no slot. The collector's release store of it hands slots back. */
    _Alignas(RS_CACHE_LINE) _Atomic uint32_t limit;
    /* The collector's own. */
    _Alignas(RS_CACHE_LINE) uint32_t adopted;
    uint32_t unannounced_limit;
};

struct rs_claim {
    uint32_t slot; /* RS_NO_SLOT if there was none */
    uint32_t ticket;
};

/* `touch` faults the memory in now, so that no callback has to. */
bool rs_pool_create(struct rs_pool *pool, size_t slot_bytes, bool touch, struct rs_wakeup *wakeup);
/* Zeroed memory that a forked child does not inherit, so that a fork costs the job no copying. NULL on failure. */
void *rs_map_table(size_t bytes, bool touch);

static inline struct rs_slot_head *rs_pool_slot(const struct rs_pool *pool, uint32_t slot)
{
    return (struct rs_slot_head *)(pool->slots + slot * pool->slot_bytes);
}

/* Fails unless more than `reserve` slots are free. */
static inline struct rs_claim rs_pool_claim(struct rs_pool *pool, int32_t reserve)
{
    uint32_t ticket = RS_LOAD(pool->next_ticket);
    do {
        if (RS_UNLIKELY((int32_t)(RS_ACQUIRE(pool->limit) - ticket) <= reserve)) {
            return (struct rs_claim){RS_NO_SLOT, 0};
        }
    } while (!atomic_compare_exchange_weak_explicit(&pool->next_ticket, &ticket, ticket + 1, memory_order_relaxed,
                                                    memory_order_relaxed));
    uint32_t slot = pool->free_ring[ticket % RS_POOL_SLOTS];
    struct rs_slot_head *head = rs_pool_slot(pool, slot);
    RS_STORE(head->generation, RS_LOAD(head->generation) + 1);
    /* Slots mostly come back in order, so this is likely to be the one after next. */
    __builtin_prefetch(rs_pool_slot(pool, (slot + 2) % RS_POOL_SLOTS), 1);
    return (struct rs_claim){slot, ticket};
}

static inline void rs_pool_publish(struct rs_pool *pool, struct rs_claim claim)
{
    RS_RELEASE(rs_pool_slot(pool, claim.slot)->published, claim.ticket + 1);
    if (RS_UNLIKELY((claim.ticket + 1) % RS_TICKETS_PER_WAKEUP == 0)) {
        rs_wakeup_send(pool->wakeup);
    }
}

/* The rest is the collector's. */

/* The next published slot with a ticket before `end`, or RS_NO_SLOT. */
static inline uint32_t rs_pool_adopt(struct rs_pool *pool, uint32_t end)
{
    if (pool->adopted == end) {
        return RS_NO_SLOT;
    }
    uint32_t slot = pool->free_ring[pool->adopted % RS_POOL_SLOTS];
    if (RS_ACQUIRE(rs_pool_slot(pool, slot)->published) != pool->adopted + 1) {
        return RS_NO_SLOT;
    }
    pool->adopted++;
    if (end - pool->adopted > RS_SLOTS_FETCHED_AHEAD) {
        uint32_t later = pool->free_ring[(pool->adopted + RS_SLOTS_FETCHED_AHEAD) % RS_POOL_SLOTS];
        rs_fetch_ahead(rs_pool_slot(pool, later), 0);
        rs_fetch_ahead(rs_pool_slot(pool, later), RS_CACHE_LINE);
    }
    return slot;
}

static inline void rs_pool_give_back(struct rs_pool *pool, uint32_t slot)
{
    pool->free_ring[pool->unannounced_limit++ % RS_POOL_SLOTS] = slot;
}

static inline void rs_pool_announce(struct rs_pool *pool)
{
    RS_RELEASE(pool->limit, pool->unannounced_limit);
}

static inline bool rs_pool_is_filling(struct rs_pool *pool)
{
    return pool->unannounced_limit - RS_LOAD(pool->next_ticket) < RS_POOL_SLOTS * 3 / 4;
}
