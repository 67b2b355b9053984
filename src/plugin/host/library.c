#include "plugin/host/library.h"

#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

#define SUCCESS 0

struct search {
    const char *prefix;
    char path[PATH_MAX];
};

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static int match_library(struct dl_phdr_info *info, size_t size RS_UNUSED, void *context)
{
    struct search *search = context;
    if (info->dlpi_name == NULL || !rs_starts_with(file_name(info->dlpi_name), search->prefix)) {
        return 0;
    }
    rs_text_copy(search->path, sizeof search->path, info->dlpi_name);
    return 1;
}

void *rs_open_if_loaded(const char *prefix)
{
    struct search search = {.prefix = prefix};
    return dl_iterate_phdr(match_library, &search) != 0 ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* Closes the library. */
static int ask_version(void *library)
{
    if (library == NULL) {
        return 0;
    }
    int (*get_version)(int *) = dlsym(library, "ncclGetVersion");
    int version = 0;
    bool answered = get_version != NULL && get_version(&version) == SUCCESS;
    dlclose(library);
    return answered ? version : 0;
}

struct rs_nccl_library rs_identify_library(const void *code)
{
    struct rs_nccl_library found = {0};
    Dl_info info;
    if (code != NULL && dladdr(code, &info) != 0 && info.dli_fname != NULL) {
        found.is_rccl = strstr(file_name(info.dli_fname), "rccl") != NULL;
        found.version = ask_version(dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD));
    }
    if (found.version == 0) {
        found.version = ask_version(rs_open_if_loaded("libnccl.so"));
    }
    if (found.version == 0) {
        found.version = ask_version(rs_open_if_loaded("librccl.so"));
        found.is_rccl |= found.version != 0;
    }
    if (found.version > 0) {
        snprintf(found.name, sizeof found.name, "%s %d.%d.%d", found.is_rccl ? "RCCL" : "NCCL", found.version / 10000,
                 found.version / 100 % 100, found.version % 100);
    }
    return found;
}

struct constants_search {
    uintptr_t code;
    struct rs_addresses found;
    bool is_program;
};

/* Code and constants lie together, before the first segment that can be written. */
static int match_constants(struct dl_phdr_info *info, size_t size RS_UNUSED, void *context)
{
    struct constants_search *search = context;
    struct rs_addresses span = {UINTPTR_MAX, 0};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W)) {
            break;
        }
        if (segment->p_type == PT_LOAD) {
            span.first = RS_MIN(span.first, info->dlpi_addr + segment->p_vaddr);
            span.end = info->dlpi_addr + segment->p_vaddr + segment->p_memsz;
        }
    }
    if (search->code < span.first || search->code >= span.end) {
        return 0;
    }
    search->found = span;
    search->is_program = info->dlpi_name == NULL || info->dlpi_name[0] == '\0';
    return 1;
}

struct rs_addresses rs_pin_constants(const void *code)
{
    struct constants_search search = {(uintptr_t)code};
    Dl_info info;
    bool stays =
        dl_iterate_phdr(match_constants, &search) != 0 &&
        (search.is_program || (dladdr(code, &info) != 0 && dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) != NULL));
    return stays ? search.found : (struct rs_addresses){0};
}
