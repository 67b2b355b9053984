#include "target.h"

#include "base/alloc.h"
#include "base/intern.h"

#include <stdio.h>

#define ENTRY(name) {#name, rs_fuzz_##name},
#define LISTED(name) " " #name

static const struct rs_fuzz_target targets[] = {RS_FUZZ_TARGETS(ENTRY)};

const struct rs_fuzz_target *rs_fuzz_open(const char *name)
{
    for (size_t i = 0; i < RS_COUNT_OF(targets); i++) {
        if (strcmp(targets[i].name, name) != 0) {
            continue;
        }
        if (targets[i].run == rs_fuzz_callbacks) {
            rs_fuzz_load_plugin();
        }
        return &targets[i];
    }
    fputs("the targets are:" RS_FUZZ_TARGETS(LISTED) "\n", stderr);
    exit(EXIT_FAILURE);
}

void rs_fuzz_run(const struct rs_fuzz_target *target, const void *data, size_t size)
{
    char *copy = rs_alloc(size + 1, 1);
    if (size > 0) {
        memcpy(copy, data, size);
    }
    size_t strings = rs_intern_count();
    target->run(copy, size);
    rs_intern_sweep(strings);
    free(copy);
}

void rs_fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: it does not hold that %s\n", file, line, condition);
    abort();
}
