#include "descriptor.h"

#include "format/records.h"

#include <unistd.h>

#define ANY_BYTE (UINT8_MAX + 1)
/* Bytes below this choose a usual value. */
#define USUAL 224
#define SMALL_NUMBERS 8
#define RECENT_HANDLES 8
#define WORD_BITS 64
#define GPU_EPOCH_NS UINT64_C(1766630000000000000)
#define KERNEL_STEP (1 << RS_DRAWN_KERNEL_STEP_BIT)
#define TIMES_8(text) text text text text text text text text
#define ONE_OF(draw, array) (array)[rs_draw_below(draw, RS_COUNT_OF(array))]

#define PUT(type, offset, value)                                        \
    do {                                                                \
        __typeof__(type) field = (type)(value);                         \
        if ((offset) != 0) {                                            \
            memcpy(descriptor->bytes + (offset), &field, sizeof field); \
        }                                                               \
    } while (false)

static const uint64_t odd_numbers[] = {
    UINT8_MAX,      UINT16_MAX,   RS_MAX_RANKS - 1,
    RS_MAX_RANKS,   INT32_MAX,    (uint64_t)INT32_MIN,
    UINT32_MAX,     RS_MAX_BYTES, RS_MAX_TIME - 1,
    RS_MAX_TIME,    INT64_MAX,    (uint64_t)INT64_MIN,
    UINT64_MAX - 1, UINT64_MAX,   64,
    4096,
};
static const char *const odd_texts[] = {
    NULL, "", "AlltoAll", "AllGatherV", "Gather", "%s%n\x1b[2J\"\n\xff", TIMES_8(TIMES_8(TIMES_8("long"))),
};
static const uint64_t types[] = {
    RS_NCCL_COLL,         RS_NCCL_COLL,       RS_NCCL_P2P,
    RS_NCCL_P2P,          RS_NCCL_KERNEL_CH,  RS_NCCL_KERNEL_CH,
    RS_NCCL_GROUP,        RS_NCCL_PROXY_OP,   RS_NCCL_PROXY_STEP,
    RS_NCCL_PROXY_CTRL,   RS_NCCL_NET_PLUGIN, RS_NCCL_GROUP_API,
    RS_NCCL_COLL_API,     RS_NCCL_P2P_API,    RS_NCCL_KERNEL_LAUNCH,
    RS_NCCL_CE_COLL,      RS_NCCL_CE_SYNC,    RS_NCCL_CE_BATCH,
    RS_NCCL_KERNEL_PHASE, KERNEL_STEP,        0,
    UINT64_MAX,
};

size_t rs_draw_below(struct rs_draw *draw, size_t limit)
{
    if (draw->left == 0) {
        return 0;
    }
    draw->left--;
    return *draw->at++ % limit;
}

static uint64_t draw_word(struct rs_draw *draw)
{
    uint64_t word = 0;
    for (size_t i = 0; i < sizeof word; i++) {
        word = word * ANY_BYTE + rs_draw_below(draw, ANY_BYTE);
    }
    return word;
}

static uint64_t odd_number(struct rs_draw *draw, size_t choice)
{
    return choice - USUAL < RS_COUNT_OF(odd_numbers) ? odd_numbers[choice - USUAL] : draw_word(draw);
}

uint64_t rs_draw_number(struct rs_draw *draw)
{
    size_t choice = rs_draw_below(draw, ANY_BYTE);
    return choice < USUAL ? choice % SMALL_NUMBERS : odd_number(draw, choice);
}

uint64_t rs_draw_stamp(struct rs_draw *draw)
{
    size_t choice = rs_draw_below(draw, ANY_BYTE);
    draw->clock_ns += choice * RS_US;
    return choice < USUAL ? GPU_EPOCH_NS + draw->clock_ns : odd_number(draw, choice);
}

const char *rs_draw_text(struct rs_draw *draw)
{
    return ONE_OF(draw, odd_texts);
}

/* One with a bit changed stands for another process's, whose tag may by chance be this one's. */
void *rs_draw_handle(struct rs_draw *draw)
{
    const struct rs_handles *handles = draw->handles;
    size_t choice = rs_draw_below(draw, ANY_BYTE);
    size_t age = choice < USUAL ? choice % RECENT_HANDLES : rs_draw_below(draw, ANY_BYTE);
    uintptr_t handle = (uintptr_t)handles->items[(uint8_t)(handles->newest - age)];
    if (choice < USUAL || choice % 4 == 0) {
        return (void *)handle;
    }
    if (choice % 4 == 1) {
        return (void *)(handle ^ (uintptr_t)1 << rs_draw_below(draw, WORD_BITS));
    }
    return choice % 4 == 2 ? NULL : (void *)(uintptr_t)draw_word(draw);
}

#define PUT_NAME(offset, names) put_name(draw, descriptor, abi, offset, names, RS_COUNT_OF(names))

static void put_name(struct rs_draw *draw, struct rs_descriptor *descriptor, int abi, int offset,
                     const char *const *names, size_t count)
{
    size_t choice = rs_draw_below(draw, ANY_BYTE);
    if (abi < RS_ABI_NAMES_AS_TEXT) {
        PUT(uint8_t, offset, choice < USUAL ? choice % count : choice);
    } else {
        PUT(const char *, offset, choice < USUAL ? names[choice % count] : odd_texts[choice % RS_COUNT_OF(odd_texts)]);
    }
}

