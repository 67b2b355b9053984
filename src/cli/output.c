#include "cli/output.h"

#include "cli/stopping.h"

#include <sys/stat.h>

bool rs_is_among_inputs(const char *output, struct rs_operands paths)
{
    struct stat written;
    if (stat(output, &written) != 0 || !S_ISREG(written.st_mode)) {
        return false;
    }
    for (int i = 0; i < paths.count; i++) {
        struct stat given;
        if (stat(paths.items[i], &given) == 0 && given.st_dev == written.st_dev && given.st_ino == written.st_ino) {
            return true;
        }
    }
    return false;
}

bool rs_open_output(struct rs_out *out, const char *path, const struct rs_job *job, struct rs_error *error)
{
    RS_VEC(char *) inputs = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_PUSH(&inputs, (char *)(*rank)->path);
    }
    bool is_input = path != NULL && rs_is_among_inputs(path, (struct rs_operands){inputs.items, (int)inputs.count});
    RS_VEC_FREE(&inputs);
    if (is_input) {
        return rs_fail(error, "%s is also an input; write somewhere else", path);
    }
    bool opened = rs_out_open(out, path, error);
    if (opened && out->draft != NULL) {
        rs_remove_if_stopped(out->draft->path);
    }
    return opened;
}
