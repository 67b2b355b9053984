#include "plugin/host/gpu.h"

#include "plugin/host/library.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>

#define UUID_BYTES 16
#define SUCCESS 0

/* CUDA's driver and HIP have the same functions under different names. */
static const struct vendor {
    const char *library;
    const char *current_device;
    const char *pci;
    const char *uuid[2]; /* the first that exists */
    const char *name;
} vendors[] = {
    {"libcuda.so",
     "cuCtxGetDevice",
     "cuDeviceGetPCIBusId",
     {"cuDeviceGetUuid_v2", "cuDeviceGetUuid"},
     "cuDeviceGetName"},
    {"libamdhip64.so",
     "hipGetDevice",
     "hipDeviceGetPCIBusId",
     {"hipDeviceGetUuid", "hipDeviceGetUuid"},
     "hipDeviceGetName"},
};

static void ask_text(void *library, const char *function, int device, char *text, size_t size)
{
    int (*ask)(char *, int, int) = dlsym(library, function);
    if (ask == NULL || ask(text, (int)size - 1, device) != SUCCESS) {
        text[0] = '\0';
    }
}

/* As nvidia-smi and DCGM print it. AMD's is sixteen hexadecimal characters already, and rocminfo prints those. */
static void format_uuid(const unsigned char *bytes, char *text, size_t size)
{
    int characters = 0;
    while (characters < UUID_BYTES && isxdigit(bytes[characters])) {
        characters++;
    }
    if (characters == UUID_BYTES) {
        snprintf(text, size, "GPU-%.*s", UUID_BYTES, bytes);
        return;
    }
    size_t length = snprintf(text, size, "GPU");
    for (int i = 0; i < UUID_BYTES; i++) {
        bool opens_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        length += snprintf(text + length, size - length, "%s%02x", opens_group ? "-" : "", bytes[i]);
    }
}

static void ask_uuid(void *library, const struct vendor *vendor, struct rs_gpu *gpu)
{
    void *newest = dlsym(library, vendor->uuid[0]);
    int (*ask)(unsigned char *, int) = newest != NULL ? newest : dlsym(library, vendor->uuid[1]);
    unsigned char bytes[UUID_BYTES] = {0};
    if (ask != NULL && ask(bytes, gpu->ordinal) == SUCCESS) {
        format_uuid(bytes, gpu->uuid, sizeof gpu->uuid);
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
