/* The data of one timeline: a few steps of a few ranks round a highlight, on the common clock. */
#include "write/report/report.h"
#include "write/report/sections.h"
#include "write/report/shown_ranks.h"
#include "write/timeline/placing.h"

#include <math.h>

#define STEPS_EACH_SIDE 3
/* More than is shown, so that the operations at the edges have all their members. */
#define STEPS_LOADED_EACH_SIDE 4
#define OPS_IN_ALL_EXCERPTS 48000
#define MAX_OPS 24000
#define MAX_QUEUED_OPS 2
#define SHRINKING 0.8
/* Times are written in this unit, which is finer than any source is accurate. */
#define TICK_NS 100

/* What many operations have in common. */
struct shape {
    uint32_t comm;
    uint8_t kind;
    uint8_t state;
};

struct excerpt {
    struct rs_report *report;
    struct rs_match match;
    struct rs_placing placing;
    struct rs_shown_ranks shown;
    int64_t at_ns;
    struct rs_span span;
    RS_VEC(struct shape) shapes;
    struct rs_map shape_places;
};

struct rs_span rs_report_reach(const struct rs_report *report, const struct rs_highlight *highlight)
{
    return rs_span_round(highlight->at_ns, STEPS_LOADED_EACH_SIDE * (double)report->step_ns);
}

static const struct rs_rank *rank_at(const struct excerpt *excerpt, int32_t slot)
{
    return excerpt->match.job->ranks.items[slot];
}

static bool is_within(struct rs_span span, struct rs_span placed)
{
    return placed.last_ns >= span.first_ns && placed.first_ns <= span.last_ns;
}

static size_t count_within(const struct excerpt *excerpt, struct rs_span span)
{
    size_t count = 0;
    for (size_t i = 0; i < excerpt->shown.count; i++) {
        int32_t slot = excerpt->shown.slots[i];
        for (size_t op = 0; op < rank_at(excerpt, slot)->ops.count; op++) {
            count += is_within(span, rs_placed_span(&excerpt->placing, slot, op));
        }
    }
    return count;
}

/* Up to the last thing that happened: an unfinished operation counts only by its start. */
static struct rs_span active_span(const struct excerpt *excerpt)
{
    struct rs_span span = RS_NO_SPAN;
    for (size_t i = 0; i < excerpt->shown.count; i++) {
        int32_t slot = excerpt->shown.slots[i];
        const struct rs_rank *rank = rank_at(excerpt, slot);
        for (size_t op = 0; op < rank->ops.count; op++) {
            struct rs_span placed = rs_placed_span(&excerpt->placing, slot, op);
            rs_span_cover(&span, placed.first_ns);
            rs_span_cover(&span, rank->ops.items[op].state == RS_STATE_DONE ? placed.last_ns : RS_NO_TIME);
        }
    }
    return span;
}

static size_t op_budget(const struct rs_report *report)
{
    return RS_MIN(MAX_OPS, OPS_IN_ALL_EXCERPTS / report->highlights.count);
}

static void choose_span(struct excerpt *excerpt, const struct rs_highlight *highlight, struct rs_span active)
{
    int64_t at_ns = highlight->at_ns != RS_NO_TIME ? highlight->at_ns : active.first_ns;
    excerpt->at_ns = RS_MIN(RS_MAX(at_ns, active.first_ns), active.last_ns);
    double reach_ns = STEPS_EACH_SIDE * (double)excerpt->report->step_ns;
    reach_ns = highlight->at_ns != RS_NO_TIME ? reach_ns : (double)active.last_ns - (double)active.first_ns;
    do {
        struct rs_span span = rs_span_round(excerpt->at_ns, reach_ns);
        excerpt->span = (struct rs_span){RS_MAX(span.first_ns, active.first_ns), RS_MIN(span.last_ns, active.last_ns)};
        reach_ns *= SHRINKING;
    } while (reach_ns > RS_US && count_within(excerpt, excerpt->span) > op_budget(excerpt->report));
}

static int64_t shape_of(struct excerpt *excerpt, const struct rs_rank *rank, const struct rs_op *op)
{
    struct shape shape = {rs_op_comm(rank, op), op->kind, op->state};
    struct rs_key key = {shape.comm, (uint64_t)shape.kind << 8 | shape.state};
    int64_t place = *rs_map_put(&excerpt->shape_places, key, (int64_t)excerpt->shapes.count);
    if ((size_t)place == excerpt->shapes.count) {
        RS_VEC_PUSH(&excerpt->shapes, shape);
    }
    return place;
}

static double ticks_of(const struct excerpt *excerpt, int64_t ns)
{
    const struct rs_report *report = excerpt->report;
    return round((rs_report_time(report, ns) - rs_report_time(report, excerpt->span.first_ns)) / TICK_NS);
}

/* The start is written as its distance from the one before, which takes fewer digits. */
static void put_op(struct excerpt *excerpt, int32_t slot, size_t place, double *last_start)
{
    struct rs_json_writer *json = &excerpt->report->json;
    const struct rs_rank *rank = rank_at(excerpt, slot);
    const struct rs_op *op = &rank->ops.items[place];
    const struct rs_instance *instance = rs_match_instance(&excerpt->match, slot, place);
    struct rs_span placed = rs_placed_span(&excerpt->placing, slot, place);
    int32_t last_slot = instance != NULL ? rs_instance_last(&excerpt->match, instance) : RS_UNKNOWN;
    int64_t wait_ns = rs_match_wait(&excerpt->match, slot, place);
    double start = ticks_of(excerpt, placed.first_ns);
    rs_json_put_whole(json, NULL, start - *last_start);
    rs_json_put_whole(json, NULL, ticks_of(excerpt, placed.last_ns) - start);
    rs_json_put_int(json, NULL, wait_ns == RS_UNKNOWN ? RS_UNKNOWN : wait_ns / TICK_NS);
    rs_json_put_int(json, NULL, shape_of(excerpt, rank, op));
    rs_json_put_int(json, NULL, op->bytes);
    rs_json_put_int(json, NULL, op->seq);
    rs_json_put_int(json, NULL, last_slot == RS_UNKNOWN ? RS_UNKNOWN : rank_at(excerpt, last_slot)->who.rank);
    *last_start = start;
}

