/* The verdict for programs: the JSON of `why --json`. */
#include "base/map.h"
#include "write/gpu.h"
#include "write/stacks.h"
#include "write/verdict.h"

#define SCHEMA 1
#define DECIMALS 4

static void put_evidence(struct rs_json_writer *json, const struct rs_finding *finding)
{
    rs_json_begin_object(json, "evidence");
    RS_VEC_FOR (fact, &finding->facts) {
        switch (fact->type) {
        case RS_FACT_INT:
            rs_json_put_int(json, fact->key, fact->integer);
            break;
        case RS_FACT_DECIMAL:
            rs_json_put_decimal(json, fact->key, fact->decimal, DECIMALS);
            break;
        case RS_FACT_TEXT:
            rs_json_put_string(json, fact->key, fact->text);
            break;
        }
    }
    rs_json_end_object(json);
}

static void put_chain(struct rs_json_writer *json, const struct rs_finding *finding)
{
    rs_json_begin_array(json, "chain");
    RS_VEC_FOR (link, &finding->chain) {
        rs_json_begin_object(json, NULL);
        rs_json_put_int_or_null(json, "rank", link->waiter, RS_UNKNOWN);
        rs_json_put_int(json, "waiters", link->waiters);
        rs_json_put_int_or_null(json, "waits_for", link->waits_for, RS_UNKNOWN);
        rs_json_put_string(json, "comm", link->comm);
        rs_json_put_string(json, "op", rs_op_kind_name(link->kind));
        rs_json_put_int_or_null(json, "seq", link->seq, RS_UNKNOWN);
        rs_json_put_int_or_null(json, "wait_ns", link->wait_ns, RS_UNKNOWN);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
}

static void put_quotes(struct rs_json_writer *json, const struct rs_finding *finding)
{
    rs_json_begin_array(json, "quotes");
    RS_VEC_FOR (quote, &finding->quotes) {
        rs_json_begin_object(json, NULL);
        rs_json_put_string(json, "file", quote->file);
        rs_json_put_int_or_null(json, "line", quote->line, RS_UNKNOWN);
        rs_json_put_int_or_null(json, "rank", quote->rank, RS_UNKNOWN);
        rs_json_put_string(json, "text", quote->text);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
}

static void put_gpus(struct rs_json_writer *json, const struct rs_finding *finding)
{
    rs_json_begin_array(json, "gpus");
    RS_VEC_FOR (who, &finding->places) {
        rs_json_begin_object(json, NULL);
        rs_json_put_int(json, "rank", who->rank);
        rs_json_put_string(json, "host", who->host);
        rs_json_put_int_or_null(json, "device", who->device, RS_UNKNOWN);
        rs_json_put_string(json, "pci", who->gpu_pci);
        rs_json_put_string(json, "uuid", who->gpu_uuid);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
}

static void put_cause(struct rs_json_writer *json, const struct rs_cause *cause)
{
    rs_json_begin_object(json, "cause");
    rs_json_put_string(json, "kind", rs_cause_kind_name(cause->kind));
    rs_json_put_string(json, "summary", cause->summary);
    rs_json_put_frames(json, cause->stack);
    rs_json_end_object(json);
}

void rs_json_put_finding_members(struct rs_json_writer *json, const struct rs_finding *finding)
{
    rs_json_put_string(json, "kind", rs_finding_kind_name(finding->kind));
    rs_json_put_ints(json, "ranks", finding->ranks.items, finding->ranks.count);
    rs_json_put_strings(json, "hosts", finding->hosts.items, finding->hosts.count);
    rs_json_put_int_or_null(json, "lost_ns", finding->lost_ns, RS_UNKNOWN);
    rs_json_put_string(json, "summary", finding->summary);
    put_evidence(json, finding);
    rs_json_put_bool(json, "ranks_are_culprits", finding->ranks_are_culprits);
    rs_json_put_int_or_null(json, "onset_ns", finding->onset_ns, RS_NO_TIME);
    put_gpus(json, finding);
    put_chain(json, finding);
    rs_json_put_strings(json, "reasons", finding->reasons.items, finding->reasons.count);
    put_quotes(json, finding);
    rs_json_put_string(json, "stack", finding->stack);
    rs_json_put_string(json, "advice", finding->advice);
    put_cause(json, &finding->cause);
    rs_json_put_string(json, "action", rs_next_action_name(rs_finding_action(finding)));
}

static void put_coverage(struct rs_json_writer *json, const struct rs_coverage *coverage)
{
    rs_json_begin_object(json, "coverage");
    rs_json_put_int(json, "ranks_seen", coverage->ranks_seen);
    rs_json_put_int(json, "ranks_expected", coverage->ranks_expected);
    rs_json_put_int(json, "dropped", coverage->dropped);
    rs_json_put_int(json, "ops", coverage->ops);
    rs_json_put_int(json, "span_ns", coverage->span_ns);
    rs_json_begin_array(json, "notes");
    RS_VEC_FOR (note, &coverage->notes) {
        rs_json_put_string(json, NULL, note->text);
    }
    rs_json_end_array(json);
    rs_json_end_object(json);
}

static void put_steps(struct rs_json_writer *json, const struct rs_steps *steps)
{
    if (steps->count == 0) {
        rs_json_put_null(json, "steps");
        return;
    }
    rs_json_begin_object(json, "steps");
    rs_json_put_int(json, "count", steps->count);
    rs_json_put_int_or_null(json, "median_ns", steps->median_ns, 0);
    rs_json_put_string(json, "source", steps->are_marked ? "marks" : "inferred");
    rs_json_end_object(json);
}

static void put_budget(struct rs_json_writer *json, const struct rs_budget *budget)
{
    rs_json_begin_object(json, "budget");
    rs_json_put_int(json, "total_ns", budget->total_ns);
    rs_json_put_int(json, "work_ns", budget->work_ns);
    rs_json_put_int(json, "transfer_ns", budget->transfer_ns);
    rs_json_put_int(json, "waiting_ns", budget->waiting_ns);
    rs_json_put_int(json, "unknown_ns", rs_budget_unknown(budget));
    rs_json_end_object(json);
}

void rs_json_put_diagnosis_members(struct rs_json_writer *json, const struct rs_diagnosis *diagnosis)
{
    rs_json_put_int(json, "schema", SCHEMA);
    rs_json_put_string(json, "verdict", rs_verdict_name(diagnosis->verdict));
    rs_json_put_ints(json, "culprits", diagnosis->culprits.items, diagnosis->culprits.count);
    rs_json_put_ints(json, "suspects", diagnosis->suspects.items, diagnosis->suspects.count);
    rs_json_put_string(json, "action", rs_next_action_name(diagnosis->action));
    rs_json_put_decimal(json, "slowdown", diagnosis->slowdown, DECIMALS);
    rs_json_put_decimal(json, "loading_share", diagnosis->loading_share, DECIMALS);
    rs_json_put_string(json, "summary", diagnosis->summary);
    rs_json_put_string(json, "advice", diagnosis->advice);
    put_steps(json, &diagnosis->pace.steps);
    put_budget(json, &diagnosis->pace.budget);
    put_coverage(json, &diagnosis->coverage);
    rs_json_put_gpu_time(json, &diagnosis->gpu, RS_GPU_BRIEF_LIST);
    rs_json_begin_array(json, "findings");
    RS_VEC_FOR (finding, &diagnosis->findings) {
        rs_json_begin_object(json, NULL);
        rs_json_put_finding_members(json, finding);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
}

void rs_put_verdict_json(struct rs_out *out, const struct rs_diagnosis *diagnosis)
{
    struct rs_json_writer json = {.out = out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_diagnosis_members(&json, diagnosis);
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}
