#include "plugin/chain/translate.h"

#include "plugin/abi/layout.h"
#include "plugin/record/name_cache.h"

/* Every event but a task has the same fields in versions 1 to 4 as later, and they end here. */
#define END_OF_OLD_EVENTS 48
#define OLD_STATE_WORDS 2

static const struct rs_task_layout *task_layout(int abi, uint64_t type)
{
    if (type == RS_NCCL_COLL) {
        return &rs_coll_layouts[abi];
    }
    return type == RS_NCCL_P2P ? &rs_p2p_layouts[abi] : NULL;
}

static int group_offset(int abi, const void *descriptor)
{
    const struct rs_task_layout *layout = task_layout(abi, rs_descriptor_type(abi, descriptor));
    return layout != NULL ? layout->group : 0;
}

void *rs_group_named_by(int abi, const void *descriptor)
{
    return RS_FIELD_AT(void *, descriptor, group_offset(abi, descriptor));
}

static void put(void *descriptor, int offset, const void *value, size_t size)
{
    if (offset != 0) {
        memcpy((char *)descriptor + offset, value, size);
    }
}

static void put_relatives(void *descriptor, int group_at, struct rs_relatives relatives)
{
    put(descriptor, RS_AT_PARENT, &relatives.parent, sizeof relatives.parent);
    put(descriptor, group_at, &relatives.group, sizeof relatives.group);
}

/* In NCCL's own descriptor, so that fields which a fork or RCCL has appended arrive too. */
static void *start_in_place(const struct rs_nccl_profiler *plugin, void *context, void *descriptor,
                            struct rs_relatives relatives)
{
    int group_at = group_offset(rs_chaining.abi, descriptor);
    struct rs_relatives named = {RS_FIELD_AT(void *, descriptor, RS_AT_PARENT),
                                 RS_FIELD_AT(void *, descriptor, group_at)};
    void *handle = NULL;
    put_relatives(descriptor, group_at, relatives);
    plugin->start_event(context, &handle, descriptor);
    put_relatives(descriptor, group_at, named);
    return handle;
}

void *rs_start_own(const struct rs_chained_comm *comm, void *descriptor, struct rs_relatives relatives)
{
    return start_in_place(RS_LOAD(rs_chaining.own), comm->own, descriptor, relatives);
}

/* Version 1's numbers for a set of names, and the one that NCCL gives a name that has none. */
static const struct {
    const char *const *names;
    uint8_t count;
    uint8_t fallback;
} v1_codes[RS_NAME_SETS] = {
    [RS_NAMES_OP] = {rs_v1_funcs, RS_COUNT_OF(rs_v1_funcs), 6 /* Send */},
    [RS_NAMES_DTYPE] = {rs_v1_dtypes, RS_COUNT_OF(rs_v1_dtypes), 8 /* ncclFloat64 */},
    [RS_NAMES_ALGO] = {rs_v1_algos, RS_COUNT_OF(rs_v1_algos), 6 /* PAT */},
    [RS_NAMES_PROTO] = {rs_v1_protos, RS_COUNT_OF(rs_v1_protos), 2 /* SIMPLE */},
};

static uint8_t v1_code(enum rs_name_set set, const char *name)
{
    uint8_t id = rs_name_cached(set, name);
    for (uint8_t code = 0; code < v1_codes[set].count; code++) {
        if (rs_name_cached(set, v1_codes[set].names[code]) == id) {
            return code;
        }
    }
    return v1_codes[set].fallback;
}

static void put_name(void *descriptor, int offset, enum rs_name_set set, const char *name)
{
    if (rs_chaining.guest_abi >= RS_ABI_NAMES_AS_TEXT) {
        put(descriptor, offset, &name, sizeof name);
    } else {
        put(descriptor, offset, &(uint8_t){v1_code(set, name)}, sizeof(uint8_t));
    }
}

