#include "cli/stopping.h"

#include "base/common.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

volatile sig_atomic_t rs_is_told_to_stop;
static char unfinished_file[PATH_MAX];

static void catch_stops_once(void (*handler)(int))
{
    const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < RS_COUNT_OF(signals); i++) {
        struct sigaction before;
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) {
            sigaction(signals[i], &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART | SA_RESETHAND},
                      NULL);
        }
    }
}

static void note_stop(int number RS_UNUSED)
{
    rs_is_told_to_stop = true;
}

void rs_catch_stops(void)
{
    catch_stops_once(note_stop);
}

static void remove_and_stop(int number)
{
    unlink(unfinished_file);
    raise(number);
}

void rs_remove_if_stopped(const char *path)
{
    snprintf(unfinished_file, sizeof unfinished_file, "%s", path);
    catch_stops_once(remove_and_stop);
}
