#include "plugin/chain/pairs.h"

#include "plugin/chain/chaining.h"

/* Sets take turns, so even a pair that is not held lasts for this many events. */
#define SETS (1U << 14)
#define WAY_BITS 3
#define WAYS (1U << WAY_BITS)
#define TICKET_BITS (RS_TOKEN_KIND_SHIFT - WAY_BITS)
#define BEING_WRITTEN UINT64_MAX

/* A writer takes `token`, stores the rest and then the new token. A reader checks the token before and after. */
struct entry {
    _Alignas(RS_CACHE_LINE) _Atomic uint64_t token;
    _Atomic uint64_t last_used; /* a ticket */
    void *_Atomic own;
    void *_Atomic guests;
    void *_Atomic context;
    void *_Atomic parent;
    _Atomic int types;
    _Atomic uint8_t holds;
    _Atomic bool hides_states;
};

static struct entry (*ways)[SETS];
static _Alignas(RS_CACHE_LINE) _Atomic uint64_t next_ticket;

bool rs_handle_pairs_create(void)
{
    ways = rs_map_table(WAYS * sizeof *ways, true);
    return ways != NULL;
}

static bool is_held(const struct entry *entry)
{
    return RS_LOAD(entry->holds) != 0 && rs_chained_comm_of(RS_LOAD(entry->context)) != NULL;
}

/* Ways take turns too, so the first is nearly always the oldest and free. */
static unsigned choose_way(uint64_t ticket)
{
    unsigned stalest = 0;
    uint64_t stalest_use = UINT64_MAX;
    for (unsigned i = 0; i < WAYS; i++) {
        unsigned way = (ticket / SETS + i) % WAYS;
        const struct entry *entry = &ways[way][ticket % SETS];
        if (!is_held(entry)) {
            return way;
        }
        if (RS_LOAD(entry->last_used) < stalest_use) {
            stalest_use = RS_LOAD(entry->last_used);
            stalest = way;
        }
    }
    return stalest;
}

void *rs_handle_pair_new(const struct rs_handle_pair *pair)
{
    uint64_t ticket = atomic_fetch_add_explicit(&next_ticket, 1, memory_order_relaxed);
    unsigned way = choose_way(ticket);
    struct entry *entry = &ways[way][ticket % SETS];
    if (atomic_exchange(&entry->token, BEING_WRITTEN) == BEING_WRITTEN) {
        return NULL;
    }
    RS_STORE(entry->last_used, ticket);
    RS_RELEASE(entry->own, pair->own);
    RS_RELEASE(entry->guests, pair->guests);
    RS_RELEASE(entry->context, pair->context);
    RS_RELEASE(entry->parent, pair->parent);
    RS_RELEASE(entry->types, pair->types);
    RS_RELEASE(entry->holds, pair->holds);
    RS_RELEASE(entry->hides_states, pair->hides_states);
    void *token = rs_token(RS_TOKEN_PAIR, (uint64_t)way << TICKET_BITS | rs_low_bits(ticket, TICKET_BITS));
    RS_RELEASE(entry->token, (uintptr_t)token);
    return token;
}

static struct entry *entry_of(const void *token)
{
    if (!rs_token_is(token, RS_TOKEN_PAIR)) {
        return NULL;
    }
    uint64_t payload = rs_token_payload(token);
    struct entry *entry = &ways[payload >> TICKET_BITS][payload % SETS];
    return RS_ACQUIRE(entry->token) == (uintptr_t)token ? entry : NULL;
}

bool rs_handle_pair_read(const void *token, struct rs_handle_pair *pair)
{
    const struct entry *entry = entry_of(token);
    if (entry == NULL) {
        return false;
    }
    pair->own = RS_ACQUIRE(entry->own);
    pair->guests = RS_ACQUIRE(entry->guests);
    pair->context = RS_ACQUIRE(entry->context);
    pair->parent = RS_ACQUIRE(entry->parent);
    pair->types = RS_ACQUIRE(entry->types);
    pair->holds = RS_ACQUIRE(entry->holds);
    pair->hides_states = RS_ACQUIRE(entry->hides_states);
    return RS_LOAD(entry->token) == (uintptr_t)token && rs_chained_comm_of(pair->context) != NULL;
}

bool rs_handle_pair_use(const void *token, struct rs_handle_pair *pair)
{
    struct entry *entry = entry_of(token);
    if (entry != NULL) {
        RS_STORE(entry->last_used, RS_LOAD(next_ticket));
    }
    return rs_handle_pair_read(token, pair);
}

bool rs_handle_pair_let_go(const void *token, enum rs_hold hold)
{
    struct entry *entry = entry_of(token);
    return entry != NULL && (RS_LOAD(entry->holds) & hold) && (atomic_fetch_and(&entry->holds, ~hold) & hold);
}
