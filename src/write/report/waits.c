/* The data of who waits for whom: each operation that ranks are stuck in, and where all of its members stand. */
#include "analyse/hang/waits.h"
#include "base/intern.h"
#include "base/units.h"
#include "write/report/sections.h"

#define MAX_BLOCKED_OPS 2000
#define MAX_PARTICIPANTS 100000

/* Members that stand alike. */
struct party {
    const char *state;
    const char *call; /* only where the members disagree on it */
    RS_VEC(int32_t) ranks;
    int64_t count; /* also of those whose ranks are unknown */
};

static const char *state_of(const struct rs_participant *participant)
{
    if (rs_participant_has_arrived(participant)) {
        return "waiting";
    }
    if (rs_participant_holds_up(participant)) {
        return participant->progress == RS_PROGRESS_ABSENT ? "absent" : "queued";
    }
    if (participant->progress == RS_PROGRESS_FINISHED) {
        return "finished";
    }
    return participant->progress == RS_PROGRESS_LEFT_OUT ? "left_out" : "unknown";
}

static const char *call_of(const struct rs_blocked_op *blocked, const struct rs_participant *participant)
{
    if (!blocked->is_mismatched || participant->call == NULL) {
        return NULL;
    }
    const struct rs_op *op = participant->call->op;
    const char *dtype = rs_name_text(RS_NAMES_DTYPE, op->dtype);
    const char *call = rs_op_kind_name(rs_participant_kind(blocked, participant));
    if (participant->call->bytes != RS_UNKNOWN) {
        call = rs_intern_format("%s, %s B", call, rs_show_count(participant->call->bytes).text);
    }
    if (dtype != NULL) {
        call = rs_intern_format("%s, %s", call, dtype);
    }
    return rs_kind_has_root(op->kind) && op->root != RS_UNKNOWN ? rs_intern_format("%s, root %d", call, op->root)
                                                                : call;
}

static void put_party(struct rs_json_writer *json, const struct party *party)
{
    rs_json_begin_object(json, NULL);
    rs_json_put_string(json, "state", party->state);
    rs_json_put_string(json, "call", party->call);
    rs_json_put_int(json, "count", party->count);
    rs_json_put_ints(json, "ranks", party->ranks.items, party->ranks.count);
    rs_json_end_object(json);
}

static void put_parties(struct rs_json_writer *json, const struct rs_blocked_op *blocked)
{
    RS_VEC(struct party) parties = {0};
    struct rs_map places = {0};
    RS_VEC_FOR (participant, &blocked->participants) {
        struct party party = {state_of(participant), call_of(blocked, participant)};
        struct rs_key key = {(uintptr_t)party.state, (uintptr_t)party.call};
        size_t place = (size_t)*rs_map_put(&places, key, (int64_t)parties.count);
        if (place == parties.count) {
            RS_VEC_PUSH(&parties, party);
        }
        parties.items[place].count++;
        if (participant->who.rank != RS_UNKNOWN) {
            RS_VEC_PUSH(&parties.items[place].ranks, participant->who.rank);
        }
    }
    rs_json_begin_array(json, "parties");
    RS_VEC_FOR (party, &parties) {
        put_party(json, party);
        RS_VEC_FREE(&party->ranks);
    }
    rs_json_end_array(json);
    rs_map_free(&places);
    RS_VEC_FREE(&parties);
}

static void put_blocked_op(struct rs_report *report, const struct rs_blocked_op *blocked)
{
    struct rs_json_writer *json = &report->json;
    rs_json_begin_object(json, NULL);
    rs_json_put_string(json, "op", rs_op_kind_name(rs_participant_kind(blocked, rs_blocked_op_waiter(blocked))));
    rs_json_put_int_or_null(json, "seq", blocked->call->seq, RS_UNKNOWN);
    rs_json_put_string(json, "comm", rs_comm_label(&report->job->comms.items[blocked->queue->comm]));
    rs_json_put_bool(json, "disputed", blocked->is_mismatched);
    put_parties(json, blocked);
    rs_json_end_object(json);
}

/* Calls that every member has queued behind something else explain nothing. */
static bool is_worth_showing(const struct rs_blocked_op *blocked)
{
    return blocked->is_mismatched || rs_blocked_op_count_if(blocked, rs_participant_has_arrived) > 0;
}

static void put_blocked_ops(struct rs_report *report)
{
    struct rs_match match;
    struct rs_waits waits = {0};
    rs_match_build(&match, report->job);
    rs_waits_build(&waits, &match, report->options->hang_after_ns);
    size_t participants = 0;
    size_t written = 0;
    RS_VEC_FOR (blocked, &waits.blocked_ops) {
        if (is_worth_showing(blocked) && written++ < MAX_BLOCKED_OPS && participants < MAX_PARTICIPANTS) {
            put_blocked_op(report, blocked);
            participants += blocked->participants.count;
        }
    }
    rs_waits_free(&waits);
    rs_match_free(&match);
}

void rs_report_put_waits(struct rs_report *report)
{
    rs_json_begin_array(&report->json, "blocked_ops");
    if (report->diagnosis->verdict > RS_VERDICT_SLOW) {
        put_blocked_ops(report);
    }
    rs_json_end_array(&report->json);
}
