#include "read/flight_recorder/pickle.h"

#include "base/map.h"

#include <limits.h>

#define PROTO 0x80
#define OLDEST_PROTOCOL 2
#define NEWEST_PROTOCOL 5
#define MAX_DEPTH 32
/* Dumps share their keys and stack frames, so a little expansion is normal. Weight counts values and their text. */
#define MAX_WEIGHT_PER_BYTE 32
#define FREE_WEIGHT 1000000
#define MAX_WEIGHT 500000000
#define TEXT_BYTES_PER_WEIGHT 32

enum action {
    UNKNOWN,
    REFUSE,
    IGNORE,
    STOP,
    MARK,
    NONE,
    CONSTANT,
    UNSIGNED,
    SIGNED,
    LONG,
    FLOAT,
    TEXT,
    NEW_LIST,
    NEW_DICT,
    EXTEND_LIST,
    EXTEND_DICT,
    REMEMBER,
    REMEMBER_NEXT,
    RECALL,
};

#define TO_MARK (-1)

static const struct opcode {
    const char *name;
    enum action action;
    int operand_bytes;
    int amount; /* how many items it takes from the stack, or a constant's value */
} opcodes[UINT8_MAX + 1] = {
    [PROTO] = {"PROTO", IGNORE, 1},
    [0x95] = {"FRAME", IGNORE, 8},
    ['.'] = {"STOP", STOP},
    ['('] = {"MARK", MARK},
    ['N'] = {"NONE", NONE},
    [0x88] = {"NEWTRUE", CONSTANT, 0, 1},
    [0x89] = {"NEWFALSE", CONSTANT, 0, 0},
    ['K'] = {"BININT1", UNSIGNED, 1},
    ['M'] = {"BININT2", UNSIGNED, 2},
    ['J'] = {"BININT", SIGNED, 4},
    [0x8a] = {"LONG1", LONG, 1},
    [0x8b] = {"LONG4", LONG, 4},
    ['G'] = {"BINFLOAT", FLOAT, 8},
    [0x8c] = {"SHORT_BINUNICODE", TEXT, 1},
    ['X'] = {"BINUNICODE", TEXT, 4},
    [0x8d] = {"BINUNICODE8", TEXT, 8},
    ['U'] = {"SHORT_BINSTRING", TEXT, 1},
    ['T'] = {"BINSTRING", TEXT, 4},
    ['C'] = {"SHORT_BINBYTES", TEXT, 1},
    ['B'] = {"BINBYTES", TEXT, 4},
    [0x8e] = {"BINBYTES8", TEXT, 8},
    [0x96] = {"BYTEARRAY8", TEXT, 8},
    [']'] = {"EMPTY_LIST", NEW_LIST},
    [')'] = {"EMPTY_TUPLE", NEW_LIST},
    [0x8f] = {"EMPTY_SET", NEW_LIST},
    [0x85] = {"TUPLE1", NEW_LIST, 0, 1},
    [0x86] = {"TUPLE2", NEW_LIST, 0, 2},
    [0x87] = {"TUPLE3", NEW_LIST, 0, 3},
    ['t'] = {"TUPLE", NEW_LIST, 0, TO_MARK},
    ['l'] = {"LIST", NEW_LIST, 0, TO_MARK},
    [0x91] = {"FROZENSET", NEW_LIST, 0, TO_MARK},
    ['}'] = {"EMPTY_DICT", NEW_DICT},
    ['d'] = {"DICT", NEW_DICT, 0, TO_MARK},
    ['a'] = {"APPEND", EXTEND_LIST, 0, 1},
    ['e'] = {"APPENDS", EXTEND_LIST, 0, TO_MARK},
    [0x90] = {"ADDITEMS", EXTEND_LIST, 0, TO_MARK},
    ['s'] = {"SETITEM", EXTEND_DICT, 0, 2},
    ['u'] = {"SETITEMS", EXTEND_DICT, 0, TO_MARK},
    ['q'] = {"BINPUT", REMEMBER, 1},
    ['r'] = {"LONG_BINPUT", REMEMBER, 4},
    [0x94] = {"MEMOIZE", REMEMBER_NEXT},
    ['h'] = {"BINGET", RECALL, 1},
    ['j'] = {"LONG_BINGET", RECALL, 4},
    ['c'] = {"GLOBAL", REFUSE},
    [0x93] = {"STACK_GLOBAL", REFUSE},
    ['R'] = {"REDUCE", REFUSE},
    ['b'] = {"BUILD", REFUSE},
    ['i'] = {"INST", REFUSE},
    ['o'] = {"OBJ", REFUSE},
    [0x81] = {"NEWOBJ", REFUSE},
    [0x92] = {"NEWOBJ_EX", REFUSE},
    [0x82] = {"EXT1", REFUSE},
    [0x83] = {"EXT2", REFUSE},
    [0x84] = {"EXT4", REFUSE},
    ['P'] = {"PERSID", REFUSE},
    ['Q'] = {"BINPERSID", REFUSE},
};

