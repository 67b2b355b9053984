#include "plugin/output/queue.h"

#include "base/clock.h"
#include "plugin/host/log.h"
#include "plugin/host/thread.h"

#include <stdlib.h>

#define MAX_QUEUED_BYTES ((size_t)(6 * RS_MIB))
#define SHORT_QUEUE_BYTES (MAX_QUEUED_BYTES / 16)
#define LONGEST_WRITE_NS (2 * RS_SECOND)

static size_t size_of(const struct rs_chunk *chunk)
{
    return sizeof *chunk + chunk->preamble.capacity + chunk->news.capacity;
}

static struct rs_chunk *pop(struct rs_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct rs_chunk *chunk = queue->first;
    if (chunk != NULL) {
        queue->first = chunk->next;
    }
    pthread_mutex_unlock(&queue->lock);
    return chunk;
}

static void write_chunk(struct rs_queue *queue, struct rs_chunk *chunk)
{
    RS_STORE(queue->writing_since_ns, rs_monotonic_ns());
    queue->write(queue->context, chunk);
    RS_STORE(queue->writing_since_ns, 0);
    size_t size = size_of(chunk);
    rs_out_free(&chunk->preamble);
    rs_out_free(&chunk->news);
    free(chunk);
    if (atomic_fetch_sub(&queue->bytes, size) == size) {
        rs_wakeup_send(&queue->written);
    }
}

static void *run(void *argument)
{
    struct rs_queue *queue = argument;
    for (;;) {
        uint32_t seen = RS_ACQUIRE(queue->added.sent);
        struct rs_chunk *chunk = pop(queue);
        if (chunk != NULL) {
            write_chunk(queue, chunk);
        } else {
            rs_wakeup_wait(&queue->added, seen, INT64_MAX);
        }
    }
    return NULL;
}

bool rs_queue_start(struct rs_queue *queue, const char *thread_name, void (*write)(void *, const struct rs_chunk *),
                    void *context, struct rs_error *error)
{
    queue->write = write;
    queue->context = context;
    pthread_mutex_init(&queue->lock, NULL);
    return rs_thread_start(thread_name, run, queue, error);
}

bool rs_queue_has_room(const struct rs_queue *queue)
{
    return RS_LOAD(queue->bytes) < MAX_QUEUED_BYTES;
}

bool rs_queue_is_short(const struct rs_queue *queue)
{
    return RS_LOAD(queue->bytes) < SHORT_QUEUE_BYTES;
}

static struct rs_out take(struct rs_out *out)
{
    struct rs_out taken = {0};
    if (out != NULL) {
        taken = *out;
        *out = (struct rs_out){0};
    }
    return taken;
}

void rs_queue_push(struct rs_queue *queue, struct rs_out *preamble, struct rs_out *news)
{
    struct rs_chunk contents = {NULL, take(preamble), take(news)};
    struct rs_chunk *chunk = contents.preamble.error == 0 && contents.news.error == 0 ? malloc(sizeof *chunk) : NULL;
    if (chunk == NULL) {
        RS_WARN_ONCE("out of memory; part of the trace is lost");
        rs_out_free(&contents.preamble);
        rs_out_free(&contents.news);
        return;
    }
    *chunk = contents;
    atomic_fetch_add(&queue->bytes, size_of(chunk));
    pthread_mutex_lock(&queue->lock);
    *(queue->first == NULL ? &queue->first : &queue->last->next) = chunk;
    queue->last = chunk;
    pthread_mutex_unlock(&queue->lock);
    rs_wakeup_send(&queue->added);
}

bool rs_queue_drain(struct rs_queue *queue, int64_t deadline_ns)
{
    for (;;) {
        uint32_t seen = RS_ACQUIRE(queue->written.sent);
        if (RS_ACQUIRE(queue->bytes) == 0) {
            return true;
        }
        int64_t now_ns = rs_monotonic_ns();
        int64_t since_ns = RS_LOAD(queue->writing_since_ns);
        int64_t until_ns = RS_MIN(deadline_ns, (since_ns != 0 ? since_ns : now_ns) + LONGEST_WRITE_NS);
        if (now_ns >= until_ns) {
            return false;
        }
        rs_wakeup_wait(&queue->written, seen, until_ns);
    }
}
