/*
 * The kinds of record other than operations, each declared once. Its struct, its .rsc block, its NDJSON and its
 * selection and trimming all derive from its lines here. Fields, kinds and words are part of the trace format:
 * append, never reorder.
 */
#pragma once

#include "format/log_events.h"
#include "format/metrics.h"
#include "format/records.h"

/*
 * A list of fields has, for each, its member (which is also its NDJSON key), its type, and for a WORD its words.
 * The first field is the record's time. If the second is a time too, it is its end.
 */
#define RS_MEMBER_TIME int64_t         /* RS_NO_TIME if unknown */
#define RS_MEMBER_NUMBER int64_t       /* not negative; RS_UNKNOWN if unknown */
#define RS_MEMBER_TEXT const char *    /* NULL if unknown */
#define RS_MEMBER_PRIVATE const char * /* a TEXT that the job's program wrote, which may hold its users' data */
#define RS_MEMBER_WORD uint8_t         /* an enumeration; 0 if unknown */
#define RS_DECLARE_MEMBER(record, member, type, words) RS_MEMBER_##type member;

enum rs_gap_cause {
    RS_GAP_UNSTATED,
    RS_GAP_OVERLOAD, /* a table or queue was full */
    RS_GAP_OFF,      /* recording was switched off */
    RS_GAP_WRITE_FAILED,
    RS_GAP_DAMAGE,   /* the file is cut or corrupt here */
    RS_GAP_ROTATED,  /* the quota removed it */
    RS_GAP_LISTENER, /* the live socket could not take it; the file has it */
    RS_GAP_CAUSES
};

/* A time in which operations may be missing. */
#define RS_FIELDS_OF_gap(X, R)                         \
    X(R, from_ns, TIME, NULL)                          \
    X(R, to_ns, TIME, NULL)                            \
    X(R, count, NUMBER, NULL) /* of operations lost */ \
    X(R, cause, WORD, rs_gap_cause_names)

enum rs_compute_kind {
    RS_COMPUTE_KERNEL,
    RS_COMPUTE_COPY,          /* or a memset */
    RS_COMPUTE_COMMUNICATION, /* a kernel that communicates without NCCL */
    RS_COMPUTE_OPERATOR,      /* on the host, in a job without a GPU */
    RS_COMPUTE_KINDS
};

/* Work other than the operations, from sources that show it. */
#define RS_FIELDS_OF_compute(X, R) \
    X(R, start_ns, TIME, NULL)     \
    X(R, end_ns, TIME, NULL)       \
    X(R, name, TEXT, NULL)         \
    X(R, stream, TEXT, NULL)       \
    X(R, kind, WORD, rs_compute_kind_names)

/* One step of the program, on the host's side, as the profiler or the optimizer marks it. */
#define RS_FIELDS_OF_step(X, R)                                             \
    X(R, start_ns, TIME, NULL) /* unknown for the optimizer's first step */ \
    X(R, end_ns, TIME, NULL)                                                \
    X(R, number, NUMBER, NULL)

enum rs_activity_kind {
    RS_ACTIVITY_ANNOTATION, /* a range of a profile */
    RS_ACTIVITY_PHASE,      /* named by the program, through rankscope.phase() */
    RS_ACTIVITY_DATA_LOADING,
    RS_ACTIVITY_GARBAGE_COLLECTION,
    RS_ACTIVITY_SETUP,        /* of the job or a group; `name` is the call */
    RS_ACTIVITY_FAILED_SETUP, /* the same, when the call raised an exception */
    RS_ACTIVITY_KINDS
};

/* What a rank's host was doing. One that lasts is recorded without an end, and again when it has one. */
#define RS_FIELDS_OF_activity(X, R)                                                          \
    X(R, start_ns, TIME, NULL)                                                               \
    X(R, end_ns, TIME, NULL)                                                                 \
    X(R, kind, WORD, rs_activity_kind_names)                                                 \
    X(R, name, TEXT, NULL)                                                                   \
    X(R, number, NUMBER, NULL) /* of a set-up: how many the process had entered before it */ \
    X(R, members, TEXT, NULL)  /* of a set-up: the global ranks that it joins, as 0,4-7; unknown means all */

/* A process's own account of its failure: an uncaught exception, or an exit status other than 0. */
#define RS_FIELDS_OF_failure(X, R)             \
    X(R, ns, TIME, NULL)                       \
    X(R, status, NUMBER, NULL)                 \
    X(R, exception, TEXT, NULL) /* its type */ \
    X(R, message, PRIVATE, NULL)               \
    X(R, stack, PRIVATE, NULL) /* as in rs_detail */

enum rs_process_role {
    RS_PROCESS_WORKER,  /* started by a launcher, to be a rank */
    RS_PROCESS_COMMAND, /* started by `rankscope run` */
    RS_PROCESS_ROLES
};

