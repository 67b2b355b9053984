/* Reads an AMD GPU from the files of the amdgpu driver. */
#include "plugin/evidence/meter.h"
#include "plugin/evidence/sampler.h"
#include "plugin/evidence/system_file.h"
#include "plugin/host/process.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every register of a device that has left the bus reads as all ones. */
#define LANES_WHEN_LOST 63

static const struct reading {
    enum rs_metric metric;
    bool is_in_hwmon;
    const char *file;
    const char *key;
    int64_t divisor;
} readings[] = {
    {RS_METRIC_gpu_clock_mhz, true, "freq1_input", "", 1000000},
    {RS_METRIC_gpu_temperature_c, true, "temp2_input", "", 1000}, /* the junction's */
    {RS_METRIC_gpu_ecc_errors, false, "ras/umc_err_count", "ue:", 1},
    {RS_METRIC_gpu_ecc_errors, false, "ras/aca_umc", "ue:", 1}, /* in its place on newer GPUs */
    {RS_METRIC_gpu_pcie_replays, false, "pcie_replay_count", "", 1},
};

static void find_hwmon(const char *folder, char hwmon[PATH_MAX])
{
    DIR *list = rs_system_path(hwmon, "%s/hwmon", folder) ? opendir(hwmon) : NULL;
    if (list == NULL) {
        return;
    }
    for (const struct dirent *entry = NULL; (entry = readdir(list)) != NULL;) {
        if (*entry->d_name != '.') {
            rs_system_path(hwmon, "%s/hwmon/%s", folder, entry->d_name);
        }
    }
    closedir(list);
}

/* The file has a line for each level, the highest last, as "1: 2100Mhz". */
static int64_t max_clock_mhz(const char *folder)
{
    char levels[RS_KIB];
    const char *last = strrchr(rs_system_text_in(folder, "pp_dpm_sclk", levels, sizeof levels), ':');
    return last != NULL ? strtol(last + 1, NULL, 10) : RS_UNKNOWN;
}

static void read_gpu(const char *folder, const char *hwmon, struct rs_meter *meter)
{
    int64_t lanes = rs_system_number_in(folder, "current_link_width", "");
    bool is_lost = lanes == LANES_WHEN_LOST || rs_system_is_gone(folder);
    rs_meter_note(meter, RS_METRIC_gpu_lost, is_lost);
    if (is_lost) {
        return;
    }
    rs_meter_note(meter, RS_METRIC_gpu_pcie_lanes, lanes);
    rs_meter_note(meter, RS_METRIC_gpu_max_clock_mhz, max_clock_mhz(folder));
    for (const struct reading *reading = readings; reading < readings + RS_COUNT_OF(readings); reading++) {
        int64_t number = rs_system_number_in(reading->is_in_hwmon ? hwmon : folder, reading->file, reading->key);
        rs_meter_note(meter, reading->metric, number >= 0 ? number / reading->divisor : RS_UNKNOWN);
    }
}

void *rs_sample_amd_gpu(void *argument)
{
    struct rs_sampler *sampler = argument;
    char address[sizeof sampler->gpu.pci];
    for (size_t i = 0; i < sizeof address; i++) {
        address[i] = (char)tolower((unsigned char)sampler->gpu.pci[i]);
    }
    char folder[PATH_MAX];
    if (!rs_system_path(folder, "%s/bus/pci/devices/%s", rs_this_process.settings.sysfs, address) ||
        rs_system_is_gone(folder)) {
        return NULL;
    }
    char hwmon[PATH_MAX];
    find_hwmon(folder, hwmon);
    struct rs_meter meter = {sampler->gpu.pci, sampler->local_rank};
    for (;;) {
        read_gpu(folder, hwmon, &meter);
        rs_sampler_pause(sampler, RS_READ_DEVICES_EVERY_NS, RS_SHARE_OF_GPU);
    }
}
