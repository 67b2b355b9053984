/* One event of a Kineto trace, with the members and arguments that bear on communication. */
#pragma once

#include "format/records.h"
#include "read/json/json.h"

/* The argument with which `annotate` marks a Seq that PyTorch did not write. */
#define RS_KINETO_SEQ_INFERRED "Seq inferred"

enum rs_kineto_category {
    RS_KINETO_NO_CATEGORY,
    RS_KINETO_OPERATOR,
    RS_KINETO_USER_ANNOTATION,
    RS_KINETO_RUNTIME, /* a call to CUDA or HIP */
    RS_KINETO_KERNEL,
    RS_KINETO_COPY,
    RS_KINETO_GPU_NOTE, /* an annotation or a wait, drawn on the GPU's row */
    RS_KINETO_WINDOW,   /* the span of the profiling */
    RS_KINETO_PYTHON,   /* a call, in a profile taken with_stack */
    RS_KINETO_OTHER,
};

/* The arguments of a collective. Texts are interned or NULL, and numbers RS_UNKNOWN when absent. */
struct rs_kineto_collective {
    const char *name;
    const char *dtype;
    const char *group;
    const char *group_description;
    const char *group_ranks;
    const char *in_splits; /* an all-to-all's shares for each peer, as a list */
    const char *out_splits;
    int64_t group_size;
    int64_t rank_start;
    int64_t rank_stride;
    int64_t in_elements;
    int64_t out_elements;
    int64_t subject;     /* "Rank": the root or the peer, within the group */
    int64_t global_peer; /* "Src Rank" or "Dst Rank" */
    int64_t seq;
};

/* What record_shapes adds about an event's inputs. */
struct rs_kineto_inputs {
    int64_t all_elements;
    int64_t elements[2]; /* of the first two */
    const char *type;    /* of the first */
    int64_t peer;        /* these three are the values in the places where a call into c10d may have them */
    const char *out_splits;
    const char *in_splits;
};

/* Bytes of the content, for rewriting. Empty if the member is absent. */
struct rs_kineto_span {
    int64_t from;
    int64_t to;
};

struct rs_kineto_number {
    int64_t value;
    struct rs_kineto_span span;
};

/* The arguments that hold a device's number. The last three are those of a copy between devices. */
enum rs_kineto_device_argument {
    RS_KINETO_DEVICE,
    RS_KINETO_FROM_DEVICE,
    RS_KINETO_IN_DEVICE,
    RS_KINETO_TO_DEVICE,
    RS_KINETO_DEVICE_ARGUMENTS
};

/* Absent numbers are RS_UNKNOWN. */
struct rs_kineto_event {
    char phase;
    enum rs_kineto_category category;
    const char *name;            /* this and `label` hold until the next event */
    struct rs_kineto_number pid; /* an id that is not a whole number becomes a negative hash */
    int64_t tid;
    int64_t start_ns; /* as written, without the file's base; RS_NO_TIME if absent */
    int64_t duration_ns;
    int64_t offset;

    int64_t last_argument_end; /* an offset; 0 if it has no arguments */
    int64_t external_id;
    int64_t correlation;
    int64_t stream;
    int64_t merged_rank; /* put there by a tool that merged the ranks' files */
    struct rs_kineto_number devices[RS_KINETO_DEVICE_ARGUMENTS];
    struct rs_kineto_number sort_index;
    const char *label; /* what a metadata event calls its process or thread */
    struct rs_kineto_span label_span;
    bool from_rocm;
    bool has_seq;
    bool seq_inferred;
    struct rs_kineto_inputs inputs;
    struct rs_kineto_collective collective;
};

/* Where an event's texts are kept. Zeroed at first. */
struct rs_kineto_texts {
    struct rs_out name;
    struct rs_out label;
};

extern const struct rs_kineto_event rs_kineto_blank_event;

enum rs_kineto_category rs_kineto_category(struct rs_json_text text);
/* Reads the next value. Gives false if it is not an object or the scanner failed. */
bool rs_kineto_read_event(struct rs_json *json, struct rs_kineto_texts *texts, struct rs_kineto_event *event);
/* Fills in what `known` lacks. */
void rs_kineto_learn(struct rs_kineto_collective *known, const struct rs_kineto_collective *news);

static inline bool rs_kineto_is_host_range(enum rs_kineto_category category)
{
    return category == RS_KINETO_OPERATOR || category == RS_KINETO_USER_ANNOTATION;
}

static inline bool rs_kineto_on_gpu(enum rs_kineto_category category)
{
    return category == RS_KINETO_KERNEL || category == RS_KINETO_COPY || category == RS_KINETO_GPU_NOTE;
}
