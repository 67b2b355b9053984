#include "plugin/evidence/python/frames.h"

#define OWNED_BY_GENERATOR 1
/* Owners from this one on are the interpreter and C code. */
#define FIRST_HIDDEN_OWNER 3
#define CODE_TAG_BITS 3U
#define FRAME_IN_CFRAME_OF_3_11 8

static size_t frame_bytes(const struct rs_python_offsets *at)
{
    return RS_MAX(RS_MAX(at->instruction, at->owner), at->copy_index) + sizeof(uint64_t);
}

/* The address of the pointer to the thread's innermost frame. */
static uint64_t place_of_current(const struct rs_python *python, struct rs_memory *memory, uint64_t thread)
{
    uint64_t place = thread + python->at.current_frame;
    if (python->minor != 11 && python->minor != 12) {
        return place;
    }
    uint64_t cframe = rs_u64_at(rs_memory_read(memory, place, sizeof cframe), 0);
    return cframe + (python->minor == 11 ? FRAME_IN_CFRAME_OF_3_11 : 0);
}

static struct rs_frame frame_of(const struct rs_python *python, uint64_t address, const char *copy)
{
    const struct rs_python_offsets *at = &python->at;
    bool is_hidden = at->owner != 0 && copy[at->owner] >= FIRST_HIDDEN_OWNER;
    return (struct rs_frame){
        .address = address,
        .code = is_hidden ? 0 : rs_u64_at(copy, at->code) & ~(uint64_t)CODE_TAG_BITS,
        .instruction = is_hidden           ? 0
                       : at->bytecode != 0 ? rs_u64_at(copy, at->instruction)
                                           : (uint64_t)rs_i32_at(copy, at->instruction),
        .copy_index = at->copy_index != 0 ? rs_i32_at(copy, at->copy_index) : 0,
    };
}

static bool is_of_generator(const struct rs_python_offsets *at, const char *copy)
{
    return at->owner != 0 ? copy[at->owner] == OWNED_BY_GENERATOR : rs_u64_at(copy, at->generator) != 0;
}

static size_t index_of(const struct rs_frames *frames, size_t first, uint64_t address)
{
    while (first < frames->count && frames->items[first].address != address) {
        first++;
    }
    return first;
}

void rs_frames_walk(const struct rs_python *python, struct rs_memory *memory, uint64_t thread,
                    const struct rs_frames *likely, struct rs_frames *frames)
{
    size_t bytes = frame_bytes(&python->at);
    const char *current = rs_memory_want(memory, place_of_current(python, memory, thread), sizeof(uint64_t));
    const char *copies[RS_MAX_FRAMES];
    for (size_t i = 0; i < likely->count; i++) {
        copies[i] = rs_memory_want(memory, likely->items[i].address, bytes);
    }
    rs_memory_fetch(memory);
    frames->count = 0;
    size_t next_likely = 0;
    for (uint64_t address = rs_u64_at(current, 0); address != 0 && frames->count < RS_MAX_FRAMES;) {
        size_t found = index_of(likely, next_likely, address);
        const char *copy = found < likely->count ? copies[found] : rs_memory_read(memory, address, bytes);
        next_likely = found < likely->count ? found + 1 : next_likely;
        frames->items[frames->count++] = frame_of(python, address, copy);
        address = rs_u64_at(copy, python->at.caller);
        /* A generator that has just yielded has no caller, and would pass for the whole stack. */
        if (address == 0 && is_of_generator(&python->at, copy)) {
            frames->count = 0;
        }
    }
}

size_t rs_frames_shared(const struct rs_frames *first, const struct rs_frames *second)
{
    size_t shared = 0;
    while (shared < RS_MIN(first->count, second->count)) {
        const struct rs_frame *one = &first->items[first->count - 1 - shared];
        const struct rs_frame *other = &second->items[second->count - 1 - shared];
        if (one->address != other->address || one->code != other->code) {
            break;
        }
        shared++;
        if (one->instruction != other->instruction) {
            break;
        }
    }
    return shared;
}
