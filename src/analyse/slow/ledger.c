#include "analyse/slow/ledger.h"

/* Small jobs get finer bins, which keeps short steps apart. */
#define OWN_CELLS (1 << 20)
#define MIN_OWN_BINS 128
#define MAX_OWN_BINS 2048
#define OWN_BINS_PER_TRANSFER_BIN 4

static int32_t count_hosts(const struct rs_ledger *ledger, const struct rs_ledger_comm *comm)
{
    struct rs_map hosts = {0};
    bool known = true;
    RS_VEC_FOR (slot, &comm->slots) {
        const char *host = ledger->ranks.items[*slot].host;
        known &= host != NULL;
        rs_map_put(&hosts, (struct rs_key){.low = (uintptr_t)host}, 0);
    }
    int32_t count = known ? (int32_t)hosts.count : 0;
    rs_map_free(&hosts);
    return count;
}

static void add_comm(struct rs_ledger *ledger, const struct rs_comm *comm)
{
    struct rs_ledger_comm *added = RS_VEC_PUSH(&ledger->comms, (struct rs_ledger_comm){.label = rs_comm_label(comm)});
    for (int32_t i = 0; i < comm->size; i++) {
        if (comm->members[i].slot != RS_UNKNOWN) {
            RS_VEC_PUSH(&added->slots, comm->members[i].slot);
        }
    }
    added->hosts = count_hosts(ledger, added);
}

/* The first rank with no gaps and nearly as many operations as any. */
static int32_t choose_beat_slot(const struct rs_job *job)
{
    int32_t chosen = 0;
    size_t best = 0;
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        size_t worth = rank->gaps.count > 0 ? rank->ops.count / 4 : rank->ops.count;
        if (worth > best + best / 2) {
            chosen = slot;
            best = worth;
        }
    }
    return chosen;
}

void rs_ledger_open(struct rs_ledger *ledger, const struct rs_match *match)
{
    const struct rs_job *job = match->job;
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_PUSH(&ledger->ranks, (struct rs_ledger_rank){(*rank)->who.rank, (*rank)->who.host, RS_NO_TIME});
    }
    RS_VEC_FOR (comm, &job->comms) {
        add_comm(ledger, comm);
    }
    ledger->world_size = job->world_size;
    rs_roles_find(&ledger->roles, match);
    ledger->own.width = MAX_OWN_BINS;
    while (ledger->own.width > MIN_OWN_BINS && ledger->own.width * job->ranks.count > OWN_CELLS) {
        ledger->own.width /= 2;
    }
    ledger->transfers.width = ledger->own.width / OWN_BINS_PER_TRANSFER_BIN;
    ledger->beat_slot = choose_beat_slot(job);
}

uint32_t rs_ledger_route(struct rs_ledger *ledger, const struct rs_track *track)
{
    uint32_t place = (uint32_t)*rs_map_put(&ledger->route_places, rs_track_key(track), (int64_t)ledger->routes.count);
    if (place == ledger->routes.count) {
        RS_VEC_PUSH(&ledger->routes, (struct rs_route){track->comm, track->kind, {track->sender, track->receiver}});
    }
    return place;
}

struct rs_slots rs_route_slots(const struct rs_ledger *ledger, const struct rs_route *route)
{
    if (route->kind == RS_OP_SEND) {
        return (struct rs_slots){route->ends + (route->ends[0] < 0), (route->ends[0] >= 0) + (route->ends[1] >= 0)};
    }
    const struct rs_ledger_comm *comm = &ledger->comms.items[route->comm];
    return (struct rs_slots){comm->slots.items, comm->slots.count};
}

void rs_ledger_free(struct rs_ledger *ledger)
{
    RS_VEC_FOR (comm, &ledger->comms) {
        RS_VEC_FREE(&comm->slots);
    }
    RS_VEC_FREE(&ledger->ranks);
    RS_VEC_FREE(&ledger->comms);
    RS_VEC_FREE(&ledger->routes);
    RS_VEC_FREE(&ledger->beats);
    rs_map_free(&ledger->route_places);
    rs_map_free(&ledger->usual_transfers);
    rs_roles_free(&ledger->roles);
    rs_series_free(&ledger->own);
    rs_series_free(&ledger->transfers);
}
