/* Reads an NVIDIA GPU through NVML. Between readings it waits for Xid errors, which a job seldom outlives by long. */
#include "base/clock.h"
#include "plugin/evidence/fork_guard.h"
#include "plugin/evidence/meter.h"
#include "plugin/evidence/nvml.h"
#include "plugin/evidence/sampler.h"
#include "plugin/host/log.h"

#define MOST_NVLINKS 18
#define COUNTERS_OF_A_LINK 3
/* They are many questions, so they are asked about once a minute. */
#define NVLINKS_EVERY_READINGS 12
#define MOST_XIDS_IN_A_PAUSE 16

struct gpu {
    struct rs_nvml nvml;
    void *device;
    void *events; /* NULL if there are none to wait for */
    struct rs_meter meter;
    struct rs_nvml_field links[MOST_NVLINKS * COUNTERS_OF_A_LINK];
    int link_field_count;
};

static bool find_device(struct gpu *gpu, const struct rs_gpu *which)
{
    const struct rs_nvml *nvml = &gpu->nvml;
    /* A MIG instance has a UUID of its own, and its GPU's address. */
    return nvml->init() == RS_NVML_SUCCESS &&
           ((nvml->by_uuid != NULL && nvml->by_uuid(which->uuid, &gpu->device) == RS_NVML_SUCCESS) ||
            (nvml->by_pci != NULL && nvml->by_pci(which->pci, &gpu->device) == RS_NVML_SUCCESS));
}

static void *register_for_xids(const struct gpu *gpu)
{
    const struct rs_nvml *nvml = &gpu->nvml;
    void *events = NULL;
    bool is_registered = nvml->create_events != NULL && nvml->register_events != NULL && nvml->wait_for_event != NULL &&
                         nvml->create_events(&events) == RS_NVML_SUCCESS &&
                         nvml->register_events(gpu->device, RS_NVML_EVENT_XID, events) == RS_NVML_SUCCESS;
    return is_registered ? events : NULL;
}

static int64_t value_of(const struct rs_nvml_field *field)
{
    if (field->result != RS_NVML_SUCCESS || field->type < RS_NVML_UINT || field->type > RS_NVML_ULONG_LONG) {
        return RS_UNKNOWN;
    }
    return field->type == RS_NVML_UINT ? (uint32_t)field->value : (int64_t)field->value;
}

static bool ask_fields(const struct gpu *gpu, struct rs_nvml_field *fields, int count)
{
    return gpu->nvml.fields != NULL && count > 0 && gpu->nvml.fields(gpu->device, count, fields) == RS_NVML_SUCCESS;
}

static void read_fields(struct gpu *gpu)
{
    static const enum rs_metric metrics[] = {RS_METRIC_gpu_ecc_errors, RS_METRIC_gpu_pcie_replays,
                                             RS_METRIC_gpu_remap_failed};
    struct rs_nvml_field fields[] = {{RS_NVML_ECC_UNCORRECTED}, {RS_NVML_PCIE_REPLAYS}, {RS_NVML_REMAP_FAILED}};
    if (ask_fields(gpu, fields, RS_COUNT_OF(fields))) {
        for (size_t i = 0; i < RS_COUNT_OF(fields); i++) {
            rs_meter_note(&gpu->meter, metrics[i], value_of(&fields[i]));
        }
    }
}

static void list_links(struct gpu *gpu)
{
    for (uint32_t i = 0; i < RS_COUNT_OF(gpu->links); i++) {
        gpu->links[i] = (struct rs_nvml_field){RS_NVML_NVLINK_REPLAYS + i % COUNTERS_OF_A_LINK, i / COUNTERS_OF_A_LINK};
    }
    gpu->link_field_count = RS_COUNT_OF(gpu->links);
}

/* A counter that fails is not asked for again: if it came back, its whole count would look new. */
static void read_links(struct gpu *gpu)
{
    if (!ask_fields(gpu, gpu->links, gpu->link_field_count)) {
        return;
    }
    uint64_t total = 0;
    int kept = 0;
    for (int i = 0; i < gpu->link_field_count; i++) {
        if (value_of(&gpu->links[i]) >= 0) {
            total += (uint64_t)value_of(&gpu->links[i]);
            gpu->links[kept++] = gpu->links[i];
        }
    }
    gpu->link_field_count = kept;
    rs_meter_note(&gpu->meter, RS_METRIC_gpu_nvlink_errors, kept > 0 ? (int64_t)total : RS_UNKNOWN);
}

