#include "read/input/stage.h"

#include "base/alloc.h"
#include "base/intern.h"

#include <string.h>

void *rs_stage_new(size_t size, struct rs_stage *below, rs_produce *produce)
{
    struct rs_stage *stage = rs_alloc(1, size);
    stage->produce = produce;
    stage->below = below;
    stage->chain = below != NULL ? below->chain : NULL;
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

void rs_stage_peek(struct rs_stage *stage)
{
    if (stage->head == NULL) {
        char *head = rs_realloc(NULL, RS_INPUT_HEAD_BYTES + 1, 1);
        size_t length = rs_stage_read(stage, head, RS_INPUT_HEAD_BYTES);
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

bool rs_stage_refuse_bomb(struct rs_stage *stage, int64_t cost, const struct rs_limit *limit)
{
    if (cost <= limit->allowance + limit->ratio * stage->chain->packed_bytes) {
        return false;
    }
    rs_stage_fail(stage, "%s over %d %s, which is the limit; unpack it first if it is genuine", limit->verb,
                  limit->ratio, limit->unit);
    stage->chain->is_bomb = true;
    return true;
}
