/*
 * Stands in for Nsight Systems as an NVTX injection library, and prints each range's start and end on standard output
 * as JSON. It reads payloads by the schema that was registered. With NVTX_TOOL_IS_OLD set, it knows no schemas, and
 * with NVTX_TOOL_IS_QUIET it prints nothing.
 */
#include "base/clock.h"

#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TEXTS 256
#define TEXT_BYTES 256

static char texts[TEXTS][TEXT_BYTES];
static _Atomic unsigned text_count;
static _Atomic uint64_t last_range;

/* A handle is the tool's copy of the text. */
static void *keep(const char *text)
{
    char *kept = texts[text_count++ % TEXTS];
    snprintf(kept, TEXT_BYTES, "%s", text);
    return kept;
}

static void *register_string(nvtxDomainHandle_t domain RS_UNUSED, const char *text)
{
    return keep(text);
}

static uint64_t register_schema(nvtxDomainHandle_t domain RS_UNUSED, const nvtxPayloadSchemaAttr_t *schema)
{
    return (uintptr_t)schema;
}

static void print_head(const char *call, nvtxDomainHandle_t domain, uint64_t range)
{
    printf("{\"call\":\"%s\",\"domain\":\"%s\",\"range\":%" PRIu64 ",\"thread\":%ld,\"ns\":%" PRId64, call,
           (const char *)domain, range, syscall(SYS_gettid) - getpid(), rs_unix_ns());
}

static void print_payload(const nvtxPayloadData_t *data)
{
    const nvtxPayloadSchemaAttr_t *schema = (const void *)(uintptr_t)data->schemaId;
    for (const nvtxPayloadSchemaEntry_t *entry = schema->entries; entry < schema->entries + schema->numEntries;
         entry++) {
        uint64_t value = 0;
        memcpy(&value, (const char *)data->payload + entry->offset, sizeof value);
        printf(entry->type == NVTX_PAYLOAD_ENTRY_TYPE_INT64 ? ",\"%s\":%" PRId64 : ",\"%s\":%" PRIu64, entry->name,
               value);
    }
}

static nvtxRangeId_t start_range(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range)
{
    uint64_t id = ++last_range;
    flockfile(stdout);
    print_head("start", domain, id);
    if (range->messageType == NVTX_MESSAGE_TYPE_REGISTERED) {
        printf(",\"op\":\"%s\"", (const char *)range->message.registered);
    }
    if (range->payloadType == NVTX_PAYLOAD_TYPE_EXT && range->reserved0 == 1) {
        print_payload((const void *)(uintptr_t)range->payload.ullValue);
    } else if (range->payloadType == NVTX_PAYLOAD_TYPE_INT64) {
        printf(",\"number\":%" PRId64, range->payload.llValue);
    }
    puts("}");
    fflush(stdout);
    funlockfile(stdout);
    return id;
}

static void end_range(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    flockfile(stdout);
    print_head("end", domain, id);
    puts("}");
    fflush(stdout);
    funlockfile(stdout);
}

static nvtxRangeId_t start_quietly(nvtxDomainHandle_t domain RS_UNUSED, const nvtxEventAttributes_t *range RS_UNUSED)
{
    return 1;
}

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)keep;
    *table[NVTX_CBID_CORE2_DomainRegisterStringA] = (NvtxFunctionPointer)register_string;
    if (getenv("NVTX_TOOL_IS_QUIET") != NULL) {
        *table[NVTX_CBID_CORE2_DomainRangeStartEx] = (NvtxFunctionPointer)start_quietly;
        return 1;
    }
    *table[NVTX_CBID_CORE2_DomainRangeStartEx] = (NvtxFunctionPointer)start_range;
    *table[NVTX_CBID_CORE2_DomainRangeEnd] = (NvtxFunctionPointer)end_range;
    return 1;
}

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    if (getenv("NVTX_TOOL_IS_OLD") == NULL && module->moduleId == NVTX_EXT_PAYLOAD_MODULEID) {
        module->segments[0].functionSlots[NVTX3EXT_CBID_nvtxPayloadSchemaRegister] = (intptr_t)register_schema;
    }
    return 1;
}
