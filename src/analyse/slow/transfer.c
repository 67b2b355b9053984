/* slow_transfer: prices the slow routes, and looks for what they have in common. */
#include "analyse/slow/slow_routes.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

/* A route with less than this share of the worst one's rise is not part of the same fault. */
#define LEAST_SHARE_OF_RISE 0.15

static const struct rs_slow_route *costliest(const rs_slow_routes *routes)
{
    const struct rs_slow_route *worst = routes->items;
    RS_VEC_FOR (route, routes) {
        worst = route->excess_ns > worst->excess_ns ? route : worst;
    }
    return worst;
}

static double total_excess(const rs_slow_routes *routes)
{
    double total = 0;
    RS_VEC_FOR (route, routes) {
        total += route->excess_ns;
    }
    return total;
}

static void drop_minor_routes(rs_slow_routes *routes)
{
    double least_ratio = 1 + LEAST_SHARE_OF_RISE * (costliest(routes)->ratio - 1);
    size_t kept = 0;
    RS_VEC_FOR (route, routes) {
        if (route->ratio >= least_ratio) {
            routes->items[kept++] = *route;
        }
    }
    routes->count = kept;
}

static struct rs_key host_key(const char *host)
{
    return (struct rs_key){.low = (uintptr_t)host};
}

static bool touches(const struct rs_ledger *ledger, const struct rs_route *route, const char *host)
{
    struct rs_slots slots = rs_route_slots(ledger, route);
    for (size_t i = 0; i < slots.count; i++) {
        if (ledger->ranks.items[slots.items[i]].host == host) {
            return true;
        }
    }
    return false;
}

/* The one host that is in every slow route, if the routes differ in their other hosts. */
static const char *common_host(const struct rs_ledger *ledger, const rs_slow_routes *routes)
{
    struct rs_map streaks = {0}; /* host to how many routes, from the first on, it is in */
    size_t common = 0;
    const char *host = NULL;
    for (size_t i = 0; i < routes->count; i++) {
        struct rs_slots slots = rs_route_slots(ledger, &ledger->routes.items[routes->items[i].route]);
        for (size_t member = 0; member < slots.count; member++) {
            const char *candidate = ledger->ranks.items[slots.items[member]].host;
            int64_t *streak = rs_map_put(&streaks, host_key(candidate), 0);
            if (*streak == (int64_t)i && ++*streak == (int64_t)routes->count) {
                common++;
                host = candidate;
            }
        }
    }
    bool others_vary = streaks.count > 1;
    rs_map_free(&streaks);
    return common == 1 && others_vary ? host : NULL;
}

/* A host is cleared by traffic of the same kind that passes through it at full speed. */
static bool is_cleared(const struct rs_ledger *ledger, const rs_slow_routes *routes, const char *host)
{
    struct rs_map slow_likes = {0};
    size_t alike = 0;
    RS_VEC_FOR (slow, routes) {
        rs_map_put(&slow_likes, (struct rs_key){.low = ledger->routes.items[slow->route].likeness}, 0);
    }
    RS_VEC_FOR (route, &ledger->routes) {
        alike += rs_map_find(&slow_likes, (struct rs_key){.low = route->likeness}) && touches(ledger, route, host);
    }
    rs_map_free(&slow_likes);
    return alike - routes->count > routes->count / 2;
}

static const char *method_name(uint16_t method)
{
    const char *algo = rs_name_text(RS_NAMES_ALGO, (uint8_t)(method >> 8));
    const char *proto = rs_name_text(RS_NAMES_PROTO, (uint8_t)method);
    return rs_intern_format("%s%s%s", algo != NULL ? algo : "unknown", proto != NULL ? "/" : "",
                            proto != NULL ? proto : "");
}

static const char *route_name(const struct rs_ledger *ledger, const struct rs_route *route)
{
    if (route->kind == RS_OP_SEND) {
        return rs_intern_format("Sending from rank %d to rank %d", ledger->ranks.items[route->ends[0]].rank,
                                ledger->ranks.items[route->ends[1]].rank);
    }
    return rs_intern_format("The %s on %s", rs_op_kind_name(route->kind), ledger->comms.items[route->comm].label);
}

static void add_members(const struct rs_inquiry *inquiry, struct rs_finding *finding, const rs_slow_routes *routes,
                        const char *only_host)
{
    const struct rs_ledger *ledger = inquiry->ledger;
    bool *members = rs_alloc(ledger->ranks.count, sizeof *members);
    RS_VEC_FOR (slow, routes) {
        struct rs_slots slots = rs_route_slots(ledger, &ledger->routes.items[slow->route]);
        for (size_t i = 0; i < slots.count; i++) {
            members[slots.items[i]] = true;
        }
    }
    for (int32_t slot = 0; (size_t)slot < ledger->ranks.count; slot++) {
        if (members[slot] && (only_host == NULL || ledger->ranks.items[slot].host == only_host)) {
            rs_inquiry_add_slot(inquiry, finding, slot);
        }
    }
    free(members);
}

