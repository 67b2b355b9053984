#include "read/kineto/walk.h"

#define TAKE(text, literal) take(text, literal, sizeof(literal) - 1)
#define TAKE_SPACED(text, literal) take_spaced(text, literal, sizeof(literal) - 1)
/* From the closing quote of one string to just inside the next member's, trying Kineto's own spacing first. */
#define TAKE_NEXT_KEY(text, key)          \
    (TAKE(text, "\", \"" key "\": \"") || \
     (TAKE(text, "\",") && TAKE_SPACED(text, "\"" key "\":") && TAKE_SPACED(text, "\"")))

struct walk {
    struct rs_json *json;
    struct rs_kineto_header *header;
    const struct rs_kineto_visitor *visitor;
    struct rs_kineto_texts texts;
    bool found_events;
    bool in_events;
};

/* Passes the literal if it is there. Previewed text is padded, so reading past its end is safe. */
static inline bool take(const char **text, const char *literal, size_t length)
{
    if (memcmp(*text, literal, length) != 0) {
        return false;
    }
    *text += length;
    return true;
}

static inline bool take_spaced(const char **text, const char *literal, size_t length)
{
    *text = rs_json_after_space(*text);
    return take(text, literal, length);
}

/*
 * Nearly all of a trace is of no interest, and Kineto begins each event with its phase, category and name. An event
 * that is laid out in any other way is read in full.
 */
static inline bool is_dull(const struct rs_kineto_visitor *visitor, const char *text)
{
    if (!TAKE(&text, "{") || !TAKE_SPACED(&text, "\"ph\":") || !(TAKE(&text, " \"") || TAKE_SPACED(&text, "\""))) {
        return false;
    }
    char phase = *text++;
    if (phase != 'X' && phase != 'i') {
        return phase != 'M';
    }
    if (!TAKE_NEXT_KEY(&text, "cat")) {
        return false;
    }
    struct rs_json_text category = {text, (size_t)(rs_json_find_special(text) - text)};
    text += category.length;
    return phase == 'i' ||
           (TAKE_NEXT_KEY(&text, "name") && !visitor->wants(visitor->context, rs_kineto_category(category), text));
}

static void walk_event(struct walk *walk)
{
    struct rs_json *json = walk->json;
    struct rs_kineto_event event;
    rs_json_count_record(json);
    if (rs_kineto_read_event(json, walk->visitor, &walk->texts, &event)) {
        const char *nonsense = walk->visitor->visit(walk->visitor->context, &event);
        if (nonsense != NULL) {
            rs_json_count_damage(json, event.offset, nonsense);
        }
    }
}

static void walk_events(struct walk *walk)
{
    struct rs_json *json = walk->json;
    const struct rs_kineto_visitor *visitor = walk->visitor;
    walk->found_events = true;
    while (rs_json_next_item(json)) {
        struct rs_json_text text = rs_json_preview(json);
        rs_json_mark(json);
        if (text.length > 0 && visitor->wants != NULL && is_dull(visitor, text.data)) {
            rs_json_pass(json, text);
        } else {
            walk_event(walk);
        }
    }
    walk->in_events = rs_json_failed(json);
}

static void walk_members(struct walk *walk)
{
    struct rs_json *json = walk->json;
    struct rs_json_text key;
    while (rs_json_next_key(json, &key)) {
        rs_json_mark(json);
        if (!RS_JSON_IS(key, RS_KINETO_EVENTS)) {
            rs_kineto_read_header(json, key, walk->header);
        } else if (rs_json_enter_array(json)) {
            walk_events(walk);
        }
    }
}

/* Only an event is an object that follows a comma or ends a line; its arguments follow a colon. */
static bool before_event(const char *text)
{
    if (*text != ',' && *text != '}' && *text != '\n') {
        return false;
    }
    /* Only the last of a run of line breaks looks further, which keeps the search linear. */
    const char *brace = *text == '\n' ? text + 1 + strspn(text + 1, " \t\r") : rs_json_after_space(text + 1);
    return *brace == '{' && *rs_json_after_space(brace + 1) == '"';
}

static bool before_event_or_at_top_key(const char *text)
{
    return before_event(text) || rs_kineto_at_top_key(text);
}

/* Gives false when there is no more to read. */
static bool recover(struct walk *walk, bool bare_array)
{
    struct rs_json *json = walk->json;
    if (!rs_json_recover(json, walk->in_events ? before_event_or_at_top_key : rs_kineto_at_top_key)) {
        return false;
    }
    walk->in_events = !rs_kineto_at_top_key(json->at);
    json->at += walk->in_events;
    rs_json_resume(json, !walk->in_events ? "{" : bare_array ? "[" : "{[");
    return true;
}

void rs_kineto_walk(struct rs_json *json, struct rs_kineto_header *header, const struct rs_kineto_visitor *visitor)
{
    struct walk walk = {.json = json, .header = header, .visitor = visitor};
    bool bare_array = rs_json_peek(json) == RS_JSON_ARRAY;
    bool going = bare_array ? rs_json_enter_array(json) : rs_json_enter_object(json);
    walk.in_events = bare_array;
    while (going) {
        if (walk.in_events) {
            walk_events(&walk);
        }
        walk_members(&walk);
        if (!rs_json_failed(json) && !rs_json_at_end(json)) {
            /* A stray bracket may have closed the trace early. */
            rs_json_mark(json);
            rs_json_fail(json, "more follows the end of the trace");
            walk.in_events = walk.found_events;
        }
        going = rs_json_failed(json) && recover(&walk, bare_array);
    }
    rs_out_free(&walk.texts.name);
    rs_out_free(&walk.texts.label);
}
