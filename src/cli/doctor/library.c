/* Which NCCL or RCCL a job would load. */
#include "base/environment.h"
#include "base/intern.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/loader.h"
#include "cli/doctor/releases.h"

#include <limits.h>
#include <unistd.h>

#define MOST_CANDIDATES 4

/* The likeliest first. */
struct candidates {
    struct candidate {
        struct rs_inspected library;
        const char *user;
    } items[MOST_CANDIDATES];
    int count;
};

static bool add(struct candidates *candidates, const char *path, const char *user)
{
    char real[PATH_MAX];
    struct rs_inspected library;
    struct rs_error ignored;
    if (path == NULL || realpath(path, real) == NULL || !rs_inspect_library(rs_intern(real), &library, &ignored) ||
        !library.is_nccl_or_rccl) {
        return false;
    }
    for (int i = 0; i < candidates->count; i++) {
        if (candidates->items[i].library.path == library.path) {
            return true;
        }
    }
    candidates->items[candidates->count++] = (struct candidate){library, user};
    return true;
}

/* Where the loader finds no NCCL for it, PyTorch loads the package's by its path; older builds have it linked in. */
static bool add_pytorch(struct candidates *candidates, const struct rs_job_python *python)
{
    static const char *const backends[] = {"libtorch_cuda.so", "libtorch_hip.so"};
    for (size_t i = 0; i < RS_COUNT_OF(backends); i++) {
        const char *backend = rs_intern_format("%s/lib/%s", python->torch_folder, backends[i]);
        if (access(backend, F_OK) == 0 &&
            (add(candidates, rs_loader_nccl_of(backend), "PyTorch") || add(candidates, backend, "PyTorch, linked in") ||
             add(candidates, python->nccl_package, "PyTorch"))) {
            return true;
        }
    }
    return false;
}

static void add_from_python(struct rs_checkup *checkup, struct candidates *candidates,
                            const struct rs_job_python *python)
{
    if (python->torch_folder == NULL) {
        add(candidates, python->nccl_package, "Python packages");
    } else if (!add_pytorch(candidates, python)) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING,
                              "found no NCCL or RCCL for the PyTorch in %s; without one its jobs have no GPU times",
                              python->torch_folder),
                     "name the job's own Python with --python; a job on gloo needs none");
    }
}

static void add_from_system(struct candidates *candidates)
{
    if (!add(candidates, rs_loader_default_nccl(), "programs that use the library path")) {
        const char *rocm = rs_variable("ROCM_PATH");
        add(candidates, rs_intern_format("%s/lib/librccl.so.1", rocm != NULL ? rocm : "/opt/rocm"), "ROCm programs");
    }
}

static void add_named_file(struct rs_checkup *checkup, struct candidates *candidates, const char *file)
{
    struct rs_inspected library;
    struct rs_error error;
    const char *fix = "name libnccl.so.2, librccl.so.1, or a program or library that is linked with one";
    if (!rs_inspect_library(file, &library, &error)) {
        rs_check(checkup, RS_CHECK_PROBLEM, "%s", error.message)->fix = fix;
        return;
    }
    /* The loader would search for a bare name. */
    const char *path = strchr(file, '/') != NULL ? file : rs_intern_format("./%s", file);
    if (!add(candidates, path, "the job") && !add(candidates, rs_loader_nccl_of(path), file)) {
        rs_check(checkup, RS_CHECK_PROBLEM, "%s holds no NCCL or RCCL, and loads none that can be found", file)->fix =
            fix;
    }
}

struct rs_inspected rs_check_library(struct rs_checkup *checkup, const char *file, const struct rs_job_python *python)
{
    checkup->topic = "library";
    struct candidates candidates = {0};
    if (file != NULL) {
        add_named_file(checkup, &candidates, file);
    } else {
        add_from_python(checkup, &candidates, python);
        add_from_system(&candidates);
    }
    if (candidates.count == 0 && file == NULL && python->torch_folder == NULL) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "found no NCCL or RCCL, in Python or on the library path"),
                     "run this where the job runs (its node, container and environment), or use --python or --library");
    }
    for (int i = 0; i < candidates.count; i++) {
        const struct candidate *candidate = &candidates.items[i];
        rs_check(checkup, i == 0 ? RS_CHECK_OK : RS_CHECK_NOTE, "%s%s for %s: %s", i == 0 ? "" : "there is also ",
                 rs_show_release(&candidate->library), candidate->user, candidate->library.path);
        if (i == 0) {
            rs_check_release(checkup, &candidate->library);
        }
    }
    return candidates.items[0].library;
}