static void put_task(struct rs_draw *draw, struct rs_descriptor *descriptor, int abi,
                     const struct rs_task_layout *layout)
{
    PUT(const char *, layout->name, rs_draw_text(draw));
    PUT(uint64_t, layout->hash, rs_draw_number(draw));
    PUT(uint64_t, layout->seq, rs_draw_number(draw));
    PUT(uint64_t, layout->count, rs_draw_number(draw));
    PUT(int32_t, layout->peer, rs_draw_number(draw));
    PUT(uint8_t, layout->channels, rs_draw_number(draw));
    PUT(void *, layout->group, rs_draw_handle(draw));
    PUT(uint64_t, layout->tag, rs_draw_number(draw));
    PUT_NAME(layout->func, rs_v1_funcs);
    PUT_NAME(layout->dtype, rs_v1_dtypes);
    PUT_NAME(layout->algo, rs_v1_algos);
    PUT_NAME(layout->proto, rs_v1_protos);
}

static void put_api_call(struct rs_draw *draw, struct rs_descriptor *descriptor, int abi, bool is_p2p)
{
    PUT_NAME(RS_AT_API_FUNC, rs_v1_funcs);
    PUT_NAME(RS_AT_API_DTYPE, rs_v1_dtypes);
    PUT(uint64_t, RS_AT_API_COUNT, rs_draw_number(draw));
    PUT(int32_t, is_p2p ? 0 : RS_AT_COLL_API_ROOT, rs_draw_number(draw));
    PUT(uint64_t, RS_AT_COLL_API_TAG, rs_draw_number(draw));
    PUT(uint8_t, is_p2p ? RS_AT_P2P_API_CAPTURED : RS_AT_COLL_API_CAPTURED, rs_draw_number(draw) == 1);
}

static void put_copy_engine(struct rs_draw *draw, struct rs_descriptor *descriptor, int abi)
{
    PUT_NAME(RS_AT_CE_FUNC, rs_v1_funcs);
    PUT_NAME(RS_AT_CE_DTYPE, rs_v1_dtypes);
    PUT(uint64_t, RS_AT_CE_COUNT, rs_draw_number(draw));
    PUT(int32_t, RS_AT_CE_ROOT, rs_draw_number(draw));
}

static void put_proxy_op(struct rs_draw *draw, struct rs_descriptor *descriptor)
{
    PUT(int32_t, RS_AT_PROXY_PID, getpid() + (rs_draw_number(draw) == 1));
    PUT(uint8_t, RS_AT_PROXY_CHANNEL, rs_draw_number(draw));
    PUT(int32_t, RS_AT_PROXY_PEER, rs_draw_number(draw));
    PUT(int32_t, RS_AT_PROXY_STEPS, rs_draw_number(draw));
    PUT(int32_t, RS_AT_PROXY_IS_SEND, rs_draw_below(draw, 2));
}

static void put_kernel_event(struct rs_draw *draw, struct rs_descriptor *descriptor, uint64_t type)
{
    PUT(uint8_t, RS_AT_KERNEL_CHANNEL, rs_draw_number(draw));
    if (type == RS_NCCL_KERNEL_CH) {
        PUT(uint64_t, RS_AT_KERNEL_STAMP, rs_draw_stamp(draw));
    } else if (type == RS_NCCL_KERNEL_PHASE) {
        PUT(uint8_t, RS_AT_PHASE_NUMBER, rs_draw_number(draw));
        PUT(uint64_t, RS_AT_PHASE_STAMP, rs_draw_stamp(draw));
    } else {
        PUT(uint8_t, RS_AT_KERNEL_STEP_IS_SEND, rs_draw_below(draw, 2));
        PUT(uint8_t, RS_AT_KERNEL_STEP_PEER, rs_draw_number(draw));
        PUT(uint32_t, RS_AT_KERNEL_STEP_NUMBER, rs_draw_number(draw));
        PUT(uint32_t, RS_AT_KERNEL_STEP_BYTES, rs_draw_number(draw));
        PUT(uint64_t, RS_AT_KERNEL_STEP_WAITING, rs_draw_stamp(draw));
        PUT(uint64_t, RS_AT_KERNEL_STEP_READY, rs_draw_stamp(draw));
    }
}

static void put_event(struct rs_draw *draw, struct rs_descriptor *descriptor, int abi, uint64_t type)
{
    PUT(void *, RS_AT_PARENT, rs_draw_handle(draw));
    PUT(int32_t, RS_AT_RANK, rs_draw_number(draw));
    if (type == RS_NCCL_COLL || type == RS_NCCL_P2P) {
        put_task(draw, descriptor, abi, type == RS_NCCL_COLL ? &rs_coll_layouts[abi] : &rs_p2p_layouts[abi]);
    } else if (type == RS_NCCL_COLL_API || type == RS_NCCL_P2P_API) {
        put_api_call(draw, descriptor, abi, type == RS_NCCL_P2P_API);
    } else if (type == RS_NCCL_CE_COLL) {
        put_copy_engine(draw, descriptor, abi);
    } else if (type == RS_NCCL_PROXY_OP) {
        put_proxy_op(draw, descriptor);
    } else if (type == RS_NCCL_KERNEL_CH || type == RS_NCCL_KERNEL_PHASE || type == KERNEL_STEP) {
        put_kernel_event(draw, descriptor, type);
    } else {
        PUT(uint64_t, RS_AT_NET_ID, rs_draw_number(draw));
    }
}

struct rs_descriptor rs_draw_descriptor(struct rs_draw *draw, int abi)
{
    struct rs_descriptor descriptor = {0};
    memcpy(descriptor.bytes, &ONE_OF(draw, types), sizeof *types);
    put_event(draw, &descriptor, abi, rs_descriptor_type(abi, &descriptor));
    return descriptor;
}