/* How a process ended, as its parent saw it. It has a status or a signal. */
#define RS_FIELDS_OF_termination(X, R)                                                   \
    X(R, end_ns, TIME, NULL) /* when the parent noticed */                               \
    X(R, role, WORD, rs_process_role_names)                                              \
    X(R, start_ns, TIME, NULL)                                                           \
    X(R, host, TEXT, NULL)                                                               \
    X(R, pid, NUMBER, NULL)                                                              \
    X(R, rank, NUMBER, NULL) /* of a worker */                                           \
    X(R, status, NUMBER, NULL)                                                           \
    X(R, signal, NUMBER, NULL)                                                           \
    X(R, parent_signal, NUMBER, NULL) /* one that had come to the parent from outside */ \
    X(R, stopped_ns, TIME, NULL)      /* when the parent began to stop it, if it was still running then */

enum rs_sample_reason {
    RS_SAMPLE_PERIODIC, /* about 20 times a second: the main thread, and any other that holds the GIL meanwhile */
    RS_SAMPLE_DUMP,     /* every Python thread, once no operation has begun or ended for a second, and again later */
    RS_SAMPLE_REASONS
};

enum rs_thread_role {
    RS_THREAD_MAIN,
    RS_THREAD_OTHER,
    RS_THREAD_CHILD, /* the main thread of a process that the rank started, such as a loader's worker; in dumps only */
    RS_THREAD_ROLES
};

enum rs_thread_state {
    RS_THREAD_UNSTATED,
    RS_THREAD_RUNNING,         /* R: on a CPU or waiting for one. A wait for CUDA spins, and so is running too */
    RS_THREAD_SLEEPING,        /* S: on a lock, the GIL, a socket, a pipe or a timer */
    RS_THREAD_UNINTERRUPTIBLE, /* D: on storage, a page fault or a driver */
    RS_THREAD_STOPPED,         /* T: by a signal or a debugger */
    RS_THREAD_STATES
};

enum rs_gil_state {
    RS_GIL_UNSTATED, /* also where Python is free-threaded */
    RS_GIL_FREE,
    RS_GIL_HELD,      /* by this thread */
    RS_GIL_ELSEWHERE, /* by another */
    RS_GIL_STATES
};

/*
 * What one thread was doing at one moment. Samples that were taken together have the same time. The rate falls where
 * sampling would cost too much, so compare shares of samples, not counts. `stack` has a line for each frame, innermost
 * first, as "file:line in function". It is unknown for a thread that was in no Python code.
 */
#define RS_FIELDS_OF_sample(X, R)                                                        \
    X(R, ns, TIME, NULL)                                                                 \
    X(R, reason, WORD, rs_sample_reason_names)                                           \
    X(R, role, WORD, rs_thread_role_names)                                               \
    X(R, thread_state, WORD, rs_thread_state_names)                                      \
    X(R, gil, WORD, rs_gil_state_names)                                                  \
    X(R, thread, NUMBER, NULL) /* the kernel's id, which for a main thread is the pid */ \
    X(R, wchan, TEXT, NULL)    /* the kernel function in which it is blocked */          \
    X(R, stack, PRIVATE, NULL)

/* A measure of the rank's host, its GPU or a network port. See format/metrics.h. */
#define RS_FIELDS_OF_counter(X, R)                                                                       \
    X(R, start_ns, TIME, NULL) /* of the reading before; for a level, the same as end_ns */              \
    X(R, end_ns, TIME, NULL)                                                                             \
    X(R, metric, WORD, rs_metric_names)                                                                  \
    X(R, part, TEXT, NULL) /* a GPU's PCI address, or a port such as mlx5_0:1; unknown for the host's */ \
    X(R, value, NUMBER, NULL)

/*
 * A line of a log that says something about the job. What `name` and the fields after it hold depends on the event; see
 * format/log_events.h.
 */
#define RS_FIELDS_OF_log_line(X, R)                                                            \
    X(R, ns, TIME, NULL) /* unknown, since a log gives no time zone */                         \
    X(R, event, WORD, rs_log_event_names)                                                      \
    X(R, file, TEXT, NULL)                                                                     \
    X(R, line, NUMBER, NULL)                                                                   \
    X(R, text, PRIVATE, NULL)                                                                  \
    X(R, stack, PRIVATE, NULL)    /* as in rs_detail */                                        \
    X(R, traceback, NUMBER, NULL) /* 1 if it is the last line of one */                        \
    X(R, clock_s, NUMBER, NULL)   /* the writer's local time, from the start of a leap year */ \
    X(R, outlived, NUMBER, NULL)  /* 1 if the job made progress after it */                    \
    X(R, rank, NUMBER, NULL)      /* these nine say whom it is about */                        \
    X(R, local_rank, NUMBER, NULL)                                                             \
    X(R, task, NUMBER, NULL) /* of srun or mpiexec */                                          \
    X(R, host, TEXT, NULL)                                                                     \
    X(R, pid, NUMBER, NULL)                                                                    \
    X(R, parent, NUMBER, NULL) /* its launcher's pid */                                        \
    X(R, device, NUMBER, NULL)                                                                 \
    X(R, comm, TEXT, NULL)                                                                     \
    X(R, comm_rank, NUMBER, NULL)                                                              \
    X(R, name, TEXT, NULL)                                                                     \
    X(R, other, TEXT, NULL)                                                                    \
    X(R, seq, NUMBER, NULL)                                                                    \
    X(R, count, NUMBER, NULL)                                                                  \
    X(R, total, NUMBER, NULL)                                                                  \
    X(R, code, NUMBER, NULL)                                                                   \
    X(R, signal, NUMBER, NULL)                                                                 \
    X(R, handle, NUMBER, NULL)

