/* The job's Python: where its PyTorch is, and whether the recorder would run in it. */
#include "base/environment.h"
#include "base/intern.h"
#include "cli/doctor/capture.h"
#include "cli/doctor/checks.h"
#include "cli/plugin_path.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#define WHAT_IS_LOST "steps, exceptions and gloo's operations are not recorded"

/* It finds the packages without importing them, which would take seconds and run their code. */
static const char probe[] = "import os, sys\n"
                            "sys.path[:] = filter(None, sys.path)\n"
                            "import importlib.util\n"
                            "print('python=%d.%d (%s)' % (sys.version_info[:2] + (sys.executable,)))\n"
                            "if sys.version_info < (3, 9): print('needs=Python 3.9 or later')\n"
                            "if not importlib.util.find_spec('_ctypes'): print('needs=a Python with ctypes')\n"
                            "spec = importlib.util.find_spec('torch')\n"
                            "if spec and spec.origin: print('torch=' + os.path.dirname(spec.origin))\n"
                            "for folder in sys.path:\n"
                            "    path = os.path.join(folder, 'nvidia', 'nccl', 'lib', 'libnccl.so.2')\n"
                            "    if os.path.exists(path): print('nccl=' + path)\n";

static int run_python(const void *python)
{
    const char *const names[] = {python != NULL ? python : "python3", python != NULL ? NULL : "python", NULL};
    for (const char *const *name = names; *name != NULL; name++) {
        execlp(*name, *name, "-c", probe, (char *)NULL);
    }
    dprintf(STDERR_FILENO, "%s\n", strerror(errno));
    /* A machine need not have Python. */
    return python == NULL ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* A plugin that is missing has a check of its own. */
static const char *missing_recorder(void)
{
    struct rs_error ignored;
    const char *plugin = rs_find_plugin(&ignored);
    const char *folder = plugin != NULL ? rs_python_folder(plugin) : NULL;
    return folder != NULL && access(rs_intern_format("%s/sitecustomize.py", folder), R_OK) != 0 ? folder : NULL;
}

static void check_recorder(struct rs_checkup *checkup, const char *python, const char *need)
{
    const char *setting = rs_variable("RANKSCOPE_TORCH");
    const char *missing = missing_recorder();
    if (setting != NULL && strcasecmp(setting, "on") != 0) {
        rs_check(checkup, RS_CHECK_NOTE, "with RANKSCOPE_TORCH=%s, " WHAT_IS_LOST, setting);
    } else if (need != NULL) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING,
                              "the PyTorch recorder cannot run in Python %s, so " WHAT_IS_LOST, python),
                     "use %s", need);
    } else if (missing != NULL) {
        rs_check_fix(
            rs_check(checkup, RS_CHECK_PROBLEM, "the PyTorch recorder is not in %s, so " WHAT_IS_LOST, missing),
            "keep all of lib/ when you copy an installation");
    } else {
        rs_check(checkup, RS_CHECK_OK, "Python %s has PyTorch, and can run the recorder", python);
    }
}

struct rs_job_python rs_check_python(struct rs_checkup *checkup, const char *program)
{
    checkup->topic = "python";
    struct rs_out output = {0};
    struct rs_error error;
    bool has_answered = rs_capture(run_python, program, &output, &error);
    struct rs_job_python found = {rs_captured_line(&output, "torch="), rs_captured_line(&output, "nccl=")};
    const char *python = rs_captured_line(&output, "python=");
    if (!has_answered) {
        rs_check_fix(rs_check(checkup, program != NULL ? RS_CHECK_PROBLEM : RS_CHECK_WARNING,
                              "cannot ask %s for its PyTorch: %s", program != NULL ? program : "Python", error.message),
                     "name the job's own Python with --python");
    } else if (python != NULL && found.torch_folder != NULL) {
        check_recorder(checkup, python, rs_captured_line(&output, "needs="));
    } else if (python != NULL) {
        rs_check(checkup, RS_CHECK_NOTE, "Python %s has no PyTorch; if the job's is another, name it with --python",
                 python);
    }
    rs_out_free(&output);
    return found;
}
