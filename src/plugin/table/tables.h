/*
 * All that the callbacks share, and the tokens that stand for it. NCCL hands back stale handles and other processes'
 * ones, so a handle is never a pointer: it is this process's tag, a kind, and numbers that are checked before use.
 */
#pragma once

#include "base/clock.h"
#include "format/settings.h"
#include "plugin/abi/nccl.h"
#include "plugin/table/comm.h"
#include "plugin/table/slots.h"

struct rs_tables {
    /* A token's top bits, with 0 for its kind. */
    _Atomic uint32_t tag; /* RS_NO_TAG, which no token has, until recording starts and in a forked child */
    _Atomic uint8_t details;
    _Atomic bool has_kernel_bit;   /* NCCL's mask has it */
    _Atomic bool shuns_kernel_bit; /* it would put the job at risk, so every communicator is timed as if it lagged */
    _Atomic uint64_t kernel_step_type;
    int32_t pid;
    struct rs_wakeup wakeup; /* the collector's */
    _Atomic bool lost_parts;
    _Atomic uint32_t comm_count; /* entries ever used */
    struct rs_pool ops;
    struct rs_pool parts;
    struct rs_plugin_comm *_Atomic comms[RS_MAX_COMMS];
};

extern struct rs_tables rs_tables;

/* Those from RS_TOKEN_CHANNEL on are the ones that take states. */
enum rs_token_kind {
    RS_TOKEN_FOREIGN,
    RS_TOKEN_COMM,            /* generation, communicator */
    RS_TOKEN_API_GROUP,       /* its id */
    RS_TOKEN_API_CALL,        /* one with no slot: enum rs_api_mark, the id of its group */
    RS_TOKEN_LAUNCH,          /* communicator, launch */
    RS_TOKEN_OP,              /* generation, slot */
    RS_TOKEN_COPY,            /* one on the copy engines that is being timed: generation, slot */
    RS_TOKEN_CAPTURED_LAUNCH, /* communicator */
    RS_TOKEN_CHAINED_COMM,    /* generation, entry of the chain */
    RS_TOKEN_PAIR,            /* way, ticket */
    RS_TOKEN_CHANNEL,         /* whether stale, channel, generation, slot */
    RS_TOKEN_KERNEL_PART,     /* generation, slot */
    RS_TOKEN_NETWORK_PART,    /* the same */
};

#define RS_NO_TAG UINT32_MAX
#define RS_TOKEN_KIND_BITS 4
#define RS_TOKEN_KIND_SHIFT 44
#define RS_GENERATION_BITS 16
#define RS_SLOT_REFERENCE_BITS (RS_SLOT_BITS + RS_GENERATION_BITS)

static inline uint64_t rs_low_bits(uint64_t value, int bits)
{
    return value & ((UINT64_C(1) << bits) - 1);
}

static inline void *rs_token(enum rs_token_kind kind, uint64_t payload)
{
    uint64_t tag = RS_LOAD(rs_tables.tag);
    return (void *)(uintptr_t)((tag | kind) << RS_TOKEN_KIND_SHIFT | payload);
}

static inline enum rs_token_kind rs_token_kind(const void *token)
{
    uint32_t kind = (uint32_t)((uintptr_t)token >> RS_TOKEN_KIND_SHIFT) ^ RS_LOAD(rs_tables.tag);
    return kind < 1U << RS_TOKEN_KIND_BITS ? kind : RS_TOKEN_FOREIGN;
}

/* For any kind but RS_TOKEN_FOREIGN. */
static inline bool rs_token_is(const void *token, enum rs_token_kind kind)
{
    return ((uint32_t)((uintptr_t)token >> RS_TOKEN_KIND_SHIFT) ^ RS_LOAD(rs_tables.tag)) == kind;
}

static inline uint64_t rs_token_payload(const void *token)
{
    return rs_low_bits((uintptr_t)token, RS_TOKEN_KIND_SHIFT);
}

