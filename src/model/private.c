#include "model/private.h"

#include "model/failure.h"

static void drop_private_fields(const struct rs_kind *kind, void *record)
{
    RS_FOR_FIELDS (field, kind) {
        if (field->type == RS_TYPE_PRIVATE) {
            rs_field_set_text(field, record, NULL);
        }
    }
}

static void drop_from_failure(struct rs_failure *failure)
{
    const char *gist = rs_failure_gist(failure);
    drop_private_fields(&rs_kinds[RS_KIND_failure], failure);
    failure->message = gist;
}

void rs_records_drop_text(struct rs_records *records)
{
    RS_FOR_KINDS (kind) {
        for (size_t i = 0; i < rs_records_count(records, kind); i++) {
            if (kind->id == RS_KIND_failure) {
                drop_from_failure(rs_records_at(records, kind, i));
            } else {
                drop_private_fields(kind, rs_records_at(records, kind, i));
            }
        }
    }
}

void rs_rank_drop_text(struct rs_rank *rank)
{
    rs_records_drop_text(&rank->records);
    RS_VEC_FOR (detail, &rank->details) {
        detail->stack = NULL;
    }
    RS_VEC_FOR (activity, &rank->activities) {
        bool is_named_by_pytorch = activity->kind == RS_ACTIVITY_SETUP || activity->kind == RS_ACTIVITY_FAILED_SETUP;
        activity->name = is_named_by_pytorch ? activity->name : NULL;
    }
    /* A profile's annotations are among its operators too. */
    RS_VEC_FOR (work, &rank->compute) {
        work->name = work->kind == RS_COMPUTE_OPERATOR ? NULL : work->name;
    }
}

void rs_job_drop_text(struct rs_job *job)
{
    rs_records_drop_text(&job->records);
    RS_VEC_FOR (rank, &job->ranks) {
        rs_rank_drop_text(*rank);
    }
}
