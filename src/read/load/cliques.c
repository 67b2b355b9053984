#include "read/load/cliques.h"

#include "base/sets.h"
#include "base/text.h"

/* Shorter ids, such as PyTorch's "0" and "1", come again in every run. */
#define LEAST_HASH_DIGITS 8
#define REUSED (-1)

struct linker {
    rs_processes *processes;
    int32_t *sets;         /* of the processes */
    bool *in_world;        /* by process */
    struct rs_map seats;   /* a place in a communicator to the process that holds it */
    struct rs_map holders; /* a communicator to its first process, or REUSED if a place in it is held twice */
};

typedef void membership_visitor(struct linker *linker, size_t process, const struct rs_membership *membership);

static bool is_hash(const char *id)
{
    const char *digits = id + (rs_starts_with(id, "0x") ? strlen("0x") : 0);
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    return count >= LEAST_HASH_DIGITS && digits[count] == '\0';
}

static void visit_hashed_memberships(struct linker *linker, membership_visitor *visit)
{
    for (size_t i = 0; i < linker->processes->count; i++) {
        RS_VEC_FOR (piece, &linker->processes->items[i].pieces) {
            RS_VEC_FOR (joined, &(*piece)->rank->comms) {
                if (joined->membership.id != NULL && is_hash(joined->membership.id)) {
                    visit(linker, i, &joined->membership);
                }
            }
        }
    }
}

static struct rs_key key_of(const struct rs_process *process, const char *id, int32_t seat)
{
    return (struct rs_key){(uintptr_t)id, (uint64_t)(process->file->format - rs_formats) << 32 | (uint32_t)seat};
}

static void claim_seat(struct linker *linker, size_t place, const struct rs_membership *membership)
{
    const struct rs_process *process = &linker->processes->items[place];
    int32_t seat = membership->rank != RS_UNKNOWN ? membership->rank : process->who.rank;
    int64_t *holder = rs_map_put(&linker->holders, key_of(process, membership->id, 0), (int64_t)place);
    if (*rs_map_put(&linker->seats, key_of(process, membership->id, seat), (int64_t)place) != (int64_t)place) {
        *holder = REUSED;
    }
}

static void link_members(struct linker *linker, size_t place, const struct rs_membership *membership)
{
    const struct rs_process *process = &linker->processes->items[place];
    int64_t holder = *rs_map_find(&linker->holders, key_of(process, membership->id, 0));
    if (holder == REUSED) {
        return;
    }
    rs_sets_unite(linker->sets, (int32_t)place, (int32_t)holder);
    linker->in_world[place] |= process->who.rank_source == RS_RANK_STATED && membership->size > 0 &&
                               membership->size == process->who.world_size;
}

void rs_cliques_find(rs_processes *processes, rs_cliques *cliques)
{
    struct linker linker = {
        .processes = processes,
        .sets = rs_sets_new(processes->count),
        .in_world = rs_alloc(processes->count, sizeof *linker.in_world),
    };
    visit_hashed_memberships(&linker, claim_seat);
    visit_hashed_memberships(&linker, link_members);
    size_t *clique_of_leader = rs_alloc(processes->count, sizeof *clique_of_leader);
    for (size_t i = 0; i < processes->count; i++) {
        size_t leader = rs_sets_root(linker.sets, (int32_t)i);
        if (leader == i) {
            clique_of_leader[i] = cliques->count;
            RS_VEC_PUSH(cliques, (struct rs_clique){.span = RS_NO_SPAN});
        }
        struct rs_clique *clique = &cliques->items[clique_of_leader[leader]];
        RS_VEC_PUSH(&clique->processes, &processes->items[i]);
        rs_span_join(&clique->span, processes->items[i].span);
        clique->has_world |= linker.in_world[i];
    }
    free(clique_of_leader);
    free(linker.sets);
    free(linker.in_world);
    rs_map_free(&linker.seats);
    rs_map_free(&linker.holders);
}

void rs_cliques_free(rs_cliques *cliques)
{
    RS_VEC_FOR (clique, cliques) {
        RS_VEC_FREE(&clique->processes);
    }
    RS_VEC_FREE(cliques);
}
