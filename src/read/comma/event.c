#include "read/comma/event.h"

#include "base/hash.h"
#include "read/json_lines.h"

/* A clock that is this near the operations' is taken to keep the same time. */
#define SAME_CLOCK RS_SECOND

struct times {
    int64_t ts_ns;
    int64_t dur_ns;
    int64_t child_start_ns;
    bool reclaimed;
};

#define NO_TIMES ((struct times){RS_NO_TIME, RS_UNKNOWN, RS_NO_TIME})

static int64_t end_of(struct times times)
{
    bool ended = times.ts_ns != RS_NO_TIME && times.dur_ns != RS_UNKNOWN && !times.reclaimed;
    return ended ? RS_MIN(times.ts_ns + times.dur_ns, RS_MAX_TIME - 1) : RS_NO_TIME;
}

/* Each of these three gives whether the key was one of its own. */

static bool read_times(struct rs_json *json, struct rs_json_text key, struct times *times)
{
    if (RS_JSON_IS(key, "ts")) {
        times->ts_ns = rs_read_time(json, RS_MICROSECONDS);
    } else if (RS_JSON_IS(key, "dur")) {
        times->dur_ns = rs_read_duration(json, RS_MICROSECONDS);
    } else if (RS_JSON_IS(key, "child_start_ts")) {
        times->child_start_ns = rs_read_time(json, RS_MICROSECONDS);
    } else if (RS_JSON_IS(key, "reclaimed")) {
        rs_json_bool(json, &times->reclaimed);
    } else {
        return false;
    }
    return true;
}

static bool read_route(struct rs_json *json, struct rs_json_text key, struct rs_child *child)
{
    bool sends = false;
    if (RS_JSON_IS(key, "peer")) {
        child->peer = rs_read_rank(json);
    } else if (RS_JSON_IS(key, "channel") || RS_JSON_IS(key, "channel_id")) {
        child->channel = rs_read_rank(json);
    } else if (!RS_JSON_IS(key, "is_send")) {
        return false;
    } else if (rs_json_bool(json, &sends)) {
        child->direction = sends ? RS_DIRECTION_SEND : RS_DIRECTION_RECV;
    }
    return true;
}

static bool read_tuning(struct rs_json *json, struct rs_json_text key, struct rs_op *op)
{
    if (RS_JSON_IS(key, "algo")) {
        op->algo = rs_name_id(RS_NAMES_ALGO, rs_json_c_string(json));
    } else if (RS_JSON_IS(key, "proto")) {
        op->proto = rs_name_id(RS_NAMES_PROTO, rs_json_c_string(json));
    } else if (RS_JSON_IS(key, "n_max_channel")) {
        int64_t channels = rs_read_amount(json, UINT16_MAX);
        op->channels = RS_MAX(channels, 0);
    } else {
        return false;
    }
    return true;
}

/* Proxy steps count microseconds; kernel steps count the GPU's nanoseconds under the same keys. */
static struct rs_child read_step(struct rs_json *json, enum rs_child_kind kind)
{
    int unit = kind == RS_CHILD_STEP ? RS_MICROSECONDS : RS_NANOSECONDS;
    struct rs_child step = rs_blank_child(kind);
    int64_t ready_ns = RS_NO_TIME;
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "step")) {
            step.index = rs_read_amount(json, INT32_MAX);
        } else if (RS_JSON_IS(key, "size")) {
            step.bytes = rs_read_amount(json, RS_MAX_BYTES);
        } else if (RS_JSON_IS(key, "start_time") || RS_JSON_IS(key, "start_gpu_clk")) {
            step.start_ns = rs_read_time(json, unit);
        } else if (RS_JSON_IS(key, "end_time") || RS_JSON_IS(key, "stop_gpu_clk")) {
            step.end_ns = rs_read_time(json, unit);
        } else if (RS_JSON_IS(key, "fifo_ready_time")) {
            ready_ns = rs_read_time(json, unit);
        } else {
            read_route(json, key, &step);
        }
    }
    if (step.start_ns != RS_NO_TIME && step.end_ns >= step.start_ns) {
        bool waited = ready_ns >= step.start_ns && ready_ns <= step.end_ns;
        step.peer_wait_ns = waited ? ready_ns - step.start_ns : RS_UNKNOWN;
        step.wire_ns = step.end_ns - (waited ? ready_ns : step.start_ns);
    }
    return step;
}

static void read_steps(struct rs_json *json, struct rs_comma_event *event, enum rs_child_kind kind)
{
    RS_JSON_FOR_ITEMS (json) {
        RS_VEC_PUSH(&event->children, read_step(json, kind));
    }
}

static void read_proxy_op(struct rs_json *json, struct rs_comma_event *event)
{
    struct rs_child proxy = rs_blank_child(RS_CHILD_PROXY);
    struct times times = NO_TIMES;
    size_t first_step = event->children.count;
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "n_steps")) {
            proxy.index = rs_read_amount(json, INT32_MAX);
        } else if (RS_JSON_IS(key, "steps")) {
            read_steps(json, event, RS_CHILD_STEP);
        } else if (!read_times(json, key, &times)) {
            read_route(json, key, &proxy);
        }
    }
    for (size_t i = first_step; i < event->children.count; i++) {
        struct rs_child *step = &event->children.items[i];
        step->peer = proxy.peer;
        step->channel = proxy.channel;
        step->direction = proxy.direction;
        if (step->bytes != RS_UNKNOWN) {
            proxy.bytes = RS_MIN(RS_MAX(proxy.bytes, 0) + step->bytes, RS_MAX_BYTES);
        }
    }
    proxy.start_ns = times.ts_ns;
    proxy.end_ns = end_of(times);
    RS_VEC_PUSH(&event->children, proxy);
}

