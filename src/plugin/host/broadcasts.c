#include "plugin/host/broadcasts.h"

#include "base/environment.h"
#include "base/text.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"

#include <unistd.h>

#define FIRST_AFFECTED 22900
#define FIRST_NOT_KNOWN_TO_BE 23200

/* An NCCL that is linked into the program may not give its version. */
static bool is_affected(const struct rs_nccl_library *library, int abi)
{
    if (library->version == 0) {
        return !library->is_rccl && abi >= RS_ABI_COPY_ENGINES;
    }
    return !library->is_rccl && library->version >= FIRST_AFFECTED && library->version < FIRST_NOT_KNOWN_TO_BE;
}

/* setenv may free the list while another thread's getenv walks it. This makes a new list, and leaves the old one be. */
static bool switch_off(void)
{
    static char setting[] = RS_BROADCAST_SWITCH "=0";
    char **old = __atomic_load_n(&environ, __ATOMIC_ACQUIRE);
    size_t count = 0;
    while (old != NULL && old[count] != NULL) {
        count++;
    }
    char **new = calloc(count + 2, sizeof *new);
    if (new == NULL) {
        return false;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        char *variable = old[i];
        if (variable != NULL && !rs_starts_with(variable, RS_BROADCAST_SWITCH "=")) {
            new[kept++] = variable;
        }
    }
    new[kept] = setting;
    /* A setenv elsewhere may have just replaced the list, and its variable must not be lost. */
    if (!__atomic_compare_exchange_n(&environ, &old, new, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
        free(new);
        return switch_off();
    }
    return true;
}

/* The ranks of a job have to agree on the switch, so it does not depend on the level. */
bool rs_make_broadcasts_safe(const struct rs_nccl_init *first_init)
{
    const struct rs_nccl_library *library = &rs_this_process.library;
    const char *value = rs_variable(RS_BROADCAST_SWITCH);
    if (!is_affected(library, first_init->abi) || (value != NULL && strtoll(value, NULL, 0) == 0)) {
        return true;
    }
    if (value != NULL || !switch_off()) {
        RS_WARN_ONCE("NCCL is asked for no kernel events, since with them a broadcast can crash or block "
                     "ncclCommDestroy; for the GPU's own times, set " RS_BROADCAST_SWITCH "=0");
        return false;
    }
    /* A caller with neither a version nor a log is not NCCL. */
    if (library->version != 0 || first_init->log != NULL) {
        rs_log("set " RS_BROADCAST_SWITCH "=0, since on NCCL 2.29 to 2.31 a traced broadcast can otherwise crash or "
               "block ncclCommDestroy");
    }
    return true;
}
