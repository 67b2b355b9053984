#include "cli/scratch.h"

#include "base/alloc.h"
#include "base/environment.h"
#include "base/intern.h"

#include <ftw.h>
#include <stdio.h>

#define OPEN_FOLDERS 8

const char *rs_make_scratch(const char *command, struct rs_error *error)
{
    const char *parent = rs_temporary_folder();
    char *pattern = rs_format("%s/rankscope-%s-XXXXXX", parent, command);
    const char *folder = rs_intern(mkdtemp(pattern));
    if (folder == NULL) {
        rs_fail_errno(error, "cannot create a folder in %s", parent);
    }
    free(pattern);
    return folder;
}

static int remove_entry(const char *path, const struct stat *status RS_UNUSED, int type RS_UNUSED,
                        struct FTW *place RS_UNUSED)
{
    return remove(path);
}

void rs_remove_scratch(const char *folder)
{
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
