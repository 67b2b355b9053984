#include "read/kineto/frames.h"

#include "base/intern.h"
#include "base/text.h"

#define MOST_NAME_BYTES 200
#define AFTER_LINE "): "

bool rs_kineto_frame_is_sampled(const struct rs_kineto_event *event)
{
    return event->tid == event->pid.value &&
           event->start_ns / RS_KINETO_TICK_NS != (event->start_ns + event->duration_ns) / RS_KINETO_TICK_NS;
}

const char *rs_kineto_frame_text(const char *name)
{
    size_t length = strcspn(name, "\n");
    if (length > MOST_NAME_BYTES || rs_starts_with(name, "nn.Module: ")) {
        return NULL;
    }
    const char *close = memmem(name, length, AFTER_LINE, strlen(AFTER_LINE));
    const char *open = close != NULL ? memrchr(name, '(', (size_t)(close - name)) : NULL;
    if (open != NULL) {
        const char *function = close + strlen(AFTER_LINE);
        return rs_intern_format("%.*s:%.*s in %.*s", (int)(open - name), name, (int)(close - open - 1), open + 1,
                                (int)(name + length - function), function);
    }
    /* A built-in method names its object's address, which differs from rank to rank. */
    const char *address = memmem(name, length, " at 0x", strlen(" at 0x"));
    return address != NULL ? rs_intern_format("%.*s>", (int)(address - name), name) : rs_intern_bytes(name, length);
}
