/* A canvas that writes Perfetto's TrackEvent packets. The field numbers are those of perfetto_trace.proto. */
#include "write/timeline/canvas.h"
#include "write/timeline/protobuf.h"
#include "write/timeline/timeline.h"

enum {
    TRACE_PACKET = 1
};
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_EVENT = 11,
    PACKET_TRACK = 60
};
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_PARENT = 5
};
enum {
    PROCESS_PID = 1,
    PROCESS_NAME = 6
};
enum {
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_TRACK = 11,
    EVENT_CATEGORY = 22,
    EVENT_NAME = 23,
    EVENT_FLOW = 47,
    EVENT_ENDING_FLOW = 48,
};
enum {
    ANNOTATION_INT = 4,
    ANNOTATION_DOUBLE = 5,
    ANNOTATION_TEXT = 6,
    ANNOTATION_NAME = 10
};
enum event_type {
    SLICE_BEGIN = 1,
    SLICE_END = 2
};

#define THE_SEQUENCE 1

struct perfetto {
    struct rs_canvas canvas;
    struct rs_out *out;
    struct rs_out packet;
    int64_t base_ns; /* timestamps cannot be negative */
};

/* Where the two messages that are open began. */
struct packet {
    size_t outer;
    size_t inner;
};

static struct packet begin_packet(struct rs_out *out, int content)
{
    size_t outer = rs_protobuf_begin(out, TRACE_PACKET);
    return (struct packet){outer, rs_protobuf_begin(out, content)};
}

/* A track's descriptor has RS_NO_TIME. */
static void end_packet(struct perfetto *perfetto, struct packet packet, int64_t ns)
{
    struct rs_out *out = &perfetto->packet;
    rs_protobuf_end(out, packet.inner);
    if (ns != RS_NO_TIME) {
        rs_protobuf_put_int(out, PACKET_TIMESTAMP, ns - perfetto->base_ns);
    }
    rs_protobuf_put_int(out, PACKET_SEQUENCE_ID, THE_SEQUENCE);
    rs_protobuf_end(out, packet.outer);
    rs_put_bytes(perfetto->out, out->data, out->length);
    out->length = 0;
}

static uint64_t uuid_of(struct rs_track_id id)
{
    return (uint64_t)id.track << 1 | 1;
}

static uint64_t uuid_of_process(int32_t process)
{
    return (uint64_t)(process + 1) << 1;
}

static void begin(struct rs_canvas *canvas, int64_t origin_ns)
{
    ((struct perfetto *)canvas)->base_ns = RS_MIN(origin_ns, 0);
}

static void add_process(struct rs_canvas *canvas, int32_t process, const char *name)
{
    struct perfetto *perfetto = (struct perfetto *)canvas;
    struct rs_out *out = &perfetto->packet;
    struct packet packet = begin_packet(out, PACKET_TRACK);
    rs_protobuf_put_int(out, TRACK_UUID, uuid_of_process(process));
    size_t descriptor = rs_protobuf_begin(out, TRACK_PROCESS);
    rs_protobuf_put_int(out, PROCESS_PID, process + 1); /* Perfetto takes 0 for the kernel's idle task */
    rs_protobuf_put_text(out, PROCESS_NAME, name);
    rs_protobuf_end(out, descriptor);
    end_packet(perfetto, packet, RS_NO_TIME);
}

static void add_track(struct rs_canvas *canvas, struct rs_track_id id, const char *name)
{
    struct perfetto *perfetto = (struct perfetto *)canvas;
    struct rs_out *out = &perfetto->packet;
    struct packet packet = begin_packet(out, PACKET_TRACK);
    rs_protobuf_put_int(out, TRACK_UUID, uuid_of(id));
    rs_protobuf_put_int(out, TRACK_PARENT, uuid_of_process(id.process));
    rs_protobuf_put_text(out, TRACK_NAME, name);
    end_packet(perfetto, packet, RS_NO_TIME);
}

static void put_annotation(struct rs_out *out, const struct rs_argument *argument)
{
    size_t annotation = rs_protobuf_begin(out, EVENT_ANNOTATION);
    rs_protobuf_put_text(out, ANNOTATION_NAME, argument->key);
    if (argument->type == RS_FIELD_TYPE_INT) {
        rs_protobuf_put_int(out, ANNOTATION_INT, argument->value.integer);
    } else if (argument->type == RS_FIELD_TYPE_DECIMAL) {
        rs_protobuf_put_double(out, ANNOTATION_DOUBLE, argument->value.decimal);
    } else {
        rs_protobuf_put_text(out, ANNOTATION_TEXT, argument->value.text);
    }
    rs_protobuf_end(out, annotation);
}

/* An arrow can end only at an event, and must end after it began, so one that is late waits for the slice's end. */
static struct packet begin_event(struct rs_out *out, const struct rs_track_slice *slice, enum event_type type)
{
    struct packet packet = begin_packet(out, PACKET_EVENT);
    rs_protobuf_put_int(out, EVENT_TYPE, type);
    rs_protobuf_put_int(out, EVENT_TRACK, uuid_of(slice->on));
    for (size_t i = 0; i < slice->arrival_count; i++) {
        if ((slice->arrivals[i].ns > slice->start_ns) == (type == SLICE_END)) {
            rs_protobuf_put_fixed64(out, EVENT_ENDING_FLOW, slice->arrivals[i].id);
        }
    }
    return packet;
}

static void open_slice(struct rs_canvas *canvas, const struct rs_track_slice *slice)
{
    struct perfetto *perfetto = (struct perfetto *)canvas;
    struct rs_out *out = &perfetto->packet;
    struct packet packet = begin_event(out, slice, SLICE_BEGIN);
    rs_protobuf_put_text(out, EVENT_NAME, slice->name);
    rs_protobuf_put_text(out, EVENT_CATEGORY, slice->category);
    for (size_t i = 0; i < slice->argument_count; i++) {
        put_annotation(out, &slice->arguments[i]);
    }
    for (size_t i = 0; i < slice->departure_count; i++) {
        rs_protobuf_put_fixed64(out, EVENT_FLOW, slice->departures[i].id);
    }
    end_packet(perfetto, packet, slice->start_ns);
}

static void close_slice(struct rs_canvas *canvas, const struct rs_track_slice *slice)
{
    struct perfetto *perfetto = (struct perfetto *)canvas;
    end_packet(perfetto, begin_event(&perfetto->packet, slice, SLICE_END), slice->end_ns);
}

static void finish(struct rs_canvas *canvas)
{
    struct perfetto *perfetto = (struct perfetto *)canvas;
    perfetto->out->error = perfetto->out->error != 0 ? perfetto->out->error : perfetto->packet.error;
    rs_out_free(&perfetto->packet);
    free(perfetto);
}

struct rs_canvas *rs_perfetto_canvas(struct rs_out *out)
{
    struct perfetto *perfetto = rs_alloc(1, sizeof *perfetto);
    *perfetto = (struct perfetto){{begin, add_process, add_track, open_slice, close_slice, finish}, out};
    return &perfetto->canvas;
}
