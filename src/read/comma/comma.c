#include "read/comma/comma.h"

#include "read/comma/event.h"
#include "read/comma/groups.h"
#include "read/json_lines.h"
#include "read/rank_inference.h"

static void add_event(struct rs_rank *rank, struct rs_comma_event *event, rs_comma_members *members)
{
    struct rs_op *op = &event->op;
    op->comm = rs_rank_join(rank, &event->comm);
    if (event->children.count > 0) {
        op->detail = rs_rank_add_detail(rank, &(struct rs_detail){event->children.items, event->children.count});
    }
    if (event->has_parent && rs_kind_has_peer(op->kind)) {
        RS_VEC_PUSH(members, (struct rs_comma_member){rank, event->parent, op->comm, rank->ops.count});
    }
    RS_VEC_PUSH(&rank->ops, *op);
}

static bool read_events(struct rs_document *document, struct rs_error *error)
{
    const struct rs_identity process = rs_blank_identity();
    struct rs_rank_inference inference = {0};
    struct rs_comma_event event = {0};
    rs_comma_members members = {0};
    struct rs_json json;
    rs_json_open(&json, document->input);
    while (rs_json_next_record(&json)) {
        rs_comma_read_event(&json, &event);
        if (!rs_json_failed(&json) && event.is_op) {
            add_event(rs_infer_rank(&inference, document->job, &process, &event.comm), &event, &members);
        }
    }
    rs_comma_fold_groups(&members);
    rs_rank_inference_finish(&inference, document->job);
    RS_VEC_FREE(&members);
    RS_VEC_FREE(&event.children);
    return rs_finish_json_lines(&json, document, error);
}

static bool names_an_unseen_peer(const struct rs_job *job, const struct rs_rank *rank)
{
    RS_VEC_FOR (op, &rank->ops) {
        struct rs_detail detail = rs_op_detail(rank, op);
        int32_t highest = op->peer;
        for (size_t i = 0; i < detail.child_count; i++) {
            highest = RS_MAX(highest, detail.children[i].peer);
        }
        if (rs_op_comm(rank, op) != RS_NO_COMM && highest >= job->comms.items[rs_op_comm(rank, op)].size) {
            return true;
        }
    }
    return false;
}

/* CoMMA gives no rank counts, and the sizes and bandwidths of some collectives depend on them. */
static void count_members(struct rs_job *job, const struct rs_read_options *options RS_UNUSED)
{
    rs_job_seal(job);
    bool complete = job->ranks.count > 1 && job->ranks.count == (size_t)job->world_size;
    for (size_t slot = 0; complete && slot < job->ranks.count; slot++) {
        complete = !names_an_unseen_peer(job, job->ranks.items[slot]);
    }
    if (complete) {
        rs_job_infer_comm_sizes(job);
        rs_job_note(job, RS_NOTE_INFO,
                    "CoMMA gives no rank counts; each communicator is taken to have the members seen");
    } else {
        rs_job_note(job, RS_NOTE_DOUBT, "CoMMA gives no rank counts, and the files of some ranks seem to be missing");
    }
}

static bool is_event(struct rs_json *json)
{
    bool has_comm = false;
    bool has_category = false;
    RS_JSON_FOR_KEYS (key, json) {
        has_comm |= RS_JSON_IS(key, "comm_hash");
        has_category |= RS_JSON_IS(key, "cat");
    }
    return has_comm && has_category;
}

static bool recognises_events(const char *head, size_t length)
{
    return rs_some_json_line(head, length, is_event);
}

const struct rs_reader rs_reader_comma = {
    .name = "comma", .recognises = recognises_events, .read = read_events, .finish = count_members};