static void translate_task(const struct rs_chained_comm *comm, uint64_t type, const char *descriptor, void *older)
{
    const struct rs_task_layout *from = task_layout(rs_chaining.abi, type);
    const struct rs_task_layout *to = task_layout(rs_chaining.guest_abi, type);
    /* A Coll has a second buffer after the first, and its warps after its channels. */
    size_t width = type == RS_NCCL_COLL ? 2 : 1;
    put(older, to->seq, descriptor + from->seq, sizeof(uint64_t));
    put(older, to->buffer, descriptor + from->buffer, width * sizeof(void *));
    put(older, to->count, descriptor + from->count, sizeof(uint64_t));
    put(older, to->peer, descriptor + from->peer, sizeof(int32_t));
    put(older, to->channels, descriptor + from->channels, width * sizeof(uint8_t));
    put_name(older, to->func, RS_NAMES_OP, RS_FIELD_AT(const char *, descriptor, from->func));
    put_name(older, to->dtype, RS_NAMES_DTYPE, RS_FIELD_AT(const char *, descriptor, from->dtype));
    put_name(older, to->algo, RS_NAMES_ALGO, RS_FIELD_AT(const char *, descriptor, from->algo));
    put_name(older, to->proto, RS_NAMES_PROTO, RS_FIELD_AT(const char *, descriptor, from->proto));
    /* NCCL's own shims leave these empty, which stops an old plugin from telling communicators apart. */
    const char *name = comm->name;
    put(older, to->name, from->name != 0 ? (const void *)(descriptor + from->name) : &name, sizeof name);
    put(older, to->hash, from->hash != 0 ? (const void *)(descriptor + from->hash) : &comm->id, sizeof comm->id);
}

void *rs_start_guest(const struct rs_chained_comm *comm, void *descriptor, struct rs_relatives relatives)
{
    /* From version 5, fields have only been appended. */
    if (rs_chaining.guest_abi == rs_chaining.abi || rs_chaining.guest_abi >= RS_ABI_API_EVENTS) {
        return start_in_place(&rs_chaining.guest, comm->guests, descriptor, relatives);
    }
    uint64_t type = rs_descriptor_type(rs_chaining.abi, descriptor);
    bool is_task = task_layout(rs_chaining.abi, type) != NULL;
    _Alignas(uint64_t) char older[RS_LARGEST_DESCRIPTOR] = {0};
    memcpy(older, descriptor, is_task ? RS_AT_RANK + sizeof(int32_t) : END_OF_OLD_EVENTS);
    if (is_task) {
        translate_task(comm, type, descriptor, older);
    }
    void *parent = is_task && rs_chaining.abi >= RS_ABI_API_EVENTS ? relatives.group : relatives.parent;
    put(older, RS_AT_PARENT, &parent, sizeof parent);
    void *handle = NULL;
    rs_chaining.guest.start_event(comm->guests, &handle, older);
    return handle;
}

void rs_tell_guest_state(void *handle, int state, void *arguments)
{
    bool has_same_states = (rs_chaining.abi >= RS_ABI_GPU_STAMPS) == (rs_chaining.guest_abi >= RS_ABI_GPU_STAMPS);
    uint64_t blank[OLD_STATE_WORDS] = {0};
    if (has_same_states) {
        /* Through a shim there are always arguments, and plugins have come to rely on it. */
        bool is_shimmed = rs_chaining.guest_abi != rs_chaining.abi;
        rs_chaining.guest.record_state(handle, state, arguments == NULL && is_shimmed ? blank : arguments);
    } else if (state >= RS_NCCL_STEP_SEND_GPU_WAIT && state <= RS_NCCL_CTRL_APPEND_END) {
        if (state >= RS_NCCL_CTRL_IDLE && arguments != NULL) {
            memcpy(blank, arguments, sizeof(int32_t));
        }
        rs_chaining.guest.record_state(handle, state, blank);
    }
}
