#include "assemble/connected.h"

#include "base/sets.h"
#include "base/text.h"

/* Shorter ids, such as PyTorch's "0" and "1", come again in every run. */
#define LEAST_HASH_DIGITS 8
#define REUSED (-1)

struct linker {
    rs_processes *processes;
    int32_t *parents;      /* of the processes */
    bool *in_world;        /* by process */
    struct rs_map members; /* a place in a communicator to the process that holds it */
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

static struct rs_key key_of(const struct rs_process *process, const char *id, int32_t comm_rank)
{
    return (struct rs_key){(uintptr_t)id, (uint64_t)(process->origin->format - rs_formats) << 32 | (uint32_t)comm_rank};
}

static void claim_place(struct linker *linker, size_t place, const struct rs_membership *membership)
{
    const struct rs_process *process = &linker->processes->items[place];
    int32_t comm_rank = membership->rank != RS_UNKNOWN ? membership->rank : process->who.rank;
    int64_t *holder = rs_map_put(&linker->holders, key_of(process, membership->id, 0), (int64_t)place);
    if (*rs_map_put(&linker->members, key_of(process, membership->id, comm_rank), (int64_t)place) != (int64_t)place) {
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
    rs_sets_unite(linker->parents, (int32_t)place, (int32_t)holder);
    linker->in_world[place] |= process->who.rank_source == RS_RANK_STATED && membership->size > 0 &&
                               membership->size == process->who.world_size;
}

void rs_find_connected(rs_processes *processes, rs_connected_sets *sets)
{
    struct linker linker = {
        .processes = processes,
        .parents = rs_sets_new(processes->count),
        .in_world = rs_alloc(processes->count, sizeof *linker.in_world),
    };
    visit_hashed_memberships(&linker, claim_place);
    visit_hashed_memberships(&linker, link_members);
    size_t *set_of_root = rs_alloc(processes->count, sizeof *set_of_root);
    for (size_t i = 0; i < processes->count; i++) {
        size_t root = rs_sets_root(linker.parents, (int32_t)i);
        if (root == i) {
            set_of_root[i] = sets->count;
            RS_VEC_PUSH(sets, (struct rs_connected_set){.span = RS_NO_SPAN});
        }
        struct rs_connected_set *set = &sets->items[set_of_root[root]];
        RS_VEC_PUSH(&set->processes, &processes->items[i]);
        rs_span_join(&set->span, processes->items[i].span);
        set->has_world |= linker.in_world[i];
    }
    free(set_of_root);
    free(linker.parents);
    free(linker.in_world);
    rs_map_free(&linker.members);
    rs_map_free(&linker.holders);
}

void rs_connected_sets_free(rs_connected_sets *sets)
{
    RS_VEC_FOR (set, sets) {
        RS_VEC_FREE(&set->processes);
    }
    RS_VEC_FREE(sets);
}
