/* The threads and stacks of a CPython process, read while it runs: no GIL, no lock, no signal and no ptrace. */
#pragma once

#include "plugin/evidence/python/seen.h"

#define RS_MAX_PYTHON_THREADS 256

/* It is large, and begins as zeros. */
struct rs_python_reader {
    struct rs_python python;
    struct rs_frames walks[2];
    struct rs_described_frames described;
    struct rs_seen_frames seen;
    struct rs_memory memory;
};

struct rs_python_thread {
    uint64_t address; /* of its state; 0 for no thread */
    pid_t tid;
};

/* `python` describes this process's interpreter. False if the process cannot be read, or has not the same one. */
bool rs_python_open(struct rs_python_reader *reader, const struct rs_python *python, pid_t pid);
void rs_python_close(struct rs_python_reader *reader);

/* Those of the main interpreter, oldest first. Gives their number. */
size_t rs_python_threads(struct rs_python_reader *reader, struct rs_python_thread threads[RS_MAX_PYTHON_THREADS]);
struct rs_python_thread rs_python_main_thread(struct rs_python_reader *reader);
/* Its tid is 0 if the state is no longer a thread's. */
struct rs_python_thread rs_python_thread_at(struct rs_python_reader *reader, uint64_t address);
/* The address of the thread that holds the GIL, or 0. Not for a free-threaded Python. */
uint64_t rs_python_gil_holder(struct rs_python_reader *reader);

/*
 * The thread's stack, as in a sample, until the next call; NULL if it has none. It has only the calls that lasted
 * through the reading, so those of a few microseconds count as their caller's line.
 */
const char *rs_python_stack(struct rs_python_reader *reader, uint64_t thread);
