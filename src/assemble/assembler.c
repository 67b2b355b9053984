#include "assemble/assembler.h"

#include "assemble/job_records.h"
#include "assemble/logs.h"
#include "base/hash.h"
#include "model/strings.h"

static uint64_t hash_description(uint64_t hash, const struct rs_rank *rank)
{
#define MIX_NUMBER(member, key, unknown) hash = rs_hash_mix(hash, (uint64_t)rank->who.member);
#define MIX_TEXT(member, key) hash = rs_hash_mix(hash, (uintptr_t)rank->who.member);
    RS_IDENTITY_NUMBERS(MIX_NUMBER)
    RS_IDENTITY_TEXTS(MIX_TEXT)
    RS_VEC_FOR (joined, &rank->comms) {
        const struct rs_membership *member = &joined->membership;
        hash = rs_hash_mix(hash, (uintptr_t)member->id ^ (uintptr_t)member->name << 1);
        hash = rs_hash_mix(hash, ((uint64_t)member->rank << 32 | (uint32_t)member->size) ^ joined->finished_seq);
    }
    return rs_hash_mix(hash, rank->who.rank_source);
}

/* Operations and heartbeats do not change who ran with whom, so most looks leave the lists alone. */
static uint64_t hash_descriptions(const rs_origins *origins)
{
    uint64_t sum = 0;
    RS_VEC_FOR (origin, origins) {
        const struct rs_job *job = &(*origin)->job;
        uint64_t hash =
            rs_hash_mix(rs_hash_mix((*origin)->number, 0), job->rosters.count << 32 | job->selection.range_count);
        RS_FOR_KINDS (kind) {
            hash = rs_hash_mix(hash, rs_records_count(&job->records, kind));
        }
        RS_VEC_FOR (piece, &(*origin)->pieces) {
            hash = hash_description(rs_hash_mix(hash, (*piece)->op_count > 0), (*piece)->rank);
        }
        sum += (*origin)->pieces.count > 0 || !rs_records_are_empty(&job->records) ? hash | 1 : 0;
    }
    return sum;
}

/*
 * The last piece of a rank that is being read says how it ended, so it outlives its file or connection. So do records
 * about a job, for as long as they can be about a rank that is still known.
 */
static bool is_needed(const struct rs_origin *origin, bool may_be_of_a_run)
{
    RS_VEC_FOR (piece, &origin->pieces) {
        if ((*piece)->process_id == 0 || ((*piece)->is_wanted && ((*piece)->is_last || (*piece)->has_news))) {
            return true;
        }
    }
    bool has_more = origin->job.notes.count > 0 || (may_be_of_a_run && !rs_records_are_empty(&origin->job.records));
    return !origin->is_closed || (origin->pieces.count == 0 && has_more);
}

static void free_unneeded(struct rs_assembler *assembler)
{
    rs_origins *origins = &assembler->source->origins;
    size_t kept = 0;
    bool has_kept_a_rank = false;
    RS_VEC_FOR (origin, origins) {
        if (is_needed(*origin, has_kept_a_rank || (*origin)->number >= assembler->origins_seen)) {
            has_kept_a_rank |= (*origin)->pieces.count > 0;
            origins->items[kept++] = *origin;
        } else {
            rs_origin_clear(*origin);
            free(*origin);
        }
    }
    origins->count = kept;
    assembler->origins_seen = assembler->source->origins_seen;
}

static void free_lists(struct rs_assembler *assembler)
{
    rs_records_free(&assembler->records);
    rs_runs_free(&assembler->runs);
    rs_recordings_free(&assembler->recordings);
    rs_processes_free(&assembler->processes);
}

bool rs_assembler_update(struct rs_assembler *assembler, bool *has_changed, struct rs_error *error)
{
    rs_origins *origins = &assembler->source->origins;
    rs_join_logs(assembler->source);
    free_unneeded(assembler);
    uint64_t descriptions = hash_descriptions(origins);
    *has_changed = descriptions != assembler->descriptions;
    if (!*has_changed) {
        return true;
    }
    assembler->descriptions = descriptions;
    free_lists(assembler);
    rs_processes_gather(assembler->source, &assembler->processes, &assembler->last_process_id);
    if (!rs_recordings_find(&assembler->processes, &assembler->recordings, error)) {
        return false;
    }
    rs_runs_find(&assembler->recordings, &assembler->runs);
    rs_share_out_job_records(origins, &assembler->runs, &assembler->records);
    return true;
}

void rs_assembler_keep_strings(const struct rs_assembler *assembler)
{
    rs_source_keep_strings(assembler->source);
    RS_VEC_FOR (process, &assembler->processes) {
        rs_identity_keep_strings(&process->who);
    }
    RS_VEC_FOR (run, &assembler->runs) {
        rs_records_keep_strings(&run->records);
    }
    rs_records_keep_strings(&assembler->records);
}

void rs_assembler_free(struct rs_assembler *assembler)
{
    free_lists(assembler);
    rs_source_close(assembler->source);
}