struct machine {
    const unsigned char *at;
    const unsigned char *end;
    struct rs_tree *tree;
    RS_VEC(uint32_t) stack;
    RS_VEC(size_t) marks; /* depths of the stack */
    struct rs_map memo;
    bool is_cut_off;
};

bool rs_looks_like_pickle(const char *head, size_t length)
{
    return length > 2 && (unsigned char)head[0] == PROTO && head[1] >= OLDEST_PROTOCOL && head[1] <= NEWEST_PROTOCOL;
}

/* NULL if the pickle ends first. */
static const unsigned char *take(struct machine *machine, uint64_t count)
{
    if (count > (uint64_t)(machine->end - machine->at)) {
        machine->is_cut_off = true;
        return NULL;
    }
    machine->at += count;
    return machine->at - count;
}

static uint64_t little_endian(const unsigned char *bytes, uint64_t count, bool is_signed)
{
    uint64_t value = is_signed && count > 0 && bytes[count - 1] > INT8_MAX ? UINT64_MAX : 0;
    while (count-- > 0) {
        value = value << CHAR_BIT | bytes[count];
    }
    return value;
}

static void push(struct machine *machine, struct rs_value value)
{
    RS_VEC_PUSH(&machine->stack, rs_tree_add(machine->tree, value));
}

static void push_number(struct machine *machine, uint64_t number)
{
    push(machine, (struct rs_value){.type = RS_VALUE_NUMBER, .number = (int64_t)number});
}

static void push_float(struct machine *machine, uint64_t little_endian_bits)
{
    struct rs_value value = {.type = RS_VALUE_REAL};
    uint64_t bits = __builtin_bswap64(little_endian_bits);
    memcpy(&value.real, &bits, sizeof bits);
    push(machine, value);
}

/* A number too long for 64 bits becomes nothing. */
static void push_payload(struct machine *machine, enum action action, uint64_t length)
{
    const unsigned char *bytes = take(machine, length);
    if (bytes == NULL) {
        return;
    }
    if (action == TEXT) {
        RS_VEC_PUSH(&machine->stack, rs_tree_add_text(machine->tree, (const char *)bytes, length));
    } else if (length <= sizeof(uint64_t)) {
        push_number(machine, little_endian(bytes, length, true));
    } else {
        push(machine, (struct rs_value){.type = RS_VALUE_NONE});
    }
}

static void move_items(struct machine *machine, size_t first, uint32_t container)
{
    struct rs_value *value = &machine->tree->values.items[container];
    size_t count = machine->stack.count - first;
    RS_VEC_RESERVE(&value->items, count);
    for (size_t i = 0; i < count - (value->type == RS_VALUE_DICT ? count % 2 : 0); i++) {
        RS_VEC_PUSH(&value->items, machine->stack.items[first + i]);
    }
    machine->stack.count = first;
}

static bool fill_container(struct machine *machine, const struct opcode *opcode)
{
    size_t floor = machine->marks.count > 0 ? *RS_VEC_LAST(&machine->marks) : 0;
    if (opcode->amount == TO_MARK ? machine->marks.count == 0 : machine->stack.count - floor < (size_t)opcode->amount) {
        return false;
    }
    size_t first = opcode->amount == TO_MARK ? floor : machine->stack.count - opcode->amount;
    machine->marks.count -= opcode->amount == TO_MARK;
    enum rs_value_type type =
        opcode->action == NEW_DICT || opcode->action == EXTEND_DICT ? RS_VALUE_DICT : RS_VALUE_LIST;
    if (opcode->action == NEW_DICT || opcode->action == NEW_LIST) {
        uint32_t container = rs_tree_add(machine->tree, (struct rs_value){.type = type});
        move_items(machine, first, container);
        RS_VEC_PUSH(&machine->stack, container);
        return true;
    }
    floor = machine->marks.count > 0 ? *RS_VEC_LAST(&machine->marks) : 0;
    if (first == floor || machine->tree->values.items[machine->stack.items[first - 1]].type != type) {
        return false;
    }
    move_items(machine, first, machine->stack.items[first - 1]);
    return true;
}

static bool use_memo(struct machine *machine, enum action action, uint64_t operand)
{
    struct rs_key key = {.low = action == REMEMBER_NEXT ? machine->memo.count : operand};
    if (action == RECALL) {
        const int64_t *place = rs_map_find(&machine->memo, key);
        return place != NULL && RS_VEC_PUSH(&machine->stack, (uint32_t)*place) != NULL;
    }
    if (machine->stack.count == 0 || machine->memo.count >= machine->tree->values.count + 1) {
        return false;
    }
    *rs_map_put(&machine->memo, key, 0) = *RS_VEC_LAST(&machine->stack);
    return true;
}

