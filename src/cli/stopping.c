#include "cli/stopping.h"

#include "base/common.h"

volatile sig_atomic_t rs_is_told_to_stop;

static void note_stop(int number RS_UNUSED)
{
    rs_is_told_to_stop = true;
}

void rs_catch_stops(void)
{
    const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < RS_COUNT_OF(signals); i++) {
        struct sigaction before;
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) {
            sigaction(signals[i], &(struct sigaction){.sa_handler = note_stop, .sa_flags = SA_RESTART | SA_RESETHAND},
                      NULL);
        }
    }
}
