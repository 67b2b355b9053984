#include "read/ndjson/record.h"

#include "base/hash.h"
#include "base/intern.h"
#include "read/json_lines.h"

#include <stddef.h>

enum value_type {
    TEXT,
    COMM_ID,  /* a text that joins ranks, so it must not be lost */
    TIME,     /* int64_t */
    AMOUNT,   /* int64_t, not negative */
    PLACE,    /* int32_t, below RS_MAX_RANKS */
    SIZE,     /* int32_t, up to RS_MAX_RANKS */
    ID,       /* int32_t */
    BYTES,    /* int64_t */
    CHANNELS, /* uint16_t */
    TAG,      /* uint64_t */
    NAME,     /* uint8_t, in the set of names `argument` */
    WORD,     /* uint8_t, a place in `words` */
    CHOICE,   /* int, a place in `words` */
    TYPE,
    FLAG, /* the bit `argument` */
    RANKS,
};

struct rs_record_key {
    const char *name;
    size_t length;
    enum value_type type;
    size_t offset;
    int argument;
    const char *const *words;
};

#define NAMED(name) name, sizeof(name) - 1
#define AT(member) offsetof(struct rs_record, member)
#define IDENTITY_TEXT(member, key) {NAMED(key), TEXT, AT(who.member)},
#define OP_FLAG(symbol, key) {NAMED(key), FLAG, AT(op.flags), RS_FLAG_##symbol},
#define NAME_OF_TYPE(symbol, name) name,
#define NAME_OF_KIND(record, list, block, owner) #record,

static const char *const type_names[] = {RS_RECORD_TYPES(NAME_OF_TYPE) RS_KINDS(NAME_OF_KIND) NULL};

static const struct rs_record_key record_keys[] = {
    {NAMED("type"), TYPE, AT(type)},
    {NAMED("rank"), PLACE, AT(who.rank)},
    {NAMED("world_size"), SIZE, AT(who.world_size)},
    {NAMED("device"), PLACE, AT(who.device)},
    {NAMED("raw_device"), PLACE, AT(who.raw_device)},
    {NAMED("pid"), ID, AT(who.pid)},
    {NAMED("attempt"), ID, AT(who.attempt)},
    {NAMED("began_ns"), TIME, AT(who.began_ns)},
    {NAMED("rank_source"), WORD, AT(who.rank_source), .words = rs_rank_source_names},
    {NAMED("comm"), COMM_ID, AT(comm.id)},
    {NAMED("comm_name"), TEXT, AT(comm.name)},
    {NAMED("comm_rank"), PLACE, AT(comm.rank)},
    {NAMED("comm_size"), SIZE, AT(comm.size)},
    {NAMED("op"), NAME, AT(op.kind), RS_NAMES_OP},
    {NAMED("dtype"), NAME, AT(op.dtype), RS_NAMES_DTYPE},
    {NAMED("algo"), NAME, AT(op.algo), RS_NAMES_ALGO},
    {NAMED("proto"), NAME, AT(op.proto), RS_NAMES_PROTO},
    {NAMED("seq"), AMOUNT, AT(op.seq)},
    {NAMED("finished_seq"), AMOUNT, AT(finished_seq)},
    {NAMED("peer"), PLACE, AT(peer)},
    {NAMED("root"), PLACE, AT(root)},
    {NAMED("bytes"), BYTES, AT(op.bytes)},
    {NAMED("enqueue_ns"), TIME, AT(op.enqueue_ns)},
    {NAMED("start_ns"), TIME, AT(op.start_ns)},
    {NAMED("end_ns"), TIME, AT(op.end_ns)},
    {NAMED("dur_ns"), AMOUNT, AT(dur_ns)},
    {NAMED("state"), CHOICE, AT(state), .words = rs_state_names},
    {NAMED("timing"), CHOICE, AT(timing), .words = rs_timing_names},
    {NAMED("channels"), CHANNELS, AT(op.channels)},
    {NAMED("user_tag"), TAG, AT(detail.user_tag)},
    {NAMED("stream"), TEXT, AT(detail.stream)},
    {NAMED("stack"), TEXT, AT(detail.stack)},
    {NAMED("ns"), TIME, AT(ns)},
    {NAMED("text"), TEXT, AT(text)},
    {NAMED("ranks"), RANKS},
    RS_IDENTITY_TEXTS(IDENTITY_TEXT) RS_OP_FLAGS(OP_FLAG)};

