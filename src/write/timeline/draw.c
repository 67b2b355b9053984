/* Lays a job out as processes, tracks, slices and arrows. */
#include "base/intern.h"
#include "base/order.h"
#include "base/out.h"
#include "write/timeline/arguments.h"
#include "write/timeline/arrows.h"
#include "write/timeline/labels.h"
#include "write/timeline/placing.h"
#include "write/timeline/rows.h"
#include "write/timeline/timeline.h"

struct rs_timeline {
    struct rs_canvas *canvas;
    struct rs_match match;
    struct rs_placing placing;
    RS_VEC(struct rs_rows) rows; /* by slot */
    struct rs_arrows arrows;
    size_t next_departure; /* places in the two lists of arrows */
    size_t next_arrival;
    RS_VEC(struct rs_arrow_end) departures;
    RS_VEC(struct rs_arrow_end) arrivals;
    struct rs_arguments arguments;

    /* The rank being drawn. */
    int32_t slot;
    const struct rs_rank *rank;
    const char **comm_tracks; /* by place in its communicators */
};

/* A child with its parent, for sorting. */
struct placed_child {
    const struct rs_op *parent;
    const struct rs_child *child;
    struct rs_span span;
};

struct placed_record {
    const char *record;
    struct rs_span span;
};

static struct rs_track_slice slice_on(struct rs_timeline *timeline, const char *track, struct rs_span span,
                                      const char *name, const char *category)
{
    return (struct rs_track_slice){
        .on = rs_row_for(&timeline->rows.items[timeline->slot], timeline->canvas, track, span),
        .name = name,
        .category = category,
        .start_ns = span.first_ns,
        .end_ns = span.last_ns,
        .arguments = timeline->arguments.items,
        .argument_count = timeline->arguments.count,
    };
}

static void close_slice(struct rs_canvas *canvas, const struct rs_track_slice *slice)
{
    if (canvas->close_slice != NULL) {
        canvas->close_slice(canvas, slice);
    }
}

static void draw_slice(struct rs_canvas *canvas, struct rs_track_slice slice)
{
    canvas->open_slice(canvas, &slice);
    close_slice(canvas, &slice);
}

static struct rs_span span_of(const struct rs_timeline *timeline, struct rs_part part)
{
    return rs_placed_span(&timeline->placing, part.slot, part.op);
}

/* Viewers drop an arrow that points back in time, as one can when a send is buffered. */
static bool points_forward(const struct rs_timeline *timeline, const struct rs_arrow *arrow)
{
    return span_of(timeline, arrow->from).first_ns < span_of(timeline, arrow->to).last_ns;
}

static bool is_at(const struct rs_timeline *timeline, struct rs_part end, size_t op)
{
    return end.slot == timeline->slot && end.op == op;
}

static void collect_arrows(struct rs_timeline *timeline, size_t op, int64_t released_ns)
{
    const rs_arrow_list *leaving = &timeline->arrows.by_source;
    const rs_arrow_list *coming = &timeline->arrows.by_target;
    timeline->departures.count = 0;
    timeline->arrivals.count = 0;
    while (timeline->next_departure < leaving->count &&
           is_at(timeline, leaving->items[timeline->next_departure].from, op)) {
        const struct rs_arrow *arrow = &leaving->items[timeline->next_departure++];
        if (points_forward(timeline, arrow)) {
            RS_VEC_PUSH(&timeline->departures,
                        (struct rs_arrow_end){arrow->id, span_of(timeline, arrow->from).first_ns});
        }
    }
    while (timeline->next_arrival < coming->count && is_at(timeline, coming->items[timeline->next_arrival].to, op)) {
        const struct rs_arrow *arrow = &coming->items[timeline->next_arrival++];
        if (points_forward(timeline, arrow)) {
            int64_t ns = RS_MAX(released_ns, span_of(timeline, arrow->from).first_ns + 1);
            RS_VEC_PUSH(&timeline->arrivals, (struct rs_arrow_end){arrow->id, ns});
        }
    }
}

static void draw_split(struct rs_timeline *timeline, const struct rs_track_slice *whole, int64_t released_ns)
{
    if (released_ns > whole->start_ns) {
        draw_slice(timeline->canvas,
                   (struct rs_track_slice){whole->on, "waiting", "waiting", whole->start_ns, released_ns});
    }
    draw_slice(timeline->canvas, (struct rs_track_slice){whole->on, "transfer", "transfer", released_ns, whole->end_ns,
                                                         .arrivals = timeline->arrivals.items,
                                                         .arrival_count = timeline->arrivals.count});
}

