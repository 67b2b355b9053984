/*
 * A profiler plugin of one version that prints every call on standard output, as a JSON array, unless GUEST_QUIET.
 *
 * GUEST_MASK is its mask, and a task whose function is "SetMask" changes that to its count. GUEST_INIT is what init
 * returns, and GUEST_DECLINES the types that get no handle. It knows no layout: GUEST_FIELDS_<type> lists the offset
 * and kind of each field to print, in the letters of tests/drivers/play.c.
 */
#include "plugin/abi/nccl.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRINT(...) (void)(is_quiet || printf(__VA_ARGS__))

static bool is_quiet;
static int declined_types;
static int *mask;
static _Atomic uintptr_t last_number; /* contexts and handles are 1, 2, 3... */

static int setting(const char *name)
{
    const char *text = getenv(name);
    return text != NULL ? (int)strtol(text, NULL, 0) : 0;
}

__attribute__((constructor)) static void read_settings(void)
{
    is_quiet = setting("GUEST_QUIET") != 0;
    declined_types = setting("GUEST_DECLINES");
}

static int init(void **context, int *given_mask)
{
    mask = given_mask;
    __atomic_store_n(mask, setting("GUEST_MASK"), __ATOMIC_RELAXED);
    *context = (void *)++last_number;
    PRINT("[\"init\",%" PRIuPTR "]\n", (uintptr_t)*context);
    return setting("GUEST_INIT");
}

RS_UNUSED static int init_v4(void **context, int *given_mask, const char *name, uint64_t id, int nodes, int ranks,
                             int rank, rs_nccl_logger *log RS_UNUSED)
{
    PRINT("[\"identity\",\"%s\",%" PRIu64 ",%d,%d,%d]\n", name != NULL ? name : "", id, nodes, ranks, rank);
    return init(context, given_mask);
}

RS_UNUSED static int init_v5(void **context, uint64_t id, int *given_mask, const char *name, int nodes, int ranks,
                             int rank, rs_nccl_logger *log)
{
    return init_v4(context, given_mask, name, id, nodes, ranks, rank, log);
}

static void print_fields(const char *descriptor, char *fields)
{
    bool sets_mask = false;
    for (; fields != NULL && *fields != '\0'; fields++) {
        const char *field = descriptor + strtol(fields, &fields, 10);
        size_t size = *fields == 'b' ? sizeof(uint8_t) : strchr("ip", *fields) ? sizeof(int32_t) : sizeof(uint64_t);
        uint64_t value = 0;
        memcpy(&value, field, size);
        if (*fields == 's') {
            PRINT(",\"%s\"", value != 0 ? (const char *)value : "");
            sets_mask |= value != 0 && strcmp((const char *)value, "SetMask") == 0;
        } else {
            PRINT(",%" PRIu64, *fields == 'p' ? value == (uint64_t)getpid() : value);
        }
        if (sets_mask && *fields == 'q' && value != 0) {
            __atomic_store_n(mask, (int)value, __ATOMIC_RELAXED);
            sets_mask = false;
        }
    }
}

static int start(void *context, void **handle, void *descriptor)
{
    uint64_t type = 0;
    memcpy(&type, descriptor, ABI >= 5 ? sizeof type : 1);
    *handle = type & declined_types ? NULL : (void *)++last_number;
    if (is_quiet) {
        return 0;
    }
    PRINT("[\"start\",%" PRIuPTR ",%" PRIuPTR, (uintptr_t)context, (uintptr_t)*handle);
    char name[64];
    snprintf(name, sizeof name, "GUEST_FIELDS_%" PRIu64, type);
    print_fields(descriptor, getenv(name));
    PRINT("]\n");
    return 0;
}

static int stop(void *handle)
{
    if (handle != NULL) {
        PRINT("[\"stop\",%" PRIuPTR "]\n", (uintptr_t)handle);
    }
    return 0;
}

static int state(void *handle, int code, void *arguments)
{
    PRINT("[\"state\",%" PRIuPTR ",%d,%" PRId64 "]\n", (uintptr_t)handle, code,
          arguments != NULL ? *(int64_t *)arguments : -1);
    return 0;
}

static int finalize(void *context)
{
    PRINT("[\"finalize\",%" PRIuPTR "]\n", (uintptr_t)context);
    fflush(stdout);
    return 0;
}

__attribute__((visibility("default"))) const struct rs_nccl_profiler SYMBOL = {
    .name = "guest",
#if ABI < 4
    .init_v1 = init,
#elif ABI == 4
    .init_v4 = init_v4,
#else
    .init_v5 = init_v5,
#endif
    .start_event = start,
    .stop_event = stop,
    .record_state = state,
    .finalize = finalize,
};
