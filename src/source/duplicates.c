#include "source/duplicates.h"

#include "base/hash.h"
#include "read/kineto/kineto.h"

static uint64_t fingerprint_of_piece(const struct rs_piece *piece)
{
    const struct rs_rank *rank = piece->rank;
    const int64_t facts[] = {
        rank->who.rank,       rank->who.pid,       (intptr_t)rank->who.host, (intptr_t)rank->who.job,
        rank->who.attempt,    rank->who.began_ns,  rank->who.device,         rank->segment,
        piece->span.first_ns, piece->span.last_ns, (int64_t)piece->op_count,
    };
    uint64_t hash = rs_hash_bytes(facts, sizeof facts);
    RS_VEC_FOR (joined, &rank->comms) {
        hash = rs_hash_mix(rs_hash_mix(hash, (uintptr_t)joined->membership.id), joined->membership.rank);
    }
    RS_VEC_FOR (op, &rank->ops) {
        hash = rs_hash_mix(rs_hash_mix(hash, op->end_ns), op->seq);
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

void rs_restore_time_bases(const rs_open_files *files)
{
    struct rs_map minutes = {0};
    RS_VEC(int64_t) samples = {0};
    RS_VEC(struct rs_piece *) traces = {0};
    RS_VEC_FOR (file, files) {
        const struct rs_origin *origin = (*file)->origin;
        for (size_t i = 0; i < origin->pieces.count && origin->format->reader == &rs_reader_kineto; i++) {
            int64_t ns = (*RS_VEC_PUSH(&traces, origin->pieces.items[i]))->span.first_ns;
            if (ns != RS_NO_TIME && ++*rs_map_put(&minutes, (struct rs_key){.low = ns / RS_MINUTE}, 0) == 1) {
                RS_VEC_PUSH(&samples, ns);
            }
        }
    }
    RS_VEC_FOR (piece, &traces) {
        RS_VEC_FOR (ns, &samples) {
            if (rs_kineto_restore_base((*piece)->rank, *ns)) {
                (*piece)->span = rs_rank_op_span((*piece)->rank);
                break;
            }
        }
    }
    RS_VEC_FREE(&traces);
    RS_VEC_FREE(&samples);
    rs_map_free(&minutes);
}
