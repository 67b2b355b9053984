#include "format/settings.h"

#include "base/text.h"

#include <unistd.h>

#define LONGEST_NAME 128

const char *const rs_level_names[] = {"off", "enqueue", "gpu", "channel", "net", "step", NULL};
const char *const rs_detail_names[] = {"collective", "kernel", "channel", "proxy", "step", NULL};
static const char *const switch_names[] = {"off", "on", NULL};
static const char *const cuda_event_names[] = {"off", "direct", "graphs", NULL};
static const char *const provider_names[] = {"usdt", "nvtx", "lttng", "none", NULL};
static const char *const evidence_names[] = {"stacks", "host", "gpu", "net", "none", NULL};

#define SETTING(name, type, member) RS_SETTING_PREFIX name, RS_OPTION_##type, offsetof(struct rs_settings, member)

const struct rs_option rs_setting_options[] = {
    {SETTING("DIR", PATH, dir), "the folder for the traces; ./rankscope-JOB if unset"},
    {SETTING("LEVEL", CHOICE, level), "how much to record", .fallback = "gpu", .choices = rs_level_names},
    {SETTING("CUDA_EVENTS", CHOICE, cuda_events), "what CUDA events time where NCCL's own stamps are spoilt",
     .fallback = "direct", .choices = cuda_event_names},
    {SETTING("HANG_AFTER", DURATION, hang_after_ns), "log a line when an operation is stuck this long; 0 for never",
     .fallback = "60s"},
    {SETTING("MAX_BYTES", SIZE, max_bytes), "disk quota per process; the oldest history goes first", .fallback = "1G"},
    {SETTING("SOCKET", PATH, socket), "a Unix socket that receives the records as NDJSON while the job runs"},
    {SETTING("NDJSON_FILE", PATH, ndjson_file), "a file that receives the same; %h is the host and %p the process id"},
    {SETTING("FLUSH_INTERVAL", DURATION, flush_interval_ns), "how often that file is written", .fallback = "1s"},
    {SETTING("PROVIDERS", CHOICES, providers), "the tracers to speak to, with commas", .fallback = "usdt",
     .choices = provider_names},
    {SETTING("CHAIN", PATH, chain), "a second profiler plugin to load beside this one"},
    {SETTING("TORCH", CHOICE, torch), "the PyTorch recorder; 'run' and 'env' set it to on unless it is set",
     .fallback = "off", .choices = switch_names},
    {SETTING("EVIDENCE", CHOICES, evidence), "what is sampled beside operations, with commas",
     .fallback = "stacks,host,gpu,net", .choices = evidence_names},
    {SETTING("SYSFS", PATH, sysfs), "where sysfs is mounted, for cgroups, ports and AMD's GPUs", .fallback = "/sys"},
    {SETTING("JOB", TEXT, job), "the job's id, in place of the scheduler's"},
    {SETTING("HOST", TEXT, host), "the host's name, in place of the system's"},
    {SETTING("KERNEL_STEP_BIT", INT, kernel_step_bit), "the type bit of kernel steps, for the NCCL fork that has them"},
    {0},
};

static bool apply(struct rs_settings *settings, const char *name, const char *value, struct rs_error *error)
{
    const struct rs_option *option = rs_options_find(rs_setting_options, name);
    if (option == NULL) {
        const struct rs_option *meant = rs_options_suggest(rs_setting_options, name);
        return meant == NULL ? rs_fail(error, "%s is not a setting", name)
                             : rs_fail(error, "%s is not a setting; did you mean %s?", name, meant->name);
    }
    return *value == '\0' || rs_option_set(option, settings, value, error) ||
           rs_fail(error, "%s: %s; using %s", name, error->message,
                   option->fallback != NULL ? option->fallback : "none");
}

void rs_settings_read(struct rs_settings *settings, rs_complaint_handler *complain, void *context)
{
    *settings = (struct rs_settings){0};
    rs_options_set_defaults(rs_setting_options, settings);
    for (char **variable = environ; variable != NULL && *variable != NULL; variable++) {
        const char *equals = strchr(*variable, '=');
        if (!rs_starts_with(*variable, RS_SETTING_PREFIX) || equals == NULL) {
            continue;
        }
        char name[LONGEST_NAME];
        rs_text_copy(name, RS_MIN(sizeof name, (size_t)(equals - *variable) + 1), *variable);
        struct rs_error error;
        if (!apply(settings, name, equals + 1, &error)) {
            complain(context, error.message);
        }
    }
}

unsigned rs_details_usable(unsigned details)
{
    if (!(details & RS_DETAIL_KERNEL)) {
        details &= ~RS_DETAIL_CHANNEL;
    }
    if (!(details & RS_DETAIL_PROXY)) {
        details &= ~RS_DETAIL_STEP;
    }
    return details & RS_DETAIL_COLLECTIVE ? details : 0;
}

int rs_details_level(unsigned details)
{
    int level = __builtin_popcount(details);
    return details == rs_level_details(level) ? level : -1;
}