static void draw_op(struct rs_timeline *timeline, size_t place)
{
    const struct rs_op *op = &timeline->rank->ops.items[place];
    struct rs_span span = rs_placed_span(&timeline->placing, timeline->slot, place);
    int64_t wait_ns = rs_match_wait(&timeline->match, timeline->slot, place);
    int64_t drawn_wait_ns = wait_ns < RS_LEAST_DRAWN_WAIT ? 0 : RS_MIN(wait_ns, span.last_ns - span.first_ns);
    const char *name = rs_op_kind_name(op->kind);
    bool finished = op->state == RS_STATE_DONE;
    rs_arguments_of_op(&timeline->arguments, timeline->rank, op, wait_ns);
    collect_arrows(timeline, place, span.first_ns + drawn_wait_ns);
    struct rs_track_slice slice = slice_on(
        timeline, timeline->comm_tracks[op->comm], span,
        finished ? name : rs_intern_format("%s (%s)", name, rs_state_names[op->state]), finished ? "op" : "unfinished");
    slice.departures = timeline->departures.items;
    slice.departure_count = timeline->departures.count;
    timeline->canvas->open_slice(timeline->canvas, &slice);
    if (wait_ns != RS_UNKNOWN) {
        draw_split(timeline, &slice, span.first_ns + drawn_wait_ns);
    }
    close_slice(timeline->canvas, &slice);
}

static int by_kind_then_start(const void *left, const void *right)
{
    const struct placed_child *a = left;
    const struct placed_child *b = right;
    const int orders[] = {RS_COMPARE(a->child->kind, b->child->kind), RS_COMPARE(a->span.first_ns, b->span.first_ns),
                          RS_COMPARE(a->child, b->child)};
    return RS_FIRST_ORDER(orders);
}

static void draw_child(struct rs_timeline *timeline, const struct placed_child *placed)
{
    static const char *const nouns[RS_CHILD_KINDS] = {
        [RS_CHILD_PEER] = "peer",           [RS_CHILD_CHANNEL] = "channel", [RS_CHILD_PHASE] = "phase",
        [RS_CHILD_PROXY] = "proxy",         [RS_CHILD_STEP] = "step",       [RS_CHILD_KERNEL_STEP] = "kernel step",
        [RS_CHILD_NET_EVENT] = "net event",
    };
    const struct rs_child *child = placed->child;
    const char *noun = nouns[child->kind];
    const char *name = noun;
    if (child->direction != RS_DIRECTION_NONE && child->peer != RS_UNKNOWN) {
        name = rs_intern_format("%s %d", child->direction == RS_DIRECTION_SEND ? "send to" : "recv from", child->peer);
    } else if (child->kind == RS_CHILD_CHANNEL && child->channel != RS_UNKNOWN) {
        name = rs_intern_format("channel %d", child->channel);
    }
    const char *track = rs_intern_format("%s: %s", noun, timeline->comm_tracks[placed->parent->comm]);
    rs_arguments_of_child(&timeline->arguments, placed->parent, child);
    draw_slice(timeline->canvas, slice_on(timeline, track, placed->span, name, rs_child_list_names[child->kind]));
}

static void draw_children(struct rs_timeline *timeline)
{
    const struct rs_rank *rank = timeline->rank;
    RS_VEC(struct placed_child) children = {0};
    RS_VEC_FOR (op, &rank->ops) {
        struct rs_detail detail = rs_op_detail(rank, op);
        struct rs_span parent = rs_placed_span(&timeline->placing, timeline->slot, op - rank->ops.items);
        for (size_t i = 0; i < detail.child_count; i++) {
            const struct rs_child *child = &detail.children[i];
            int64_t end_ns = child->end_ns != RS_NO_TIME ? child->end_ns : op->end_ns;
            bool has_times = child->start_ns != RS_NO_TIME || child->end_ns != RS_NO_TIME;
            struct rs_span span =
                has_times ? rs_place(&timeline->placing, timeline->slot, child->start_ns, end_ns) : parent;
            RS_VEC_PUSH(&children, (struct placed_child){op, child, span});
        }
    }
    RS_VEC_SORT(&children, by_kind_then_start);
    RS_VEC_FOR (placed, &children) {
        draw_child(timeline, placed);
    }
    RS_VEC_FREE(&children);
}

static int by_start(const void *left, const void *right)
{
    const struct placed_record *a = left;
    const struct placed_record *b = right;
    const int orders[] = {RS_COMPARE(a->span.first_ns, b->span.first_ns), RS_COMPARE(a->record, b->record)};
    return RS_FIRST_ORDER(orders);
}

