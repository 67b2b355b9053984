#include "clickhouse/fetch/spool.h"

#include "base/alloc.h"
#include "base/environment.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define NAME_DIGITS 8

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

static struct {
    char *path;
    int fd;
    volatile sig_atomic_t file_count;
    struct sigaction before[RS_COUNT_OF(fatal_signals)];
} spool;

/* This and remove_all() run in a signal handler. */
static void name_file(size_t number, char name[NAME_DIGITS + 1])
{
    name[NAME_DIGITS] = '\0';
    for (int at = NAME_DIGITS - 1; at >= 0; at--, number /= 10) {
        name[at] = (char)('0' + number % 10);
    }
}

static void remove_all(void)
{
    char name[NAME_DIGITS + 1];
    for (sig_atomic_t number = 0; number < spool.file_count; number++) {
        name_file(number, name);
        unlinkat(spool.fd, name, 0);
    }
    rmdir(spool.path);
}

static void remove_and_die(int number)
{
    remove_all();
    raise(number);
}

char *rs_spool_open(struct rs_error *error)
{
    const char *parent = rs_temporary_folder();
    char *path = rs_format("%s/rankscope-fetched-XXXXXX", parent);
    spool.fd = mkdtemp(path) != NULL ? open(path, O_DIRECTORY | O_CLOEXEC) : -1;
    if (spool.fd < 0) {
        rs_fail_errno(error, "cannot make a temporary folder in %s", parent);
        free(path);
        return NULL;
    }
    spool.path = path;
    spool.file_count = 0;
    struct sigaction removal = {.sa_handler = remove_and_die, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < RS_COUNT_OF(fatal_signals); i++) {
        if (sigaction(fatal_signals[i], NULL, &spool.before[i]) == 0 && spool.before[i].sa_handler == SIG_DFL) {
            sigaction(fatal_signals[i], &removal, NULL);
        }
    }
    return path;
}

bool rs_spool_append(size_t number, const struct rs_out *content, struct rs_error *error)
{
    char name[NAME_DIGITS + 1];
    name_file(number, name);
    spool.file_count = RS_MAX(spool.file_count, (sig_atomic_t)number + 1);
    if (content->error != 0) {
        return rs_fail(error, "out of memory");
    }
    int fd = openat(spool.fd, name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    bool written = (fd >= 0 && rs_write_all(fd, content->data, content->length)) ||
                   rs_fail_errno(error, "cannot write to %s (TMPDIR chooses the place)", spool.path);
    if (fd >= 0) {
        close(fd);
    }
    return written;
}

void rs_spool_close(void)
{
    if (spool.path == NULL) {
        return;
    }
    remove_all();
    for (size_t i = 0; i < RS_COUNT_OF(fatal_signals); i++) {
        sigaction(fatal_signals[i], &spool.before[i], NULL);
    }
    close(spool.fd);
    free(spool.path);
    spool.path = NULL;
}