/* Gives false if it makes no sense here. */
static bool perform(struct machine *machine, const struct opcode *opcode, uint64_t operand)
{
    switch (opcode->action) {
    case MARK:
        RS_VEC_PUSH(&machine->marks, machine->stack.count);
        return machine->marks.count <= MAX_DEPTH;
    case NONE:
        push(machine, (struct rs_value){.type = RS_VALUE_NONE});
        return true;
    case CONSTANT:
        push_number(machine, opcode->amount);
        return true;
    case UNSIGNED:
    case SIGNED:
        push_number(machine, operand);
        return true;
    case FLOAT:
        push_float(machine, operand);
        return true;
    case LONG:
    case TEXT:
        push_payload(machine, opcode->action, operand);
        return true;
    case NEW_LIST:
    case NEW_DICT:
    case EXTEND_LIST:
    case EXTEND_DICT:
        return fill_container(machine, opcode);
    case REMEMBER:
    case REMEMBER_NEXT:
    case RECALL:
        return use_memo(machine, opcode->action, operand);
    case STOP:
        return machine->stack.count == 1 && machine->marks.count == 0;
    default:
        return opcode->action == IGNORE;
    }
}

/* Puts what is on the stack into the containers that it was meant for. */
static void salvage(struct machine *machine)
{
    while (machine->marks.count > 0) {
        size_t first = machine->marks.items[--machine->marks.count];
        if (first > 0 && machine->tree->values.items[machine->stack.items[first - 1]].type >= RS_VALUE_LIST) {
            move_items(machine, first, machine->stack.items[first - 1]);
        }
        machine->stack.count = first;
    }
    machine->tree->damage = "it is cut off";
}

static bool run(struct machine *machine, struct rs_error *error)
{
    const unsigned char *start = machine->at;
    for (;;) {
        size_t offset = machine->at - start;
        const unsigned char *code = take(machine, 1);
        const unsigned char *operand = code == NULL ? NULL : take(machine, opcodes[*code].operand_bytes);
        if (machine->is_cut_off) {
            salvage(machine);
            machine->tree->damage_offset = machine->end - start;
            return true;
        }
        const struct opcode *opcode = &opcodes[*code];
        if (opcode->action == REFUSE) {
            return rs_fail(error, "refused: %s at offset %zu would import or call code", opcode->name, offset);
        }
        if (rs_tree_is_full(machine->tree) || machine->stack.count >= RS_TREE_MAX_VALUES) {
            return rs_fail(error, "refused: it holds more than %d values", RS_TREE_MAX_VALUES);
        }
        if (!perform(machine, opcode, little_endian(operand, opcode->operand_bytes, opcode->action == SIGNED))) {
            return rs_fail(error, "not a valid pickle of plain data: opcode 0x%02x at offset %zu", *code, offset);
        }
        if (opcode->action == STOP) {
            machine->tree->has_sequel = rs_looks_like_pickle((const char *)machine->at, machine->end - machine->at);
            return true;
        }
    }
}

/* Walks the value as a reader would, shared parts each time, until the budget is spent. Gives what is wrong, or NULL.
 */
static const char *weigh(const struct rs_tree *tree, uint32_t place, int depth, int64_t *budget)
{
    const struct rs_value *value = &tree->values.items[place];
    size_t text_bytes = value->type == RS_VALUE_TEXT ? strlen(tree->texts.data + value->text_at) : 0;
    *budget -= 1 + (int64_t)(text_bytes / TEXT_BYTES_PER_WEIGHT);
    if (depth > MAX_DEPTH) {
        return "it contains itself, or is nested too deeply";
    }
    const char *fault = *budget < 0 ? "its shared values expand to far more than its size" : NULL;
    for (size_t i = 0; fault == NULL && value->type >= RS_VALUE_LIST && i < value->items.count; i++) {
        fault = weigh(tree, value->items.items[i], depth + 1, budget);
    }
    return fault;
}

bool rs_parse_pickle(const char *bytes, size_t length, struct rs_tree *tree, struct rs_error *error)
{
    const unsigned char *start = (const unsigned char *)bytes;
    struct machine machine = {.at = start, .end = start + length, .tree = tree};
    bool parsed = run(&machine, error) && (machine.stack.count > 0 || rs_fail(error, "it is cut off at the start"));
    if (parsed) {
        int64_t budget = RS_MIN(MAX_WEIGHT, FREE_WEIGHT + MAX_WEIGHT_PER_BYTE * (int64_t)length);
        tree->root = machine.stack.items[0];
        const char *fault = weigh(tree, tree->root, 0, &budget);
        parsed = fault == NULL || rs_fail(error, "refused: %s", fault);
    }
    RS_VEC_FREE(&machine.stack);
    RS_VEC_FREE(&machine.marks);
    rs_map_free(&machine.memo);
    return parsed;
}
