#include "read/kineto/event.h"

#include "base/hash.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#define MICROSECOND_DECIMALS 3
/* Places among the inputs of c10d::send and c10d::recv_, and of c10d::alltoall_base_. */
#define PEER_INPUT 2
#define OUT_SPLITS_INPUT 3
#define IN_SPLITS_INPUT 4

/* Key and member. Older spellings follow the current one. */
#define COLLECTIVE_TEXTS(X)                           \
    X("Collective name", name)                        \
    X("dtype", dtype)                                 \
    X("Process Group Name", group)                    \
    X("Process Group ID", group)                      \
    X("Process Group Description", group_description) \
    X("Process Group Ranks", group_ranks)             \
    X("In split size", in_splits)                     \
    X("Out split size", out_splits)

#define COLLECTIVE_NUMBERS(X)            \
    X("Group size", group_size)          \
    X("Global rank start", rank_start)   \
    X("Global rank stride", rank_stride) \
    X("In msg nelems", in_elements)      \
    X("In msg size", in_elements)        \
    X("Out msg nelems", out_elements)    \
    X("Out msg size", out_elements)      \
    X("Rank", subject)                   \
    X("Src Rank", global_peer)           \
    X("Dst Rank", global_peer)           \
    X("Seq", seq)

enum rs_kineto_category rs_kineto_category(struct rs_json_text text)
{
    if (RS_JSON_IS(text, "cpu_op") || RS_JSON_IS(text, "Operator")) {
        return RS_KINETO_OPERATOR;
    }
    if (RS_JSON_IS(text, "cuda_runtime") || RS_JSON_IS(text, "cuda_driver") || RS_JSON_IS(text, "Runtime")) {
        return RS_KINETO_RUNTIME;
    }
    if (RS_JSON_IS(text, "kernel") || RS_JSON_IS(text, "Kernel")) {
        return RS_KINETO_KERNEL;
    }
    if (RS_JSON_IS(text, "gpu_memcpy") || RS_JSON_IS(text, "gpu_memset") || RS_JSON_IS(text, "Memcpy") ||
        RS_JSON_IS(text, "Memset")) {
        return RS_KINETO_COPY;
    }
    if (RS_JSON_IS(text, "gpu_user_annotation") || RS_JSON_IS(text, "User") || RS_JSON_IS(text, "cuda_sync")) {
        return RS_KINETO_GPU_NOTE;
    }
    if (RS_JSON_IS(text, "user_annotation")) {
        return RS_KINETO_USER_ANNOTATION;
    }
    if (RS_JSON_IS(text, "python_function")) {
        return RS_KINETO_PYTHON;
    }
    return RS_JSON_IS(text, "Trace") ? RS_KINETO_WINDOW : RS_KINETO_OTHER;
}

/* A number that is not negative, bare or in quotes. */
static int64_t read_count(struct rs_json *json)
{
    int64_t value = RS_UNKNOWN;
    if (rs_json_peek(json) == RS_JSON_STRING) {
        const char *text = rs_json_c_string(json);
        return text != NULL && rs_parse_int(text, &value) && value >= 0 ? value : RS_UNKNOWN;
    }
    return rs_json_int(json, &value) && value >= 0 ? value : RS_UNKNOWN;
}

static int64_t read_id(struct rs_json *json)
{
    int64_t id = RS_UNKNOWN;
    if (rs_json_peek(json) != RS_JSON_STRING) {
        rs_json_int(json, &id);
        return id;
    }
    const char *text = rs_json_c_string(json);
    if (text != NULL && !rs_parse_int(text, &id)) {
        id = (int64_t)rs_hash_bytes(text, strlen(text)) | INT64_MIN;
    }
    return id;
}

static struct rs_kineto_number read_placed_id(struct rs_json *json)
{
    int quotes = rs_json_peek(json) == RS_JSON_STRING;
    struct rs_kineto_number number = {.span.from = rs_json_offset(json) + quotes};
    number.value = read_id(json);
    number.span.to = rs_json_offset(json) - quotes;
    return number;
}

/* Converters have been known to put times in quotes. */
static void read_time(struct rs_json *json, int64_t *ns)
{
    struct rs_json_text text;
    struct rs_json quoted;
    if (rs_json_peek(json) != RS_JSON_STRING) {
        rs_json_scaled(json, MICROSECOND_DECIMALS, ns);
    } else if (rs_json_string(json, &text)) {
        int64_t value;
        rs_json_open_text(&quoted, text.data, text.length);
        *ns = rs_json_scaled(&quoted, MICROSECOND_DECIMALS, &value) && rs_json_at_end(&quoted) ? value : *ns;
        rs_json_close(&quoted);
    }
}

