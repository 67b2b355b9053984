#include "read/profile/kernel_names.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

/* Template arguments make a kernel's name long, and this much of it says what it is. */
#define KERNEL_NAME_BYTES 120

/* "ncclDevKernel_AllReduce_Sum_f32_RING_LL" names its collective after "Kernel_", or in 2020 before "Kernel". */
struct rs_torch_name rs_parse_kernel_name(const char *name)
{
    const char *library = strstr(name, "ccl") + strlen("ccl");
    struct rs_torch_name named = rs_torch_parse_name(rs_intern_bytes(library, strcspn(library, "_(<")));
    const char *after = strstr(name, "Kernel_");
    if (!named.communicates && after != NULL) {
        after += strlen("Kernel_");
        named = rs_torch_parse_name(rs_intern_bytes(after, strcspn(after, "_(<")));
    }
    return named;
}

const char *rs_find_bypass(const char *name, size_t length)
{
    static const char *const marks[] = {
        "multimem_all_reduce",
        "multimem_all_gather",
        "multimem_reduce",
        "symmetric_memory::",
        "one_shot_all_reduce",
        "two_shot_all_reduce",
        "cross_device_reduce",
        "allreduce_fusion",
        "AllReduceKernel",
        "quick_reduce",
        "deep_ep::",
        "internode",
        "intranode::",
        "nvshmem",
        "rocshmem",
        "userbuffers_",
        "mscclpp",
    };
    for (size_t i = 0; i < RS_COUNT_OF(marks); i++) {
        if (memmem(name, RS_MIN(length, KERNEL_NAME_BYTES), marks[i], strlen(marks[i])) != NULL) {
            return marks[i];
        }
    }
    return NULL;
}

void rs_note_bypass(struct rs_job *job, int64_t count, const char *mark)
{
    if (count > 0) {
        rs_job_note(job, RS_NOTE_DOUBT,
                    "a trace has %s kernel%s, such as %s, that communicate%s without NCCL; "
                    "communication that bypasses NCCL is not counted as operations, only in the GPU's time",
                    rs_show_count(count).text, rs_plural(count), mark, count == 1 ? "s" : "");
    }
}
