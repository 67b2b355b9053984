#include "cli/doctor/loader.h"

#include "base/environment.h"
#include "base/intern.h"
#include "base/text.h"
#include "cli/doctor/capture.h"

#include <limits.h>
#include <link.h>
#include <unistd.h>

struct question {
    const char *file;    /* NULL for this program */
    const char *preload; /* names to load after those of LD_PRELOAD, or NULL */
};

static const char *const nccl_names[] = {"libnccl.so", "librccl.so", NULL};

static int find_interpreter(struct dl_phdr_info *program, size_t size RS_UNUSED, void *found)
{
    for (int i = 0; i < program->dlpi_phnum; i++) {
        if (program->dlpi_phdr[i].p_type == PT_INTERP) {
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
            *(const char **)found = (const char *)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr);
        }
    }
    return 1;
}

static int list_libraries(const void *context)
{
    const struct question *question = context;
    const char *loader = NULL;
    char self[PATH_MAX];
    dl_iterate_phdr(find_interpreter, &loader);
    const char *file = question->file != NULL ? question->file : realpath("/proc/self/exe", self);
    if (question->preload != NULL) {
        const char *present = rs_variable("LD_PRELOAD");
        setenv("LD_PRELOAD", rs_intern_format("%s %s", present != NULL ? present : "", question->preload), true);
    }
    setenv("LD_TRACE_LOADED_OBJECTS", "1", true);
    if (loader != NULL && file != NULL) {
        execl(loader, loader, file, (char *)NULL);
    }
    return EXIT_FAILURE;
}

/* Of a line such as "\tlibnccl.so.2 => /usr/lib/libnccl.so.2 (0x7f00)" or "\t/opt/libnccl.so.2 (0x7f00)". */
static const char *listed_path(char *line)
{
    char *address = strrchr(line, '(');
    if (*line != '\t' || address == NULL) {
        return NULL;
    }
    address[-1] = '\0';
    const char *arrow = strstr(line, " => ");
    return arrow != NULL ? arrow + strlen(" => ") : line + 1;
}

static const char *first_listed(struct question question, const char *const *name_starts)
{
    struct rs_out output = {0};
    struct rs_error ignored;
    rs_capture(list_libraries, &question, &output, &ignored);
    const char *found = NULL;
    char *rest = (char *)rs_out_text(&output);
    while (found == NULL && output.length > 0 && rest != NULL) {
        const char *path = listed_path(strsep(&rest, "\n"));
        for (const char *const *start = name_starts; path != NULL && *start != NULL; start++) {
            found = rs_starts_with(basename(path), *start) ? rs_intern(path) : found;
        }
    }
    rs_out_free(&output);
    return found;
}

const char *rs_loader_would_open(const char *name)
{
    if (strchr(name, '/') != NULL) {
        return access(name, R_OK) == 0 ? rs_intern(name) : NULL;
    }
    const char *found = first_listed((struct question){.preload = name}, (const char *[]){name, NULL});
    return found != NULL && strcmp(basename(found), name) == 0 ? found : NULL;
}

const char *rs_loader_nccl_of(const char *file)
{
    return first_listed((struct question){.file = file}, nccl_names);
}

const char *rs_loader_default_nccl(void)
{
    return first_listed((struct question){.preload = "libnccl.so.2 librccl.so.1"}, nccl_names);
}
