#include "write/dashboard/rank_page.h"

#include "analyse/stack.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#define MOST_IN_FLIGHT 3
#define MOST_FINISHED 3
#define MOST_FRAMES 12
#define IDENTITY_LINES 2

static void put_part(struct rs_out *out, const char *before, const char *value)
{
    if (value != NULL) {
        rs_printf(out, "%s%s", before, value);
    }
}

static void add_identity(struct rs_screen_lines *lines, const struct rs_identity *who)
{
    struct rs_out text = {0};
    rs_printf(&text, "Rank %d", who->rank);
    put_part(&text, " on ", who->host);
    put_part(&text, ", pid ", rs_show_id(who->pid, NULL));
    put_part(&text, ", GPU ", rs_show_id(who->device, NULL));
    put_part(&text, ", ", who->gpu_name);
    put_part(&text, ", ", who->gpu_pci);
    put_part(&text, ", ", who->library);
    rs_add_paragraph(lines, RS_TONE_BAR, rs_out_text(&text), IDENTITY_LINES);
    rs_out_free(&text);
}

static const char *show_age(const struct rs_pulse *pulse, int64_t ns)
{
    bool is_known = ns != RS_NO_TIME && pulse->last_heard_ns != RS_NO_TIME;
    return is_known ? rs_intern(rs_show_duration(RS_MAX(pulse->last_heard_ns - ns, 0)).text) : NULL;
}

static void add_op(struct rs_screen_lines *lines, const struct rs_pulse *pulse, const struct rs_op *op,
                   const char *title)
{
    const struct rs_membership *comm = rs_op_membership(pulse->rank, op);
    struct rs_out text = {0};
    rs_printf(&text, "%-10s%s", title, rs_op_kind_name(op->kind));
    put_part(&text, " #", rs_show_id(op->seq, NULL));
    put_part(&text, " of ", op->bytes > 0 ? rs_intern(rs_show_bytes(op->bytes).text) : NULL);
    put_part(&text, " on ", comm->name != NULL ? comm->name : comm->id);
    if (op->state != RS_STATE_DONE) {
        put_part(&text, rs_intern_format(", %s for ", rs_state_names[op->state]), show_age(pulse, rs_op_time(op)));
    } else if (rs_op_is_timed(op)) {
        rs_printf(&text, ", in %s", rs_show_duration(rs_op_duration(op)).text);
    }
    rs_add_line(lines, RS_TONE_PLAIN, rs_out_text(&text));
    rs_out_free(&text);
}

/* The oldest in flight, and the newest finished. */
static void add_ops(struct rs_screen_lines *lines, const struct rs_pulse *pulse)
{
    const struct rs_rank *rank = pulse->rank;
    int shown = 0;
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state != RS_STATE_DONE && shown < MOST_IN_FLIGHT) {
            add_op(lines, pulse, op, shown++ == 0 ? "In flight" : "");
        }
    }
    if (shown == 0) {
        rs_add_line(lines, RS_TONE_PLAIN, "In flight nothing");
    }
    shown = 0;
    for (size_t i = rank->ops.count; i-- > 0 && shown < MOST_FINISHED;) {
        if (rank->ops.items[i].state == RS_STATE_DONE) {
            add_op(lines, pulse, &rank->ops.items[i], shown++ == 0 ? "Finished" : "");
        }
    }
}

static void add_stack(struct rs_screen_lines *lines, const struct rs_pulse *pulse)
{
    const struct rs_sample *newest = NULL;
    RS_VEC_FOR (sample, &pulse->rank->samples) {
        if (sample->role == RS_THREAD_MAIN && sample->stack != NULL && (newest == NULL || sample->ns >= newest->ns)) {
            newest = sample;
        }
    }
    const char *stack = rs_stack_from_user_code(newest != NULL ? newest->stack : NULL);
    struct rs_stack_frame frame;
    for (int shown = 0; shown < MOST_FRAMES && rs_stack_pop(&stack, &frame); shown++) {
        /* The end of a path says the most. */
        const char *text = frame.text;
        int excess = (int)(strlen("Stack     ") + strlen(text)) - lines->columns;
        text += rs_fitting_length(text, excess > 0 ? excess + 1 : 0);
        rs_add_line(lines, RS_TONE_PLAIN,
                    rs_intern_format("%-10s%s%s", shown == 0 ? "Stack" : "", excess > 0 ? "~" : "", text));
    }
}

void rs_add_rank_page(struct rs_screen_lines *lines, const struct rs_pulse *pulse)
{
    add_identity(lines, &pulse->rank->who);
    add_ops(lines, pulse);
    add_stack(lines, pulse);
}
