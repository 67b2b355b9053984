#include "plugin/cuda_events/driver.h"

#include "plugin/host/library.h"

#include <dlfcn.h>

struct rs_cuda rs_cuda;

bool rs_cuda_find(void)
{
    /* Kept open, so that the functions stay. */
    void *library = rs_open_if_loaded("libcuda.so");
    if (library == NULL) {
        return false;
    }
    int missing = 0;
#define FIND(member, symbol, ...)            \
    rs_cuda.member = dlsym(library, symbol); \
    missing += rs_cuda.member == NULL;
    RS_CUDA_FUNCTIONS(FIND)
    return missing == (rs_cuda.record_event_with_flags == NULL);
}
