/* Stands in for a Python whose layout the plugin does not know. FAKE_PYTHON is its version. */
#include <stdlib.h>

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): CPython's name */
long _PyRuntime[128];

const char *Py_GetVersion(void)
{
    return getenv("FAKE_PYTHON");
}
