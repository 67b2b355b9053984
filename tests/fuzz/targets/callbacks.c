/*
 * Any sequence of calls, of any version, into the real plugin: with handles that are current, stale, another process's
 * or nobody's, and with any numbers. Only texts keep to the contract. The trace must read back without damage.
 * The plugin stays loaded, so a fault may depend on earlier inputs too.
 */
#include "../sandbox.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "descriptor.h"
#include "read/rsc.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_COMMS 8
#define LONGEST_BURST 512
#define TRACES "traces"

enum action {
    INIT,
    FINALIZE,
    CHANGE_VERSION,
    BURST,
    STOP,
    RECORD_STATE = STOP + 4,
    START = RECORD_STATE + 3,
    ACTIONS = START + 9,
};

struct caller {
    struct rs_draw draw;
    int abi;
    void *contexts[MAX_COMMS];
    size_t opened;
};

static const struct rs_nccl_profiler *versions[RS_NEWEST_ABI + 1];
static struct rs_handles handles;
static int mask;

void rs_fuzz_load_plugin(void)
{
    rs_sandbox_enter();
    setenv("RANKSCOPE_DIR", TRACES, true);
    setenv("RANKSCOPE_MAX_BYTES", "64K", true);
    setenv("RANKSCOPE_NDJSON_FILE", "/dev/null", true);
    setenv("RANKSCOPE_HANG_AFTER", "1ms", true);
    setenv("RANKSCOPE_KERNEL_STEP_BIT", rs_intern_format("%d", RS_DRAWN_KERNEL_STEP_BIT), true);
    setenv("RANKSCOPE_LEVEL", "step", false);
    void *library = dlopen(RS_PLUGIN_PATH, RTLD_NOW);
    RS_FUZZ_CHECK(library != NULL);
    for (int abi = 1; abi <= RS_NEWEST_ABI; abi++) {
        versions[abi] = dlsym(library, rs_intern_format("ncclProfiler_v%d", abi));
    }
}

static void init(struct caller *caller)
{
    const struct rs_nccl_profiler *plugin = versions[caller->abi];
    void **context = &caller->contexts[caller->opened++ % MAX_COMMS];
    plugin->finalize(*context);
    const char *name = rs_draw_text(&caller->draw);
    uint64_t id = rs_draw_number(&caller->draw);
    int ranks = (int)rs_draw_number(&caller->draw);
    int rank = (int)rs_draw_number(&caller->draw);
    int status = caller->abi < RS_ABI_GPU_STAMPS   ? plugin->init_v1(context, &mask)
                 : caller->abi < RS_ABI_API_EVENTS ? plugin->init_v4(context, &mask, name, id, 1, ranks, rank, NULL)
                                                   : plugin->init_v5(context, id, &mask, name, 1, ranks, rank, NULL);
    RS_FUZZ_CHECK(status == 0 && *context != NULL);
    rs_handles_add(&handles, *context);
}

static void *draw_context(struct caller *caller)
{
    size_t choice = rs_draw_below(&caller->draw, 2 * MAX_COMMS);
    return choice == MAX_COMMS ? rs_draw_handle(&caller->draw)
                               : caller->contexts[choice % RS_MIN(caller->opened, MAX_COMMS)];
}

static void start(struct caller *caller)
{
    struct rs_descriptor descriptor = rs_draw_descriptor(&caller->draw, caller->abi);
    void *handle = NULL;
    RS_FUZZ_CHECK(versions[caller->abi]->start_event(draw_context(caller), &handle, &descriptor) == 0);
    if (handle != NULL) {
        rs_handles_add(&handles, handle);
    }
}

static void record_state(struct caller *caller)
{
    void *handle = rs_draw_handle(&caller->draw);
    int state = (int)rs_draw_below(&caller->draw, RS_NCCL_KERNEL_PHASE_STOP + 2);
    uint64_t arguments[2] = {state >= RS_NCCL_KERNEL_CH_STOP ? rs_draw_stamp(&caller->draw)
                                                             : rs_draw_number(&caller->draw)};
    RS_FUZZ_CHECK(versions[caller->abi]->record_state(handle, state, arguments[0] == 1 ? NULL : arguments) == 0);
}

static void burst(struct caller *caller)
{
    size_t count = 1 + rs_draw_number(&caller->draw) % LONGEST_BURST;
    const struct rs_draw before = caller->draw;
    for (size_t i = 0; i < count; i++) {
        caller->draw = before;
        start(caller);
    }
}

static void act(struct caller *caller)
{
    enum action action = rs_draw_below(&caller->draw, ACTIONS);
    if (action == INIT) {
        init(caller);
    } else if (action == FINALIZE) {
        RS_FUZZ_CHECK(versions[caller->abi]->finalize(draw_context(caller)) == 0);
    } else if (action == CHANGE_VERSION) {
        caller->abi = RS_NEWEST_ABI - (int)rs_draw_below(&caller->draw, RS_NEWEST_ABI);
    } else if (action == BURST) {
        burst(caller);
    } else if (action < RECORD_STATE) {
        RS_FUZZ_CHECK(versions[caller->abi]->stop_event(rs_draw_handle(&caller->draw)) == 0);
    } else if (action < START) {
        record_state(caller);
    } else {
        start(caller);
    }
}

/* The quota may remove a file at any time, and the newest may end in a block that is being written. */
static void check_segment(const char *path, bool is_newest)
{
    struct rs_job notes = {0};
    struct rs_error error;
    struct rs_rsc_file *file = rs_rsc_open(path, &notes);
    if (rs_rsc_advance(file, SIZE_MAX, &notes, &error) && !is_newest) {
        rs_rsc_finish(file, &notes);
    }
    RS_VEC_FOR (note, &notes.notes) {
        fprintf(stderr, "%s\n", note->text);
    }
    RS_FUZZ_CHECK(notes.notes.count == 0);
    rs_rsc_close(file);
    rs_job_free(&notes);
}

static void check_trace(void)
{
    glob_t found = {0};
    struct rs_out printed = {0};
    if (glob(TRACES "/*.rsc", 0, NULL, &found) == 0) {
        rs_sandbox_command("why --hang-after 1ms " TRACES, &printed);
    }
    for (size_t i = 0; i < found.gl_pathc; i++) {
        bool is_newest = i + 1 == found.gl_pathc;
        check_segment(found.gl_pathv[i], is_newest);
        if (!is_newest) {
            unlink(found.gl_pathv[i]);
        }
    }
    rs_out_free(&printed);
    globfree(&found);
}

void rs_fuzz_callbacks(char *data, size_t size)
{
    struct caller caller = {{(const uint8_t *)data, size, &handles}};
    caller.abi = RS_NEWEST_ABI - (int)rs_draw_below(&caller.draw, RS_NEWEST_ABI);
    init(&caller);
    while (caller.draw.left > 0) {
        act(&caller);
    }
    for (size_t i = 0; i < MAX_COMMS; i++) {
        versions[caller.abi]->finalize(caller.contexts[i]);
    }
    check_trace();
}
