/*
 * Stands in for NVML. It is compiled against NVIDIA's own header, so it checks the plugin's copy of the types and
 * numbers. The GPUs are fake_vendor.c's. FAKE_NVML says what is wrong with the second: "hot", "xid", "lost", "stuck"
 * (a call says so, and never returns), "slow" (a call lasts until after a fork has begun) or "absent".
 */
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NVLINKS 4
#define FALLEN_OFF_THE_BUS 79

static struct nvmlDevice_st {
    const char *uuid;
    unsigned readings;
    bool has_raised_xid;
} gpus[] = {{"GPU-00010203-0405-0607-0809-0a0b0c0d0e0f"}, {"GPU-10111213-1415-1617-1819-1a1b1c1d1e1f"}};

struct nvmlEventSet_st {
    nvmlDevice_t device;
};

static bool is(nvmlDevice_t device, const char *trouble)
{
    const char *planted = getenv("FAKE_NVML");
    return device == &gpus[1] && planted != NULL && strcmp(planted, trouble) == 0;
}

static _Atomic bool is_locked;
static _Atomic bool is_forking;

static void note_fork(void)
{
    is_forking = true;
}

/* Forks during a call, and says how the child finds the library's lock. */
__attribute__((visibility("default"))) void fork_during_call(void);

void fork_during_call(void)
{
    while (!is_locked) {
        usleep(1000);
    }
    pthread_atfork(note_fork, NULL, NULL);
    if (fork() == 0) {
        dprintf(STDOUT_FILENO, is_locked ? "locked\n" : "free\n");
        _exit(0);
    }
    wait(NULL);
}

nvmlReturn_t nvmlInit_v2(void)
{
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    *device = &gpus[strcmp(uuid, gpus[0].uuid) != 0];
    return strcmp(uuid, (*device)->uuid) == 0 && !is(*device, "absent") ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned int *clock)
{
    while (is(device, "stuck")) {
        dprintf(STDOUT_FILENO, "stuck\n");
        is_locked = true;
        pause();
    }
    is_locked = is(device, "slow");
    while (is_locked) {
        bool is_last = is_forking;
        usleep(50000);
        is_locked = !is_last;
    }
    device->readings++;
    *clock = type != NVML_CLOCK_SM ? 1 : is(device, "hot") ? 705 : 1980;
    return is(device, "lost") ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned int *clock)
{
    *clock = type == NVML_CLOCK_SM && device != NULL ? 1980 : 1;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType, unsigned int *temp)
{
    *temp = is(device, "hot") ? 91 : 60;
    return sensorType == NVML_TEMPERATURE_GPU ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *clocksEventReasons)
{
    *clocksEventReasons = is(device, "hot")
                              ? nvmlClocksThrottleReasonHwThermalSlowdown | nvmlClocksThrottleReasonHwSlowdown
                              : nvmlClocksEventReasonSwPowerCap;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned int *currLinkWidth)
{
    *currLinkWidth = is(device, "hot") ? 4 : 16;
    return NVML_SUCCESS;
}

static void answer(nvmlDevice_t device, nvmlFieldValue_t *field)
{
    field->nvmlReturn = NVML_SUCCESS;
    field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field->value.ullVal = ~0ULL;
    switch (field->fieldId) {
    case NVML_FI_DEV_ECC_DBE_VOL_TOTAL:
        field->value.ullVal = 7 + (is(device, "hot") ? 2 * device->readings : 0);
        break;
    case NVML_FI_DEV_PCIE_REPLAY_COUNTER:
    case NVML_FI_DEV_REMAPPED_FAILURE:
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.uiVal = is(device, "hot");
        break;
    case NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY:
    case NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY:
    case NVML_FI_DEV_NVLINK_ERROR_DL_CRC:
        field->value.ullVal = 3;
        field->nvmlReturn = field->scopeId < NVLINKS ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
        break;
    default:
        abort();
    }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount, nvmlFieldValue_t *values)
{
    for (int i = 0; i < valuesCount; i++) {
        answer(device, &values[i]);
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    *set = calloc(1, sizeof **set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long eventTypes, nvmlEventSet_t set)
{
    set->device = device;
    return eventTypes == nvmlEventTypeXidCriticalError ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned int timeoutms)
{
    if (is(set->device, "xid") && !set->device->has_raised_xid) {
        set->device->has_raised_xid = true;
        *data = (nvmlEventData_t){set->device, nvmlEventTypeXidCriticalError, FALLEN_OFF_THE_BUS};
        return NVML_SUCCESS;
    }
    usleep(timeoutms * 1000);
    return NVML_ERROR_TIMEOUT;
}
