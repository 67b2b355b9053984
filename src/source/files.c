#include "source/files.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/parallel.h"
#include "source/duplicates.h"
#include "source/file_notes.h"
#include "source/samples.h"
#include "source/time_bases.h"

struct file_source {
    struct rs_source source;
    struct rs_file_options options;
    rs_open_files files;
    rs_open_files due; /* those that the present call works on */
};

/* The files of the last listing, which the next takes over one by one. */
struct last_listing {
    rs_open_files files;
    struct rs_map places; /* by inode, and by path */
};

static struct rs_key path_key(const char *path)
{
    return (struct rs_key){UINT64_MAX, (uintptr_t)path};
}

/* A file that has shrunk has been written anew. */
static bool goes_on_as(struct rs_open_file *file, const struct rs_file *listed)
{
    if (file == NULL || file->listed.size > listed->size) {
        return false;
    }
    bool has_same_inode = memcmp(&file->listed.inode, &listed->inode, sizeof listed->inode) == 0;
    return (has_same_inode && file->listed.path == listed->path) || rs_file_move(file, listed->path);
}

/* Log rotation keeps a file's inode and rsync keeps its path. Reading it afresh would count its records twice. */
static struct rs_open_file *take_known(struct last_listing *last, const struct rs_file *listed)
{
    const struct rs_key keys[] = {listed->inode, path_key(listed->path)};
    for (size_t i = 0; i < RS_COUNT_OF(keys); i++) {
        const int64_t *place = rs_map_find(&last->places, keys[i]);
        struct rs_open_file *file = place != NULL ? last->files.items[*place] : NULL;
        if (goes_on_as(file, listed)) {
            last->files.items[*place] = NULL;
            return file;
        }
    }
    return NULL;
}

static void close_files(rs_open_files *files)
{
    RS_VEC_FOR (file, files) {
        if (*file != NULL) {
            rs_file_ignore(*file);
            (*file)->origin->is_closed = true;
            free(*file);
        }
    }
    RS_VEC_FREE(files);
}

static void take_listing(struct file_source *self, const rs_files *listing)
{
    struct last_listing last = {self->files};
    self->files = (rs_open_files){0};
    RS_VEC_FOR (file, &last.files) {
        rs_map_put(&last.places, (*file)->listed.inode, file - last.files.items);
        rs_map_put(&last.places, path_key((*file)->listed.path), file - last.files.items);
    }
    self->due.count = 0;
    RS_VEC_FOR (listed, listing) {
        struct rs_open_file *file = take_known(&last, listed);
        if (file == NULL) {
            file = rs_alloc(1, sizeof *file);
            file->origin = rs_source_add_origin(&self->source, listed->path);
            file->origin->state = file;
        }
        file->listed = *listed;
        RS_VEC_PUSH(&self->files, file);
        if (!self->options.follows || (!file->is_ignored && listed->size > file->read_size)) {
            RS_VEC_PUSH(&self->due, file);
        }
    }
    rs_map_free(&last.places);
    close_files(&last.files);
}

static void bound_samples(const struct file_source *self, struct rs_origin *origin)
{
    bool has_dropped = false;
    RS_FOR_KINDS (kind) {
        RS_VEC_FOR (rank, &origin->job.ranks) {
            has_dropped |= self->options.read.bounds_samples && rs_kind_is_sampled(kind) &&
                           rs_records_keep_last(&(*rank)->records, kind, rs_samples_to_keep(self->due.count));
        }
    }
    if (has_dropped && !self->options.follows) {
        rs_note_dropped_samples(&origin->job);
    }
}

static void update_one(void *context, size_t index)
{
    struct file_source *self = context;
    rs_file_update(self->due.items[index], &self->options);
    bound_samples(self, self->due.items[index]->origin);
}

/* They come after all that were listed, so that a file is preferred to a packed copy of it. */
static void take_members(struct file_source *self)
{
    RS_VEC_FOR (archive, &self->due) {
        RS_VEC_FOR (member, &(*archive)->members) {
            rs_source_take_origin(&self->source, (*RS_VEC_PUSH(&self->files, *member))->origin);
        }
        RS_VEC_FREE(&(*archive)->members);
    }
}

