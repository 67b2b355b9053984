/*
 * Enqueues collectives whose names are constants, as NCCL's are, and others whose name changes at one address. Its
 * logger makes this program pass for NCCL. usage: renaming PLUGIN
 */
#include "base/text.h"
#include "format/names.h"
#include "plugin/abi/layout.h"
#include "sim/nccl/library.h"

#define ABI 6

static void log_nothing(int level RS_UNUSED, unsigned long flags RS_UNUSED, const char *file RS_UNUSED,
                        int line RS_UNUSED, const char *format RS_UNUSED, ...)
{
}

static void enqueue(const struct rs_fake_nccl *nccl, void *context, const char *func)
{
    uint64_t descriptor[RS_LARGEST_DESCRIPTOR / sizeof(uint64_t)] = {RS_NCCL_COLL};
    descriptor[rs_coll_layouts[ABI].func / sizeof(uint64_t)] = (uintptr_t)func;
    void *handle = NULL;
    nccl->plugin->start_event(context, &handle, descriptor);
}

int main(int argc, char **argv)
{
    static const char *const funcs[] = {"AllReduce", "AllGather", "AllReduce", "AllGather"};
    static char changing[RS_NAME_BYTES];
    struct rs_fake_nccl nccl;
    struct rs_error error;
    if (argc != 2 || !rs_fake_nccl_load(&nccl, argv[1], &error)) {
        return 2;
    }
    void *context = NULL;
    nccl.plugin->init_v5(&context, 1, &nccl.mask, NULL, 1, 2, 0, log_nothing);
    for (size_t i = 0; i < RS_COUNT_OF(funcs); i++) {
        enqueue(&nccl, context, funcs[i]);
        rs_text_copy(changing, sizeof changing, funcs[i]);
        enqueue(&nccl, context, changing);
    }
    return nccl.plugin->finalize(context);
}
