#include "plugin/host/thread.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

bool rs_thread_start(const char *name, void *(*run)(void *), void *argument, struct rs_error *error)
{
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (failure != 0) {
        return rs_fail(error, "cannot start a thread: %s", strerror(failure));
    }
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return true;
}
