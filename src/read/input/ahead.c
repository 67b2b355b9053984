/* The stage that decompresses on a second thread, while the first parses. */
#include "base/alloc.h"
#include "read/input/stage.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

/* Shorter content is not worth a thread. */
#define START_AFTER_BYTES (2 * RS_MIB)
#define PIECE_BYTES RS_MIB
#define PIECES 4

struct piece {
    size_t length; /* less than PIECE_BYTES only in the last */
    char data[PIECE_BYTES];
};

struct ahead {
    struct rs_stage stage;
    int64_t bytes_until_start;
    struct piece *pieces; /* a ring; NULL while there is no thread */
    size_t taken;         /* of the oldest piece */
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t filled;
    uint64_t emptied;
    bool stopping;
};

/* Threads at work in all inputs. Once files read in parallel fill the cores, more threads only add copying. */
static atomic_int busy_threads;

static bool wait_for_room(struct ahead *ahead)
{
    pthread_mutex_lock(&ahead->lock);
    while (ahead->filled - ahead->emptied == PIECES && !ahead->stopping) {
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    }
    bool wanted = !ahead->stopping;
    pthread_mutex_unlock(&ahead->lock);
    return wanted;
}

static void advance(struct ahead *ahead, uint64_t *count)
{
    pthread_mutex_lock(&ahead->lock);
    ++*count;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->changed);
}

static void *fill_pieces(void *argument)
{
    struct ahead *ahead = argument;
    size_t length = PIECE_BYTES;
    while (length == PIECE_BYTES && wait_for_room(ahead)) {
        struct piece *piece = &ahead->pieces[ahead->filled % PIECES];
        length = rs_stage_read(ahead->stage.below, piece->data, PIECE_BYTES);
        piece->length = length;
        advance(ahead, &ahead->filled);
    }
    return NULL;
}

static void start_if_a_core_is_free(struct ahead *ahead)
{
    cpu_set_t cores;
    ahead->bytes_until_start = START_AFTER_BYTES;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || busy_threads >= CPU_COUNT(&cores)) {
        return;
    }
    ahead->pieces = rs_realloc(NULL, PIECES, sizeof *ahead->pieces);
    if (pthread_create(&ahead->thread, NULL, fill_pieces, ahead) == 0) {
        busy_threads++;
    } else {
        free(ahead->pieces);
        ahead->pieces = NULL;
    }
}

static size_t take_from_ring(struct ahead *ahead, char *buffer, size_t length)
{
    pthread_mutex_lock(&ahead->lock);
    while (ahead->filled == ahead->emptied) {
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    }
    pthread_mutex_unlock(&ahead->lock);
    const struct piece *piece = &ahead->pieces[ahead->emptied % PIECES];
    length = RS_MIN(length, piece->length - ahead->taken);
    memcpy(buffer, piece->data + ahead->taken, length);
    ahead->taken += length;
    if (ahead->taken == PIECE_BYTES) {
        ahead->taken = 0;
        advance(ahead, &ahead->emptied);
    }
    return length;
}

static size_t produce(struct rs_stage *stage, char *buffer, size_t length)
{
    struct ahead *ahead = (struct ahead *)stage;
    if (ahead->pieces == NULL && ahead->bytes_until_start <= 0) {
        start_if_a_core_is_free(ahead);
    }
    if (ahead->pieces != NULL) {
        return take_from_ring(ahead, buffer, length);
    }
    length = rs_stage_read(stage->below, buffer, length);
    ahead->bytes_until_start -= (int64_t)length;
    return length;
}

static void stop(struct rs_stage *stage)
{
    struct ahead *ahead = (struct ahead *)stage;
    busy_threads--;
    if (ahead->pieces == NULL) {
        return;
    }
    pthread_mutex_lock(&ahead->lock);
    ahead->stopping = true;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->changed);
    pthread_join(ahead->thread, NULL);
    busy_threads--;
    free(ahead->pieces);
}

struct rs_stage *rs_stage_ahead(struct rs_stage *below)
{
    struct ahead *ahead = rs_stage_new(sizeof *ahead, below, produce);
    ahead->stage.release = stop;
    ahead->bytes_until_start = START_AFTER_BYTES;
    ahead->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ahead->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    busy_threads++;
    return &ahead->stage;
}
