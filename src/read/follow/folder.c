#include "read/follow/folder.h"

#include "base/hash.h"
#include "read/follow/file.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

typedef RS_VEC(struct rs_live_file) file_list;

/* It is listed again each time, because inotify does not see what other hosts write to a shared file system. */
struct rs_live_folder {
    char *path;
    file_list files;
    bool has_rsc;
};

struct rs_live_folder *rs_live_folder_open(const char *path, struct rs_error *error)
{
    if (access(path, R_OK) != 0 && (errno != ENOENT || path[0] == '\0')) {
        rs_fail_errno(error, "cannot read '%s'", path);
        return NULL;
    }
    struct rs_live_folder *folder = rs_alloc(1, sizeof *folder);
    folder->path = rs_format("%s", path);
    return folder;
}

static void free_files(file_list *files)
{
    RS_VEC_FOR (file, files) {
        rs_live_file_ignore(file);
        free(file->path);
    }
    RS_VEC_FREE(files);
}

void rs_live_folder_close(struct rs_live_folder *folder)
{
    free_files(&folder->files);
    free(folder->path);
    free(folder);
}

static struct rs_key key_of(const char *path, uint64_t inode)
{
    return (struct rs_key){rs_hash_bytes(path, strlen(path)), inode};
}

/* A file that has shrunk has been written anew. */
static struct rs_live_file take_or_make(struct rs_live_folder *folder, const struct rs_map *known, const FTSENT *entry)
{
    struct rs_live_file file = {.inode = entry->fts_statp->st_ino};
    const int64_t *place = rs_map_find(known, key_of(entry->fts_path, file.inode));
    if (place != NULL && folder->files.items[*place].path != NULL &&
        folder->files.items[*place].size <= entry->fts_statp->st_size) {
        file = folder->files.items[*place];
        folder->files.items[*place] = (struct rs_live_file){0};
    } else {
        file.path = rs_format("%s", entry->fts_path);
    }
    file.size = entry->fts_statp->st_size;
    return file;
}

/* A process's segments are numbered, so this reads them in order. */
static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void list_files(struct rs_live_folder *folder)
{
    struct rs_map known = {0};
    RS_VEC_FOR (file, &folder->files) {
        rs_map_put(&known, key_of(file->path, file->inode), file - folder->files.items);
    }
    file_list listed = {0};
    FTS *walk = fts_open((char *[]){folder->path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    for (const FTSENT *entry; walk != NULL && (entry = fts_read(walk)) != NULL;) {
        if (entry->fts_info == FTS_F) {
            RS_VEC_PUSH(&listed, take_or_make(folder, &known, entry));
        }
    }
    if (walk != NULL) {
        fts_close(walk);
    }
    rs_map_free(&known);
    free_files(&folder->files);
    folder->files = listed;
}

void rs_live_folder_read(struct rs_live_folder *folder, struct rs_live_window *window)
{
    list_files(folder);
    RS_VEC_FOR (file, &folder->files) {
        rs_live_file_identify(file, window);
        if (file->rsc != NULL && !folder->has_rsc) {
            folder->has_rsc = true;
            rs_live_window_clear(window);
        }
        rs_live_file_announce(file, window);
    }
    RS_VEC_FOR (file, &folder->files) {
        /* NDJSON beside a trace is a copy of it. */
        if (file->lines != NULL && folder->has_rsc) {
            rs_live_file_ignore(file);
        }
        rs_live_file_read(file, window);
    }
}
