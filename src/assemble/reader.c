#include "assemble/reader.h"

#include "assemble/numbering.h"

void rs_reader_take_notes(struct rs_run_reader *reader)
{
    RS_VEC_FOR (origin, &reader->origins) {
        rs_move_notes(&(*origin)->job, &reader->job);
        RS_VEC_FOR (piece, &(*origin)->pieces) {
            if ((*piece)->trouble != NULL) {
                rs_add_note(&reader->job, RS_NOTE_DOUBT, (*piece)->trouble);
                (*piece)->trouble = NULL;
            }
        }
    }
}

static void replace_cursors(struct rs_run_reader *reader, const rs_process_list *chosen)
{
    rs_cursors old = reader->cursors;
    struct rs_map places = {0};
    RS_VEC_FOR (cursor, &old) {
        rs_map_put(&places, (struct rs_key){.low = cursor->process_id}, cursor - old.items);
    }
    reader->cursors = (rs_cursors){0};
    reader->job.ranks.count = 0;
    RS_VEC_FOR (process, chosen) {
        const int64_t *place = rs_map_find(&places, (struct rs_key){.low = (*process)->id});
        struct rs_cursor *cursor = RS_VEC_PUSH(&reader->cursors, (struct rs_cursor){(*process)->id});
        if (place != NULL) {
            *cursor = old.items[*place];
            old.items[*place] = (struct rs_cursor){0};
        }
        cursor->process = *process;
        rs_cursor_describe(cursor, reader->filling.is_live);
        RS_VEC_PUSH(&reader->job.ranks, cursor->rank);
    }
    RS_VEC_FOR (cursor, &old) {
        rs_rank_free(cursor->rank);
        rs_cursor_free(cursor);
    }
    RS_VEC_FREE(&old);
    rs_map_free(&places);
}

static void take_origin(struct rs_run_reader *reader, struct rs_origin *origin)
{
    RS_VEC_PUSH(&reader->origins, origin);
    RS_VEC_FOR (roster, &origin->job.rosters) {
        rs_job_add_roster(&reader->job, roster->id, roster->ranks.items, roster->ranks.count);
    }
}

static void take_origins(struct rs_run_reader *reader)
{
    struct rs_map seen = {0};
    reader->origins.count = 0;
    RS_VEC_FOR (cursor, &reader->cursors) {
        RS_VEC_FOR (piece, &cursor->process->pieces) {
            if (++*rs_map_put(&seen, (struct rs_key){.low = (*piece)->origin->number}, 0) == 1) {
                take_origin(reader, (*piece)->origin);
            }
        }
    }
    rs_map_free(&seen);
    rs_reader_take_notes(reader);
}

/* These say how to read their own source's operations, which may cover another stretch of the run. */
static bool goes_with_its_ops(const struct rs_kind *kind)
{
    return kind->id == RS_KIND_gap || kind->id == RS_KIND_step || kind->id == RS_KIND_compute;
}

static bool has_kind(const struct rs_cursor *cursor, const struct rs_kind *kind)
{
    size_t count = rs_records_count(&cursor->rank->records, kind);
    RS_VEC_FOR (piece, &cursor->process->pieces) {
        count += rs_records_count(&(*piece)->rank->records, kind);
    }
    return count > 0;
}

/* Each kind comes from the first source that has any, since two may tell of the same event. */
static void add_other_source(struct rs_cursor *cursor, const struct rs_process *other)
{
    rs_identity_learn(&cursor->rank->who, &other->who);
    RS_FOR_KINDS (kind) {
        if (goes_with_its_ops(kind) || has_kind(cursor, kind)) {
            continue;
        }
        RS_VEC_FOR (piece, &other->pieces) {
            for (size_t i = 0; i < rs_records_count(&(*piece)->rank->records, kind); i++) {
                rs_records_add(&cursor->rank->records, kind, rs_records_at(&(*piece)->rank->records, kind, i));
            }
        }
    }
}

