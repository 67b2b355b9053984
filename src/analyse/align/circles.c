#include "analyse/align/circles.h"

#include "base/hash.h"
#include "base/intern.h"

static struct rs_circle *add_circle(struct rs_circles *circles, const char *id, int32_t size)
{
    struct rs_circle *circle = rs_alloc(1, sizeof *circle);
    circle->id = id;
    circle->size = size;
    return *RS_VEC_PUSH(&circles->all, circle);
}

/* Among equals, "0" comes before "10": PyTorch's default group is the likeliest. */
static int by_size(const void *a, const void *b)
{
    const struct rs_circle *left = *(struct rs_circle *const *)a;
    const struct rs_circle *right = *(struct rs_circle *const *)b;
    int order = RS_COMPARE(right->slots.count, left->slots.count);
    return order != 0 ? order : strverscmp(left->id, right->id);
}

static void add_listed(struct rs_circles *circles)
{
    const struct rs_job *job = circles->job;
    struct rs_map rostered = {0};
    RS_VEC_FOR (roster, &job->rosters) {
        struct rs_circle *circle = add_circle(circles, roster->id, (int32_t)roster->ranks.count);
        rs_map_put(&rostered, (struct rs_key){.low = (uintptr_t)roster->id}, true);
        RS_VEC_FOR (rank, &roster->ranks) {
            RS_VEC_PUSH(&circle->slots, rs_job_slot(job, *rank));
        }
    }
    RS_VEC_FOR (comm, &job->comms) {
        if (rs_map_find(&rostered, (struct rs_key){.low = (uintptr_t)comm->id}) == NULL) {
            struct rs_circle *circle = add_circle(circles, comm->id, comm->size_is_stated ? comm->size : RS_UNKNOWN);
            for (int32_t i = 0; i < comm->size; i++) {
                RS_VEC_PUSH(&circle->slots, comm->members[i].slot);
            }
        }
    }
    rs_map_free(&rostered);
}

struct rs_circles rs_circles_new(struct rs_job *job)
{
    struct rs_circles circles = {.job = job, .listed = rs_alloc(job->ranks.count, sizeof *circles.listed)};
    add_listed(&circles);
    RS_VEC_SORT(&circles.all, by_size);
    RS_VEC_FOR (circle, &circles.all) {
        RS_VEC_FOR (slot, &(*circle)->slots) {
            if (*slot >= 0) {
                RS_VEC_PUSH(&circles.listed[*slot],
                            (struct rs_seat){*circle, (int32_t)(slot - (*circle)->slots.items)});
            }
        }
    }
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        if (circles.listed[slot].count == 0) {
            rs_circles_world(&circles);
        }
    }
    return circles;
}

void rs_circles_free(struct rs_circles *circles)
{
    RS_VEC_FOR (circle, &circles->all) {
        RS_VEC_FREE(&(*circle)->slots);
        free(*circle);
    }
    for (size_t slot = 0; slot < circles->job->ranks.count; slot++) {
        RS_VEC_FREE(&circles->listed[slot]);
    }
    free(circles->listed);
    RS_VEC_FREE(&circles->all);
    rs_map_free(&circles->inferred);
}

/* The circle that was made under this key, or NULL, in which case the next to be added takes the key. */
static struct rs_circle *claim(struct rs_circles *circles, struct rs_key key)
{
    size_t place = (size_t)*rs_map_put(&circles->inferred, key, (int64_t)circles->all.count);
    return place < circles->all.count ? circles->all.items[place] : NULL;
}

struct rs_circle *rs_circles_world(struct rs_circles *circles)
{
    const struct rs_job *job = circles->job;
    struct rs_circle *world = claim(circles, (struct rs_key){0});
    if (world == NULL) {
        bool numbered = (*RS_VEC_LAST(&job->ranks))->who.rank != RS_UNKNOWN;
        world = add_circle(circles, rs_intern("world"), job->world_size);
        for (int32_t rank = 0; rank < (numbered ? job->world_size : (int32_t)job->ranks.count); rank++) {
            RS_VEC_PUSH(&world->slots, numbered ? rs_job_slot(job, rank) : rank);
        }
    }
    return world;
}

struct rs_circle *rs_circles_infer(struct rs_circles *circles, const int32_t *slots, size_t count)
{
    const struct rs_job *job = circles->job;
    if (count == job->ranks.count) {
        return rs_circles_world(circles);
    }
    struct rs_circle *circle = claim(circles, (struct rs_key){count, rs_hash_bytes(slots, count * sizeof *slots)});
    if (circle == NULL) {
        bool all_seen = job->ranks.count == (size_t)job->world_size;
        circle = add_circle(circles, rs_intern_format("inferred-%zu", circles->inferred.count - 1),
                            all_seen ? (int32_t)count : RS_UNKNOWN);
        for (size_t i = 0; i < count; i++) {
            RS_VEC_PUSH(&circle->slots, slots[i]);
        }
    }
    return circle;
}

int32_t rs_circle_place(const struct rs_circle *circle, int32_t slot)
{
    if ((size_t)slot < circle->slots.count && circle->slots.items[slot] == slot) {
        return slot;
    }
    RS_VEC_FOR (member, &circle->slots) {
        if (*member == slot) {
            return (int32_t)(member - circle->slots.items);
        }
    }
    return RS_UNKNOWN;
}

uint32_t rs_circle_join(struct rs_job *job, struct rs_seat seat)
{
    struct rs_membership membership = {.id = seat.circle->id, .rank = seat.place, .size = seat.circle->size};
    return rs_rank_join(job->ranks.items[seat.circle->slots.items[seat.place]], &membership);
}