static void put_gaps(struct excerpt *excerpt, int32_t slot)
{
    struct rs_json_writer *json = &excerpt->report->json;
    rs_json_begin_array(json, "gaps");
    RS_VEC_FOR (gap, &rank_at(excerpt, slot)->gaps) {
        struct rs_span placed = rs_place(&excerpt->placing, slot, gap->from_ns, gap->to_ns);
        if (is_within(excerpt->span, placed)) {
            rs_json_begin_array(json, NULL);
            rs_json_put_whole(json, NULL, ticks_of(excerpt, placed.first_ns));
            rs_json_put_whole(json, NULL, ticks_of(excerpt, placed.last_ns));
            rs_json_end_array(json);
        }
    }
    rs_json_end_array(json);
}

/* A host that runs ahead of a stuck GPU queues operations without end, so only the first few are shown. */
static void put_row(struct excerpt *excerpt, int32_t slot, size_t *room)
{
    struct rs_json_writer *json = &excerpt->report->json;
    const struct rs_rank *rank = rank_at(excerpt, slot);
    size_t queued = 0;
    double last_start = 0;
    rs_json_begin_object(json, NULL);
    rs_json_put_int(json, "rank", rs_report_rank_id(excerpt->match.job, slot));
    rs_json_begin_array(json, "ops");
    for (size_t op = 0; op < rank->ops.count && *room != 0; op++) {
        bool is_queued = rank->ops.items[op].state == RS_STATE_ENQUEUED;
        if (is_within(excerpt->span, rs_placed_span(&excerpt->placing, slot, op)) &&
            (!is_queued || queued++ < MAX_QUEUED_OPS)) {
            put_op(excerpt, slot, op, &last_start);
            --*room;
        }
    }
    rs_json_end_array(json);
    put_gaps(excerpt, slot);
    rs_json_end_object(json);
}

static void put_shapes(const struct excerpt *excerpt)
{
    struct rs_json_writer *json = &excerpt->report->json;
    const struct rs_comm *comms = excerpt->match.job->comms.items;
    rs_json_begin_array(json, "shapes");
    RS_VEC_FOR (shape, &excerpt->shapes) {
        rs_json_begin_array(json, NULL);
        rs_json_put_string(json, NULL, rs_op_kind_name(shape->kind));
        rs_json_put_string(json, NULL, shape->comm != RS_NO_COMM ? rs_comm_label(&comms[shape->comm]) : NULL);
        rs_json_put_string(json, NULL, rs_state_names[shape->state]);
        rs_json_end_array(json);
    }
    rs_json_end_array(json);
}

static void put_excerpt(struct excerpt *excerpt, const struct rs_highlight *highlight)
{
    struct rs_report *report = excerpt->report;
    struct rs_json_writer *json = &report->json;
    const struct rs_finding *finding = highlight->finding;
    size_t room = op_budget(report);
    rs_json_begin_object(json, NULL);
    rs_json_put_int_or_null(json, "finding", finding != NULL ? finding - report->diagnosis->findings.items : RS_UNKNOWN,
                            RS_UNKNOWN);
    rs_json_put_string(json, "kind", rs_highlight_kind_name(highlight->kind));
    rs_json_put_whole(json, "first_ns", rs_report_time(report, excerpt->span.first_ns));
    rs_json_put_whole(json, "last_ns", rs_report_time(report, excerpt->span.last_ns));
    rs_json_put_whole(json, "at_ns", rs_report_time(report, excerpt->at_ns));
    rs_json_put_int(json, "step_ns", report->step_ns);
    rs_json_put_int(json, "tick_ns", TICK_NS);
    rs_json_begin_array(json, "rows");
    for (size_t i = 0; i < excerpt->shown.count; i++) {
        put_row(excerpt, excerpt->shown.slots[i], &room);
    }
    rs_json_end_array(json);
    put_shapes(excerpt);
    rs_json_end_object(json);
}

void rs_report_add_excerpt(struct rs_report *report, const struct rs_highlight *highlight, const struct rs_job *job)
{
    struct excerpt excerpt = {report, .shown = rs_shown_ranks_choose(job, highlight->finding)};
    rs_match_build(&excerpt.match, job);
    rs_placing_add(&excerpt.placing, &excerpt.match);
    struct rs_span active = active_span(&excerpt);
    /* Operations with neither a time nor a duration, such as a log's, all lie at one made-up instant. */
    bool has_times = !rs_span_is_empty(report->overview->span) || active.last_ns > active.first_ns;
    if (!rs_span_is_empty(active) && has_times) {
        choose_span(&excerpt, highlight, active);
        put_excerpt(&excerpt, highlight);
    }
    RS_VEC_FREE(&excerpt.shapes);
    rs_map_free(&excerpt.shape_places);
    rs_placing_free(&excerpt.placing);
    rs_match_free(&excerpt.match);
}
