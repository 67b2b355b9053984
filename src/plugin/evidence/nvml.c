#include "plugin/evidence/nvml.h"

#include <dlfcn.h>

bool rs_nvml_load(struct rs_nvml *nvml)
{
    void *library = dlopen(RS_NVML_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) {
        return false;
    }
    void *reasons = dlsym(library, "nvmlDeviceGetCurrentClocksEventReasons");
    *nvml = (struct rs_nvml){
        .init = dlsym(library, "nvmlInit_v2"),
        .by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID"),
        .by_pci = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2"),
        .clock = dlsym(library, "nvmlDeviceGetClockInfo"),
        .max_clock = dlsym(library, "nvmlDeviceGetMaxClockInfo"),
        .temperature = dlsym(library, "nvmlDeviceGetTemperature"),
        .reasons = reasons != NULL ? reasons : dlsym(library, "nvmlDeviceGetCurrentClocksThrottleReasons"),
        .lanes = dlsym(library, "nvmlDeviceGetCurrPcieLinkWidth"),
        .fields = dlsym(library, "nvmlDeviceGetFieldValues"),
        .create_events = dlsym(library, "nvmlEventSetCreate"),
        .register_events = dlsym(library, "nvmlDeviceRegisterEvents"),
        .wait_for_event = dlsym(library, "nvmlEventSetWait_v2"),
    };
    return nvml->init != NULL;
}
