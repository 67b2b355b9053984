/*
 * Stands in for the few functions of CUDA's driver, HIP and NCCL that the plugin asks. Tests copy it under each
 * library's name. FAKE_DEVICE is the current device, FAKE_MIG makes it a part of device 0, and
 * FAKE_NCCL_VERSION is the version.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define NO_CONTEXT 201

static int read_number(const char *name, int *value)
{
    const char *text = getenv(name);
    *value = text != NULL ? (int)strtol(text, NULL, 10) : 0;
    return text != NULL ? 0 : NO_CONTEXT;
}

int ncclGetVersion(int *version)
{
    return read_number("FAKE_NCCL_VERSION", version);
}

int cuCtxGetDevice(int *device)
{
    return read_number("FAKE_DEVICE", device);
}

int cuDeviceGetPCIBusId(char *text, int size, int device)
{
    snprintf(text, size, "0000:%02X:00.0", 0x18 + device);
    return 0;
}

int cuDeviceGetUuid_v2(unsigned char *uuid, int device)
{
    for (int i = 0; i < 16; i++) {
        uuid[i] = (unsigned char)(device * 16 + i);
    }
    return 0;
}

int cuDeviceGetUuid(unsigned char *uuid, int device)
{
    return cuDeviceGetUuid_v2(uuid, getenv("FAKE_MIG") != NULL ? 0 : device);
}

int hipGetDevice(int *device)
{
    return cuCtxGetDevice(device);
}

int hipDeviceGetPCIBusId(char *text, int size, int device)
{
    return cuDeviceGetPCIBusId(text, size, device);
}

int hipDeviceGetUuid(char *uuid, int device)
{
    memset(uuid, 'a' + device, 16);
    return 0;
}