/*
 * The record (struct rs_NAME, and its "type" in NDJSON), its list in a rank or a job, the type of its block, and
 * whether it is about a RANK or the JOB.
 */
#define RS_KINDS(X)                       \
    X(gap, gaps, 5, RANK)                 \
    X(compute, compute, 13, RANK)         \
    X(step, steps, 14, RANK)              \
    X(activity, activities, 15, RANK)     \
    X(failure, failures, 16, RANK)        \
    X(termination, terminations, 17, JOB) \
    X(log_line, log_lines, 18, JOB)       \
    X(sample, samples, 24, RANK)          \
    X(counter, counters, 25, RANK)

#define RS_DECLARE_STRUCT(record, list, block, owner)    \
    struct rs_##record {                                 \
        RS_FIELDS_OF_##record(RS_DECLARE_MEMBER, record) \
    };
RS_KINDS(RS_DECLARE_STRUCT)

#define RS_DECLARE_KIND(record, list, block, owner) RS_KIND_##record,
enum rs_kind_id {
    RS_KINDS(RS_DECLARE_KIND) RS_KIND_COUNT
};

/* Room for a record of any kind. */
#define RS_DECLARE_ALTERNATIVE(record, list, block, owner) struct rs_##record record;
union rs_any_record {
    RS_KINDS(RS_DECLARE_ALTERNATIVE)
};

enum rs_member_type {
    RS_TYPE_TIME,
    RS_TYPE_NUMBER,
    RS_TYPE_TEXT,
    RS_TYPE_PRIVATE,
    RS_TYPE_WORD
};

struct rs_kind_field {
    const char *key;
    enum rs_member_type type;
    size_t offset;
    const char *const *words; /* NULL follows the last */
};

enum rs_kind_owner {
    RS_OF_RANK,
    RS_OF_JOB
};

struct rs_kind {
    enum rs_kind_id id;
    const char *name;
    size_t size;
    uint8_t block_type;
    enum rs_kind_owner owner;
    const struct rs_kind_field *fields;
    size_t field_count;
};

extern const struct rs_kind rs_kinds[RS_KIND_COUNT];
extern const char *const rs_gap_cause_names[];
extern const char *const rs_compute_kind_names[];
extern const char *const rs_activity_kind_names[];
extern const char *const rs_process_role_names[];
extern const char *const rs_sample_reason_names[];
extern const char *const rs_thread_role_names[];
extern const char *const rs_thread_state_names[];
extern const char *const rs_gil_state_names[];

#define RS_FOR_KINDS(kind) for (const struct rs_kind *(kind) = rs_kinds; (kind) < rs_kinds + RS_KIND_COUNT; (kind)++)
#define RS_FOR_FIELDS(field, kind)                                                                             \
    for (const struct rs_kind_field *(field) = (kind)->fields; (field) < (kind)->fields + (kind)->field_count; \
         (field)++)

/* A record of which nothing is known, such as RS_BLANK(activity). */
#define RS_BLANK(record) (rs_blank_record(&rs_kinds[RS_KIND_##record]).record)
union rs_any_record rs_blank_record(const struct rs_kind *kind);
/* NULL if the block holds no such records. */
const struct rs_kind *rs_kind_of_block(uint8_t block_type);

static inline bool rs_field_is_text(const struct rs_kind_field *field)
{
    return field->type == RS_TYPE_TEXT || field->type == RS_TYPE_PRIVATE;
}

/* The number that stands for unknown in a TIME or a NUMBER. */
static inline int64_t rs_field_unknown(const struct rs_kind_field *field)
{
    return field->type == RS_TYPE_TIME ? RS_NO_TIME : RS_UNKNOWN;
}

/* These two are for a TIME, a NUMBER or a WORD. A word that is out of range is set as unknown. */
int64_t rs_field_number(const struct rs_kind_field *field, const void *record);
void rs_field_set_number(const struct rs_kind_field *field, void *record, int64_t value);
const char *rs_field_text(const struct rs_kind_field *field, const void *record);
void rs_field_set_text(const struct rs_kind_field *field, void *record, const char *text);

int64_t rs_record_time(const struct rs_kind *kind, const void *record);
/* Its time, if its kind has no end. */
int64_t rs_record_end(const struct rs_kind *kind, const void *record);

#define RS_EMPTY_GAP(cause) ((struct rs_gap){RS_NO_TIME, RS_NO_TIME, 0, cause})

static inline void rs_gap_widen(struct rs_gap *gap, int64_t from_ns, int64_t to_ns, int64_t count)
{
    gap->from_ns = gap->from_ns == RS_NO_TIME ? from_ns : RS_MIN(gap->from_ns, from_ns);
    gap->to_ns = RS_MAX(gap->to_ns, to_ns);
    gap->count += count;
}
