#include "format/names.h"

#include "base/text.h"

#include <stdatomic.h>

#define CUSTOM_NAMES (RS_NAMES_PER_SET - RS_FIRST_CUSTOM_NAME)
#define NAME_OF(symbol, name) name,
#define NAME_OF_DTYPE(symbol, name, bytes) name,
#define BYTES_OF_DTYPE(symbol, name, bytes) bytes,

static const char *const built_in[RS_NAME_SETS][RS_FIRST_CUSTOM_NAME] = {
    [RS_NAMES_OP] = {NULL, RS_OP_KINDS(NAME_OF)},
    [RS_NAMES_DTYPE] = {NULL, RS_DTYPES(NAME_OF_DTYPE)},
    [RS_NAMES_ALGO] = {NULL, RS_ALGOS(NAME_OF)},
    [RS_NAMES_PROTO] = {NULL, RS_PROTOS(NAME_OF)},
};

static const uint8_t dtype_bytes[RS_NAMES_PER_SET] = {0, RS_DTYPES(BYTES_OF_DTYPE)};

/* PyTorch's names for types, and C's. */
static const struct {
    const char *name;
    uint8_t dtype;
} dtype_aliases[] = {
    {"float", RS_DTYPE_FLOAT32},
    {"double", RS_DTYPE_FLOAT64},
    {"half", RS_DTYPE_FLOAT16},
    {"long", RS_DTYPE_INT64},
    {"long int", RS_DTYPE_INT64},
    {"int", RS_DTYPE_INT32},
    {"short", RS_DTYPE_INT16},
    {"short int", RS_DTYPE_INT16},
    {"char", RS_DTYPE_INT8},
    {"signed char", RS_DTYPE_INT8},
    {"byte", RS_DTYPE_UINT8},
    {"unsigned char", RS_DTYPE_UINT8},
    {"float8_e4m3fn", RS_DTYPE_FLOAT8_E4M3},
    {"float8_e4m3fnuz", RS_DTYPE_FLOAT8_E4M3},
    {"float8_e5m2fnuz", RS_DTYPE_FLOAT8_E5M2},
    {"complex_float", RS_DTYPE_COMPLEX64},
    {"complex_double", RS_DTYPE_COMPLEX128},
};

enum custom_state {
    FREE,
    BEING_WRITTEN,
    READY
};

/* A thread claims an entry through `state`, fills in `text`, and publishes it with a release store. */
static struct custom_name {
    atomic_int state;
    char text[RS_NAME_BYTES];
} custom[RS_NAME_SETS][CUSTOM_NAMES];

static char lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
}

/* Equal but for case and underscores. */
static bool same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (lower(*a) != lower(*b) || *a == '\0') {
            return *a == *b;
        }
    }
}

static uint8_t find_built_in(enum rs_name_set set, const char *name)
{
    for (uint8_t id = 1; built_in[set][id] != NULL; id++) {
        if (same_name(built_in[set][id], name)) {
            return id;
        }
    }
    for (size_t i = 0; set == RS_NAMES_DTYPE && i < RS_COUNT_OF(dtype_aliases); i++) {
        if (same_name(dtype_aliases[i].name, name)) {
            return dtype_aliases[i].dtype;
        }
    }
    return 0;
}

static uint8_t find_or_add_custom(enum rs_name_set set, const char *name)
{
    char text[RS_NAME_BYTES];
    rs_text_copy(text, sizeof text, name);
    for (int i = 0; i < CUSTOM_NAMES; i++) {
        struct custom_name *entry = &custom[set][i];
        int expected = FREE;
        if (atomic_compare_exchange_strong(&entry->state, &expected, BEING_WRITTEN)) {
            rs_text_copy(entry->text, sizeof entry->text, text);
            atomic_store_explicit(&entry->state, READY, memory_order_release);
        }
        /* Lasts one short copy, and only the first time that two threads meet new names at once. */
        while (atomic_load_explicit(&entry->state, memory_order_acquire) != READY) {
        }
        if (same_name(entry->text, text)) {
            return RS_FIRST_CUSTOM_NAME + i;
        }
    }
    return 0;
}

uint8_t rs_name_id(enum rs_name_set set, const char *name)
{
    if (name == NULL || *name == '\0' || same_name(name, "unknown")) {
        return 0;
    }
    if (set == RS_NAMES_DTYPE && rs_starts_with(name, "nccl")) {
        name += strlen("nccl");
    } else if (set == RS_NAMES_DTYPE && rs_starts_with(name, "c10::")) {
        name += strlen("c10::");
    }
    uint8_t id = find_built_in(set, name);
    return id != 0 ? id : find_or_add_custom(set, name);
}

const char *rs_name_text(enum rs_name_set set, uint8_t id)
{
    return id < RS_FIRST_CUSTOM_NAME ? built_in[set][id] : custom[set][id - RS_FIRST_CUSTOM_NAME].text;
}

const char *rs_op_kind_name(uint8_t kind)
{
    const char *name = rs_name_text(RS_NAMES_OP, kind);
    return name != NULL ? name : "unknown";
}

int rs_dtype_bytes(uint8_t dtype)
{
    return dtype_bytes[dtype];
}