static int64_t shifted(int64_t ns, int64_t from_ns, int64_t to_ns)
{
    return ns == RS_NO_TIME || from_ns - ns >= RS_MAX_TIME ? RS_NO_TIME
                                                           : RS_MAX(to_ns - (from_ns - ns), 1 - RS_MAX_TIME);
}

/* The last time of the children of one kind, or RS_NO_TIME. */
static int64_t last_time(const struct rs_comma_event *event, enum rs_child_kind kind)
{
    int64_t last_ns = RS_NO_TIME;
    RS_VEC_FOR (child, &event->children) {
        last_ns = child->kind == kind ? RS_MAX(last_ns, RS_MAX(child->start_ns, child->end_ns)) : last_ns;
    }
    return last_ns;
}

/*
 * Kernel steps are on the GPU's clock, and proxy steps count from the plugin's start. They are moved together, so that
 * the last of them ends at `end_ns`.
 */
static void place_steps(struct rs_comma_event *event, enum rs_child_kind kind, int64_t end_ns)
{
    int64_t last_ns = last_time(event, kind);
    end_ns = end_ns != RS_NO_TIME ? end_ns : RS_MAX(event->op.end_ns, event->op.enqueue_ns);
    if (last_ns == RS_NO_TIME || end_ns == RS_NO_TIME || llabs(last_ns - end_ns) < SAME_CLOCK) {
        return;
    }
    RS_VEC_FOR (child, &event->children) {
        if (child->kind == kind) {
            child->start_ns = shifted(child->start_ns, last_ns, end_ns);
            child->end_ns = shifted(child->end_ns, last_ns, end_ns);
        }
    }
}

/* CoMMA gives up on any operation whose end it cannot see, as within a host, so a reclaimed one is not stuck. */
static void place_op(struct rs_op *op, struct times times)
{
    op->enqueue_ns = times.ts_ns;
    op->end_ns = end_of(times);
    if (op->end_ns != RS_NO_TIME) {
        bool saw_work_begin = times.child_start_ns >= times.ts_ns && times.child_start_ns <= op->end_ns;
        op->start_ns = saw_work_begin ? times.child_start_ns : times.ts_ns;
        op->timing = saw_work_begin ? RS_TIMING_PROXY : RS_TIMING_UNSTATED;
    }
}

static void read_size(struct rs_json *json, struct rs_op *op)
{
    RS_JSON_FOR_KEYS (key, json) {
        if (RS_JSON_IS(key, "size")) {
            op->bytes = rs_read_amount(json, RS_MAX_BYTES);
        }
    }
}

static void read_parent(struct rs_json *json, struct rs_comma_event *event)
{
    struct rs_json_text text;
    if (rs_json_peek(json) != RS_JSON_STRING) {
        event->has_parent = rs_json_uint(json, &event->parent);
    } else if (rs_json_string(json, &text)) {
        event->has_parent = true;
        event->parent = rs_hash_bytes(text.data, text.length);
    }
}

static void read_member(struct rs_json *json, struct rs_json_text key, struct rs_comma_event *event, const char **name)
{
    struct rs_json_text category;
    if (RS_JSON_IS(key, "cat")) {
        event->is_op = rs_json_string(json, &category) && (RS_JSON_IS(category, "COLL") || RS_JSON_IS(category, "P2P"));
    } else if (RS_JSON_IS(key, "name")) {
        *name = rs_json_interned(json);
    } else if (RS_JSON_IS(key, "comm_hash")) {
        event->comm.id = rs_read_id(json);
    } else if (RS_JSON_IS(key, "rank")) {
        event->comm.rank = rs_read_rank(json);
    } else if (RS_JSON_IS(key, "seq_num")) {
        event->op.seq = rs_read_amount(json, RS_MAX_TIME - 1);
    } else if (RS_JSON_IS(key, "peer")) {
        event->op.peer = rs_read_rank(json);
    } else if (RS_JSON_IS(key, "parent")) {
        read_parent(json, event);
    } else if (RS_JSON_IS(key, "args")) {
        read_size(json, &event->op);
    } else if (RS_JSON_IS(key, "kernel_steps")) {
        read_steps(json, event, RS_CHILD_KERNEL_STEP);
    } else if (RS_JSON_IS(key, "proxyops")) {
        RS_JSON_FOR_ITEMS (json) {
            read_proxy_op(json, event);
        }
    }
}

void rs_comma_read_event(struct rs_json *json, struct rs_comma_event *event)
{
    *event = (struct rs_comma_event){
        .comm = {.rank = RS_UNKNOWN, .size = RS_UNKNOWN}, .op = RS_BLANK_OP, .children = event->children};
    event->children.count = 0;
    struct times times = NO_TIMES;
    const char *name = NULL;
    RS_JSON_FOR_KEYS (key, json) {
        if (!read_times(json, key, &times) && !read_tuning(json, key, &event->op)) {
            read_member(json, key, event, &name);
        }
    }
    if (event->is_op) {
        event->op.kind = rs_name_id(RS_NAMES_OP, name);
        event->op.flags |= rs_kind_counts_per_rank(event->op.kind) ? RS_FLAG_BYTES_PER_RANK : 0;
        place_op(&event->op, times);
        place_steps(event, RS_CHILD_KERNEL_STEP, event->op.end_ns);
        place_steps(event, RS_CHILD_STEP, last_time(event, RS_CHILD_PROXY));
    }
}
