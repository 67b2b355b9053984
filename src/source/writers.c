#include "source/writers.h"

#include "base/text.h"
#include "read/rsc.h"
#include "source/walk.h"

#include <unistd.h>

static bool is_directly_in(const char *path, const char *folder)
{
    const char *name = path + strlen(folder);
    return strchr(name + strspn(name, "/"), '/') == NULL;
}

/* `places` leads from a process's rank to its place in the list. */
static void add_writers(const struct rs_file *file, rs_writers *writers, struct rs_map *places)
{
    struct rs_job job = {0};
    struct rs_rsc_file *rsc = rs_rsc_open(file->path, &job);
    rs_rsc_skim(rsc, file->size, &(struct rs_error){0});
    rs_rsc_close(rsc);
    RS_VEC_FOR (place, &job.ranks) {
        const struct rs_rank *rank = *place;
        struct rs_key key = {(uintptr_t)rank->who.host ^ (uint64_t)rank->who.began_ns,
                             (uint64_t)rank->who.pid << 32 | rank->local_rank};
        size_t at = *rs_map_put(places, key, (int64_t)writers->count);
        if (at == writers->count) {
            RS_VEC_PUSH(writers, (struct rs_writer){rank->who, file->owner});
        }
        writers->items[at].has_exited |= rank->exit_ns != RS_NO_TIME;
    }
    rs_job_free(&job);
}

bool rs_find_writers(const char *folder, int64_t since_ns, rs_writers *writers, struct rs_error *error)
{
    rs_files files = {0};
    struct rs_job unheard = {0};
    struct rs_map places = {0};
    rs_find_files((char *[]){(char *)folder}, 1, &files, &unheard, error);
    RS_VEC_FOR (file, &files) {
        if (rs_ends_with(file->path, ".rsc") && is_directly_in(file->path, folder) &&
            file->modified_ns + RS_SECOND >= since_ns) {
            add_writers(file, writers, &places);
        }
    }
    rs_map_free(&places);
    rs_job_free(&unheard);
    RS_VEC_FREE(&files);
    return access(folder, R_OK) == 0 || rs_fail_errno(error, "cannot read %s", folder);
}
