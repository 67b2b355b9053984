/* Where CPython keeps what a stack is made of, from 3.9 to 3.15 on 64-bit Linux. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* No offset into a thread, a frame, a code object or a string reaches this. */
#define RS_LARGEST_PYTHON_OBJECT 512

/* Offsets in bytes. 0 stands for a member that the version lacks, where a comment says so. */
struct rs_python_offsets {
    uint16_t first_interpreter; /* in the runtime; the main one is the next word */
    uint16_t first_thread;      /* in an interpreter */
    uint16_t gil;               /* before 3.12 the GIL, in the runtime; then a pointer to it, in an interpreter */
    uint16_t next_thread;
    uint16_t pthread;
    uint16_t current_frame; /* in 3.11 and 3.12 it points at a `cframe`, which points at the frame */
    uint16_t caller;
    uint16_t code;
    uint16_t instruction; /* an index before 3.11, and then a pointer */
    uint16_t owner;       /* 0 before 3.11 */
    uint16_t generator;   /* 0 from 3.11 */
    uint16_t name;
    uint16_t file;
    uint16_t first_line;
    uint16_t line_table;
    uint16_t bytecode;   /* 0 before 3.11 */
    uint16_t copy_index; /* these two are 0 unless each thread has its own copy of the bytecode */
    uint16_t copies;
    uint16_t type; /* in any object */
    uint16_t bytes_length;
    uint16_t bytes_data;
    uint16_t string_length;
    uint16_t string_state;
    uint16_t ascii_data;
};

struct rs_python {
    int minor; /* of the version */
    bool is_free_threaded;
    struct rs_python_offsets at;
    size_t tid_in_pthread; /* the C library's, not Python's */
    uint64_t base;         /* of the file that holds the interpreter */
    uint64_t runtime;
    uint64_t code_type;
    uint64_t string_type;
    uint64_t bytes_type;
};

bool rs_python_is_loaded(void);
/* Describes the interpreter that is loaded. False if it is of an unknown kind. */
bool rs_python_find(struct rs_python *python, struct rs_error *error);
/* Moves the addresses to where another process has the same file. False if it has not. */
bool rs_python_relocate(struct rs_python *python, pid_t pid);
