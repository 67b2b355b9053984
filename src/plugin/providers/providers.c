#include "plugin/providers/providers.h"

#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/providers/provider.h"

#include <errno.h>

static const struct choice {
    enum rs_provider_bit bit;
    const char *name;
    const struct rs_provider *provider; /* NULL in a build without it */
} choices[] = {
    {RS_PROVIDER_USDT, "USDT", RS_HAS_USDT ? &rs_provider_usdt : NULL},
    {RS_PROVIDER_NVTX, "NVTX", RS_HAS_NVTX ? &rs_provider_nvtx : NULL},
    {RS_PROVIDER_LTTNG, "LTTng", RS_HAS_LTTNG ? &rs_provider_lttng : NULL},
};

_Atomic unsigned rs_events_listened_to;

static const struct rs_provider *opened[RS_COUNT_OF(choices)];
static _Atomic size_t opened_count; /* its release store publishes `opened` */
static bool was_tried;

static bool open_choice(const struct choice *choice)
{
    const struct rs_provider *provider = choice->provider;
    struct rs_error error;
    if (provider == NULL) {
        /* USDT is the default, so choosing it says nothing of what the user expects. */
        if (choice->bit != RS_PROVIDER_USDT) {
            rs_log("warning: this plugin was built without %s, so it gets no events", choice->name);
        }
        return false;
    }
    if (provider->open != NULL && !provider->open(&error)) {
        rs_log("warning: %s; %s gets no events", error.message, choice->name);
        return false;
    }
    return true;
}

bool rs_providers_open(void)
{
    if (was_tried) {
        return false;
    }
    was_tried = true;
    size_t count = 0;
    bool loaded_library = false;
    for (const struct choice *choice = choices; choice < choices + RS_COUNT_OF(choices); choice++) {
        if ((rs_this_process.settings.providers & choice->bit) && open_choice(choice)) {
            opened[count++] = choice->provider;
            loaded_library |= choice->bit != RS_PROVIDER_USDT;
        }
    }
    RS_RELEASE(opened_count, count);
    rs_providers_poll();
    return loaded_library;
}

void rs_providers_poll(void)
{
    unsigned events = 0;
    for (size_t i = 0; i < RS_ACQUIRE(opened_count); i++) {
        events |= opened[i]->listened_to();
    }
    /* Storing only on a change keeps the line, which the job's threads read, shared. */
    if (events != RS_LOAD(rs_events_listened_to)) {
        RS_STORE(rs_events_listened_to, events);
    }
}

void rs_providers_emit(enum rs_event_type type, const struct rs_event *event)
{
    int saved_errno = errno;
    for (size_t i = 0; i < RS_ACQUIRE(opened_count); i++) {
        opened[i]->emit(type, event);
    }
    errno = saved_errno;
}

void rs_providers_forget_comm(uint32_t comm_index)
{
    for (size_t i = 0; i < RS_ACQUIRE(opened_count); i++) {
        if (opened[i]->forget_comm != NULL) {
            opened[i]->forget_comm(comm_index);
        }
    }
}

void rs_providers_close(void)
{
    RS_STORE(opened_count, 0);
    RS_STORE(rs_events_listened_to, 0);
}