static int read_level(struct gpu *gpu, enum rs_metric metric, int (*ask)(void *, int, unsigned *), int which)
{
    unsigned level = 0;
    int result = ask != NULL ? ask(gpu->device, which, &level) : RS_UNKNOWN;
    rs_meter_note(&gpu->meter, metric, result == RS_NVML_SUCCESS ? (int64_t)level : RS_UNKNOWN);
    return result;
}

/* False if the GPU is lost. */
static bool read_gpu(struct gpu *gpu)
{
    const struct rs_nvml *nvml = &gpu->nvml;
    bool is_lost = read_level(gpu, RS_METRIC_gpu_clock_mhz, nvml->clock, RS_NVML_CLOCK_SM) == RS_NVML_GPU_IS_LOST;
    rs_meter_note(&gpu->meter, RS_METRIC_gpu_lost, is_lost);
    if (is_lost) {
        return false;
    }
    uint64_t reasons = 0;
    if (nvml->reasons != NULL && nvml->reasons(gpu->device, &reasons) == RS_NVML_SUCCESS) {
        rs_meter_note(&gpu->meter, RS_METRIC_gpu_throttle_reasons, (uint32_t)reasons);
    }
    unsigned lanes = 0;
    if (nvml->lanes != NULL && nvml->lanes(gpu->device, &lanes) == RS_NVML_SUCCESS) {
        rs_meter_note(&gpu->meter, RS_METRIC_gpu_pcie_lanes, lanes);
    }
    read_level(gpu, RS_METRIC_gpu_max_clock_mhz, nvml->max_clock, RS_NVML_CLOCK_SM);
    read_level(gpu, RS_METRIC_gpu_temperature_c, nvml->temperature, RS_NVML_TEMPERATURE_GPU);
    read_fields(gpu);
    return true;
}

/* Forks are not held off meanwhile: NVML lets other threads call it during this wait, so it holds no lock. */
static void wait_for_xids(const struct rs_sampler *sampler, struct gpu *gpu, int64_t until_ns)
{
    for (int i = 0; gpu->events != NULL && i < MOST_XIDS_IN_A_PAUSE && RS_LOAD(sampler->status->is_recorded); i++) {
        struct rs_nvml_event event = {0};
        int64_t left_ms = RS_MAX((until_ns - rs_monotonic_ns()) / RS_MS, 0);
        int result = gpu->nvml.wait_for_event(gpu->events, &event, (unsigned)left_ms);
        if (result == RS_NVML_SUCCESS && event.type == RS_NVML_EVENT_XID) {
            rs_meter_note_event(&gpu->meter, RS_METRIC_gpu_xid, (uint32_t)event.xid);
            sampler->status->flush_soon();
        } else if (result == RS_NVML_GPU_IS_LOST) {
            rs_meter_note(&gpu->meter, RS_METRIC_gpu_lost, 1);
            sampler->status->flush_soon();
        }
        if (result != RS_NVML_SUCCESS) {
            break;
        }
    }
}

static bool open_gpu(struct gpu *gpu, const struct rs_gpu *which)
{
    if (!rs_nvml_load(&gpu->nvml)) {
        return false;
    }
    if (!find_device(gpu, which)) {
        RS_WARN_ONCE("NVML cannot open the GPU at %s; its counters are not sampled", which->pci);
        return false;
    }
    gpu->events = register_for_xids(gpu);
    list_links(gpu);
    return true;
}

void *rs_sample_nvidia_gpu(void *argument)
{
    struct rs_sampler *sampler = argument;
    struct gpu gpu = {.meter = {sampler->gpu.pci, sampler->local_rank}};
    rs_fork_guard_enter();
    bool is_open = open_gpu(&gpu, &sampler->gpu);
    rs_fork_guard_leave();
    if (!is_open) {
        return NULL;
    }
    for (uint64_t readings = 0;; readings++) {
        rs_sampler_await_recording(sampler);
        rs_fork_guard_enter();
        if (read_gpu(&gpu) && readings % NVLINKS_EVERY_READINGS == 0) {
            read_links(&gpu);
        }
        rs_fork_guard_leave();
        int64_t until_ns =
            rs_monotonic_ns() + rs_sampler_next_pause(sampler, RS_READ_DEVICES_EVERY_NS, RS_SHARE_OF_GPU);
        wait_for_xids(sampler, &gpu, until_ns);
        rs_sleep_until(until_ns);
    }
}
