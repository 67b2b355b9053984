#include "read/rsc/job_blocks.h"

#include "format/rsc/events.h"
#include "format/rsc/rows.h"

#define MAX_NOTES 32

static bool apply_roster(struct rs_job *job, struct rs_wire *wire)
{
    const char *comm_id = NULL;
    rs_roster_ranks ranks = {0};
    bool is_valid = rs_rsc_get_roster(wire, &comm_id, &ranks);
    if (is_valid) {
        rs_job_add_roster(job, comm_id, ranks.items, ranks.count);
    }
    RS_VEC_FREE(&ranks);
    return is_valid;
}

static bool apply_note(struct rs_job *job, const char *text)
{
    if (text != NULL && job->notes.count < MAX_NOTES) {
        rs_job_note(job, RS_NOTE_DOUBT, "%s", text);
    }
    return text != NULL;
}

static bool apply_selection(struct rs_job *job, const char *text)
{
    struct rs_error error;
    return text != NULL && rs_selection_parse_ranks(&job->selection, text, &error);
}

static void add_record(void *records, const struct rs_kind *kind, const void *record)
{
    rs_records_add(records, kind, record);
}

bool rs_rsc_apply_to_job(struct rs_job *job, const struct rs_block_head *head, const char *payload)
{
    struct rs_wire wire = {payload, payload + head->length};
    if (rs_kind_of_block(head->type) != NULL) {
        return rs_rsc_get_records(head, payload, add_record, &job->records);
    }
    if (head->type == RS_BLOCK_ROSTER) {
        return apply_roster(job, &wire);
    }
    return (head->type == RS_BLOCK_NOTE ? apply_note : apply_selection)(job, rs_wire_get_text(&wire));
}
