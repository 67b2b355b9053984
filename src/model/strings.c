#include "model/strings.h"

void rs_identity_keep_strings(const struct rs_identity *who)
{
#define KEEP(member, key) rs_intern_keep(who->member);
    RS_IDENTITY_TEXTS(KEEP)
}

void rs_records_keep_strings(const struct rs_records *records)
{
    RS_FOR_KINDS (kind) {
        RS_FOR_FIELDS (field, kind) {
            for (size_t i = 0; rs_field_is_text(field) && i < rs_records_count(records, kind); i++) {
                rs_intern_keep(rs_field_text(field, rs_records_at(records, kind, i)));
            }
        }
    }
}

void rs_details_keep_strings(const struct rs_rank *rank)
{
    RS_VEC_FOR (detail, &rank->details) {
        rs_intern_keep(detail->stack);
        rs_intern_keep(detail->stream);
    }
}

void rs_rank_keep_strings(const struct rs_rank *rank)
{
    if (rank == NULL) {
        return;
    }
    rs_identity_keep_strings(&rank->who);
    rs_intern_keep(rank->path);
    RS_VEC_FOR (joined, &rank->comms) {
        rs_intern_keep(joined->membership.id);
        rs_intern_keep(joined->membership.name);
    }
    rs_details_keep_strings(rank);
    rs_records_keep_strings(&rank->records);
}

void rs_job_keep_strings(const struct rs_job *job)
{
    RS_VEC_FOR (rank, &job->ranks) {
        rs_rank_keep_strings(*rank);
    }
    /* A communicator keeps its place after its last member has left the job. */
    RS_VEC_FOR (comm, &job->comms) {
        rs_intern_keep(comm->id);
    }
    RS_VEC_FOR (roster, &job->rosters) {
        rs_intern_keep(roster->id);
    }
    RS_VEC_FOR (note, &job->notes) {
        rs_intern_keep(note->text);
    }
    rs_records_keep_strings(&job->records);
}

void rs_map_keep_strings(const struct rs_map *map)
{
    for (size_t i = 0; i < map->capacity; i++) {
        const struct rs_map_entry *entry = &map->entries[i];
        const uint64_t words[] = {entry->key.high, entry->key.low, entry->value};
        for (size_t word = 0; entry->used && word < RS_COUNT_OF(words); word++) {
            rs_intern_keep((const void *)words[word]); /* NOLINT(performance-no-int-to-ptr) */
        }
    }
}
