#include "clickhouse/ship/segments.h"

#include "base/clock.h"
#include "read/input.h"

#include <libgen.h>
#include <unistd.h>

struct rs_ch_segment {
    const char *path; /* interned */
    char *folder;
    int64_t size;
    int64_t handled_size;
    struct rs_rsc_file *rsc; /* NULL until it is seen to be a .rsc file */
    struct rs_job job;
    RS_VEC(struct rs_ch_source *) sources;
    bool is_checked; /* against the server's checkpoints */
};

bool rs_ch_is_segment(const struct rs_file *file)
{
    struct rs_error error;
    struct rs_input *input = file->size > 0 ? rs_input_open(file->path, &error) : NULL;
    if (input == NULL) {
        return false;
    }
    size_t length = 0;
    const char *head = rs_input_head(input, &length);
    bool is_plain = rs_input_compression(input) == RS_COMPRESSION_NONE && rs_reader_rsc.recognises(head, length);
    rs_input_close(input);
    return is_plain;
}

static void free_segment(struct rs_ch_segment *file)
{
    if (file == NULL) {
        return;
    }
    RS_VEC_FOR (source, &file->sources) {
        free(*source);
    }
    RS_VEC_FREE(&file->sources);
    rs_rsc_close(file->rsc);
    rs_job_free(&file->job);
    free(file->folder);
    free(file);
}

void rs_ch_segments_free(struct rs_ch_segments *segments)
{
    RS_VEC_FOR (file, &segments->files) {
        free_segment(*file);
    }
    RS_VEC_FREE(&segments->files);
}

size_t rs_ch_segments_passed_over(const struct rs_ch_segments *segments)
{
    size_t count = 0;
    RS_VEC_FOR (file, &segments->files) {
        count += (*file)->rsc == NULL && (*file)->size > 0;
    }
    return count;
}

static struct rs_ch_segment *new_segment(const char *path)
{
    struct rs_ch_segment *file = rs_alloc(1, sizeof *file);
    char *copy = rs_format("%s", path);
    *file = (struct rs_ch_segment){.path = path, .folder = rs_format("%s", dirname(copy))};
    free(copy);
    return file;
}

/* Forgets the files that have gone. One that has shrunk has been written anew. */
static void take_listing(struct rs_ch_segments *segments, const rs_files *listed)
{
    struct rs_map places = {0};
    RS_VEC_FOR (file, &segments->files) {
        rs_map_put(&places, (struct rs_key){.low = (uintptr_t)(*file)->path}, file - segments->files.items);
    }
    struct rs_ch_segments kept = {0};
    RS_VEC_FOR (entry, listed) {
        const int64_t *place = rs_map_find(&places, (struct rs_key){.low = (uintptr_t)entry->path});
        struct rs_ch_segment *file = place != NULL ? segments->files.items[*place] : NULL;
        if (file != NULL && file->size <= entry->size) {
            segments->files.items[*place] = NULL;
        } else {
            file = new_segment(entry->path);
        }
        if (file->rsc == NULL && file->size != entry->size && rs_ch_is_segment(entry)) {
            file->rsc = rs_rsc_open(file->path, &file->job);
        }
        file->size = entry->size;
        RS_VEC_PUSH(&kept.files, file);
    }
    rs_map_free(&places);
    rs_ch_segments_free(segments);
    *segments = kept;
}

static size_t ops_held_by(const struct rs_ch_segment *file)
{
    size_t count = 0;
    for (size_t i = 0; i < file->job.ranks.count; i++) {
        count += file->job.ranks.items[i]->ops.count;
    }
    return count;
}

/* False if the file cannot be read. The quota may delete it at any moment, which is no trouble. */
static bool read_some(struct rs_ch_segment *file, size_t enough, struct rs_ch_shipper *shipper)
{
    struct rs_job notes = {0};
    struct rs_error error;
    bool is_read = rs_rsc_advance(file->rsc, enough, &notes, &error);
    if (!is_read && access(file->path, F_OK) == 0) {
        shipper->options.warn(error.message);
    }
    /* The next run reads the file from its start, so a last block that is only half written is not lost by this. */
    if (is_read && !shipper->options.follows && !rs_rsc_has_more(file->rsc)) {
        rs_rsc_finish(file->rsc, &notes);
    }
    rs_ch_shipper_warn_of(shipper, &notes);
    for (size_t i = file->sources.count; i < file->job.ranks.count; i++) {
        struct rs_ch_source *source = *RS_VEC_PUSH(&file->sources, rs_alloc(1, sizeof *source));
        *source = (struct rs_ch_source){file->job.ranks.items[i], file->path, file->rsc, i, &file->job};
    }
    return is_read;
}

