#include "plugin/host/process.h"

#include "base/clock.h"
#include "base/text.h"
#include "plugin/host/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LONGEST_HOST_IN_NAME 128

struct rs_this_process rs_this_process;

static void complain(void *context RS_UNUSED, const char *message)
{
    rs_log("warning: %s", message);
}

/* The job may change its environment at any time. */
static void keep(const char **text)
{
    *text = *text != NULL ? strdup(*text) : NULL;
}

static void read_environment(struct rs_this_process *process)
{
    rs_settings_read(&process->settings, complain, NULL);
    for (const struct rs_option *option = rs_setting_options; option->name != NULL; option++) {
        if (option->type == RS_OPTION_TEXT || option->type == RS_OPTION_PATH) {
            keep((const char **)((char *)&process->settings + option->offset));
        }
    }
    process->launcher = rs_launcher_read(&process->settings);
    keep(&process->launcher.job);
}

/* Absolute, because the job may change its directory. */
static void find_folder(struct rs_this_process *process)
{
    char folder[PATH_MAX];
    rs_trace_folder(&process->settings, &process->launcher, folder, sizeof folder);
    size_t length = 0;
    if (folder[0] != '/' && getcwd(process->folder, sizeof process->folder - 1) != NULL) {
        length = strlen(process->folder);
        process->folder[length++] = '/';
    }
    rs_text_copy(process->folder + length, sizeof process->folder - length, folder);
}

static void find_names(struct rs_this_process *process)
{
    if (process->settings.host != NULL) {
        rs_text_copy(process->host, sizeof process->host, process->settings.host);
    } else if (gethostname(process->host, sizeof process->host - 1) != 0) {
        process->host[0] = '\0';
    }
    char host[LONGEST_HOST_IN_NAME];
    rs_file_name_part(host, sizeof host, process->host);
    snprintf(process->file_stem, sizeof process->file_stem, "%s-%d-%" PRIx64, host, process->pid,
             (uint64_t)(process->began_ns / RS_US));
}

void rs_process_discover(void)
{
    struct rs_this_process *process = &rs_this_process;
    process->pid = getpid();
    process->began_ns = rs_unix_ns();
    process->unix_minus_monotonic_ns = process->began_ns - rs_monotonic_ns();
    read_environment(process);
    find_folder(process);
    find_names(process);
}

void rs_process_identify_library(const struct rs_nccl_init *first_init)
{
    struct rs_this_process *process = &rs_this_process;
    process->abi = first_init->abi;
    process->library = rs_identify_library((const void *)first_init->log);
    process->constants = rs_pin_constants((const void *)first_init->log);
}
