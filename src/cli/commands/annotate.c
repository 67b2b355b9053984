/* rankscope annotate: PyTorch traces again, with Seq on their kernels and true device numbers. */
#include "base/files.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/stopping.h"
#include "cli/terminal.h"
#include "read/kineto/amend.h"
#include "read/kineto/kineto.h"
#include "source/walk.h"
#include "write/packer.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct settings {
    const char *output;
    struct rs_job_input input;
};

static const struct rs_option options[] = {
    {"output", RS_OPTION_PATH, offsetof(struct settings, output), "the folder to write to", "DIR", .letter = 'o',
     .required = true},
    RS_DEVICE_OPTIONS(offsetof(struct settings, input)),
    {0},
};

struct copy {
    const char *from; /* interned, both */
    const char *to;
    enum rs_compression compression;
};

typedef RS_VEC(struct copy) copies;

/* A file that was found in a folder keeps its path below that folder. */
static const char *own_name(const char *path, struct rs_operands paths)
{
    for (int i = 0; i < paths.count; i++) {
        size_t length = strlen(paths.items[i]);
        if (length > 0 && rs_starts_with(path, paths.items[i]) && (path[length] == '/' || path[length - 1] == '/')) {
            return path + length + strspn(path + length, "/");
        }
    }
    return basename(path);
}

static void plan_copy(const char *path, const char *destination, copies *plan)
{
    struct rs_error reported_by_the_loader;
    struct rs_input *input = rs_input_open(path, &reported_by_the_loader);
    if (input != NULL) {
        size_t length;
        const char *head = rs_input_head(input, &length);
        const struct rs_format *format = rs_format_of_content(head, length);
        if (format != NULL && format->reader == &rs_reader_kineto) {
            RS_VEC_PUSH(plan, (struct copy){path, destination, rs_input_compression(input)});
        }
    }
    rs_input_close(input);
}

/* Equal for all paths to one file, and zero if there is none. */
static struct rs_key identify(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (struct rs_key){status.st_dev, status.st_ino} : (struct rs_key){0};
}

static bool check_plan(const copies *plan, const rs_files *files, struct rs_error *error)
{
    struct rs_map inputs = {0};
    struct rs_map outputs = {0};
    bool safe = true;
    RS_VEC_FOR (file, files) {
        rs_map_put(&inputs, identify(file->path), true);
    }
    for (const struct copy *copy = plan->items; safe && copy < plan->items + plan->count; copy++) {
        const struct copy *first =
            plan->items + *rs_map_put(&outputs, (struct rs_key){.low = (uintptr_t)copy->to}, copy - plan->items);
        if (copy->compression == RS_COMPRESSION_OTHER) {
            safe = rs_fail(error, "cannot annotate %s: only gzip and zstd are written; unpack it first", copy->from);
        } else if (rs_map_find(&inputs, identify(copy->to)) != NULL) {
            safe = rs_fail(error, "%s is an input, which is never overwritten; write to another folder", copy->to);
        } else if (first != copy) {
            safe = rs_fail(error, "%s and %s would both be written to %s; name a folder that holds both", first->from,
                           copy->from, copy->to);
        }
    }
    rs_map_free(&inputs);
    rs_map_free(&outputs);
    return safe;
}

static bool make_plan(const char *folder, struct rs_operands paths, copies *plan, struct rs_error *error)
{
    const char *separator = rs_ends_with(folder, "/") ? "" : "/";
    rs_files files = {0};
    struct rs_job notes = {0};
    bool planned = rs_find_files(paths.items, (size_t)paths.count, &files, &notes, error);
    for (size_t i = 0; planned && i < files.count; i++) {
        const struct rs_file *file = &files.items[i];
        if (file->size == RS_UNKNOWN || strcmp(file->path, "-") == 0) {
            planned =
                rs_fail(error, "cannot annotate %s: it takes files, which it reads more than once", rs_file_name(file));
        } else {
            plan_copy(file->path, rs_intern_format("%s%s%s", folder, separator, own_name(file->path, paths)), plan);
        }
    }
    planned = planned && (plan->count == 0 || check_plan(plan, &files, error));
    RS_VEC_FREE(&files);
    rs_job_free(&notes);
    return planned;
}