static void offer_sources(struct rs_ch_segment *file, bool is_at_end, struct rs_ch_shipper *shipper)
{
    RS_VEC_FOR (source, &file->sources) {
        (*source)->file_bytes = is_at_end ? file->size : 0;
        if (rs_ch_source_is_distinct(*source) || (is_at_end && !shipper->options.follows)) {
            rs_ch_shipper_take(shipper, *source, file->folder);
        }
    }
}

static bool was_shipped_whole(const struct rs_ch_segment *file)
{
    RS_VEC_FOR (source, &file->sources) {
        if ((*source)->stored_bytes != (uint64_t)file->size) {
            return false;
        }
    }
    return file->sources.count > 0;
}

/* Of two copies of one file only the longer is shipped, since both would send the same rows. */
static void pass_over_copies(struct rs_ch_segments *segments)
{
    struct rs_map places = {0};
    RS_VEC_FOR (file, &segments->files) {
        uint64_t id = (*file)->sources.count > 0 ? (*file)->sources.items[0]->id : 0;
        int64_t *place = rs_map_put(&places, (struct rs_key){.low = id}, file - segments->files.items);
        struct rs_ch_segment **other = &segments->files.items[*place];
        if (id == 0 || other == file) {
            continue;
        }
        struct rs_ch_segment **shorter = (*other)->size < (*file)->size ? other : file;
        *place = (shorter == file ? other : file) - segments->files.items;
        struct rs_ch_segment *unopened = new_segment((*shorter)->path);
        unopened->size = (*shorter)->size;
        free_segment(*shorter);
        *shorter = unopened;
    }
    rs_map_free(&places);
}

/* Reads only the heads of new files, so that those that an earlier process shipped need not be read at all. */
static bool check_new_files(struct rs_ch_segments *segments, struct rs_ch_shipper *shipper, struct rs_error *error)
{
    RS_VEC(struct rs_ch_segment *) new_files = {0};
    RS_VEC_FOR (file, &segments->files) {
        if ((*file)->rsc != NULL && !(*file)->is_checked && read_some(*file, 0, shipper)) {
            offer_sources(*file, false, shipper);
            RS_VEC_PUSH(&new_files, *file);
        }
    }
    bool answered = rs_ch_shipper_look_up(shipper, error);
    RS_VEC_FOR (file, &new_files) {
        (*file)->is_checked = true;
        (*file)->handled_size = was_shipped_whole(*file) ? (*file)->size : 0;
    }
    RS_VEC_FREE(&new_files);
    return answered;
}

static bool ship_news(struct rs_ch_segment *file, struct rs_ch_shipper *shipper, struct rs_error *error)
{
    file->handled_size = file->size;
    for (bool more = true; more;) {
        size_t before = ops_held_by(file);
        bool is_read = read_some(file, shipper->options.batch_rows - shipper->held_ops, shipper);
        more = is_read && rs_rsc_has_more(file->rsc);
        offer_sources(file, is_read && !more, shipper);
        if (!rs_ch_shipper_hold(shipper, RS_MAX(ops_held_by(file), before) - before, error)) {
            return false;
        }
    }
    return true;
}

/* Said once more after a silence, a rank's state shows that it is the rank that has stopped, and not its shipping. */
static void confirm_silences(struct rs_ch_segment *file, struct rs_ch_shipper *shipper)
{
    RS_VEC_FOR (place, &file->sources) {
        struct rs_ch_source *source = *place;
        int64_t due_ns = source->rank->alive_ns + RS_CH_SILENCE_NS;
        if (source->file_bytes > 0 && source->rank->exit_ns == RS_NO_TIME && source->shipped_ns < due_ns &&
            due_ns < rs_unix_ns()) {
            rs_ch_shipper_take(shipper, source, file->folder);
        }
    }
}

bool rs_ch_ship_segments(struct rs_ch_segments *segments, const rs_files *listed, struct rs_ch_shipper *shipper,
                         struct rs_error *error)
{
    take_listing(segments, listed);
    bool fine = check_new_files(segments, shipper, error);
    pass_over_copies(segments);
    for (size_t i = 0; fine && i < segments->files.count; i++) {
        struct rs_ch_segment *file = segments->files.items[i];
        if (file->rsc != NULL && file->size != file->handled_size) {
            fine = ship_news(file, shipper, error);
        } else {
            confirm_silences(file, shipper);
        }
    }
    return fine && rs_ch_shipper_flush(shipper, error);
}
