/* The sampled stacks of the first finding's culprit and of its peers. */
#include "analyse/stack.h"
#include "write/report/sections.h"

#define MAX_STACKS 150
#define MAX_DEPTH 24

struct weighed {
    const struct rs_stack_count *count;
    double share; /* on the side that has more of it */
};

static int heaviest_first(const void *a, const void *b)
{
    const struct weighed *left = a;
    const struct weighed *right = b;
    return left->share != right->share ? RS_COMPARE(right->share, left->share) : RS_COMPARE(left->count, right->count);
}

/* Innermost first. Of each run of libraries' frames it keeps the call into them, and the innermost of all. */
static void put_frames(struct rs_json_writer *json, const char *stack)
{
    RS_VEC(struct rs_stack_frame) frames = {0};
    for (struct rs_stack_frame frame; rs_stack_pop(&stack, &frame);) {
        if (frames.count > 1 && rs_frame_is_in_library(&frame) && rs_frame_is_in_library(RS_VEC_LAST(&frames))) {
            frames.count--;
        }
        RS_VEC_PUSH(&frames, frame);
    }
    rs_json_begin_array(json, "frames");
    for (size_t i = 0; i < RS_MIN(frames.count, MAX_DEPTH); i++) {
        const char *text = frames.items[i].text;
        const char *slash = frames.items[i].file != NULL ? strrchr(frames.items[i].file, '/') : NULL;
        rs_json_put_string(json, NULL, slash != NULL ? text + (slash + 1 - frames.items[i].file) : text);
    }
    rs_json_end_array(json);
    RS_VEC_FREE(&frames);
}

void rs_report_put_flame(struct rs_report *report)
{
    struct rs_json_writer *json = &report->json;
    const struct rs_finding *finding = report->diagnosis->findings.items;
    if (report->diagnosis->findings.count == 0 || finding->samples.count == 0) {
        rs_json_put_null(json, "flame");
        return;
    }
    struct rs_stack_count total = {0};
    RS_VEC_FOR (count, &finding->samples) {
        total.own += count->own;
        total.peers += count->peers;
    }
    RS_VEC(struct weighed) stacks = {0};
    RS_VEC_FOR (count, &finding->samples) {
        double own = (double)count->own / (double)RS_MAX(total.own, 1);
        double peers = (double)count->peers / (double)RS_MAX(total.peers, 1);
        RS_VEC_PUSH(&stacks, (struct weighed){count, RS_MAX(own, peers)});
    }
    RS_VEC_SORT(&stacks, heaviest_first);
    rs_json_begin_object(json, "flame");
    rs_json_put_int_or_null(json, "rank", finding->sampled_rank, RS_UNKNOWN);
    rs_json_put_int(json, "own", total.own);
    rs_json_put_int(json, "peers", total.peers);
    rs_json_begin_array(json, "stacks");
    for (size_t i = 0; i < RS_MIN(stacks.count, MAX_STACKS); i++) {
        rs_json_begin_object(json, NULL);
        put_frames(json, stacks.items[i].count->stack);
        rs_json_put_int(json, "own", stacks.items[i].count->own);
        rs_json_put_int(json, "peers", stacks.items[i].count->peers);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
    rs_json_end_object(json);
    RS_VEC_FREE(&stacks);
}
