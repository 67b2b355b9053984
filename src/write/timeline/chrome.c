/* A canvas that writes the Trace Event Format, one event a line. */
#include "base/json_writer.h"
#include "write/timeline/canvas.h"
#include "write/timeline/timeline.h"

struct chrome {
    struct rs_canvas canvas;
    struct rs_out *out;
    int64_t origin_ns;
    bool has_events;
};

/* The viewer's own names for colours, which it prefers to a hash of the slice's name. */
static const struct {
    const char *category;
    const char *colour;
} colours[] = {
    {"waiting", "thread_state_iowait"},
    {"transfer", "thread_state_running"},
    {"unfinished", "terrible"},
    {"failure", "terrible"},
    {"gap", "grey"},
};

static struct rs_json_writer begin_event(struct rs_canvas *canvas, const char *phase, const char *name,
                                         struct rs_track_id on)
{
    struct chrome *chrome = (struct chrome *)canvas;
    struct rs_json_writer json = {.out = chrome->out};
    rs_put(chrome->out, chrome->has_events ? ",\n" : "\n");
    chrome->has_events = true;
    rs_json_begin_object(&json, NULL);
    rs_json_put_string(&json, "ph", phase);
    rs_json_put_string(&json, "name", name);
    rs_json_put_int(&json, "pid", on.process);
    rs_json_put_int(&json, "tid", on.track);
    return json;
}

static void put_microseconds(struct rs_json_writer *json, const char *key, int64_t ns)
{
    const char fraction[] = {'.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10), (char)('0' + ns % 10)};
    rs_json_put_int(json, key, ns / RS_US);
    rs_put_bytes(json->out, fraction, sizeof fraction);
}

/* A double cannot hold the nanoseconds of a Unix time, so times count from a base, as in PyTorch's traces. */
static void begin(struct rs_canvas *canvas, int64_t origin_ns)
{
    struct chrome *chrome = (struct chrome *)canvas;
    chrome->origin_ns = origin_ns;
    rs_printf(chrome->out, "{\"writer\":\"rankscope\",\"baseTimeNanoseconds\":%lld,\"traceEvents\":[",
              (long long)origin_ns);
}

static void put_label(struct rs_canvas *canvas, struct rs_track_id of, const char *name)
{
    bool is_process = of.track == 0;
    struct rs_json_writer json = begin_event(canvas, "M", is_process ? "process_name" : "thread_name", of);
    rs_json_begin_object(&json, "args");
    rs_json_put_string(&json, "name", name);
    rs_json_end_object(&json);
    rs_json_end_object(&json);

    json = begin_event(canvas, "M", is_process ? "process_sort_index" : "thread_sort_index", of);
    rs_json_begin_object(&json, "args");
    rs_json_put_int(&json, "sort_index", is_process ? of.process : of.track);
    rs_json_end_object(&json);
    rs_json_end_object(&json);
}

static void add_process(struct rs_canvas *canvas, int32_t process, const char *name)
{
    put_label(canvas, (struct rs_track_id){process, 0}, name);
}

static void put_arguments(struct rs_json_writer *json, const struct rs_track_slice *slice)
{
    rs_json_begin_object(json, "args");
    for (size_t i = 0; i < slice->argument_count; i++) {
        const struct rs_argument *argument = &slice->arguments[i];
        if (argument->type == RS_FIELD_TYPE_INT) {
            rs_json_put_int(json, argument->key, argument->value.integer);
        } else if (argument->type == RS_FIELD_TYPE_DECIMAL) {
            rs_json_put_decimal(json, argument->key, argument->value.decimal, RS_FIELD_DECIMALS);
        } else {
            rs_json_put_string(json, argument->key, argument->value.text);
        }
    }
    rs_json_end_object(json);
}

static void put_arrow_end(struct rs_canvas *canvas, const char *phase, struct rs_track_id on, struct rs_arrow_end end)
{
    struct rs_json_writer json = begin_event(canvas, phase, "arrived last", on);
    rs_json_put_string(&json, "cat", "arrow");
    rs_json_put_uint(&json, "id", end.id);
    put_microseconds(&json, "ts", end.ns - ((struct chrome *)canvas)->origin_ns);
    rs_json_put_string(&json, "bp", "e"); /* it belongs to the slice round it, not the next one */
    rs_json_end_object(&json);
}

static void open_slice(struct rs_canvas *canvas, const struct rs_track_slice *slice)
{
    struct rs_json_writer json = begin_event(canvas, "X", slice->name, slice->on);
    rs_json_put_string(&json, "cat", slice->category);
    put_microseconds(&json, "ts", slice->start_ns - ((struct chrome *)canvas)->origin_ns);
    put_microseconds(&json, "dur", slice->end_ns - slice->start_ns);
    for (size_t i = 0; i < RS_COUNT_OF(colours); i++) {
        if (strcmp(slice->category, colours[i].category) == 0) {
            rs_json_put_string(&json, "cname", colours[i].colour);
        }
    }
    if (slice->argument_count > 0) {
        put_arguments(&json, slice);
    }
    rs_json_end_object(&json);
    for (size_t i = 0; i < slice->departure_count; i++) {
        put_arrow_end(canvas, "s", slice->on, slice->departures[i]);
    }
    for (size_t i = 0; i < slice->arrival_count; i++) {
        put_arrow_end(canvas, "f", slice->on, slice->arrivals[i]);
    }
}

static void finish(struct rs_canvas *canvas)
{
    rs_put(((struct chrome *)canvas)->out, "\n]}\n");
    free(canvas);
}

struct rs_canvas *rs_chrome_canvas(struct rs_out *out)
{
    struct chrome *chrome = rs_alloc(1, sizeof *chrome);
    *chrome = (struct chrome){{begin, add_process, put_label, open_slice, NULL, finish}, out};
    return &chrome->canvas;
}
