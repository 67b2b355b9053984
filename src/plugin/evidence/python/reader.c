#include "plugin/evidence/python/reader.h"

#include <unistd.h>

/* A list that is being changed may lead in a circle. */
#define MOST_THREADS_FOLLOWED 4096
#define CONFIRMING_WALKS 2
#define ATTEMPTS 3

/* The start of the GIL. */
#define GIL_LAST_HOLDER 8
#define GIL_IS_LOCKED 16
#define GIL_BYTES 20

static uint64_t read_word(struct rs_python_reader *reader, uint64_t address)
{
    rs_memory_forget(&reader->memory);
    return rs_u64_at(rs_memory_read(&reader->memory, address, sizeof(uint64_t)), 0);
}

/* The type of a type is `type`, which is its own type. */
static bool has_python_here(struct rs_python_reader *reader)
{
    uint64_t type = read_word(reader, reader->python.code_type + reader->python.at.type);
    return type != 0 && read_word(reader, type + reader->python.at.type) == type;
}

bool rs_python_open(struct rs_python_reader *reader, const struct rs_python *python, pid_t pid)
{
    reader->python = *python;
    if (!rs_memory_open(&reader->memory, pid)) {
        return false;
    }
    /* A child that was forked has its parent's addresses. */
    if (has_python_here(reader) || (rs_python_relocate(&reader->python, pid) && has_python_here(reader))) {
        return true;
    }
    rs_python_close(reader);
    return false;
}

void rs_python_close(struct rs_python_reader *reader)
{
    rs_memory_close(&reader->memory);
    rs_out_free(&reader->described.text);
}

static uint64_t main_interpreter(struct rs_python_reader *reader)
{
    return read_word(reader, reader->python.runtime + reader->python.at.first_interpreter + sizeof(uint64_t));
}

struct rs_python_thread rs_python_thread_at(struct rs_python_reader *reader, uint64_t address)
{
    uint64_t pthread = read_word(reader, address + reader->python.at.pthread);
    return (struct rs_python_thread){address, (pid_t)read_word(reader, pthread + reader->python.tid_in_pthread)};
}

size_t rs_python_threads(struct rs_python_reader *reader, struct rs_python_thread threads[RS_MAX_PYTHON_THREADS])
{
    /* The list has the newest first, so a ring keeps the oldest. */
    uint64_t ring[RS_MAX_PYTHON_THREADS];
    size_t seen = 0;
    uint64_t interpreter = main_interpreter(reader);
    uint64_t address = interpreter != 0 ? read_word(reader, interpreter + reader->python.at.first_thread) : 0;
    for (; address != 0 && seen < MOST_THREADS_FOLLOWED; seen++) {
        ring[seen % RS_MAX_PYTHON_THREADS] = address;
        address = read_word(reader, address + reader->python.at.next_thread);
    }
    size_t count = RS_MIN(seen, RS_MAX_PYTHON_THREADS);
    for (size_t i = 0; i < count; i++) {
        threads[i] = rs_python_thread_at(reader, ring[(seen - 1 - i) % RS_MAX_PYTHON_THREADS]);
    }
    return count;
}

struct rs_python_thread rs_python_main_thread(struct rs_python_reader *reader)
{
    struct rs_python_thread threads[RS_MAX_PYTHON_THREADS];
    size_t count = rs_python_threads(reader, threads);
    for (size_t i = 0; i < count; i++) {
        if (threads[i].tid == reader->memory.pid) {
            return threads[i];
        }
    }
    return (struct rs_python_thread){0};
}

uint64_t rs_python_gil_holder(struct rs_python_reader *reader)
{
    const struct rs_python *python = &reader->python;
    rs_memory_forget(&reader->memory);
    uint64_t address = python->minor < 12 ? python->runtime + python->at.gil
                                          : read_word(reader, main_interpreter(reader) + python->at.gil);
    const char *gil = rs_memory_read(&reader->memory, address, GIL_BYTES);
    return rs_i32_at(gil, GIL_IS_LOCKED) == 1 ? rs_u64_at(gil, GIL_LAST_HOLDER) : 0;
}

/*
 * A frame keeps its code and names alive, so what was read of them is sound if the frame is still there afterwards.
 * Gives how many of the outermost frames were.
 */
static size_t read_frames(struct rs_python_reader *reader, uint64_t thread)
{
    struct rs_frames *frames = &reader->walks[0];
    struct rs_frames *again = &reader->walks[1];
    rs_memory_forget(&reader->memory);
    rs_frames_walk(&reader->python, &reader->memory, thread, again, frames);
    rs_frames_describe(&reader->python, &reader->memory, frames, &reader->described);
    size_t kept = reader->described.sound_count;
    for (int i = 0; i < CONFIRMING_WALKS && kept > 0; i++) {
        rs_memory_forget(&reader->memory);
        rs_frames_walk(&reader->python, &reader->memory, thread, frames, again);
        kept = RS_MIN(kept, rs_frames_shared(frames, again));
    }
    return kept;
}

const char *rs_python_stack(struct rs_python_reader *reader, uint64_t thread)
{
    struct rs_out *text = &reader->described.text;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        size_t kept = read_frames(reader, thread);
        size_t count = reader->walks[0].count;
        size_t confirmed = text->error == 0 ? rs_seen_confirm(&reader->seen, &reader->described, count, kept) : 0;
        size_t start = confirmed > 0 ? reader->described.starts[count - confirmed] : text->length;
        bool is_worth_another = confirmed < kept && attempt + 1 < ATTEMPTS;
        if (start < text->length && !is_worth_another) {
            text->data[text->length - 1] = '\0';
            return text->data + start;
        }
    }
    return NULL;
}
