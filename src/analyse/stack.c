#include "analyse/stack.h"

#include "base/intern.h"
#include "base/text.h"
#include "format/records.h"

#include <stdlib.h>

#define BEFORE_FUNCTION " in "

static const char *const library_paths[] = {"/torch/",     "/site-packages/",       "/dist-packages/",
                                            "/lib/python", "/rankscope/_recorder/", "/rankscope/_startup.py"};
/* A profile's paths begin at the package. */
static const char *const library_starts[] = {"torch/", "<frozen ", "<built-in ", "threading.py", "queue.py"};

bool rs_stack_pop(const char **stack, struct rs_stack_frame *frame)
{
    if (*stack == NULL || **stack == '\0') {
        return false;
    }
    size_t length = strcspn(*stack, "\n");
    const char *text = rs_intern_bytes(*stack, length);
    *stack += length + ((*stack)[length] == '\n');
    *frame = (struct rs_stack_frame){.text = text, .line = RS_UNKNOWN, .function = text};
    for (const char *colon = strchr(text, ':'); colon != NULL; colon = strchr(colon + 1, ':')) {
        char *end = NULL;
        int64_t line = strtoll(colon + 1, &end, 10);
        if (end > colon + 1 && strncmp(end, BEFORE_FUNCTION, strlen(BEFORE_FUNCTION)) == 0) {
            frame->file = rs_intern_bytes(text, (size_t)(colon - text));
            frame->line = line;
            frame->function = end + strlen(BEFORE_FUNCTION);
            break;
        }
    }
    return true;
}

bool rs_frame_is_in_library(const struct rs_stack_frame *frame)
{
    for (size_t i = 0; i < RS_COUNT_OF(library_starts); i++) {
        if (rs_starts_with(frame->text, library_starts[i])) {
            return true;
        }
    }
    for (size_t i = 0; i < RS_COUNT_OF(library_paths); i++) {
        if (strstr(frame->text, library_paths[i]) != NULL) {
            return true;
        }
    }
    return false;
}

const char *rs_stack_from_user_code(const char *stack)
{
    struct rs_stack_frame frame;
    for (const char *rest = stack, *from = stack; rs_stack_pop(&rest, &frame); from = rest) {
        if (!rs_frame_is_in_library(&frame)) {
            return from;
        }
    }
    return stack;
}
