#include "source/walk.h"

#include "base/intern.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    rs_files *files;
    struct rs_map visited; /* by device and inode */
    int64_t unreadable;
    struct rs_error first_trouble;
};

static bool visit(struct search *search, const char *path, const struct stat *status, struct rs_error *error);

static bool is_new(struct search *search, const struct stat *status)
{
    return ++*rs_map_put(&search->visited, (struct rs_key){status->st_dev, status->st_ino}, 0) == 1;
}

/* A socket or pipe that merely lies in a folder is nobody's input, and opening it could block. */
static void visit_entry(struct search *search, const char *folder, const char *name)
{
    char *path = rs_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
    struct stat status;
    struct rs_error error;
    bool fine = stat(path, &status) == 0 || rs_fail_errno(&error, "%s", path);
    if (fine && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) {
        fine = visit(search, path, &status, &error);
    }
    if (!fine && search->unreadable++ == 0) {
        search->first_trouble = error;
    }
    free(path);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool visit_folder(struct search *search, const char *path, struct rs_error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, versionsort);
    if (count < 0) {
        return rs_fail_errno(error, "cannot list %s", path);
    }
    for (int i = 0; i < count; i++) {
        visit_entry(search, path, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return true;
}

static bool visit(struct search *search, const char *path, const struct stat *status, struct rs_error *error)
{
    if (!is_new(search, status)) {
        return true;
    }
    if (S_ISDIR(status->st_mode)) {
        return visit_folder(search, path, error);
    }
    struct rs_file file = {.path = rs_intern(path),
                           .size = S_ISREG(status->st_mode) ? status->st_size : RS_UNKNOWN,
                           .inode = {status->st_dev, status->st_ino},
                           .modified_ns = RS_MIN(RS_MAX(status->st_mtime, 0), RS_MAX_TIME / RS_SECOND) * RS_SECOND,
                           .owner = status->st_uid};
    RS_VEC_PUSH(search->files, file);
    return true;
}

static bool visit_given(struct search *search, const char *path, struct rs_error *error)
{
    struct stat status;
    bool is_stdin = strcmp(path, "-") == 0;
    if ((is_stdin ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0) {
        return rs_fail_errno(error, "cannot read %s", is_stdin ? "standard input" : path);
    }
    if (is_stdin) {
        status.st_mode = S_IFIFO; /* whatever it is, it can be read only once */
    }
    return visit(search, path, &status, error);
}

bool rs_find_files(char *const *paths, size_t count, rs_files *files, struct rs_job *notes, struct rs_error *error)
{
    struct search search = {.files = files};
    bool fine = true;
    for (size_t i = 0; fine && i < count; i++) {
        fine = visit_given(&search, paths[i], error);
    }
    rs_map_free(&search.visited);
    if (search.unreadable > 0) {
        rs_job_note(notes, RS_NOTE_DOUBT, "%lld path%s could not be read (%s)", (long long)search.unreadable,
                    rs_plural(search.unreadable), search.first_trouble.message);
    }
    if (!fine || files->count > 0) {
        return fine;
    }
    if (search.unreadable > 0) {
        return rs_fail(error, "cannot read %s", search.first_trouble.message);
    }
    return rs_fail(error, "%s: the folder is empty: no files in it or below it%s", count > 0 ? paths[0] : ".",
                   count > 1 ? ", nor in the others" : "");
}

const char *rs_file_name(const struct rs_file *file)
{
    return strcmp(file->path, "-") == 0 ? "standard input" : file->path;
}
