#include "plugin/host/gpu.h"

#include "plugin/host/library.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define UUID_BYTES 16
#define SUCCESS 0

/* CUDA's driver and HIP have the same functions under different names. */
static const struct vendor {
    const char *library;
    const char *current_device;
    const char *pci;
    const char *instance_uuid; /* these two differ only for a MIG instance */
    const char *whole_uuid;
    const char *name;
    bool is_amd;
} vendors[] = {
    {"libcuda.so", "cuCtxGetDevice", "cuDeviceGetPCIBusId", "cuDeviceGetUuid_v2", "cuDeviceGetUuid", "cuDeviceGetName"},
    {"libamdhip64.so", "hipGetDevice", "hipDeviceGetPCIBusId", "hipDeviceGetUuid", "hipDeviceGetUuid",
     "hipDeviceGetName", .is_amd = true},
};

static void ask_text(void *library, const char *function, int device, char *text, size_t size)
{
    int (*ask)(char *, int, int) = dlsym(library, function);
    if (ask == NULL || ask(text, (int)size - 1, device) != SUCCESS) {
        text[0] = '\0';
    }
}

/* As nvidia-smi and DCGM print it. AMD's is sixteen hexadecimal characters already, and rocminfo prints those. */
static void format_uuid(const unsigned char *bytes, bool is_mig, char *text, size_t size)
{
    int characters = 0;
    while (characters < UUID_BYTES && isxdigit(bytes[characters])) {
        characters++;
    }
    if (characters == UUID_BYTES) {
        snprintf(text, size, "GPU-%.*s", UUID_BYTES, bytes);
        return;
    }
    size_t length = snprintf(text, size, is_mig ? "MIG" : "GPU");
    for (int i = 0; i < UUID_BYTES; i++) {
        bool opens_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        length += snprintf(text + length, size - length, "%s%02x", opens_group ? "-" : "", bytes[i]);
    }
}

static bool ask_bytes(void *library, const char *function, int device, unsigned char *bytes)
{
    int (*ask)(unsigned char *, int) = dlsym(library, function);
    return ask != NULL && ask(bytes, device) == SUCCESS;
}

static void ask_uuid(void *library, const struct vendor *vendor, struct rs_gpu *gpu)
{
    unsigned char instance[UUID_BYTES] = {0};
    unsigned char whole[UUID_BYTES] = {0};
    bool has_instance = ask_bytes(library, vendor->instance_uuid, gpu->ordinal, instance);
    bool has_whole = ask_bytes(library, vendor->whole_uuid, gpu->ordinal, whole);
    if (has_instance || has_whole) {
        bool is_mig = has_instance && has_whole && memcmp(instance, whole, UUID_BYTES) != 0;
        format_uuid(has_instance ? instance : whole, is_mig, gpu->uuid, sizeof gpu->uuid);
    }
}

static void ask_vendor(void *library, const struct vendor *vendor, struct rs_gpu *gpu)
{
    int (*current_device)(int *) = dlsym(library, vendor->current_device);
    int device = -1;
    if (current_device == NULL || current_device(&device) != SUCCESS) {
        return;
    }
    gpu->ordinal = device;
    gpu->is_amd = vendor->is_amd;
    ask_text(library, vendor->pci, device, gpu->pci, sizeof gpu->pci);
    ask_text(library, vendor->name, device, gpu->name, sizeof gpu->name);
    ask_uuid(library, vendor, gpu);
}

struct rs_gpu rs_current_gpu(void)
{
    struct rs_gpu gpu = {.ordinal = -1};
    for (size_t i = 0; i < RS_COUNT_OF(vendors) && gpu.ordinal < 0; i++) {
        void *library = rs_open_if_loaded(vendors[i].library);
        if (library != NULL) {
            ask_vendor(library, &vendors[i], &gpu);
            dlclose(library);
        }
    }
    return gpu;
}
