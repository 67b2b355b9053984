/* How a delay spreads: from the late ranks to those who wait for them, and on to those who wait for these. */
#include "analyse/slow/inquiry.h"

#include "base/units.h"

#include <math.h>

#define MAX_LINKS 3

/* What the ranks reached so far cost one route. */
struct toll {
    double wait_ns;
    int64_t lasts;
    int64_t groups;
    float worst_ns;
    int32_t worst_slot;
};

static void take_tolls(const struct rs_inquiry *inquiry, const bool *reached, struct toll *tolls)
{
    memset(tolls, 0, inquiry->ledger->routes.count * sizeof *tolls);
    RS_VEC_FOR (meeting, &inquiry->dag->meetings) {
        if (meeting->route == RS_NO_ROUTE || meeting->last_slot == RS_UNKNOWN) {
            continue;
        }
        struct toll *toll = &tolls[meeting->route];
        toll->groups++;
        if (reached[meeting->last_slot]) {
            toll->lasts++;
            toll->wait_ns += meeting->wait_ns;
            toll->worst_slot = meeting->wait_ns >= toll->worst_ns ? meeting->last_slot : toll->worst_slot;
            toll->worst_ns = fmaxf(toll->worst_ns, meeting->wait_ns);
        }
    }
}

/* The route on which the most time is lost by ranks not yet reached, or RS_NO_ROUTE. */
static uint32_t costliest_route(const struct rs_ledger *ledger, const bool *reached, const struct toll *tolls)
{
    uint32_t costliest = RS_NO_ROUTE;
    for (uint32_t i = 0; i < ledger->routes.count; i++) {
        if (tolls[i].wait_ns <= (costliest == RS_NO_ROUTE ? 0 : tolls[costliest].wait_ns)) {
            continue;
        }
        struct rs_slots slots = rs_route_slots(ledger, &ledger->routes.items[i]);
        for (size_t member = 0; member < slots.count; member++) {
            costliest = reached[slots.items[member]] ? costliest : i;
        }
    }
    return costliest;
}

static struct rs_chain_link spread(const struct rs_ledger *ledger, const struct rs_route *route,
                                   const struct toll *toll, bool *reached)
{
    struct rs_chain_link link = {.waits_for = ledger->ranks.items[toll->worst_slot].rank,
                                 .comm = ledger->comms.items[route->comm].label,
                                 .kind = route->kind,
                                 .seq = RS_UNKNOWN,
                                 .wait_ns = (int64_t)(toll->wait_ns / (double)toll->lasts)};
    if (route->kind == RS_OP_SEND && route->ends[0] == toll->worst_slot) {
        link.kind = RS_OP_RECV;
    }
    struct rs_slots slots = rs_route_slots(ledger, route);
    for (size_t i = slots.count; i-- > 0;) {
        if (!reached[slots.items[i]]) {
            reached[slots.items[i]] = true;
            link.waiter = ledger->ranks.items[slots.items[i]].rank;
            link.waiters++;
        }
    }
    return link;
}

void rs_inquiry_add_chain(const struct rs_inquiry *inquiry, struct rs_finding *finding, const bool *slots)
{
    const struct rs_ledger *ledger = inquiry->ledger;
    bool *reached = memcpy(rs_alloc(ledger->ranks.count, sizeof *reached), slots, ledger->ranks.count);
    struct toll *tolls = rs_alloc(ledger->routes.count, sizeof *tolls);
    struct rs_chain_link links[MAX_LINKS];
    size_t count = 0;
    for (; count < MAX_LINKS; count++) {
        take_tolls(inquiry, reached, tolls);
        uint32_t route = costliest_route(ledger, reached, tolls);
        if (route == RS_NO_ROUTE) {
            break;
        }
        links[count] = spread(ledger, &ledger->routes.items[route], &tolls[route], reached);
        if (count == 0) {
            rs_finding_add_reason(finding, "Last to arrive in %s of %s %s operations on %s.",
                                  rs_show_count(tolls[route].lasts).text, rs_show_count(tolls[route].groups).text,
                                  rs_op_kind_name(ledger->routes.items[route].kind), links[0].comm);
        }
    }
    while (count > 0) {
        RS_VEC_PUSH(&finding->chain, links[--count]);
    }
    free(tolls);
    free(reached);
}
