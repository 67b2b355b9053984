/*
 * NVTX: a start/end range for each task, in a domain for each communicator. NVTX takes no timestamps, so the
 * collector's events, which come late, would be drawn in the wrong place and are left out.
 */
#include "plugin/providers/provider.h"
#include "plugin/table/tables.h"

#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Older toolkits lack the extension for payloads with named fields. */
#ifdef RS_HAS_NVTX_PAYLOADS
#include <nvtx3/nvToolsExtPayload.h>
#endif

#define NO_SCHEMA 0

struct domain {
    nvtxDomainHandle_t handle;
    uint64_t schema;
    _Atomic(nvtxStringHandle_t) names[RS_NAMES_PER_SET];
};

static bool has_tool;
static nvtxRangeId_t *ranges; /* by slot */
static struct domain *_Atomic domains[RS_MAX_COMMS];
static pthread_mutex_t creation_lock = PTHREAD_MUTEX_INITIALIZER;

#ifdef NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE

/* The one text is the range's name. */
#define ENTRY_TEXT(member)
#define ENTRY_HEX(member) ENTRY_OF_TYPE(member, NVTX_PAYLOAD_ENTRY_TYPE_UINT64)
#define ENTRY_NUMBER(member) ENTRY_OF_TYPE(member, NVTX_PAYLOAD_ENTRY_TYPE_INT64)
#define ENTRY_OF_TYPE(member, code) {.type = (code), .name = #member, .offset = offsetof(struct rs_event, member)},
#define ENTRY(type, member) ENTRY_##type(member)

static uint64_t register_schema(nvtxDomainHandle_t domain)
{
    static const nvtxPayloadSchemaEntry_t entries[] = {RS_BEGIN_FIELDS(ENTRY)};
    static const nvtxPayloadSchemaAttr_t schema = {
        .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE,
        .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
        .entries = entries,
        .numEntries = RS_COUNT_OF(entries),
        .payloadStaticSize = sizeof(struct rs_event),
    };
    uint64_t id = nvtxPayloadSchemaRegister(domain, &schema);
    /* Releases of NVTX differ in which of the two means that the tool has no use for schemas. */
    return id == UINT64_MAX ? NO_SCHEMA : id;
}

static nvtxRangeId_t start_range(const struct domain *domain, nvtxEventAttributes_t *range,
                                 const struct rs_event *event)
{
    nvtxPayloadData_t payload = {domain->schema, sizeof *event, event};
    if (domain->schema != NO_SCHEMA) {
        range->payloadType = NVTX_PAYLOAD_TYPE_EXT;
        range->reserved0 = 1; /* the number of payloads */
        range->payload.ullValue = (uintptr_t)&payload;
    }
    return nvtxDomainRangeStartEx(domain->handle, range);
}

#else

static uint64_t register_schema(nvtxDomainHandle_t domain RS_UNUSED)
{
    return NO_SCHEMA;
}

static nvtxRangeId_t start_range(const struct domain *domain, nvtxEventAttributes_t *range,
                                 const struct rs_event *event RS_UNUSED)
{
    return nvtxDomainRangeStartEx(domain->handle, range);
}

#endif

static struct domain *create_domain(const struct rs_plugin_comm *comm)
{
    struct domain *domain = calloc(1, sizeof *domain);
    if (domain != NULL) {
        char name[2 * RS_COMM_NAME_BYTES];
        snprintf(name, sizeof name, "rankscope %s%s0x%" PRIx64 " rank %d", comm->name, comm->name[0] != '\0' ? " " : "",
                 comm->id, comm->rank);
        domain->handle = nvtxDomainCreateA(name);
        domain->schema = register_schema(domain->handle);
    }
    return domain;
}

/* Made at the first event, since old releases of NCCL name a communicator only then. */
static struct domain *domain_of(uint32_t comm_index)
{
    if (RS_ACQUIRE(domains[comm_index]) == NULL) {
        pthread_mutex_lock(&creation_lock);
        if (RS_LOAD(domains[comm_index]) == NULL) {
            RS_RELEASE(domains[comm_index], create_domain(rs_comm_at(comm_index)));
        }
        pthread_mutex_unlock(&creation_lock);
    }
    return RS_ACQUIRE(domains[comm_index]);
}

static nvtxRangeId_t begin(struct domain *domain, const struct rs_event *event)
{
    if (RS_ACQUIRE(domain->names[event->kind]) == NULL) {
        RS_RELEASE(domain->names[event->kind], nvtxDomainRegisterStringA(domain->handle, event->op));
    }
    nvtxEventAttributes_t range = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = RS_ACQUIRE(domain->names[event->kind]),
        .payloadType = NVTX_PAYLOAD_TYPE_INT64,
        .payload.llValue = event->seq,
    };
    return start_range(domain, &range, event);
}

static void emit(enum rs_event_type type, const struct rs_event *event)
{
    if (has_tool && type == RS_EVENT_task_begin) {
        struct domain *domain = domain_of(event->comm_index);
        ranges[event->slot] = domain != NULL ? begin(domain, event) : 0;
    } else if (has_tool && type == RS_EVENT_task_end && RS_ACQUIRE(domains[event->comm_index]) != NULL) {
        nvtxDomainRangeEnd(domain_of(event->comm_index)->handle, ranges[event->slot]);
    }
}

static void forget_comm(uint32_t comm_index)
{
    struct domain *domain = atomic_exchange(&domains[comm_index], NULL);
    if (domain != NULL) {
        nvtxDomainDestroy(domain->handle);
        free(domain);
    }
}

/* A tool attaches at the first call or never, and without one there are no domains. */
static bool open_nvtx(struct rs_error *error)
{
    nvtxDomainHandle_t trial = nvtxDomainCreateA("rankscope");
    if (trial == NULL) {
        return true;
    }
    nvtxDomainDestroy(trial);
    ranges = rs_map_table(RS_POOL_SLOTS * sizeof *ranges, true);
    has_tool = ranges != NULL;
    return has_tool || rs_fail(error, "out of memory");
}

static unsigned listened_to(void)
{
    return has_tool ? RS_TASK_EVENTS : 0;
}

const struct rs_provider rs_provider_nvtx = {open_nvtx, listened_to, emit, forget_comm};
