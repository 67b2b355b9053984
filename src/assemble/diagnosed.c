#include "assemble/diagnosed.h"

struct diagnosed_windows {
    struct rs_diagnose_request request;
    struct rs_diagnoser *diagnoser;
};

static void add_window(void *context, const struct rs_job *window)
{
    const struct diagnosed_windows *windows = context;
    const struct rs_match *match = rs_diagnoser_add(windows->diagnoser, window);
    if (windows->request.visit != NULL) {
        windows->request.visit(windows->request.context, match);
    }
}

bool rs_load_diagnosed(struct rs_assembler *assembler, struct rs_load_request load, struct rs_diagnose_request request,
                       struct rs_job *last_window, struct rs_diagnosis *diagnosis, struct rs_error *error)
{
    struct rs_diagnose_options options = *request.options;
    options.window_ops = load.window_ops;
    struct diagnosed_windows windows = {request, rs_diagnoser_new(&options)};
    load.visit = add_window;
    load.context = &windows;
    bool is_loaded = rs_load_run(assembler, &load, last_window, error);
    if (is_loaded) {
        rs_diagnoser_finish(windows.diagnoser, last_window, diagnosis);
    }
    rs_diagnoser_free(windows.diagnoser);
    return is_loaded;
}
