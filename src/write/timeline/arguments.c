#include "write/timeline/arguments.h"

/* The slice itself, or its track, says these. */
static const bool is_implied[RS_FIELD_COUNT] = {
    [RS_FIELD_HOST] = true,     [RS_FIELD_DEVICE] = true, [RS_FIELD_JOB] = true,        [RS_FIELD_DUR_NS] = true,
    [RS_FIELD_START_NS] = true, [RS_FIELD_END_NS] = true, [RS_FIELD_ENQUEUE_NS] = true,
};

static void add_number(struct rs_arguments *arguments, const char *key, int64_t number)
{
    if (number != RS_UNKNOWN) {
        arguments->items[arguments->count++] = (struct rs_argument){key, RS_FIELD_TYPE_INT, {true, .integer = number}};
    }
}

static void add_text(struct rs_arguments *arguments, const char *key, const char *text)
{
    if (text != NULL) {
        arguments->items[arguments->count++] = (struct rs_argument){key, RS_FIELD_TYPE_TEXT, {true, .text = text}};
    }
}

void rs_arguments_of_op(struct rs_arguments *arguments, const struct rs_rank *rank, const struct rs_op *op,
                        int64_t wait_ns)
{
    struct rs_field_value values[RS_FIELD_COUNT];
    rs_op_field_values(&(struct rs_op_record){&rank->who, rs_op_membership(rank, op), op, NULL}, values);
    arguments->count = 0;
    for (int i = 0; i < RS_FIELD_COUNT; i++) {
        if (values[i].known && !is_implied[i]) {
            arguments->items[arguments->count++] =
                (struct rs_argument){rs_op_fields[i].key, rs_op_fields[i].type, values[i]};
        }
    }
    add_number(arguments, "wait_ns", wait_ns);
    if (values[RS_FIELD_START_NS].known && op->enqueue_ns != RS_NO_TIME && op->enqueue_ns <= op->start_ns) {
        add_number(arguments, "queued_ns", op->start_ns - op->enqueue_ns);
    }
#define ADD_FLAG(symbol, key) add_number(arguments, key, (op->flags & RS_FLAG_##symbol) ? 1 : RS_UNKNOWN);
    RS_OP_FLAGS(ADD_FLAG)
    add_text(arguments, "stack", rs_op_detail(rank, op).stack);
}

void rs_arguments_of_child(struct rs_arguments *arguments, const struct rs_op *parent, const struct rs_child *child)
{
    arguments->count = 0;
    add_text(arguments, "of_op", rs_op_kind_name(parent->kind));
    add_number(arguments, "of_seq", parent->seq);
#define ADD_UNLESS_A_TIME(member, key, unknown) \
    add_number(arguments, key, (unknown) == RS_NO_TIME ? RS_UNKNOWN : child->member);
    RS_CHILD_NUMBERS(ADD_UNLESS_A_TIME)
    add_text(arguments, "waits_on", child->waits_on != RS_WAIT_NONE ? rs_wait_names[child->waits_on] : NULL);
}

void rs_arguments_of_record(struct rs_arguments *arguments, const struct rs_kind *kind, const void *record)
{
    arguments->count = 0;
    RS_FOR_FIELDS (field, kind) {
        if (rs_field_is_text(field)) {
            add_text(arguments, field->key, rs_field_text(field, record));
        } else if (field->type == RS_TYPE_WORD) {
            add_text(arguments, field->key, field->words[rs_field_number(field, record)]);
        } else if (field->type == RS_TYPE_NUMBER) {
            add_number(arguments, field->key, rs_field_number(field, record));
        }
    }
}
