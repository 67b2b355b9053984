/* What every input format implements. The loader reads each file into a job of its own, then merges those. */
#pragma once

#include "base/error.h"
#include "model/job.h"

struct rs_input;

/* What of a profile goes into rs_rank.compute. */
enum rs_kept_compute {
    RS_KEEP_NO_COMPUTE,
    RS_KEEP_GPU_COMPUTE,
    RS_KEEP_ALL_COMPUTE, /* without a GPU, the host's operators */
};

struct rs_read_options {
    enum rs_kept_compute keep_compute;
    bool bounds_samples;      /* of a very long trace, only each file's last samples and counters are kept */
    int32_t device_offset;    /* to take from AMD device ids; RS_UNKNOWN to work it out */
    const char *kfd_topology; /* a copy of /sys/class/kfd/kfd/topology, or NULL */
};

/* One file being read. Files are read in parallel, so a reader keeps no state outside this. */
struct rs_document {
    const char *path;       /* interned */
    struct rs_input *input; /* its bytes from the first, already decompressed */
    const struct rs_read_options *options;
    struct rs_job *job; /* empty at first; receives ranks, rosters and notes */
    bool is_foreign;    /* set by a reader that finds the content to be of no known format after all */
};

struct rs_reader {
    const char *name; /* ends up in rs_rank.source */
    /* Judges by the start of the content. */
    bool (*recognises)(const char *head, size_t length);
    /* Fails only if nothing can be made of the file. Whatever is skipped becomes a note with its offset. */
    bool (*read)(struct rs_document *document, struct rs_error *error);
    /* Optional. Settles what takes all of a run's files to know, before sealing. It may remove ranks, but add none. */
    void (*finish)(struct rs_job *job, const struct rs_read_options *options);
};

/* For `recognises`. */
static inline bool rs_head_has(const char *head, size_t length, const char *text)
{
    return memmem(head, length, text, strlen(text)) != NULL;
}