/* Other tools write their enumerations in capitals, and a "DONE" that is not understood would look like a hang. */
static bool text_is(struct rs_json_text text, const char *word)
{
    return strlen(word) == text.length && strncasecmp(word, text.data, text.length) == 0;
}

static int place_among(struct rs_json_text text, const char *const *words)
{
    for (int i = 0; words[i] != NULL; i++) {
        if (text_is(text, words[i])) {
            return i;
        }
    }
    return RS_UNKNOWN;
}

/* The slot that holds the key, or the empty one where it would go. */
static const struct rs_record_key **key_slot(struct rs_record_parser *parser, struct rs_json_text name)
{
    const unsigned char *bytes = (const unsigned char *)name.data;
    size_t at = name.length == 0 ? 0 : (bytes[0] * 31U + bytes[name.length - 1]) * 7U + name.length * 13U;
    for (;; at++) {
        const struct rs_record_key **slot = &parser->keys[at % RS_RECORD_KEY_SLOTS];
        if (*slot == NULL || ((*slot)->length == name.length && memcmp((*slot)->name, name.data, name.length) == 0)) {
            return slot;
        }
    }
}

struct rs_record_parser *rs_record_parser_new(void)
{
    struct rs_record_parser *parser = rs_alloc(1, sizeof *parser);
    for (const struct rs_record_key *key = record_keys; key < record_keys + RS_COUNT_OF(record_keys); key++) {
        *key_slot(parser, (struct rs_json_text){key->name, key->length}) = key;
    }
    return parser;
}

void rs_record_parser_free(struct rs_record_parser *parser)
{
    RS_VEC_FREE(&parser->children);
    RS_VEC_FREE(&parser->ranks);
    RS_VEC_FREE(&parser->held);
    free(parser);
}

static struct rs_cached_text *read_cached(struct rs_record_parser *parser, struct rs_json *json)
{
    struct rs_json_text text;
    if (!rs_json_string(json, &text)) {
        return NULL;
    }
    struct rs_cached_text *cached = &parser->texts[rs_hash_bytes(text.data, text.length) % RS_RECORD_CACHED_TEXTS];
    if (cached->text == NULL || cached->length != text.length || memcmp(cached->text, text.data, text.length) != 0) {
        const char *interned = rs_intern_bytes(text.data, text.length);
        *cached = (struct rs_cached_text){interned, strlen(interned)};
    }
    return cached;
}

/* Other tools give ids as numbers. */
static const char *read_text(struct rs_record_parser *parser, struct rs_json *json)
{
    uint64_t number = 0;
    if (rs_json_peek(json) == RS_JSON_NUMBER) {
        return rs_json_uint(json, &number) ? rs_intern_format("%llu", (unsigned long long)number) : NULL;
    }
    const struct rs_cached_text *cached = read_cached(parser, json);
    return cached != NULL ? cached->text : NULL;
}

static uint8_t read_name(struct rs_record_parser *parser, struct rs_json *json, enum rs_name_set set)
{
    struct rs_cached_text *cached = read_cached(parser, json);
    if (cached != NULL && cached->name_ids[set] == 0) {
        cached->name_ids[set] = (int16_t)(1 + rs_name_id(set, cached->text));
    }
    return cached != NULL ? cached->name_ids[set] - 1 : 0;
}

static int read_word(struct rs_json *json, const char *const *words, int otherwise)
{
    struct rs_json_text text;
    int place = rs_json_string(json, &text) ? place_among(text, words) : RS_UNKNOWN;
    return place != RS_UNKNOWN ? place : otherwise;
}

int rs_record_read_type(struct rs_json *json)
{
    return read_word(json, type_names, rs_json_peek(json) == RS_JSON_NULL ? RS_UNKNOWN : RS_RECORD_FOREIGN);
}