static void draw_records(struct rs_timeline *timeline, const struct rs_kind *kind)
{
    const struct rs_records *records = &timeline->rank->records;
    RS_VEC(struct placed_record) ordered = {0};
    for (size_t i = 0; i < rs_records_count(records, kind); i++) {
        const char *record = rs_records_at(records, kind, i);
        struct rs_span span =
            rs_place(&timeline->placing, timeline->slot, rs_record_time(kind, record), rs_record_end(kind, record));
        RS_VEC_PUSH(&ordered, (struct placed_record){record, span});
    }
    RS_VEC_SORT(&ordered, by_start);
    timeline->arguments.count = 0;
    RS_VEC_FOR (placed, &ordered) {
        struct rs_slice_labels labels = rs_labels_of(kind, placed->record);
        /* Compute events come in millions, and their labels say all that is known of them. */
        if (kind->id != RS_KIND_compute) {
            rs_arguments_of_record(&timeline->arguments, kind, placed->record);
        }
        draw_slice(timeline->canvas, slice_on(timeline, labels.track, placed->span, labels.name, labels.category));
    }
    RS_VEC_FREE(&ordered);
}

static const char *track_of(const struct rs_membership *comm)
{
    if (comm->id == NULL) {
        return rs_intern("communication");
    }
    return comm->name != NULL ? rs_intern_format("%s [%s]", comm->name, comm->id)
                              : rs_intern_format("comm %s", comm->id);
}

static void add_process(struct rs_timeline *timeline)
{
    const struct rs_identity *who = &timeline->rank->who;
    struct rs_out name = {0};
    if (who->rank != RS_UNKNOWN) {
        rs_printf(&name, "rank %d", who->rank);
    } else {
        rs_put(&name, "unknown rank");
    }
    if (who->host != NULL) {
        rs_printf(&name, ", %s", who->host);
    }
    if (who->device != RS_UNKNOWN) {
        rs_printf(&name, ", GPU %d", who->device);
    }
    int32_t process = who->rank != RS_UNKNOWN ? who->rank : RS_MAX_RANKS + timeline->slot;
    RS_VEC_PUSH(&timeline->rows, (struct rs_rows){process});
    timeline->canvas->add_process(timeline->canvas, process, rs_out_text(&name));
    rs_out_free(&name);
}

static void draw_rank(struct rs_timeline *timeline)
{
    const struct rs_rank *rank = timeline->rank;
    timeline->comm_tracks = rs_alloc(rank->comms.count, sizeof *timeline->comm_tracks);
    for (size_t i = 0; i < rank->comms.count; i++) {
        timeline->comm_tracks[i] = track_of(&rank->comms.items[i].membership);
    }
    if (timeline->match.job->window == 0) {
        add_process(timeline);
    }
    for (size_t i = 0; i < rank->ops.count; i++) {
        draw_op(timeline, i);
    }
    draw_children(timeline);
    RS_FOR_KINDS (kind) {
        if (rs_kind_is_drawn(kind) && !timeline->match.job->more_windows) {
            draw_records(timeline, kind);
        }
    }
    free(timeline->comm_tracks);
}

struct rs_timeline *rs_timeline_new(struct rs_canvas *canvas)
{
    struct rs_timeline *timeline = rs_alloc(1, sizeof *timeline);
    timeline->canvas = canvas;
    return timeline;
}

void rs_timeline_add(struct rs_timeline *timeline, const struct rs_job *window)
{
    rs_match_build(&timeline->match, window);
    rs_placing_add(&timeline->placing, &timeline->match);
    rs_arrows_find(&timeline->arrows, &timeline->match);
    timeline->next_departure = 0;
    timeline->next_arrival = 0;
    if (window->window == 0) {
        timeline->canvas->begin(timeline->canvas, timeline->placing.whole.first_ns);
    }
    for (timeline->slot = 0; (size_t)timeline->slot < window->ranks.count; timeline->slot++) {
        timeline->rank = window->ranks.items[timeline->slot];
        draw_rank(timeline);
    }
    rs_match_free(&timeline->match);
}

void rs_timeline_finish(struct rs_timeline *timeline)
{
    if (timeline == NULL) {
        return;
    }
    timeline->canvas->finish(timeline->canvas);
    RS_VEC_FOR (rows, &timeline->rows) {
        rs_rows_free(rows);
    }
    RS_VEC_FREE(&timeline->rows);
    RS_VEC_FREE(&timeline->departures);
    RS_VEC_FREE(&timeline->arrivals);
    rs_arrows_free(&timeline->arrows);
    rs_placing_free(&timeline->placing);
    free(timeline);
}
