#include "read/kineto/walk.h"

#include "read/kineto/glance.h"

struct walk {
    struct rs_json *json;
    struct rs_kineto_header *header;
    const struct rs_kineto_visitor *visitor;
    struct rs_kineto_texts texts;
    bool found_events;
    bool in_events;
};

static void visit(struct walk *walk, const struct rs_kineto_event *event)
{
    const char *nonsense = walk->visitor->visit(walk->visitor->context, event);
    if (nonsense != NULL) {
        rs_json_count_damage(walk->json, event->offset, nonsense);
    }
}

/* Gives whether the previewed text was enough. */
static inline bool glance_at_event(struct walk *walk, struct rs_json_text text)
{
    const struct rs_kineto_visitor *visitor = walk->visitor;
    enum rs_kineto_category category;
    const char *name = text.data;
    enum rs_kineto_glance glance = rs_kineto_glance(&name, &category);
    if (glance != RS_KINETO_NAMED || !visitor->wants(visitor->context, category, name)) {
        return glance != RS_KINETO_UNUSUAL;
    }
    struct rs_kineto_event event;
    if (visitor->wants_arguments == NULL ||
        !rs_kineto_read_head(name, text.data + text.length, category, &walk->texts, &event) ||
        visitor->wants_arguments(visitor->context, &event)) {
        return false;
    }
    event.offset = rs_json_offset(walk->json);
    rs_json_count_record(walk->json);
    visit(walk, &event);
    return true;
}

static void walk_events(struct walk *walk)
{
    struct rs_json *json = walk->json;
    struct rs_kineto_event event;
    walk->found_events = true;
    while (rs_json_next_item(json)) {
        struct rs_json_text text = rs_json_preview(json);
        rs_json_mark(json);
        if (text.length > 0 && walk->visitor->wants != NULL && glance_at_event(walk, text)) {
            rs_json_pass(json, text);
            continue;
        }
        rs_json_count_record(json);
        if (rs_kineto_read_event(json, &walk->texts, &event)) {
            visit(walk, &event);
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

bool rs_kineto_at_trace(struct rs_json *json)
{
    return rs_json_peek(json) == RS_JSON_OBJECT;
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
        if (!rs_json_failed(json) && !rs_json_at_end(json) && !rs_kineto_at_trace(json)) {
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
