#include "cli/terminal.h"

#include "base/alloc.h"
#include "base/credentials.h"
#include "base/environment.h"
#include "base/text.h"
#include "cli/command.h"

#include <unistd.h>

bool rs_wants_colour(int fd)
{
    const char *terminal = getenv("TERM");
    return isatty(fd) && rs_variable("NO_COLOR") == NULL && terminal != NULL && strcmp(terminal, "dumb") != 0;
}

void rs_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = rs_vformat(format, arguments);
    va_end(arguments);
    char *shown = rs_without_credentials(message);
    struct rs_out line = {0};
    rs_put(&line, "rankscope: ");
    rs_put_printable(&line, shown);
    rs_put_char(&line, '\n');
    rs_write_all(STDERR_FILENO, line.data, line.length);
    rs_out_free(&line);
    free(shown);
    free(message);
}

void rs_warn(const char *text)
{
    rs_say("warning: %s", text);
}

int rs_failure(const struct rs_error *error)
{
    rs_say("%s", error->message);
    return RS_EXIT_FAILURE;
}

int rs_usage_error(const char *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = rs_vformat(format, arguments);
    va_end(arguments);
    if (command != NULL) {
        rs_say("%s: %s (see 'rankscope %s --help')", command, message, command);
    } else {
        rs_say("%s (see 'rankscope --help')", message);
    }
    free(message);
    return RS_EXIT_USAGE;
}

struct rs_out rs_stdout(void)
{
    return rs_out_to_fd(STDOUT_FILENO, "standard output");
}

int rs_finish(struct rs_out *out, int status)
{
    struct rs_error error;
    return rs_out_close(out, &error) ? status : rs_failure(&error);
}