static const char *read_text_or_number(struct rs_json *json)
{
    int64_t number;
    if (rs_json_peek(json) == RS_JSON_NUMBER) {
        return rs_json_int(json, &number) ? rs_intern_format("%lld", (long long)number) : NULL;
    }
    const char *text = rs_json_interned(json);
    return text != NULL && *text != '\0' ? text : NULL;
}

static const char *copy_text(struct rs_json *json, struct rs_out *copy)
{
    struct rs_json_text text = {0};
    rs_json_string(json, &text);
    copy->length = 0;
    rs_put_bytes(copy, text.data, text.length);
    return rs_out_text(copy);
}

/* The elements of a shape, or the sum over a list of shapes. Saturates at RS_MAX_BYTES. */
static int64_t read_elements(struct rs_json *json)
{
    int64_t product = 1;
    int64_t sum = RS_UNKNOWN;
    RS_JSON_FOR_ITEMS (json) {
        if (rs_json_peek(json) == RS_JSON_ARRAY) {
            sum = RS_MAX(sum, 0) + read_elements(json);
            sum = RS_MIN(sum, RS_MAX_BYTES);
        } else if (__builtin_mul_overflow(product, read_count(json), &product) || product < 0 ||
                   product > RS_MAX_BYTES) {
            product = RS_MAX_BYTES;
        }
    }
    return sum != RS_UNKNOWN ? sum : product;
}

static void read_shapes(struct rs_json *json, struct rs_kineto_inputs *inputs)
{
    bool entered = rs_json_enter_array(json);
    for (size_t place = 0; entered && rs_json_next_item(json); place++) {
        int64_t elements = read_elements(json);
        inputs->all_elements = RS_MIN(RS_MAX(inputs->all_elements, 0) + elements, RS_MAX_BYTES);
        if (place < RS_COUNT_OF(inputs->elements)) {
            inputs->elements[place] = elements;
        }
    }
}

static void read_values(struct rs_json *json, struct rs_kineto_inputs *inputs)
{
    bool entered = rs_json_enter_array(json);
    for (int place = 0; entered && rs_json_next_item(json); place++) {
        if (place == PEER_INPUT) {
            inputs->peer = read_count(json);
        } else if (place == OUT_SPLITS_INPUT) {
            inputs->out_splits = read_text_or_number(json);
        } else if (place == IN_SPLITS_INPUT) {
            inputs->in_splits = read_text_or_number(json);
        }
    }
}

static bool read_input_argument(struct rs_json *json, struct rs_json_text key, struct rs_kineto_event *event)
{
    if (RS_JSON_IS(key, "Input Dims") || RS_JSON_IS(key, "Input dims")) {
        read_shapes(json, &event->inputs);
    } else if (RS_JSON_IS(key, "Input type")) {
        if (rs_json_enter_array(json) && rs_json_next_item(json)) {
            event->inputs.type = rs_json_interned(json);
            rs_json_leave(json);
        }
    } else if (RS_JSON_IS(key, "Concrete Inputs") && (*event->name == '\0' || rs_starts_with(event->name, "c10d::"))) {
        read_values(json, &event->inputs);
    } else {
        return false;
    }
    return true;
}

static bool read_collective_argument(struct rs_json *json, struct rs_json_text key,
                                     struct rs_kineto_collective *collective)
{
#define READ_WITH(reader, name, member)    \
    if (RS_JSON_IS(key, name)) {           \
        collective->member = reader(json); \
        return true;                       \
    }
#define READ_TEXT(name, member) READ_WITH(read_text_or_number, name, member)
#define READ_NUMBER(name, member) READ_WITH(read_count, name, member)
    COLLECTIVE_TEXTS(READ_TEXT)
    COLLECTIVE_NUMBERS(READ_NUMBER)
    return false;
}

static void read_argument(struct rs_json *json, struct rs_json_text key, struct rs_kineto_texts *texts,
                          struct rs_kineto_event *event)
{
    struct rs_json_text text;
    event->has_seq |= RS_JSON_IS(key, "Seq");
    if (RS_JSON_IS(key, "External id") || RS_JSON_IS(key, "external id")) {
        event->external_id = read_count(json);
    } else if (RS_JSON_IS(key, "correlation")) {
        event->correlation = read_count(json);
    } else if (RS_JSON_IS(key, "stream")) {
        event->stream = read_count(json);
    } else if (RS_JSON_IS(key, "rank")) {
        event->merged_rank = read_count(json);
    } else if (RS_JSON_IS(key, "device")) {
        event->devices[RS_KINETO_DEVICE] = read_placed_id(json);
    } else if (RS_JSON_IS(key, "fromDevice")) {
        event->devices[RS_KINETO_FROM_DEVICE] = read_placed_id(json);
    } else if (RS_JSON_IS(key, "inDevice")) {
        event->devices[RS_KINETO_IN_DEVICE] = read_placed_id(json);
    } else if (RS_JSON_IS(key, "toDevice")) {
        event->devices[RS_KINETO_TO_DEVICE] = read_placed_id(json);
    } else if (RS_JSON_IS(key, "sort_index")) {
        event->sort_index = read_placed_id(json);
    } else if (RS_JSON_IS(key, "name") || RS_JSON_IS(key, "labels")) {
        rs_json_peek(json);
        event->label_span.from = rs_json_offset(json);
        event->label = copy_text(json, &texts->label);
        event->label_span.to = rs_json_offset(json);
    } else if (RS_JSON_IS(key, "kind")) {
        event->from_rocm = rs_json_string(json, &text) && RS_JSON_IS(text, "Dispatch Kernel");
    } else if (RS_JSON_IS(key, RS_KINETO_SEQ_INFERRED)) {
        rs_json_bool(json, &event->seq_inferred);
    } else if (!read_input_argument(json, key, event) && !read_collective_argument(json, key, &event->collective)) {
        rs_json_skip(json);
    }
}