static void report(struct rs_inquiry *inquiry, const rs_slow_routes *routes, double lost_ns)
{
    const struct rs_ledger *ledger = inquiry->ledger;
    const struct rs_slow_route *worst = costliest(routes);
    const struct rs_route *route = &ledger->routes.items[worst->route];
    bool new_method = route->usual_method != route->unusual_method;
    const char *host = new_method ? NULL : common_host(ledger, routes);
    host = host != NULL && !is_cleared(ledger, routes, host) ? host : NULL;
    const char *claim = rs_intern_format("%s takes %.1f times as long as %s", route_name(ledger, route), worst->ratio,
                                         worst->changed ? "it did" : "its like");
    struct rs_finding *finding = rs_inquiry_report(inquiry, RS_FINDING_SLOW_TRANSFER, worst->stretch, lost_ns);
    add_members(inquiry, finding, routes, host);
    if (host != NULL) {
        finding->ranks_are_culprits = true;
        finding->summary = rs_intern_format("Transfers to and from host %s are slow.", host);
        finding->advice = "Check that host's network (link rate, errors, PCIe width); drain it if it goes on.";
        rs_finding_add_reason(finding, "%s.", claim);
        rs_finding_add_reason(finding, "It is the only host that all the slow transfers share.");
    } else if (new_method) {
        finding->summary = rs_intern_format("%s, running as %s instead of %s.", claim,
                                            method_name(route->unusual_method), method_name(route->usual_method));
        finding->advice = "Find what changed the choice (NCCL_ALGO, NCCL_PROTO, a tuner plugin). Replacing hosts will "
                          "not help.";
        rs_finding_add_text(finding, "usual_algo", method_name(route->usual_method));
        rs_finding_add_text(finding, "algo", method_name(route->unusual_method));
    } else {
        finding->summary = rs_intern_format("%s.", claim);
        finding->advice =
            "Record the links with 'rankscope ctl DIR --level step --for 30s', then run 'rankscope links'.";
    }
    rs_finding_add_reason(finding, "That is the time after the last member arrived, so waiting is no part of it.");
    if (routes->count > 1) {
        rs_finding_add_reason(finding, "%s other kind%s of transfer slowed too.",
                              rs_show_count((int64_t)routes->count - 1).text, rs_plural((int64_t)routes->count - 1));
    }
    rs_finding_add_text(finding, "comm", ledger->comms.items[route->comm].label);
    rs_finding_add_text(finding, "op", rs_op_kind_name(route->kind));
    rs_finding_add_decimal(finding, "ratio", worst->ratio);
    rs_finding_add_text(finding, "compared_with", worst->changed ? "past" : "like");
}

static void price_and_report(struct rs_inquiry *inquiry, rs_slow_routes *routes)
{
    drop_minor_routes(routes);
    if (rs_inquiry_can_replay(inquiry)) {
        struct rs_route_change *changes = rs_alloc(inquiry->ledger->routes.count, sizeof *changes);
        RS_VEC_FOR (slow, routes) {
            changes[slow->route] = (struct rs_route_change){slow->stretch, 1 - 1 / slow->ratio};
        }
        rs_pricer_hasten(&inquiry->pricer, changes);
        free(changes);
    }
    const struct rs_slow_route *worst = costliest(routes);
    double lost_ns = rs_inquiry_price(inquiry, worst->stretch, worst->excess_ns);
    /* When every rank waits equally for a transfer that runs aside, only the pace shows that they do. */
    double unexplained_ns = rs_inquiry_growth(inquiry, worst->stretch).least_ns;
    lost_ns = rs_inquiry_bound(inquiry, fmax(lost_ns, fmin(unexplained_ns, total_excess(routes))));
    if (rs_inquiry_settle(inquiry, worst->stretch, lost_ns)) {
        report(inquiry, routes, lost_ns);
    }
}

bool rs_find_slow_transfers(struct rs_inquiry *inquiry, bool only_collectives)
{
    rs_slow_routes routes = {0};
    size_t before = inquiry->findings->count;
    rs_find_slow_routes(inquiry, &routes);
    if (routes.count > 0 &&
        !(only_collectives && inquiry->ledger->routes.items[costliest(&routes)->route].kind == RS_OP_SEND)) {
        price_and_report(inquiry, &routes);
    }
    RS_VEC_FREE(&routes);
    return inquiry->findings->count > before;
}
