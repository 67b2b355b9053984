#include "analyse/align/process_groups.h"

#include "base/hash.h"
#include "base/intern.h"

static struct rs_process_group *add_group(struct rs_process_groups *groups, const char *id, int32_t size)
{
    struct rs_process_group *group = rs_alloc(1, sizeof *group);
    group->id = id;
    group->size = size;
    return *RS_VEC_PUSH(&groups->all, group);
}

/* Among equals, "0" comes before "10": PyTorch's default group is the likeliest. */
static int by_size(const void *a, const void *b)
{
    const struct rs_process_group *left = *(struct rs_process_group *const *)a;
    const struct rs_process_group *right = *(struct rs_process_group *const *)b;
    int order = RS_COMPARE(right->slots.count, left->slots.count);
    return order != 0 ? order : strverscmp(left->id, right->id);
}

static void add_listed(struct rs_process_groups *groups)
{
    const struct rs_job *job = groups->job;
    struct rs_map rostered = {0};
    RS_VEC_FOR (roster, &job->rosters) {
        struct rs_process_group *group = add_group(groups, roster->id, (int32_t)roster->ranks.count);
        rs_map_put(&rostered, (struct rs_key){.low = (uintptr_t)roster->id}, true);
        RS_VEC_FOR (rank, &roster->ranks) {
            RS_VEC_PUSH(&group->slots, rs_job_slot(job, *rank));
        }
    }
    RS_VEC_FOR (comm, &job->comms) {
        if (rs_map_find(&rostered, (struct rs_key){.low = (uintptr_t)comm->id}) == NULL) {
            struct rs_process_group *group =
                add_group(groups, comm->id, comm->size_is_stated ? comm->size : RS_UNKNOWN);
            for (int32_t i = 0; i < comm->size; i++) {
                RS_VEC_PUSH(&group->slots, comm->members[i].slot);
            }
        }
    }
    rs_map_free(&rostered);
}

struct rs_process_groups rs_process_groups_new(struct rs_job *job)
{
    struct rs_process_groups groups = {.job = job, .listed = rs_alloc(job->ranks.count, sizeof *groups.listed)};
    add_listed(&groups);
    RS_VEC_SORT(&groups.all, by_size);
    RS_VEC_FOR (group, &groups.all) {
        RS_VEC_FOR (slot, &(*group)->slots) {
            if (*slot >= 0) {
                RS_VEC_PUSH(&groups.listed[*slot],
                            (struct rs_group_member){*group, (int32_t)(slot - (*group)->slots.items)});
            }
        }
    }
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        if (groups.listed[slot].count == 0) {
            rs_process_groups_world(&groups);
        }
    }
    return groups;
}

void rs_process_groups_free(struct rs_process_groups *groups)
{
    RS_VEC_FOR (group, &groups->all) {
        RS_VEC_FREE(&(*group)->slots);
        free(*group);
    }
    for (size_t slot = 0; slot < groups->job->ranks.count; slot++) {
        RS_VEC_FREE(&groups->listed[slot]);
    }
    free(groups->listed);
    RS_VEC_FREE(&groups->all);
    rs_map_free(&groups->inferred);
}

/* The group that was made under this key, or NULL, in which case the next to be added takes the key. */
static struct rs_process_group *claim(struct rs_process_groups *groups, struct rs_key key)
{
    size_t place = (size_t)*rs_map_put(&groups->inferred, key, (int64_t)groups->all.count);
    return place < groups->all.count ? groups->all.items[place] : NULL;
}

struct rs_process_group *rs_process_groups_world(struct rs_process_groups *groups)
{
    const struct rs_job *job = groups->job;
    struct rs_process_group *world = claim(groups, (struct rs_key){0});
    if (world == NULL) {
        bool numbered = (*RS_VEC_LAST(&job->ranks))->who.rank != RS_UNKNOWN;
        world = add_group(groups, rs_intern("world"), job->world_size);
        for (int32_t rank = 0; rank < (numbered ? job->world_size : (int32_t)job->ranks.count); rank++) {
            RS_VEC_PUSH(&world->slots, numbered ? rs_job_slot(job, rank) : rank);
        }
    }
    return world;
}

struct rs_process_group *rs_process_groups_infer(struct rs_process_groups *groups, const int32_t *slots, size_t count)
{
    const struct rs_job *job = groups->job;
    if (count == job->ranks.count) {
        return rs_process_groups_world(groups);
    }
    struct rs_process_group *group = claim(groups, (struct rs_key){count, rs_hash_bytes(slots, count * sizeof *slots)});
    if (group == NULL) {
        bool all_seen = job->ranks.count == (size_t)job->world_size;
        group = add_group(groups, rs_intern_format("inferred-%zu", groups->inferred.count - 1),
                          all_seen ? (int32_t)count : RS_UNKNOWN);
        for (size_t i = 0; i < count; i++) {
            RS_VEC_PUSH(&group->slots, slots[i]);
        }
    }
    return group;
}

int32_t rs_process_group_place(const struct rs_process_group *group, int32_t slot)
{
    if ((size_t)slot < group->slots.count && group->slots.items[slot] == slot) {
        return slot;
    }
    RS_VEC_FOR (member, &group->slots) {
        if (*member == slot) {
            return (int32_t)(member - group->slots.items);
        }
    }
    return RS_UNKNOWN;
}

uint32_t rs_process_group_join(struct rs_job *job, struct rs_group_member member)
{
    struct rs_membership membership = {.id = member.group->id, .rank = member.place, .size = member.group->size};
    return rs_rank_join(job->ranks.items[member.group->slots.items[member.place]], &membership);
}
