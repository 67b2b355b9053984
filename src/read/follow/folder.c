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

/* The files of the last listing, which the next takes over one by one. */
struct listing {
    file_list *before;
    struct rs_map by_inode; /* these two lead to places in `before` */
    struct rs_map by_path;
    struct rs_map seen_inodes;
    file_list files;
};

static struct rs_key path_key(const char *path)
{
    return (struct rs_key){.low = rs_hash_bytes(path, strlen(path))};
}

static struct rs_key inode_key(const FTSENT *entry)
{
    return (struct rs_key){entry->fts_statp->st_dev, entry->fts_statp->st_ino};
}

/* A file that has shrunk has been written anew. */
static bool goes_on_as(struct rs_live_file *file, const FTSENT *entry)
{
    if (file->path == NULL || file->size > entry->fts_statp->st_size) {
        return false;
    }
    struct rs_key inode = inode_key(entry);
    bool is_in_place = memcmp(&file->inode, &inode, sizeof inode) == 0 && strcmp(file->path, entry->fts_path) == 0;
    return is_in_place || rs_live_file_move(file, entry->fts_path);
}

/* Log rotation keeps a file's inode and rsync keeps its path. Reading it afresh would count its records twice. */
static struct rs_live_file take_or_make(struct listing *listing, const FTSENT *entry)
{
    const int64_t *places[] = {rs_map_find(&listing->by_inode, inode_key(entry)),
                               rs_map_find(&listing->by_path, path_key(entry->fts_path))};
    for (size_t i = 0; i < RS_COUNT_OF(places); i++) {
        struct rs_live_file *known = places[i] != NULL ? &listing->before->items[*places[i]] : NULL;
        if (known != NULL && goes_on_as(known, entry)) {
            struct rs_live_file file = *known;
            *known = (struct rs_live_file){0};
            return file;
        }
    }
    return (struct rs_live_file){.path = rs_format("%s", entry->fts_path)};
}

/* As for the other commands, hidden names are passed over, and a file that links reach twice is read once. */
static void list_entry(struct listing *listing, FTS *walk, FTSENT *entry)
{
    if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.') {
        fts_set(walk, entry, FTS_SKIP);
    } else if (entry->fts_info == FTS_F && ++*rs_map_put(&listing->seen_inodes, inode_key(entry), 0) == 1) {
        struct rs_live_file *file = RS_VEC_PUSH(&listing->files, take_or_make(listing, entry));
        file->inode = inode_key(entry);
        file->size = entry->fts_statp->st_size;
    }
}

/* A process's segments are numbered, so this reads them in order. */
static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void list_files(struct rs_live_folder *folder)
{
    struct listing listing = {&folder->files};
    RS_VEC_FOR (file, &folder->files) {
        rs_map_put(&listing.by_inode, file->inode, file - folder->files.items);
        rs_map_put(&listing.by_path, path_key(file->path), file - folder->files.items);
    }
    FTS *walk = fts_open((char *[]){folder->path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    for (FTSENT *entry; walk != NULL && (entry = fts_read(walk)) != NULL;) {
        list_entry(&listing, walk, entry);
    }
    if (walk != NULL) {
        fts_close(walk);
    }
    rs_map_free(&listing.by_inode);
    rs_map_free(&listing.by_path);
    rs_map_free(&listing.seen_inodes);
    free_files(&folder->files);
    folder->files = listing.files;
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
        /* NDJSON or an archive beside a trace is a copy of it. */
        if ((file->lines != NULL || file->is_encoded) && folder->has_rsc) {
            rs_live_file_ignore(file);
        }
        rs_live_file_read(file, window);
    }
}
