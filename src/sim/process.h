/* One rank as the engine runs it: a host thread, its launch queue and its streams. */
#pragma once

#include "sim/recorder.h"

#define RS_SIM_QUEUE_DEPTH 64
/* Tasks are remembered for twice as long, since the last in the queue may wait for one a whole queue before it. */
#define RS_SIM_REMEMBERED (2 * RS_SIM_QUEUE_DEPTH)
#define RS_SIM_NO_TASK (-1)

struct rs_sim_task {
    struct rs_work work;
    int64_t ready_ns; /* its enqueue, and then its start */
    int64_t end_ns;   /* RS_SIM_NEVER until known */
    int64_t after;    /* a task on another stream that must end first */
    int64_t next;     /* on its stream */
    uint32_t op;
    bool is_affected; /* the hang begins here */
    bool is_left_out;
};

struct rs_sim_stream_state {
    int64_t head;
    int64_t tail;
    int64_t free_ns;
    bool is_waiting; /* its head has started, and waits for the rest of its group */
};

struct rs_sim_process {
    const rs_program *program;
    struct rs_sim_group groups[RS_AXES];
    struct rs_sim_task queue[RS_SIM_REMEMBERED];
    struct rs_sim_stream_state streams[RS_STREAMS];
    int64_t issued;
    int32_t step;
    size_t place; /* in the program */
    int64_t host_ns;
    int64_t death_ns;
    int64_t unrecorded_end_ns; /* of the steps before recording began */
    bool asked_to_connect[RS_AXES];
    bool is_scheduled;
    struct rs_sim_recorder recorder;
};

static inline struct rs_sim_task *rs_sim_task_at(struct rs_sim_process *process, int64_t number)
{
    return &process->queue[(uint64_t)number % RS_SIM_REMEMBERED];
}

/* A forgotten task ended before anything now in the queue was enqueued. */
static inline int64_t rs_sim_end_of(struct rs_sim_process *process, int64_t number)
{
    return number < 0 || number < process->issued - RS_SIM_REMEMBERED ? 0 : rs_sim_task_at(process, number)->end_ns;
}

static inline struct rs_sim_stream_state *rs_sim_waiting_stream(struct rs_sim_process *process,
                                                                struct rs_sim_group group)
{
    struct rs_sim_stream_state *stream = process->streams;
    for (;; stream++) {
        if (stream->is_waiting) {
            struct rs_sim_group met = process->groups[rs_sim_task_at(process, stream->head)->work.instruction->axis];
            if (met.axis == group.axis && met.first == group.first) {
                return stream;
            }
        }
    }
}

static inline void rs_sim_enqueue(struct rs_sim_process *process, struct rs_sim_task *task)
{
    const struct rs_instruction *instruction = task->work.instruction;
    struct rs_sim_stream_state *stream = &process->streams[instruction->stream];
    if (instruction->distance > 0) {
        task->after = process->issued - instruction->distance;
    } else if (instruction->stream != RS_STREAM_MAIN) {
        task->after = process->streams[RS_STREAM_MAIN].tail;
    }
    if (stream->head == RS_SIM_NO_TASK) {
        stream->head = process->issued;
    } else {
        rs_sim_task_at(process, stream->tail)->next = process->issued;
    }
    stream->tail = process->issued;
    task->end_ns = RS_SIM_NEVER;
}
