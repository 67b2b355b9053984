/* Recognises each form of a dump and turns it into a tree. */
#include "read/flight_recorder.h"

#include "base/units.h"
#include "read/flight_recorder/dump.h"
#include "read/flight_recorder/groups.h"
#include "read/flight_recorder/pickle.h"
#include "read/flight_recorder/stale.h"
#include "read/json/json.h"

#define READ_BYTES (64 * RS_KIB)

static bool mentions_entry_key(const char *head, size_t length)
{
    return rs_head_has(head, length, "profiling_name") || rs_head_has(head, length, "collective_seq_id");
}

/* Any small pickle is taken, to be told why it is no dump. A large one may be a checkpoint, and is left alone. */
static bool recognises_pickle(const char *head, size_t length)
{
    return rs_looks_like_pickle(head, length) &&
           (length < RS_INPUT_HEAD_BYTES || rs_head_has(head, length, "pg_config") || mentions_entry_key(head, length));
}

static bool read_content(struct rs_input *input, struct rs_out *content, struct rs_error *error)
{
    for (size_t got = READ_BYTES; got == READ_BYTES; content->length += got) {
        char *room = rs_out_reserve(content, READ_BYTES);
        if (room == NULL || content->length > RS_TREE_MAX_BYTES) {
            return rs_fail(error, "refused: it is larger than %s", rs_show_bytes(RS_TREE_MAX_BYTES).text);
        }
        got = rs_input_read(input, room, READ_BYTES);
    }
    return true;
}

/* A wrong checksum leaves the dump looking whole. */
static bool read_tree(struct rs_document *document, const struct rs_tree *tree, struct rs_error *error)
{
    const char *problem = rs_input_problem(document->input);
    if (rs_input_is_bomb(document->input)) {
        return rs_fail(error, "%s: %s", document->path, problem);
    }
    if (tree->has_sequel) {
        return rs_fail(error, "%s: it is several dumps joined, and only its own file's name gives a dump's rank",
                       document->path);
    }
    if (problem != NULL) {
        rs_job_note(document->job, RS_NOTE_DOUBT, "%s: %s", document->path, problem);
    }
    return rs_read_dump(document, tree, error);
}

static bool read_pickle(struct rs_document *document, struct rs_error *error)
{
    struct rs_out content = {0};
    struct rs_tree tree = {0};
    struct rs_error cause;
    bool parsed =
        read_content(document->input, &content, &cause) && rs_parse_pickle(content.data, content.length, &tree, &cause);
    rs_out_free(&content);
    bool done = parsed ? read_tree(document, &tree, error) : rs_fail(error, "%s: %s", document->path, cause.message);
    rs_tree_free(&tree);
    return done;
}

static bool recognises_json(const char *head, size_t length)
{
    struct rs_json json;
    struct rs_json_text key;
    bool is_dump = false;
    rs_json_open_text(&json, head, length);
    for (bool entered = rs_json_enter_object(&json); entered && !is_dump && rs_json_next_key(&json, &key);) {
        is_dump = RS_JSON_IS(key, "pg_status") || RS_JSON_IS(key, "comm_lib_version") ||
                  (RS_JSON_IS(key, "entries") && mentions_entry_key(head, length)) ||
                  (RS_JSON_IS(key, "pg_config") && rs_json_peek(&json) == RS_JSON_OBJECT);
    }
    rs_json_close(&json);
    return is_dump;
}

static uint32_t parse_value(struct rs_json *json, struct rs_tree *tree);

static void append(struct rs_tree *tree, uint32_t container, uint32_t item)
{
    RS_VEC_PUSH(&tree->values.items[container].items, item);
}

static uint32_t parse_object(struct rs_json *json, struct rs_tree *tree)
{
    uint32_t object = rs_tree_add(tree, (struct rs_value){.type = RS_VALUE_DICT});
    RS_JSON_FOR_KEYS (key, json) {
        append(tree, object, rs_tree_add_text(tree, key.data, key.length));
        append(tree, object, parse_value(json, tree));
    }
    return object;
}

static uint32_t parse_array(struct rs_json *json, struct rs_tree *tree)
{
    uint32_t array = rs_tree_add(tree, (struct rs_value){.type = RS_VALUE_LIST});
    RS_JSON_FOR_ITEMS (json) {
        append(tree, array, parse_value(json, tree));
    }
    return array;
}

/* Times need all 64 bits, and only durations have fractions. */
static uint32_t parse_number(struct rs_json *json, struct rs_tree *tree, bool is_real)
{
    struct rs_value value = {.type = is_real ? RS_VALUE_REAL : RS_VALUE_NUMBER};
    bool parsed = is_real ? rs_json_double(json, &value.real) : rs_json_int(json, &value.number);
    return rs_tree_add(tree, parsed ? value : (struct rs_value){.type = RS_VALUE_NONE});
}

static bool follows_duration_key(const struct rs_tree *tree)
{
    const char *key =
        tree->values.count == 0 ? NULL : rs_datum_text((struct rs_datum){tree, RS_VEC_LAST(&tree->values)});
    return key != NULL && strcmp(key, "duration_ms") == 0;
}

static uint32_t parse_value(struct rs_json *json, struct rs_tree *tree)
{
    struct rs_json_text text = {0};
    bool truth = false;
    if (rs_tree_is_full(tree)) {
        rs_json_fail(json, "it is too large");
    }
    switch (rs_json_peek(json)) {
    case RS_JSON_OBJECT:
        return parse_object(json, tree);
    case RS_JSON_ARRAY:
        return parse_array(json, tree);
    case RS_JSON_NUMBER:
        return parse_number(json, tree, follows_duration_key(tree));
    case RS_JSON_STRING:
        rs_json_string(json, &text);
        return rs_tree_add_text(tree, text.data, text.length);
    case RS_JSON_BOOL:
        rs_json_bool(json, &truth);
        return rs_tree_add(tree, (struct rs_value){.type = RS_VALUE_NUMBER, .number = truth});
    default:
        rs_json_skip(json);
        return rs_tree_add(tree, (struct rs_value){.type = RS_VALUE_NONE});
    }
}

static bool read_json(struct rs_document *document, struct rs_error *error)
{
    struct rs_json json;
    struct rs_tree tree = {0};
    rs_json_open(&json, document->input);
    tree.root = parse_value(&json, &tree);
    tree.damage = json.failure;
    tree.damage_offset = json.failure_offset;
    tree.has_sequel = rs_json_peek(&json) == RS_JSON_OBJECT;
    rs_json_at_end(&json); /* reads on to the checksum */
    rs_json_close(&json);
    bool done = rs_tree_is_full(&tree)
                    ? rs_fail(error, "%s: refused: it holds more than %d values or %s of text", document->path,
                              RS_TREE_MAX_VALUES, rs_show_bytes(RS_TREE_MAX_BYTES).text)
                    : read_tree(document, &tree, error);
    rs_tree_free(&tree);
    return done;
}

static void finish(struct rs_job *job, RS_UNUSED const struct rs_read_options *options)
{
    rs_settle_group_ids(job);
    rs_drop_stale_dumps(job);
}

const struct rs_reader rs_reader_flight_pickle = {"flight-pickle", recognises_pickle, read_pickle, finish};
const struct rs_reader rs_reader_flight_json = {"flight-json", recognises_json, read_json, finish};