static inline uint32_t rs_token_slot(const void *token)
{
    return (uint32_t)rs_low_bits((uintptr_t)token, RS_SLOT_BITS);
}

static inline uint64_t rs_slot_reference(const struct rs_slot_head *head, uint32_t slot)
{
    return rs_low_bits(RS_LOAD(head->generation), RS_GENERATION_BITS) << RS_SLOT_BITS | slot;
}

static inline bool rs_token_is_current(const void *token, const struct rs_slot_head *head)
{
    return (uint16_t)((uintptr_t)token >> RS_SLOT_BITS) == (uint16_t)RS_LOAD(head->generation);
}

static inline struct rs_op_slot *rs_op_slot(uint32_t slot)
{
    return (struct rs_op_slot *)rs_tables.ops.slots + slot;
}

static inline struct rs_part_slot *rs_part_slot(uint32_t slot)
{
    return (struct rs_part_slot *)rs_tables.parts.slots + slot;
}

/* These give NULL unless the token is of the kind and still current. */

static inline struct rs_op_slot *rs_op_of(const void *token, enum rs_token_kind kind)
{
    if (!rs_token_is(token, kind)) {
        return NULL;
    }
    struct rs_op_slot *op = rs_op_slot(rs_token_slot(token));
    /* No token exists before the table does. Saying so spares every callback a test. */
    if (op == NULL) {
        __builtin_unreachable();
    }
    return rs_token_is_current(token, &op->call.head) ? op : NULL;
}

static inline struct rs_part_slot *rs_part_of(const void *token, enum rs_token_kind kind)
{
    if (!rs_token_is(token, kind)) {
        return NULL;
    }
    struct rs_part_slot *part = rs_part_slot(rs_token_slot(token));
    return rs_token_is_current(token, &part->head) ? part : NULL;
}

static inline uint16_t rs_comm_index(const void *context)
{
    return (uint16_t)rs_low_bits((uintptr_t)context, RS_COMM_BITS);
}

static inline struct rs_plugin_comm *rs_comm_at(uint32_t index)
{
    return RS_ACQUIRE(rs_tables.comms[index % RS_MAX_COMMS]);
}

static inline struct rs_plugin_comm *rs_comm_of(const void *context)
{
    if (!rs_token_is(context, RS_TOKEN_COMM)) {
        return NULL;
    }
    struct rs_plugin_comm *comm = rs_comm_at(rs_comm_index(context));
    return comm != NULL && RS_LOAD(comm->generation) == rs_token_payload(context) >> RS_COMM_BITS ? comm : NULL;
}

/* An API group can span communicators. Its id names the one that started it, which also says when it ends. */
#define RS_API_GROUP_COUNT_BITS (32 - RS_COMM_BITS)

static inline bool rs_api_group_is_open(uint32_t api_group)
{
    const struct rs_plugin_comm *starter = rs_comm_at(api_group >> RS_API_GROUP_COUNT_BITS);
    return api_group != 0 && starter != NULL && RS_LOAD(starter->open_api_group) == api_group;
}

/* Equal for the sends and receives of one user's group, where NCCL shows that, and else for those of one launch. */
static inline uint64_t rs_p2p_group(uint32_t api_group, uint32_t launch)
{
    return api_group != 0 ? (uint64_t)api_group << 32 : launch;
}

/* `deep` says that parts will be needed at once. */
bool rs_tables_create(bool deep);
/* Makes every token foreign and every entry unused, in a forked child. */
void rs_tables_disown(void);
/* The caller holds the lifecycle lock. NULL if there is no room. */
void *rs_tables_open_comm(const struct rs_nccl_init *init, const struct rs_gpu *gpu);
void rs_comm_identify(struct rs_plugin_comm *comm, uint64_t id, const char *name, int32_t rank);
void rs_comm_close(struct rs_plugin_comm *comm);
