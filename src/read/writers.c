#include "read/writers.h"

#include "base/map.h"
#include "base/text.h"
#include "read/rsc.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
    rs_writers *writers;
    struct rs_map places; /* a process's rank to its place in the list */
};

static bool ends_with_exit(const char *path, off_t size)
{
    char bytes[sizeof(struct rs_block_head)];
    struct rs_block_head head;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool has_exit = fd >= 0 && pread(fd, bytes, sizeof bytes, size - (off_t)sizeof bytes) == sizeof bytes &&
                    rs_block_read_head(bytes, &head) && head.type == RS_BLOCK_EXIT;
    if (fd >= 0) {
        close(fd);
    }
    return has_exit;
}

static void add_writers(struct search *search, const char *path, const struct stat *status)
{
    struct rs_rsc_file *file = rs_rsc_open(path, RS_NO_TIME);
    struct rs_job notes = {0};
    struct rs_error ignored;
    rs_rsc_advance(file, RS_NO_TIME, 0, &notes, &ignored);
    bool has_exited = ends_with_exit(path, status->st_size);
    for (size_t i = 0; i < rs_rsc_rank_count(file); i++) {
        const struct rs_rank *rank = rs_rsc_rank(file, i);
        struct rs_key key = {(uintptr_t)rank->who.host ^ (uint64_t)rank->who.began_ns,
                             (uint64_t)rank->who.pid << 32 | rank->local_rank};
        size_t place = *rs_map_put(&search->places, key, (int64_t)search->writers->count);
        if (place == search->writers->count) {
            RS_VEC_PUSH(search->writers, (struct rs_writer){rank->who, status->st_uid});
        }
        search->writers->items[place].has_exited |= has_exited;
    }
    rs_job_free(&notes);
    rs_rsc_close(file);
}

bool rs_find_writers(const char *folder, int64_t since_ns, rs_writers *writers, struct rs_error *error)
{
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return rs_fail_errno(error, "cannot read %s", folder);
    }
    struct search search = {writers};
    for (const struct dirent *entry = NULL; (entry = readdir(listing)) != NULL;) {
        char *path = rs_format("%s/%s", folder, entry->d_name);
        struct stat status;
        if (rs_ends_with(entry->d_name, ".rsc") && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_mtim.tv_sec * RS_SECOND + status.st_mtim.tv_nsec >= since_ns) {
            add_writers(&search, path, &status);
        }
        free(path);
    }
    closedir(listing);
    rs_map_free(&search.places);
    return true;
}
