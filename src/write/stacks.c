#include "write/stacks.h"

#include "analyse/stack.h"
#include "base/colour.h"
#include "base/intern.h"
#include "base/text.h"
#include "write/table.h"

#define SCHEMA 1
#define INDENT "    "

static const char *words_for(const struct rs_stack_group *group)
{
    static const char *const by_source[] = {[RS_STACK_FROM_EXCEPTION] = "raised an exception",
                                            [RS_STACK_FROM_LOG] = "as the log has it",
                                            [RS_STACK_FROM_CALL] = "in an unfinished call"};
    if (group->role != RS_THREAD_MAIN) {
        return group->role == RS_THREAD_CHILD ? "a child process" : "another thread";
    }
    return group->source == RS_STACK_FROM_SAMPLES ? rs_doing_words(group->doing, group->has_gpu)
                                                  : by_source[group->source];
}

static void put_heading(struct rs_out *out, const struct rs_stack_group *group, bool colour)
{
    rs_printf(out, "%s%s", colour ? RS_BOLD : "", rs_show_ranks(group->ranks.items, group->ranks.count));
    if (group->host != NULL) {
        rs_put(out, " on ");
        rs_put_printable(out, group->host);
    }
    rs_printf(out, "%s: %s\n", colour ? RS_PLAIN : "", words_for(group));
}

static void put_line(struct rs_out *out, const char *text, bool is_dim)
{
    rs_put(out, is_dim ? INDENT RS_DIM : INDENT);
    rs_put_printable(out, text);
    rs_put(out, is_dim ? RS_PLAIN "\n" : "\n");
}

/* The innermost frame says what the thread waits in, so it is never folded. */
static void put_stack(struct rs_out *out, const char *stack, struct rs_stacks_style style)
{
    struct rs_stack_frame frame;
    bool has_user_frame = false;
    for (const char *rest = stack; rs_stack_pop(&rest, &frame);) {
        has_user_frame |= !rs_frame_is_in_library(&frame);
    }
    size_t folded = 0;
    for (size_t depth = 0; rs_stack_pop(&stack, &frame); depth++) {
        bool is_in_library = rs_frame_is_in_library(&frame);
        bool folds = is_in_library && has_user_frame && depth > 0 && !style.is_full;
        folded += folds;
        if (folded > 0 && (!folds || *stack == '\0')) {
            put_line(out, rs_intern_format("(%zu frame%s in libraries)", folded, rs_plural((int64_t)folded)),
                     style.colour);
            folded = 0;
        }
        if (!folds) {
            put_line(out, frame.text, style.colour && is_in_library && has_user_frame);
        }
    }
}

void rs_write_stacks_text(struct rs_out *out, const struct rs_stack_groups *groups, struct rs_stacks_style style)
{
    size_t count = groups->list.count;
    size_t shown = rs_rows_shown(style.most_groups, count);
    for (size_t i = 0; i < shown; i++) {
        rs_put(out, i > 0 ? "\n" : "");
        put_heading(out, &groups->list.items[i], style.colour);
        put_stack(out, groups->list.items[i].stack, style);
    }
    if (shown < count) {
        rs_printf(out, "\n%zu groups in all; --top 0 shows them.\n", count);
    }
    if (groups->without_stack.count > 0) {
        rs_printf(out, "\nNo stack: %s.\n", rs_show_ranks(groups->without_stack.items, groups->without_stack.count));
    }
}

void rs_json_put_frames(struct rs_json_writer *json, const char *stack)
{
    rs_json_begin_array(json, "frames");
    for (struct rs_stack_frame frame; rs_stack_pop(&stack, &frame);) {
        rs_json_begin_object(json, NULL);
        rs_json_put_string(json, "file", frame.file);
        rs_json_put_int_or_null(json, "line", frame.line, RS_UNKNOWN);
        rs_json_put_string(json, "function", frame.function);
        rs_json_end_object(json);
    }
    rs_json_end_array(json);
}

void rs_write_stacks_json(struct rs_out *out, const struct rs_stack_groups *groups)
{
    struct rs_json_writer json = {.out = out};
    rs_json_begin_object(&json, NULL);
    rs_json_put_int(&json, "schema", SCHEMA);
    rs_json_begin_array(&json, "groups");
    RS_VEC_FOR (group, &groups->list) {
        rs_json_begin_object(&json, NULL);
        rs_json_put_ints(&json, "ranks", group->ranks.items, group->ranks.count);
        rs_json_put_string(&json, "thread", rs_thread_role_names[group->role]);
        rs_json_put_string(&json, "source", rs_stack_source_name(group->source));
        rs_json_put_string(&json, "summary", words_for(group));
        rs_json_put_frames(&json, group->stack);
        rs_json_end_object(&json);
    }
    rs_json_end_array(&json);
    rs_json_put_ints(&json, "ranks_without_stack", groups->without_stack.items, groups->without_stack.count);
    rs_json_end_object(&json);
    rs_put_char(out, '\n');
}
