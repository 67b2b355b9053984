/* What a fuzz target is, and what all of them may use. See docs/internals/testing.md. */
#pragma once

#include "base/out.h"

struct rs_fuzz_target {
    const char *name;
    /* Aborts on a fault. A NUL follows the input, which is the target's to change. */
    void (*run)(char *data, size_t size);
};

/* clang-format off */
#define RS_FUZZ_TARGETS(X)                                                                       \
    X(json) X(kineto) X(pickle) X(rsc) X(ndjson) X(inspector) X(comma) X(log) X(nsight) X(rocprof) \
    X(archive) X(bundle) X(control) X(settings) X(secrets) X(callbacks)
/* clang-format on */
#define RS_DECLARE_FUZZ_TARGET(name) void rs_fuzz_##name(char *data, size_t size);
RS_FUZZ_TARGETS(RS_DECLARE_FUZZ_TARGET)
/* Before the first input, since libFuzzer watches only the code that is loaded by then. */
void rs_fuzz_load_plugin(void);

/* Makes the target ready. Ends the process, with a list of the names, if there is no such target. */
const struct rs_fuzz_target *rs_fuzz_open(const char *name);
/* Runs the target on a copy of the input, and forgets the strings that it interned. */
void rs_fuzz_run(const struct rs_fuzz_target *target, const void *data, size_t size);

#define RS_FUZZ_CHECK(condition) ((condition) ? (void)0 : rs_fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void rs_fuzz_fail(const char *condition, const char *file, int line);
