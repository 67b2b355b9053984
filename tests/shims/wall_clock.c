/* Preloaded, it adds to the wall clock as many seconds as the file that WALL_CLOCK_STEP names has bytes. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header's names are reserved */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    const char *path = getenv("WALL_CLOCK_STEP");
    struct stat step;
    if (result == 0 && clock == CLOCK_REALTIME && path != NULL && stat(path, &step) == 0) {
        now->tv_sec += step.st_size;
    }
    return result;
}