static void read_child_value(struct rs_json *json, struct rs_json_text key, struct rs_child *child)
{
#define READ_NUMBER(member, name, unknown)                                                                \
    if (RS_JSON_IS(key, name)) {                                                                          \
        child->member = (unknown) == RS_NO_TIME                  ? rs_read_time(json, RS_NANOSECONDS)     \
                        : sizeof child->member < sizeof(int64_t) ? rs_read_rank(json)                     \
                                                                 : rs_read_amount(json, RS_MAX_TIME - 1); \
        return;                                                                                           \
    }
    RS_CHILD_NUMBERS(READ_NUMBER)
    if (RS_JSON_IS(key, "dir")) {
        child->direction = read_word(json, rs_direction_names, RS_DIRECTION_NONE);
    } else if (RS_JSON_IS(key, "waits_on")) {
        child->waits_on = read_word(json, rs_wait_names, RS_WAIT_NONE);
    }
}

static void read_children(struct rs_record_parser *parser, struct rs_json *json, enum rs_child_kind kind)
{
    RS_JSON_FOR_ITEMS (json) {
        if (!rs_json_enter_object(json)) {
            continue;
        }
        struct rs_child *child = RS_VEC_PUSH(&parser->children, rs_blank_child(kind));
        for (struct rs_json_text key; rs_json_next_key(json, &key);) {
            read_child_value(json, key, child);
        }
        if (child->bytes > RS_MAX_BYTES) {
            rs_json_fail(json, "a size is out of range");
        }
    }
}

static void read_ranks(struct rs_record_parser *parser, struct rs_json *json)
{
    RS_JSON_FOR_ITEMS (json) {
        RS_VEC_PUSH(&parser->ranks, rs_read_rank(json));
        if (parser->ranks.count > RS_MAX_RANKS) {
            rs_json_fail(json, "a list of ranks is too long");
        }
    }
}

static void read_number(struct rs_json *json, enum value_type type, void *to)
{
    switch (type) {
    case TIME:
        *(int64_t *)to = rs_read_time(json, RS_NANOSECONDS);
        break;
    case AMOUNT:
    case BYTES:
        *(int64_t *)to = rs_read_amount(json, type == BYTES ? RS_MAX_BYTES : RS_MAX_TIME - 1);
        break;
    case PLACE:
    case SIZE:
        *(int32_t *)to = (int32_t)rs_read_amount(json, RS_MAX_RANKS - (type == PLACE));
        break;
    case ID:
        *(int32_t *)to = (int32_t)rs_read_amount(json, INT32_MAX);
        break;
    case CHANNELS: {
        int64_t channels = rs_read_amount(json, UINT16_MAX);
        *(uint16_t *)to = RS_MAX(channels, 0);
        break;
    }
    default:
        rs_json_uint(json, to);
    }
}

static void read_value(struct rs_record_parser *parser, struct rs_json *json, const struct rs_record_key *key)
{
    void *to = (char *)&parser->record + key->offset;
    bool set = false;
    switch (key->type) {
    case TEXT:
        *(const char **)to = read_text(parser, json);
        break;
    case COMM_ID:
        *(const char **)to = rs_json_peek(json) == RS_JSON_NUMBER ? rs_read_id(json) : read_text(parser, json);
        break;
    case NAME:
        *(uint8_t *)to = read_name(parser, json, key->argument);
        break;
    case WORD:
        *(uint8_t *)to = read_word(json, key->words, 0);
        break;
    case CHOICE:
        *(int *)to = read_word(json, key->words, RS_UNKNOWN);
        break;
    case TYPE:
        *(int *)to = rs_record_read_type(json);
        break;
    case FLAG:
        *(uint16_t *)to |= rs_json_bool(json, &set) && set ? key->argument : 0;
        break;
    case RANKS:
        read_ranks(parser, json);
        break;
    default:
        read_number(json, key->type, to);
    }
}

static const struct rs_kind_field *field_named(struct rs_json_text name)
{
    RS_FOR_KINDS (kind) {
        RS_FOR_FIELDS (field, kind) {
            if (text_is(name, field->key)) {
                return field;
            }
        }
    }
    return NULL;
}