/* Each run or profiling window is aligned by itself. */
static int learn_corrections(struct rs_job_input input, struct rs_operands paths,
                             struct rs_kineto_corrections *corrections)
{
    int status = RS_EXIT_OK;
    input.source = "pytorch";
    for (size_t run = 1, runs = 1; run <= runs && status == RS_EXIT_OK; run++) {
        struct rs_job job = {0};
        input.run = rs_intern_format("%zu", run);
        status = rs_load_job(&input, "annotate", paths, &job);
        runs = job.run_count;
        rs_kineto_learn_corrections(corrections, &job);
        rs_say_notes(&job);
        rs_job_free(&job);
    }
    return status;
}

static void write_packed(void *packer, const char *data, size_t length)
{
    rs_packer_write(packer, data, length);
}

static bool write_copy(const struct copy *copy, struct rs_kineto_amendment *amendment, struct rs_error *error)
{
    const char *folder = rs_intern_bytes(copy->to, (size_t)(strrchr(copy->to, '/') - copy->to));
    struct rs_out out;
    if (!rs_make_folder(folder, error) || !rs_out_open_draft(&out, copy->to, DEFFILEMODE, error)) {
        return false;
    }
    rs_remove_if_stopped(out.draft->path);
    amendment->write = write_packed;
    amendment->context = rs_packer_new(&out, copy->compression);
    bool written = rs_kineto_amend(amendment, error);
    rs_packer_finish(amendment->context);
    written = written && rs_out_close(&out, error);
    rs_out_free(&out);
    return written;
}

static void report(struct rs_out *out, const char *path, const struct rs_kineto_amendment *done)
{
    int64_t seqs = done->stated_seqs + done->inferred_seqs;
    rs_put_printable(out, path);
    rs_printf(out, ": Seq added to %s kernel%s", rs_show_count(seqs).text, rs_plural(seqs));
    if (done->inferred_seqs > 0) {
        rs_printf(out, " (%s inferred)", rs_show_count(done->inferred_seqs).text);
    }
    if (done->device_offset > 0) {
        rs_printf(out, ", device numbers lowered by %d", done->device_offset);
    }
    rs_put_char(out, '\n');
    rs_out_flush(out);
}

static int write_copies(const copies *plan, const struct rs_kineto_corrections *corrections)
{
    struct rs_out out = rs_stdout();
    struct rs_error error;
    RS_VEC_FOR (copy, plan) {
        struct rs_kineto_amendment amendment = {.path = copy->from, .corrections = corrections};
        if (!write_copy(copy, &amendment, &error)) {
            return rs_finish(&out, rs_failure(&error));
        }
        report(&out, copy->to, &amendment);
    }
    return rs_finish(&out, RS_EXIT_OK);
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    struct rs_kineto_corrections corrections = {0};
    struct rs_error error;
    copies plan = {0};
    if (*settings->output == '\0' || strcmp(settings->output, "-") == 0) {
        return rs_usage_error("annotate", "-o must name a folder");
    }
    int status = make_plan(settings->output, paths, &plan, &error) ? RS_EXIT_OK : rs_failure(&error);
    status = status == RS_EXIT_OK ? learn_corrections(settings->input, paths, &corrections) : status;
    if (status == RS_EXIT_OK && plan.count == 0) {
        rs_fail(&error, "cannot annotate the traces in an archive; unpack it first");
        status = rs_failure(&error);
    }
    status = status == RS_EXIT_OK ? write_copies(&plan, &corrections) : status;
    rs_kineto_free_corrections(&corrections);
    RS_VEC_FREE(&plan);
    return status;
}

const struct rs_command rs_command_annotate = {
    .name = "annotate",
    .topic = RS_TOPIC_CONVERT,
    .summary = "write PyTorch traces again, with Seq on their kernels and true device numbers",
    .description = "Copies each PyTorch trace into DIR under its own name and compression. Each NCCL kernel gets the "
                   "Seq of the call that launched it, or else one that is inferred from the other ranks and marked so. "
                   "AMD device ids become GPU numbers. All else stays byte for byte, and no input is overwritten.",
    .operands = "PATH...",
    .min_operands = 1,
    .max_operands = RS_ANY_NUMBER,
    .groups = {{options, 0}},
    .examples = {{"rankscope annotate -o fixed traces/", "all ranks of a run, so that they can be aligned"},
                 {"rankscope annotate --device-offset 2 -o fixed rank0.json", "one AMD trace from a two-socket host"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
