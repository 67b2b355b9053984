#include "sandbox.h"

#include "base/files.h"
#include "base/vec.h"
#include "cli/arguments.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define OPEN_FOLDERS 8

static char *folder;

static void leave(void)
{
    rs_sandbox_remove(folder);
}

void rs_sandbox_enter(void)
{
    if (folder != NULL) {
        return;
    }
    const char *parent = getenv("TMPDIR");
    folder = rs_format("%s/rankscope-fuzz-XXXXXX", parent != NULL ? parent : P_tmpdir);
    RS_FUZZ_CHECK(mkdtemp(folder) != NULL && chdir(folder) == 0);
    RS_FUZZ_CHECK(dup2(memfd_create("standard output", 0), STDOUT_FILENO) == STDOUT_FILENO);
    atexit(leave);
}

void rs_sandbox_write(const char *path, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    RS_FUZZ_CHECK(fd >= 0 && rs_write_all(fd, data, size));
    close(fd);
}

static int remove_entry(const char *path, const struct stat *status RS_UNUSED, int type RS_UNUSED,
                        struct FTW *place RS_UNUSED)
{
    return remove(path);
}

void rs_sandbox_remove(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static const struct rs_command *command_named(const char *name)
{
    const struct rs_command *const *command = rs_commands;
    while (*command != NULL && strcmp((*command)->name, name) != 0) {
        command++;
    }
    RS_FUZZ_CHECK(*command != NULL);
    return *command;
}

static void take_printed(struct rs_out *printed)
{
    RS_FUZZ_CHECK(lseek(STDOUT_FILENO, 0, SEEK_SET) == 0 && rs_read_all(STDOUT_FILENO, RS_GIB, printed));
    RS_FUZZ_CHECK(lseek(STDOUT_FILENO, 0, SEEK_SET) == 0 && ftruncate(STDOUT_FILENO, 0) == 0);
}

int rs_sandbox_command(const char *line, struct rs_out *printed)
{
    char *words = rs_format("%s", line);
    char *rest = words;
    const struct rs_command *command = command_named(strsep(&rest, " "));
    RS_VEC(char *) arguments = {0};
    while (rest != NULL) {
        RS_VEC_PUSH(&arguments, strsep(&rest, " "));
    }
    int status = rs_command_main(command, (int)arguments.count, arguments.items);
    RS_FUZZ_CHECK(status != RS_EXIT_USAGE);
    take_printed(printed);
    RS_VEC_FREE(&arguments);
    free(words);
    return status;
}