static void read_arguments(struct rs_json *json, struct rs_kineto_texts *texts, struct rs_kineto_event *event)
{
    RS_JSON_FOR_KEYS (key, json) {
        read_argument(json, key, texts, event);
        event->last_argument_end = rs_json_offset(json);
    }
    /* An earlier guess is made again, from whatever ranks are at hand now. */
    if (event->seq_inferred) {
        event->collective.seq = RS_UNKNOWN;
    }
}

static void read_member(struct rs_json *json, struct rs_json_text key, struct rs_kineto_texts *texts,
                        struct rs_kineto_event *event)
{
    struct rs_json_text text;
    if (RS_JSON_IS(key, "ph")) {
        event->phase = (char)(rs_json_string(json, &text) && text.length == 1 ? text.data[0] : '\0');
    } else if (RS_JSON_IS(key, "cat")) {
        event->category = rs_json_string(json, &text) ? rs_kineto_category(text) : RS_KINETO_OTHER;
    } else if (RS_JSON_IS(key, "name")) {
        event->name = copy_text(json, &texts->name);
    } else if (RS_JSON_IS(key, "pid")) {
        event->pid = read_placed_id(json);
    } else if (RS_JSON_IS(key, "tid")) {
        event->tid = read_id(json);
    } else if (RS_JSON_IS(key, "ts")) {
        read_time(json, &event->start_ns);
    } else if (RS_JSON_IS(key, "dur")) {
        read_time(json, &event->duration_ns);
    } else if (RS_JSON_IS(key, "args")) {
        read_arguments(json, texts, event);
    }
}

const struct rs_kineto_event rs_kineto_blank_event = {
    .name = "",
    .pid.value = RS_UNKNOWN,
    .tid = RS_UNKNOWN,
    .start_ns = RS_NO_TIME,
    .duration_ns = RS_UNKNOWN,
    .external_id = RS_UNKNOWN,
    .correlation = RS_UNKNOWN,
    .stream = RS_UNKNOWN,
    .merged_rank = RS_UNKNOWN,
    .devices = {{RS_UNKNOWN}, {RS_UNKNOWN}, {RS_UNKNOWN}, {RS_UNKNOWN}},
    .sort_index.value = RS_UNKNOWN,
    .label = "",
    .inputs = {.all_elements = RS_UNKNOWN, .elements = {RS_UNKNOWN, RS_UNKNOWN}, .peer = RS_UNKNOWN},
    .collective = {.group_size = RS_UNKNOWN,
                   .rank_start = RS_UNKNOWN,
                   .rank_stride = RS_UNKNOWN,
                   .in_elements = RS_UNKNOWN,
                   .out_elements = RS_UNKNOWN,
                   .subject = RS_UNKNOWN,
                   .global_peer = RS_UNKNOWN,
                   .seq = RS_UNKNOWN},
};

bool rs_kineto_read_event(struct rs_json *json, struct rs_kineto_texts *texts, struct rs_kineto_event *event)
{
    struct rs_json_text key;
    *event = rs_kineto_blank_event;
    event->offset = rs_json_offset(json);
    if (!rs_json_enter_object(json)) {
        return false;
    }
    while (rs_json_next_key(json, &key)) {
        read_member(json, key, texts, event);
    }
    return !rs_json_failed(json);
}

void rs_kineto_learn(struct rs_kineto_collective *known, const struct rs_kineto_collective *news)
{
#define LEARN_TEXT(name, member) known->member = known->member != NULL ? known->member : news->member;
#define LEARN_NUMBER(name, member) known->member = known->member != RS_UNKNOWN ? known->member : news->member;
    COLLECTIVE_TEXTS(LEARN_TEXT)
    COLLECTIVE_NUMBERS(LEARN_NUMBER)
}
