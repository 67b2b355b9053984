/* The loader pushes windows and Arrow's consumers pull batches, so a thread stands between them. */
#include "api/query.h"

#include <errno.h>
#include <pthread.h>

#define MOST_WAITING_BATCHES 8

struct stream {
    struct rankscope_query query; /* a copy */
    const struct rs_kind *kind;
    bool is_started;
    pthread_t thread;
    struct rs_error error; /* the thread's until it has finished */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct rs_arrow_array waiting[MOST_WAITING_BATCHES];
    size_t added;
    size_t taken;
    bool is_finished;
    bool has_failed;
    bool is_released;
};

static bool add_batch(void *context, struct rs_arrow_array *batch)
{
    struct stream *stream = context;
    pthread_mutex_lock(&stream->lock);
    while (!stream->is_released && stream->added - stream->taken == MOST_WAITING_BATCHES) {
        pthread_cond_wait(&stream->changed, &stream->lock);
    }
    bool is_wanted = !stream->is_released;
    if (is_wanted) {
        stream->waiting[stream->added++ % MOST_WAITING_BATCHES] = *batch;
    } else {
        batch->release(batch);
    }
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    return is_wanted;
}

static void add_window(void *context, const struct rs_job *window)
{
    struct stream *stream = context;
    rs_write_arrow(window, stream->kind, add_batch, stream);
}

static bool load(void *argument, struct rs_error *error)
{
    struct stream *stream = argument;
    bool wants_compute = stream->kind == &rs_kinds[RS_KIND_compute];
    struct rs_parsed_query parsed;
    if (!rs_parse_query(&stream->query, wants_compute ? RS_KEEP_GPU_COMPUTE : RS_KEEP_NO_COMPUTE, &parsed, error)) {
        return false;
    }
    struct rs_job job = {0};
    bool is_loaded = rs_load_input(parsed.request, add_window, stream, &job, error);
    rs_job_free(&job);
    return is_loaded;
}

static void *produce(void *argument)
{
    struct stream *stream = argument;
    bool succeeded = rs_with_library(load, stream, &stream->error);
    pthread_mutex_lock(&stream->lock);
    stream->is_finished = true;
    stream->has_failed = !succeeded;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

static int get_next(struct rs_arrow_stream *handle, struct rs_arrow_array *batch)
{
    struct stream *stream = handle->owned;
    int failure = stream->is_started ? 0 : pthread_create(&stream->thread, NULL, produce, stream);
    if (failure != 0) {
        rs_fail(&stream->error, "cannot start a thread: %s", strerror(failure));
        return failure;
    }
    stream->is_started = true;
    pthread_mutex_lock(&stream->lock);
    while (!stream->is_finished && stream->added == stream->taken) {
        pthread_cond_wait(&stream->changed, &stream->lock);
    }
    bool has_batch = stream->added > stream->taken;
    *batch = has_batch ? stream->waiting[stream->taken++ % MOST_WAITING_BATCHES] : (struct rs_arrow_array){0};
    failure = !has_batch && stream->has_failed ? EIO : 0;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    return failure;
}

struct description {
    const struct rs_kind *kind;
    struct rs_arrow_schema *schema;
};

static void describe(void *argument)
{
    const struct description *description = argument;
    rs_arrow_describe(description->kind, description->schema);
}

static int get_schema(struct rs_arrow_stream *handle, struct rs_arrow_schema *schema)
{
    const struct stream *stream = handle->owned;
    return rs_try(describe, &(struct description){stream->kind, schema}) ? 0 : ENOMEM;
}

static const char *get_last_error(struct rs_arrow_stream *handle)
{
    return ((struct stream *)handle->owned)->error.message;
}

static void free_list(char *const *list)
{
    for (char *const *text = list; *text != NULL; text++) {
        free(*text);
    }
    free((void *)list);
}

static void release(struct rs_arrow_stream *handle)
{
    struct stream *stream = handle->owned;
    pthread_mutex_lock(&stream->lock);
    stream->is_released = true;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    if (stream->is_started) {
        pthread_join(stream->thread, NULL);
    }
    while (stream->taken < stream->added) {
        struct rs_arrow_array *batch = &stream->waiting[stream->taken++ % MOST_WAITING_BATCHES];
        batch->release(batch);
    }
    free_list(stream->query.paths);
    free_list(stream->query.options);
    free(stream);
    handle->release = NULL;
}

static char **copy_list(char *const *list)
{
    RS_VEC(char *) copy = {0};
    for (; *list != NULL; list++) {
        RS_VEC_PUSH(&copy, rs_format("%s", *list));
    }
    RS_VEC_PUSH(&copy, NULL);
    return copy.items;
}

struct opening {
    const struct rankscope_query *query;
    int record_type;
    struct rs_arrow_stream *handle;
};

static void open_stream(void *argument)
{
    struct opening *opening = argument;
    struct stream *stream = rs_alloc(1, sizeof *stream);
    *stream = (struct stream){
        .query = {copy_list(opening->query->paths), copy_list(opening->query->options)},
        .kind = opening->record_type > 0 ? &rs_kinds[opening->record_type - 1] : NULL,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    opening->handle = rs_alloc(1, sizeof *opening->handle);
    *opening->handle = (struct rs_arrow_stream){get_schema, get_next, get_last_error, release, stream};
}

const char *rankscope_record_type(int number)
{
    return number == 0 ? "op" : number <= RS_KIND_COUNT ? rs_kinds[number - 1].name : NULL;
}

struct rs_arrow_stream *rankscope_stream(const struct rankscope_query *query, int record_type)
{
    struct opening opening = {query, record_type};
    return rs_try(open_stream, &opening) ? opening.handle : NULL;
}

/* A destructor written in Python could not run while an exception is being raised, which is when many do. */
static void *(*pointer_of_capsule)(void *capsule, const char *name);

void rankscope_open_capsules_with(void *(*get_pointer)(void *capsule, const char *name))
{
    pointer_of_capsule = get_pointer;
}

void rankscope_drop_capsule(void *capsule)
{
    struct rs_arrow_stream *handle = pointer_of_capsule(capsule, "arrow_array_stream");
    if (handle->release != NULL) {
        handle->release(handle);
    }
    free(handle);
}
