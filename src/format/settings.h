/* The plugin's settings, declared once for the plugin, the commands that check or set them, and the manual. */
#pragma once

#include "base/option.h"

#define RS_PLUGIN_FILE "libnccl-profiler-rankscope.so"
#define RS_SETTING_PREFIX "RANKSCOPE_"

/* What is recorded. Each can be switched by itself; a level is a usual set of them. */
enum rs_detail_bit {
    RS_DETAIL_COLLECTIVE = 1,
    RS_DETAIL_KERNEL = 2,
    RS_DETAIL_CHANNEL = 4,
    RS_DETAIL_PROXY = 8,
    RS_DETAIL_STEP = 16,
};

/* A level has the details of the one below it and the next bit. */
enum rs_level {
    RS_LEVEL_OFF,
    RS_LEVEL_ENQUEUE,
    RS_LEVEL_GPU,
    RS_LEVEL_CHANNEL,
    RS_LEVEL_NET,
    RS_LEVEL_STEP,
};

/* What CUDA events time where NCCL's stamps are spoilt. Each includes the one before. */
enum rs_cuda_events {
    RS_CUDA_EVENTS_OFF,
    RS_CUDA_EVENTS_DIRECT,
    RS_CUDA_EVENTS_GRAPHS,
};

enum rs_provider_bit {
    RS_PROVIDER_USDT = 1,
    RS_PROVIDER_NVTX = 2,
    RS_PROVIDER_LTTNG = 4,
};

enum rs_evidence_bit {
    RS_EVIDENCE_STACKS = 1,
    RS_EVIDENCE_HOST = 2,
    RS_EVIDENCE_GPU = 4,
    RS_EVIDENCE_NET = 8,
};

/* Texts point into the environment, and are NULL when unset. */
struct rs_settings {
    const char *dir;
    int level;
    int cuda_events;
    int64_t hang_after_ns;
    int64_t max_bytes;
    const char *socket;
    const char *ndjson_file;
    int64_t flush_interval_ns;
    unsigned providers;
    const char *chain;
    int torch; /* 1 for on; Python reads the variable itself */
    unsigned evidence;
    const char *sysfs;
    const char *job;
    const char *host;
    int64_t kernel_step_bit;
};

/* Each ends with NULL, and follows the order of its enumeration. */
extern const char *const rs_level_names[];
extern const char *const rs_detail_names[];

/* The options' names are the variables'. */
extern const struct rs_option rs_setting_options[];

/* A variable that is misspelt or has a bad value goes to `complain`, and the default stands. Empty means unset. */
typedef void rs_complaint_handler(void *context, const char *message);
void rs_settings_read(struct rs_settings *settings, rs_complaint_handler *complain, void *context);

static inline unsigned rs_level_details(int level)
{
    return (1U << level) - 1;
}

/* Without the details that depend on one that is missing. */
unsigned rs_details_usable(unsigned details);
/* The level that has exactly these details, or -1. */
int rs_details_level(unsigned details);