void rs_reader_follow_job(struct rs_run_reader *reader)
{
    rs_cursors old = reader->cursors;
    struct rs_map places = {0};
    RS_VEC_FOR (cursor, &old) {
        rs_map_put(&places, (struct rs_key){.low = (uintptr_t)cursor->rank}, cursor - old.items);
    }
    reader->cursors = (rs_cursors){0};
    RS_VEC_FOR (rank, &reader->job.ranks) {
        RS_VEC_PUSH(&reader->cursors, old.items[*rs_map_find(&places, (struct rs_key){.low = (uintptr_t)*rank})]);
    }
    RS_VEC_FREE(&old);
    rs_map_free(&places);
}

static void seal(struct rs_run_reader *reader)
{
    rs_job_seal(&reader->job);
    rs_reader_follow_job(reader);
    if (reader->filling.is_live || reader->cursors.count == 0) {
        return;
    }
    /* The plugin reports every communicator that a rank joins, but old releases of NCCL do not tell it their sizes. */
    const struct rs_process *first = reader->cursors.items[0].process;
    if (first->origin->format->is_ours && first->who.pid != RS_UNKNOWN) {
        rs_job_infer_comm_sizes(&reader->job);
    }
}

void rs_reader_set_run(struct rs_run_reader *reader, const struct rs_run *run, const struct rs_read_options *options)
{
    struct rs_job *job = &reader->job;
    rs_process_list chosen = {0};
    rs_process_list others = {0};
    rs_run_choose_processes(run, &chosen, &others, job);
    replace_cursors(reader, &chosen);
    take_origins(reader);
    rs_records_free(&job->records);
    rs_records_append(&job->records, &run->records);
    for (size_t i = 0; !reader->filling.is_live && i < reader->cursors.count; i++) {
        rs_cursor_fill(&reader->cursors.items[i], 0, &reader->filling);
    }
    const struct rs_reader *format = run->recordings.items[0]->format->reader;
    if (format->finish != NULL) {
        format->finish(job, options);
    }
    rs_resolve_rank_collisions(job);
    seal(reader);
    RS_VEC_FOR (other, &others) {
        int32_t slot = rs_job_slot(job, (*other)->who.rank);
        if (slot != RS_UNKNOWN) {
            add_other_source(&reader->cursors.items[slot], *other);
        }
    }
    RS_VEC_FREE(&chosen);
    RS_VEC_FREE(&others);
}

static bool lacks_a_member(const struct rs_job *job)
{
    RS_VEC_FOR (comm, &job->comms) {
        for (int32_t i = 0; i < comm->size; i++) {
            if (comm->members[i].slot == RS_UNKNOWN && !rs_job_left_out(job, comm->members[i].rank)) {
                return true;
            }
        }
    }
    return false;
}

static void take_comms(struct rs_run_reader *reader)
{
    RS_VEC_FOR (cursor, &reader->cursors) {
        rs_cursor_take_comms(cursor);
    }
    seal(reader);
}

void rs_reader_select_time(struct rs_run_reader *reader, struct rs_span wanted)
{
    struct rs_source *source = reader->filling.source;
    if (source->methods->select == NULL) {
        return;
    }
    RS_VEC_FOR (cursor, &reader->cursors) {
        RS_VEC_FOR (piece, &cursor->process->pieces) {
            (*piece)->wanted = wanted;
        }
    }
    source->methods->select(source);
    do {
        take_comms(reader);
    } while (source->methods->look_earlier != NULL && lacks_a_member(&reader->job) &&
             source->methods->look_earlier(source));
}

void rs_reader_free(struct rs_run_reader *reader)
{
    RS_VEC_FOR (cursor, &reader->cursors) {
        rs_cursor_free(cursor);
    }
    RS_VEC_FREE(&reader->cursors);
    RS_VEC_FREE(&reader->origins);
    rs_job_free(&reader->job);
}
