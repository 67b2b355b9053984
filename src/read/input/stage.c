#include "read/input/stage.h"

#include "base/alloc.h"
#include "base/intern.h"

#include <string.h>

#define DISCARD_BYTES (16 * RS_KIB)

void *rs_stage_new(size_t size, struct rs_stage *below, rs_produce *produce)
{
    struct rs_stage *stage = rs_alloc(1, size);
    stage->produce = produce;
    stage->below = below;
    if (below != NULL) {
        stage->chain = below->chain;
        stage->unpacking.layer = below->unpacking.layer;
    }
    return stage;
}

void *rs_stage_new_layer(size_t size, struct rs_stage *below, rs_produce *produce)
{
    struct rs_stage *stage = rs_stage_new(size, below, produce);
    stage->ended = !rs_cost_allows_layer(stage->chain->cost, ++stage->unpacking.layer);
    return stage;
}

void rs_stage_free(struct rs_stage *stage)
{
    while (stage != NULL) {
        struct rs_stage *below = stage->below;
        if (stage->release != NULL) {
            stage->release(stage);
        }
        free(stage->head);
        free(stage);
        stage = below;
    }
}

void rs_stage_peek(struct rs_stage *stage, size_t most_bytes)
{
    if (stage->head == NULL) {
        char *head = rs_realloc(NULL, most_bytes + 1, 1);
        size_t length = rs_stage_read(stage, head, most_bytes);
        head[length] = '\0';
        stage->head = head;
        stage->head_length = length;
    }
}

size_t rs_stage_read(struct rs_stage *stage, void *buffer, size_t length)
{
    size_t done = RS_MIN(length, stage->head_length - stage->head_taken);
    if (done > 0) {
        memcpy(buffer, stage->head + stage->head_taken, done);
        stage->head_taken += done;
    }
    while (done < length && !stage->ended) {
        size_t produced = stage->produce(stage, (char *)buffer + done, length - done);
        stage->ended |= produced == 0;
        done += produced;
    }
    return done;
}

int64_t rs_stage_skip(struct rs_stage *stage, int64_t length)
{
    int64_t done = RS_MIN(RS_MAX(length, 0), (int64_t)(stage->head_length - stage->head_taken));
    stage->head_taken += (size_t)done;
    if (done < length && stage->seek != NULL) {
        done += stage->seek(stage, length - done);
    }
    while (done < length && !stage->ended) {
        char discarded[DISCARD_BYTES];
        done += (int64_t)rs_stage_read(stage, discarded, (size_t)RS_MIN(length - done, DISCARD_BYTES));
    }
    return done;
}

void rs_stage_fail(struct rs_stage *stage, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *problem = rs_intern_vformat(format, arguments);
    va_end(arguments);
    const char *none = NULL;
    atomic_compare_exchange_strong(&stage->chain->problem, &none, problem);
    stage->ended = true;
}

void rs_stage_count(struct rs_stage *stage, int64_t consumed, size_t produced)
{
    stage->ended |= !rs_cost_add_content(stage->chain->cost, &stage->unpacking, consumed, produced);
}
