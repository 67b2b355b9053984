#include "cli/doctor/inspect.h"

#include "base/intern.h"
#include "base/text.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_PART 99

struct bytes {
    const char *at;
    const char *end;
};

/* Moves past the next `marker`. */
static bool skip_past(struct bytes *bytes, const char *marker)
{
    const char *found = memmem(bytes->at, (size_t)(bytes->end - bytes->at), marker, strlen(marker));
    bytes->at = found != NULL ? found + strlen(marker) : bytes->end;
    return found != NULL;
}

static bool take(struct bytes *bytes, char character)
{
    bool is_next = bytes->at < bytes->end && *bytes->at == character;
    bytes->at += is_next;
    return is_next;
}

static bool take_number(struct bytes *bytes, int *number)
{
    const char *first = bytes->at;
    for (*number = 0; bytes->at < bytes->end && isdigit((unsigned char)*bytes->at) && *number <= LARGEST_PART;) {
        *number = *number * 10 + (*bytes->at++ - '0');
    }
    return bytes->at > first && *number <= LARGEST_PART;
}

/* Both libraries keep their banner whole, so that `strings` shows it. */
static int find_version(struct bytes bytes, const char *banner)
{
    while (skip_past(&bytes, banner)) {
        int major = 0;
        int minor = 0;
        int patch = 0;
        if (take_number(&bytes, &major) && take(&bytes, '.') && take_number(&bytes, &minor) && take(&bytes, '.') &&
            take_number(&bytes, &patch)) {
            return RS_RELEASE_NUMBER(major, minor, patch);
        }
    }
    return 0;
}

static int find_newest_abi(struct bytes bytes)
{
    int newest = 0;
    while (skip_past(&bytes, "ncclProfiler_v")) {
        int abi = 0;
        if (take_number(&bytes, &abi) && take(&bytes, '\0')) {
            newest = RS_MAX(newest, abi);
        }
    }
    return newest;
}

/* Empty unless it lies within the file. */
static struct bytes part_of(struct bytes file, uint64_t offset, uint64_t size)
{
    uint64_t length = (uint64_t)(file.end - file.at);
    bool fits = offset <= length && size <= length - offset;
    return fits ? (struct bytes){file.at + offset, file.at + offset + size} : (struct bytes){file.end, file.end};
}

static Elf64_Shdr section_at(struct bytes file, const Elf64_Ehdr *header, unsigned place)
{
    Elf64_Shdr section = {0};
    struct bytes entry = part_of(file, header->e_shoff + place * sizeof section, sizeof section);
    memcpy(&section, entry.at, (size_t)(entry.end - entry.at));
    return section;
}

/* A small part of a file that is mostly GPU code. All of the file if its sections are not listed. */
static struct bytes constants_of(struct bytes file)
{
    static const char wanted[] = ".rodata";
    Elf64_Ehdr header;
    memcpy(&header, file.at, sizeof header);
    Elf64_Shdr names = section_at(file, &header, header.e_shstrndx);
    for (unsigned place = 0; place < header.e_shnum; place++) {
        Elf64_Shdr section = section_at(file, &header, place);
        struct bytes name = part_of(file, names.sh_offset + section.sh_name, sizeof wanted);
        if (name.at < name.end && memcmp(name.at, wanted, sizeof wanted) == 0) {
            return part_of(file, section.sh_offset, section.sh_size);
        }
    }
    return file;
}

static void read_constants(struct bytes constants, struct rs_inspected *library)
{
    int rccl = RS_MAX(find_version(constants, "RCCL version : "), find_version(constants, "RCCL version "));
    const char *name = basename(library->path);
    library->is_rccl = rccl != 0 || rs_starts_with(name, "librccl.so");
    library->version = rccl != 0 ? rccl : find_version(constants, "NCCL version ");
    library->is_nccl_or_rccl = library->version != 0 || library->is_rccl || rs_starts_with(name, "libnccl.so");
    library->abi = find_newest_abi(constants);
}

static bool inspect_open_file(int fd, struct rs_inspected *library, struct rs_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size < (off_t)sizeof(Elf64_Ehdr)) {
        return rs_fail(error, "%s is not a library or a program", library->path);
    }
    char *file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED) {
        return rs_fail_errno(error, "cannot read %s", library->path);
    }
    bool is_elf = memcmp(file, ELFMAG, SELFMAG) == 0 && file[EI_CLASS] == ELFCLASS64;
    if (is_elf) {
        read_constants(constants_of((struct bytes){file, file + status.st_size}), library);
    }
    munmap(file, (size_t)status.st_size);
    return is_elf || rs_fail(error, "%s is not a library or a program", library->path);
}

bool rs_inspect_library(const char *path, struct rs_inspected *library, struct rs_error *error)
{
    *library = (struct rs_inspected){.path = path};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        return rs_fail_errno(error, "cannot open %s", path);
    }
    bool succeeded = inspect_open_file(fd, library, error);
    close(fd);
    return succeeded;
}

const char *rs_show_release(const struct rs_inspected *library)
{
    const char *name = library->is_rccl ? "RCCL" : "NCCL";
    if (library->version == 0) {
        return rs_intern_format("%s of an unknown release", name);
    }
    return rs_intern_format("%s %d.%d.%d", name, library->version / 10000, library->version / 100 % 100,
                            library->version % 100);
}
