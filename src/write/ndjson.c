#include "write/ndjson.h"

#include "format/ndjson.h"

static void put_text_record(struct rs_out *out, const char *type, const char *text)
{
    struct rs_json_writer json = rs_ndjson_begin(out, type);
    rs_json_put_string(&json, "text", text);
    rs_ndjson_end(&json);
}

static void put_roster(struct rs_out *out, const struct rs_roster *roster)
{
    struct rs_json_writer json = rs_ndjson_begin(out, "roster");
    rs_json_put_string(&json, "comm", roster->id);
    rs_json_begin_array(&json, "ranks");
    RS_VEC_FOR (rank, &roster->ranks) {
        rs_json_put_int_or_null(&json, NULL, *rank, RS_UNKNOWN);
    }
    rs_json_end_array(&json);
    rs_ndjson_end(&json);
}

static void put_records(struct rs_out *out, const struct rs_identity *who, const struct rs_records *records)
{
    RS_FOR_KINDS (kind) {
        for (size_t i = 0; i < rs_records_count(records, kind); i++) {
            rs_ndjson_put_record(out, who, kind, rs_records_at(records, kind, i));
        }
    }
}

/* What a reader needs so that it trusts the records no more than we did. */
static void put_job(struct rs_out *out, const struct rs_job *job)
{
    put_records(out, NULL, &job->records);
    RS_VEC_FOR (roster, &job->rosters) {
        put_roster(out, roster);
    }
    RS_VEC_FOR (note, &job->notes) {
        if (note->kind == RS_NOTE_DOUBT) {
            put_text_record(out, "note", note->text);
        }
    }
    if (job->selection.range_count > 0) {
        put_text_record(out, "selection", rs_selection_show_ranks(&job->selection));
    }
}

static void put_finished_seq(struct rs_out *out, const struct rs_rank *rank, const struct rs_rank_comm *joined)
{
    struct rs_json_writer json = rs_ndjson_begin(out, "comm");
    rs_json_put_int_or_null(&json, "rank", rank->who.rank, RS_UNKNOWN);
    rs_json_put_string(&json, "comm", joined->membership.id);
    rs_json_put_int(&json, "finished_seq", joined->finished_seq);
    rs_ndjson_end(&json);
}

static void put_description(struct rs_out *out, const struct rs_rank *rank)
{
    rs_ndjson_put_identity(out, &rank->who);
    RS_VEC_FOR (joined, &rank->comms) {
        rs_ndjson_put_membership(out, &rank->who, &joined->membership);
        if (joined->finished_seq != RS_UNKNOWN) {
            put_finished_seq(out, rank, joined);
        }
    }
}

static void put_ending(struct rs_out *out, const struct rs_rank *rank)
{
    put_records(out, &rank->who, &rank->records);
    if (rank->alive_ns != RS_NO_TIME) {
        rs_ndjson_put_alive(out, &rank->who, rank->alive_ns);
    }
    if (rank->exit_ns != RS_NO_TIME) {
        rs_ndjson_put_exit(out, &rank->who, rank->exit_ns);
    }
}

void rs_write_ndjson(struct rs_out *out, const struct rs_job *job)
{
    for (size_t slot = 0; slot < job->ranks.count && out->error == 0; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        /* Only its description says whose the records of a rank with no number are. */
        if (job->window == 0 || rank->who.rank == RS_UNKNOWN) {
            put_description(out, rank);
        }
        RS_VEC_FOR (op, &rank->ops) {
            struct rs_detail detail = rs_op_detail(rank, op);
            rs_ndjson_put_op(out, &(struct rs_op_record){&rank->who, rs_op_membership(rank, op), op, &detail});
        }
        if (!job->more_windows) {
            put_ending(out, rank);
        }
    }
    if (!job->more_windows) {
        put_job(out, job);
    }
}
