#include "source/duplicates.h"

#include "base/hash.h"

/* A plain .rsc file is only scanned and a packed one is read, so nothing that differs by that may count. */
static uint64_t fingerprint_of_piece(const struct rs_piece *piece)
{
    const struct rs_rank *rank = piece->rank;
    bool is_rsc = piece->origin->format->reader == &rs_reader_rsc;
    int64_t last_ns = is_rsc ? rank->alive_ns : piece->span.last_ns;
    size_t op_count = piece->op_count + (piece->in_flight != NULL ? piece->in_flight->ops.count : 0);
    const int64_t facts[] = {
        rank->who.rank,           rank->who.pid,
        (intptr_t)rank->who.host, (intptr_t)rank->who.job,
        rank->who.attempt,        rank->who.began_ns,
        rank->who.device,         rank->segment,
        piece->span.first_ns,     last_ns,
        (int64_t)op_count,
    };
    uint64_t hash = rs_hash_bytes(facts, sizeof facts);
    RS_VEC_FOR (joined, &rank->comms) {
        hash = rs_hash_mix(rs_hash_mix(hash, (uintptr_t)joined->membership.id), joined->membership.rank);
    }
    for (size_t i = 0; !is_rsc && i < rank->ops.count; i++) {
        hash = rs_hash_mix(rs_hash_mix(hash, rank->ops.items[i].end_ns), rank->ops.items[i].seq);
    }
    return hash;
}

void rs_drop_copies(const rs_open_files *files)
{
    struct rs_map seen = {0};
    for (size_t i = 0; files->count > 1 && i < files->count; i++) {
        struct rs_open_file *file = files->items[i];
        struct rs_origin *origin = file->origin;
        if (origin->pieces.count == 0 || origin->pieces.items[0]->process_id != 0) {
            continue;
        }
        uint64_t fingerprint = 0;
        bool is_telling = false;
        RS_VEC_FOR (piece, &origin->pieces) {
            fingerprint += fingerprint_of_piece(*piece);
            is_telling |= !rs_span_is_empty((*piece)->span) || (*piece)->rank->who.rank != RS_UNKNOWN;
        }
        if (is_telling && ++*rs_map_put(&seen, (struct rs_key){(uintptr_t)origin->format, fingerprint}, 0) > 1) {
            file->is_copy = true;
            rs_file_ignore(file);
            rs_origin_clear(origin);
        }
    }
    rs_map_free(&seen);
}
