#include "format/ndjson.h"

static void put_known_int(struct rs_json_writer *json, const char *key, int64_t value, int64_t unknown)
{
    if (value != unknown) {
        rs_json_put_int(json, key, value);
    }
}

static void put_known_text(struct rs_json_writer *json, const char *key, const char *value)
{
    if (value != NULL) {
        rs_json_put_string(json, key, value);
    }
}

struct rs_json_writer rs_ndjson_begin(struct rs_out *out, const char *type)
{
    struct rs_json_writer json = {.out = out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_string(&json, "type", type);
    return json;
}

static struct rs_json_writer begin_rank_record(struct rs_out *out, const char *type, const struct rs_identity *who)
{
    struct rs_json_writer json = rs_ndjson_begin(out, type);
    put_known_int(&json, "rank", who->rank, RS_UNKNOWN);
    put_known_text(&json, "host", who->host);
    put_known_text(&json, "job", who->job);
    return json;
}

void rs_ndjson_end(struct rs_json_writer *json)
{
    rs_json_end_object(json);
    rs_put_char(json->out, '\n');
}

static void put_child(struct rs_json_writer *json, const struct rs_child *child)
{
    rs_json_begin_object(json, NULL);
    if (child->direction != RS_DIRECTION_NONE) {
        rs_json_put_string(json, "dir", rs_direction_names[child->direction]);
    }
#define PUT_NUMBER(member, key, unknown) put_known_int(json, key, child->member, unknown);
    RS_CHILD_NUMBERS(PUT_NUMBER)
#undef PUT_NUMBER
    if (child->waits_on != RS_WAIT_NONE) {
        rs_json_put_string(json, "waits_on", rs_wait_names[child->waits_on]);
    }
    rs_json_end_object(json);
}

static void put_children_of_kind(struct rs_json_writer *json, const struct rs_detail *detail, int kind)
{
    bool opened = false;
    for (size_t i = 0; i < detail->child_count; i++) {
        if (detail->children[i].kind != kind) {
            continue;
        }
        if (!opened) {
            rs_json_begin_array(json, rs_child_list_names[kind]);
            opened = true;
        }
        put_child(json, &detail->children[i]);
    }
    if (opened) {
        rs_json_end_array(json);
    }
}

static void put_detail(struct rs_json_writer *json, const struct rs_detail *detail)
{
    if (detail->user_tag != 0) {
        rs_json_put_uint(json, "user_tag", detail->user_tag);
    }
    put_known_text(json, "stream", detail->stream);
    put_known_text(json, "stack", detail->stack);
    for (int kind = 0; kind < RS_CHILD_KINDS; kind++) {
        put_children_of_kind(json, detail, kind);
    }
}

static void put_field(struct rs_json_writer *json, const struct rs_field *field, const struct rs_field_value *value)
{
    switch (field->type) {
    case RS_FIELD_TYPE_INT:
        rs_json_put_int(json, field->key, value->integer);
        break;
    case RS_FIELD_TYPE_DECIMAL:
        rs_json_put_decimal(json, field->key, value->decimal, RS_FIELD_DECIMALS);
        break;
    case RS_FIELD_TYPE_TEXT:
        rs_json_put_string(json, field->key, value->text);
        break;
    }
}

void rs_ndjson_put_op(struct rs_out *out, const struct rs_op_record *record)
{
    struct rs_field_value values[RS_FIELD_COUNT];
    rs_op_field_values(record, values);
    struct rs_json_writer json = rs_ndjson_begin(out, "op");
    for (int i = 0; i < RS_FIELD_COUNT; i++) {
        if (values[i].known) {
            put_field(&json, &rs_op_fields[i], &values[i]);
        }
    }
#define KEY_OF_FLAG(symbol, key) key,
    static const char *const flag_keys[] = {RS_OP_FLAGS(KEY_OF_FLAG)};
    for (int bit = 0; bit < RS_FLAG_BITS; bit++) {
        if (record->op->flags & (1U << bit)) {
            rs_json_put_bool(&json, flag_keys[bit], true);
        }
    }
    if (record->detail != NULL) {
        put_detail(&json, record->detail);
    }
    rs_ndjson_end(&json);
}

void rs_ndjson_put_record(struct rs_out *out, const struct rs_identity *who, const struct rs_kind *kind,
                          const void *record)
{
    struct rs_json_writer json =
        kind->owner == RS_OF_JOB ? rs_ndjson_begin(out, kind->name) : begin_rank_record(out, kind->name, who);
    RS_FOR_FIELDS (field, kind) {
        if (rs_field_is_text(field)) {
            put_known_text(&json, field->key, rs_field_text(field, record));
        } else if (field->type == RS_TYPE_WORD) {
            rs_json_put_string(&json, field->key, field->words[rs_field_number(field, record)]);
        } else {
            put_known_int(&json, field->key, rs_field_number(field, record), rs_field_unknown(field));
        }
    }
    rs_ndjson_end(&json);
}

static void put_moment(struct rs_out *out, const char *type, const struct rs_identity *who, int64_t ns)
{
    struct rs_json_writer json = begin_rank_record(out, type, who);
    rs_json_put_int(&json, "ns", ns);
    rs_ndjson_end(&json);
}

void rs_ndjson_put_alive(struct rs_out *out, const struct rs_identity *who, int64_t ns)
{
    put_moment(out, "alive", who, ns);
}

void rs_ndjson_put_exit(struct rs_out *out, const struct rs_identity *who, int64_t ns)
{
    put_moment(out, "exit", who, ns);
}

void rs_ndjson_put_identity(struct rs_out *out, const struct rs_identity *who)
{
    struct rs_json_writer json = rs_ndjson_begin(out, "rank");
#define PUT_NUMBER(member, key, unknown) put_known_int(&json, key, who->member, unknown);
#define PUT_TEXT(member, key) put_known_text(&json, key, who->member);
    RS_IDENTITY_NUMBERS(PUT_NUMBER)
    RS_IDENTITY_TEXTS(PUT_TEXT)
    rs_json_put_string(&json, "rank_source", rs_rank_source_names[who->rank_source]);
    rs_ndjson_end(&json);
}

void rs_ndjson_put_membership(struct rs_out *out, const struct rs_identity *who, const struct rs_membership *comm)
{
    struct rs_json_writer json = begin_rank_record(out, "comm", who);
    put_known_text(&json, "comm", comm->id);
    put_known_text(&json, "comm_name", comm->name);
    put_known_int(&json, "comm_rank", comm->rank, RS_UNKNOWN);
    put_known_int(&json, "comm_size", comm->size, RS_UNKNOWN);
    rs_ndjson_end(&json);
}
