/* USDT: a probe `rankscope:NAME` for each event, whose arguments are the event's fields in order. */
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"
#include "plugin/providers/provider.h"

#define _SDT_HAS_SEMAPHORES 1
#define SDT_USE_VARIADIC 1
#include <sys/sdt.h>

#define SEMAPHORE(name) rankscope_##name##_semaphore
#define DEFINE_SEMAPHORE(name, ...) volatile unsigned short SEMAPHORE(name) __attribute__((used, section(".probes")));

RS_EVENTS(DEFINE_SEMAPHORE)
DEFINE_SEMAPHORE(function_entry, )
DEFINE_SEMAPHORE(function_exit, )

static unsigned listened_to(void)
{
#define ADD_IF_RAISED(name, FIELDS) | (SEMAPHORE(name) != 0 ? RS_EVENT_BIT(name) : 0)
    return 0 RS_EVENTS(ADD_IF_RAISED);
}

#define ARGUMENT(type, name) , event->name
/* One more expansion, so that the arguments are counted after they have been listed. */
#define PROBE(...) STAP_PROBEV(rankscope, __VA_ARGS__)
#define FIRE(name, FIELDS)            \
    case RS_EVENT_##name:             \
        PROBE(name FIELDS(ARGUMENT)); \
        break;

/* NOLINTNEXTLINE(readability-function-size): it is <sys/sdt.h> that is long */
static void emit(enum rs_event_type type, const struct rs_event *event)
{
    switch (type) {
        RS_EVENTS(FIRE)
    default:
        break;
    }
}

const struct rs_provider rs_provider_usdt = {.listened_to = listened_to, .emit = emit};

RS_OUT_OF_LINE void rs_probe_function_entry(const char *function)
{
    if (rs_this_process.settings.providers & RS_PROVIDER_USDT) {
        PROBE(function_entry, function);
    }
}

RS_OUT_OF_LINE void rs_probe_function_exit(const char *function)
{
    if (rs_this_process.settings.providers & RS_PROVIDER_USDT) {
        PROBE(function_exit, function);
    }
}
