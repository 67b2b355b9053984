/* Records as batches of Apache Arrow's C data interface, whose specification fixes the two structs. */
#pragma once

#include "model/job.h"

struct rs_arrow_schema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t child_count;
    struct rs_arrow_schema **children;
    struct rs_arrow_schema *dictionary;
    void (*release)(struct rs_arrow_schema *schema); /* NULL once it has been released or moved */
    void *owned;
};

struct rs_arrow_array {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t buffer_count;
    int64_t child_count;
    const void **buffers;
    struct rs_arrow_array **children;
    struct rs_arrow_array *dictionary;
    void (*release)(struct rs_arrow_array *array);
    void *owned;
};

/* In both, `kind` is NULL for operations, which have the columns of the CSV. Texts are dictionary-encoded. */
void rs_arrow_describe(const struct rs_kind *kind, struct rs_arrow_schema *schema);
/* `take` moves the batch, which holds nothing of the job's or the library's. It gives false to get no more. */
typedef bool rs_batch_taker(void *context, struct rs_arrow_array *batch);
void rs_write_arrow(const struct rs_job *window, const struct rs_kind *kind, rs_batch_taker *take, void *context);
