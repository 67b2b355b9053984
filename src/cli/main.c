#include "base/text.h"
#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/shell_word.h"
#include "cli/terminal.h"
#include "library/library.h"

#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

static int print_overview(int fd, int status)
{
    struct rs_out out = rs_out_to_fd(fd, "the help");
    rs_put_overview(&out);
    return rs_finish(&out, status);
}

static int print_version(void)
{
    struct rs_out out = rs_stdout();
    rs_put(&out, "rankscope " RS_VERSION "\n");
    return rs_finish(&out, RS_EXIT_OK);
}

static const struct rs_command *find_command(const char *name)
{
    for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
        if (strcmp((*command)->name, name) == 0) {
            return *command;
        }
    }
    return NULL;
}

static int unknown_command(const char *typed)
{
    if (access(typed, F_OK) == 0) {
        return rs_usage_error(NULL, "there is no command '%s'; did you mean 'rankscope why %s'?", typed,
                              rs_shell_word(typed));
    }
    for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
        if (rs_looks_like(typed, (*command)->name)) {
            return rs_usage_error(NULL, "there is no command '%s'; did you mean '%s'?", typed, (*command)->name);
        }
    }
    return rs_usage_error(NULL, "there is no command '%s'", typed);
}

static int run_command_line(int argc, char **argv)
{
    if (argc < 2) {
        return print_overview(STDERR_FILENO, RS_EXIT_USAGE);
    }
    if (strcmp(argv[1], "--version") == 0) {
        return print_version();
    }
    bool wants_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0;
    if (wants_help && argc == 2) {
        return print_overview(STDOUT_FILENO, RS_EXIT_OK);
    }
    const char *name = argv[wants_help ? 2 : 1];
    const struct rs_command *command = find_command(name);
    if (command == NULL) {
        return unknown_command(name);
    }
    return wants_help ? rs_print_command_help(command) : rs_command_main(command, argc - 2, argv + 2);
}

struct invocation {
    int argc;
    char **argv;
    int status;
};

static void invoke(void *argument)
{
    struct invocation *invocation = argument;
    invocation->status = run_command_line(invocation->argc, invocation->argv);
}

/* Faulting memory in costs more than decoding into it, so the heap keeps what one window frees for the next. */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 32 * RS_MIB);
    mallopt(M_TRIM_THRESHOLD, 256 * RS_MIB);
    mallopt(M_TOP_PAD, 4 * RS_MIB);
}

int main(int argc, char **argv)
{
    keep_freed_memory();
    struct invocation invocation = {argc, argv};
    struct rs_error error = {"out of memory"};
    struct rs_library *library = rs_library_open();
    if (library == NULL || !rs_library_call(library, invoke, &invocation, &error)) {
        /* The usual way to report a failure allocates. */
        dprintf(STDERR_FILENO, "rankscope: %s\n", error.message);
        _exit(RS_EXIT_FAILURE);
    }
    rs_library_close(library);
    return invocation.status;
}