static bool is_quoted_number(struct rs_record_parser *parser, struct rs_json *json, const struct rs_kind_field *field)
{
    return rs_json_peek(json) == RS_JSON_STRING && (field->type == RS_TYPE_TIME || parser->record.type != RS_UNKNOWN);
}

/* Until the type is known, this may be another tool's key on an operation, so a value of the wrong type is ignored. */
static void hold_value(struct rs_record_parser *parser, struct rs_json *json, struct rs_json_text name)
{
    const struct rs_kind_field *field = field_named(name);
    if (field == NULL) {
        return;
    }
    struct rs_held_value value = {field->key, .number = rs_field_unknown(field)};
    if (rs_field_is_text(field) || field->type == RS_TYPE_WORD) {
        value.text = read_text(parser, json);
    } else if (rs_json_peek(json) == RS_JSON_NUMBER || is_quoted_number(parser, json, field)) {
        read_number(json, field->type == RS_TYPE_TIME ? TIME : AMOUNT, &value.number);
    }
    RS_VEC_PUSH(&parser->held, value);
}

static struct rs_held_value value_of(struct rs_record_parser *parser, const struct rs_kind_field *field)
{
    struct rs_held_value value = {.number = rs_field_unknown(field)};
    const struct rs_record_key *key = *key_slot(parser, (struct rs_json_text){field->key, strlen(field->key)});
    const void *at = key != NULL ? (const char *)&parser->record + key->offset : NULL;
    if (key == NULL) {
        RS_VEC_FOR (held, &parser->held) {
            value = strcmp(held->key, field->key) == 0 ? *held : value;
        }
    } else if (key->type == TEXT || key->type == COMM_ID) {
        value.text = *(const char *const *)at;
    } else {
        value.number =
            key->type == PLACE || key->type == SIZE || key->type == ID ? *(const int32_t *)at : *(const int64_t *)at;
    }
    return value;
}

union rs_any_record rs_record_of_kind(struct rs_record_parser *parser, const struct rs_kind *kind)
{
    union rs_any_record record = rs_blank_record(kind);
    RS_FOR_FIELDS (field, kind) {
        struct rs_held_value value = value_of(parser, field);
        if (rs_field_is_text(field)) {
            rs_field_set_text(field, &record, value.text);
        } else if (field->type != RS_TYPE_WORD) {
            rs_field_set_number(field, &record, value.number);
        } else if (value.text != NULL) {
            rs_field_set_number(field, &record,
                                place_among((struct rs_json_text){value.text, strlen(value.text)}, field->words));
        }
    }
    return record;
}

void rs_record_parse(struct rs_record_parser *parser, struct rs_json *json)
{
    parser->record = (struct rs_record){
        .type = RS_UNKNOWN,
        .who = rs_blank_identity(),
        .comm = {.rank = RS_UNKNOWN, .size = RS_UNKNOWN},
        .op = RS_BLANK_OP,
        .ns = RS_NO_TIME,
        .dur_ns = RS_UNKNOWN,
        .finished_seq = RS_UNKNOWN,
        .peer = RS_UNKNOWN,
        .root = RS_UNKNOWN,
        .state = RS_UNKNOWN,
        .timing = RS_UNKNOWN,
    };
    parser->children.count = 0;
    parser->ranks.count = 0;
    parser->held.count = 0;
    rs_json_enter_object(json);
    /* A foreign record may use our keys in its own way. */
    for (struct rs_json_text name; parser->record.type != RS_RECORD_FOREIGN && rs_json_next_key(json, &name);) {
        const struct rs_record_key *key = *key_slot(parser, name);
        int child_kind = key == NULL ? place_among(name, rs_child_list_names) : RS_UNKNOWN;
        if (key != NULL) {
            read_value(parser, json, key);
        } else if (child_kind != RS_UNKNOWN) {
            read_children(parser, json, child_kind);
        } else if (parser->record.type == RS_UNKNOWN || rs_record_kind(parser->record.type) != NULL) {
            hold_value(parser, json, name);
        }
    }
    parser->record.detail.children = parser->children.items;
    parser->record.detail.child_count = parser->children.count;
}
