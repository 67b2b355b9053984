#include "read/rank_inference.h"

#include "base/hash.h"

struct rs_rank *rs_infer_rank(struct rs_rank_inference *inference, struct rs_job *job,
                              const struct rs_identity *process, const struct rs_membership *place)
{
    uint64_t owner = rs_hash_mix((uintptr_t)process->host, 0) + (uint64_t)process->pid;
    uint64_t comm = rs_hash_mix(owner, 0) ^ (uintptr_t)place->id;
    int64_t *slot = rs_map_put(&inference->members, (struct rs_key){comm, place->rank}, RS_UNKNOWN);
    if (*slot == RS_UNKNOWN) {
        int64_t local_rank = (*rs_map_put(&inference->claimed, (struct rs_key){.low = comm}, 0))++;
        *slot = *rs_map_put(&inference->slots, (struct rs_key){owner, local_rank}, (int64_t)job->ranks.count);
        if ((size_t)*slot == job->ranks.count) {
            struct rs_rank *rank = rs_job_add_rank(job);
            rank->who = *process;
            rank->local_rank = (int32_t)local_rank;
        }
    }
    return job->ranks.items[*slot];
}

/* Where sizes are not given, the highest place is the best guess: no subgroup gives a rank a higher one. */
static void number_rank(struct rs_rank *rank)
{
    struct rs_membership largest = {.rank = RS_UNKNOWN, .size = RS_UNKNOWN};
    RS_VEC_FOR (joined, &rank->comms) {
        const struct rs_membership *place = &joined->membership;
        if (place->size > largest.size || (place->size == largest.size && place->rank > largest.rank)) {
            largest = *place;
        }
    }
    rank->who.rank = largest.rank;
    rank->who.world_size = largest.size;
    rank->who.rank_source = RS_RANK_COMMUNICATOR;
}

void rs_rank_inference_finish(struct rs_rank_inference *inference, struct rs_job *job)
{
    RS_VEC_FOR (rank, &job->ranks) {
        number_rank(*rank);
        if ((*rank)->local_rank > 0 && (*rank)->comms.count > 1) {
            rs_job_note(job, RS_NOTE_DOUBT,
                        "a process drove several GPUs, and its log does not say which had which communicator");
        }
    }
    rs_job_note(job, RS_NOTE_INFO, "the logs give no global ranks; each is its place in its largest communicator");
    rs_map_free(&inference->members);
    rs_map_free(&inference->claimed);
    rs_map_free(&inference->slots);
}