static bool poll_finished(struct rs_source *source, struct rs_error *error)
{
    struct file_source *self = (struct file_source *)source;
    rs_files listing = {0};
    bool is_found = rs_find_files(self->options.paths, self->options.path_count, &listing, &source->notes, error);
    for (size_t i = 0; self->options.progress != NULL && i < listing.count; i++) {
        self->options.progress->total += RS_MAX(listing.items[i].size, 0);
    }
    take_listing(self, &listing);
    RS_VEC_FREE(&listing);
    if (!is_found) {
        return false;
    }
    rs_parallel_for(self->due.count, update_one, self);
    take_members(self);
    rs_restore_time_bases(&self->files);
    rs_join_boot_clocks(&self->files, &source->notes);
    rs_drop_copies(&self->files);
    return rs_account_for_files(&self->files, self->options.only, &source->notes, error);
}

static void shrink_idle_files(const struct file_source *self)
{
    int64_t now_ns = rs_monotonic_ns();
    RS_VEC_FOR (file, &self->due) {
        (*file)->grew_ns = now_ns;
    }
    RS_VEC_FOR (file, &self->files) {
        if ((*file)->rsc != NULL && now_ns - (*file)->grew_ns > self->options.idle_ns) {
            rs_rsc_forget_frames((*file)->rsc);
        }
    }
}

/* The folder is listed again each time, because inotify does not see what other hosts write to a shared file system. */
static bool poll_growing(struct rs_source *source, struct rs_error *error)
{
    struct file_source *self = (struct file_source *)source;
    /* The folder need not exist yet, and files vanish as they are listed. */
    rs_files listing = {0};
    struct rs_job unheard = {0};
    rs_find_files(self->options.paths, self->options.path_count, &listing, &unheard, error);
    take_listing(self, &listing);
    RS_VEC_FREE(&listing);
    rs_job_free(&unheard);
    shrink_idle_files(self);
    rs_parallel_for(self->due.count, update_one, self);
    rs_drop_copies(&self->due);
    rs_note_unfollowed_files(&self->due, &self->files, &source->notes);
    return true;
}

/* A rank's last file is needed whatever its time, for what was in flight. NULL if none of the file's pieces is. */
static const struct rs_piece *needed_piece(const struct rs_open_file *file)
{
    RS_VEC_FOR (place, &file->origin->pieces) {
        const struct rs_piece *piece = *place;
        if (piece->is_wanted &&
            (piece->is_last || piece->has_unread || piece->span.last_ns >= piece->wanted.first_ns)) {
            return piece;
        }
    }
    return NULL;
}

static void select_one(void *context, size_t index)
{
    struct file_source *self = context;
    struct rs_open_file *file = self->due.items[index];
    rs_file_select(file, needed_piece(file)->wanted, &self->options);
    bound_samples(self, file->origin);
}

static void select_time(struct rs_source *source)
{
    struct file_source *self = (struct file_source *)source;
    self->due.count = 0;
    RS_VEC_FOR (file, &self->files) {
        if ((*file)->rsc != NULL && !(*file)->is_selected && needed_piece(*file) != NULL) {
            RS_VEC_PUSH(&self->due, *file);
        }
    }
    rs_parallel_for(self->due.count, select_one, self);
}

static bool look_earlier(struct rs_source *source)
{
    bool has_looked = false;
    RS_VEC_FOR (file, &((struct file_source *)source)->files) {
        has_looked |= (*file)->rsc != NULL && rs_rsc_scan_skipped((*file)->rsc);
    }
    return has_looked;
}

static void read_piece(struct rs_piece *piece, size_t enough, struct rs_rank *into)
{
    const struct rs_open_file *file = piece->origin->state;
    struct rs_error error;
    if (!rs_rsc_read_ops(file->rsc, piece->index, enough, into, &error)) {
        piece->trouble = rs_intern(error.message);
    }
    piece->has_unread = rs_rsc_contents(file->rsc, piece->index).has_unread;
}

static void keep_strings(const struct rs_source *source)
{
    RS_VEC_FOR (file, &((const struct file_source *)source)->files) {
        rs_intern_keep((*file)->listed.path);
        if ((*file)->rsc != NULL) {
            rs_rsc_keep_strings((*file)->rsc);
        }
    }
}

static void close_source(struct rs_source *source)
{
    struct file_source *self = (struct file_source *)source;
    close_files(&self->files);
    RS_VEC_FREE(&self->due);
}

struct rs_source *rs_file_source(const struct rs_file_options *options)
{
    static const struct rs_source_methods finished = {poll_finished, close_source, .select = select_time,
                                                      .look_earlier = look_earlier, .read = read_piece};
    static const struct rs_source_methods growing = {poll_growing, close_source, .keep_strings = keep_strings,
                                                     .select = select_time, .read = read_piece};
    struct file_source *self = rs_alloc(1, sizeof *self);
    self->source.methods = options->follows ? &growing : &finished;
    self->options = *options;
    return &self->source;
}
