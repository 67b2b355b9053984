#include "cli/progress.h"

#include "base/clock.h"
#include "base/units.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_DRAW_AFTER (400 * RS_MS)
#define REDRAW_EVERY (100 * RS_MS)
#define BAR_CELLS 30
#define LINE_CELLS (BAR_CELLS + 16)

struct rs_progress_bar {
    const struct rs_progress *progress;
    pthread_t thread;
    sem_t stop;
};

static void draw(const struct rs_progress *progress)
{
    int64_t done = progress->done;
    int64_t total = progress->total;
    if (total == 0) {
        dprintf(STDERR_FILENO, "\rreading %-*s", BAR_CELLS, rs_show_bytes(done).text);
        return;
    }
    double fraction = RS_MIN((double)done / (double)total, 1.0);
    char filled[BAR_CELLS + 1] = {0};
    memset(filled, '#', (size_t)(fraction * BAR_CELLS));
    dprintf(STDERR_FILENO, "\rreading [%-*s] %3d%%", BAR_CELLS, filled, (int)(fraction * RS_PERCENT));
}

static bool stopped_within(struct rs_progress_bar *bar, int64_t ns)
{
    struct timespec due = rs_timespec(rs_unix_ns() + ns);
    return sem_timedwait(&bar->stop, &due) == 0;
}

static void *keep_drawing(void *context)
{
    struct rs_progress_bar *bar = context;
    if (stopped_within(bar, FIRST_DRAW_AFTER)) {
        return NULL;
    }
    do {
        draw(bar->progress);
    } while (!stopped_within(bar, REDRAW_EVERY));
    dprintf(STDERR_FILENO, "\r%*s\r", LINE_CELLS, "");
    return NULL;
}

struct rs_progress_bar *rs_progress_bar_start(const struct rs_progress *progress)
{
    if (!isatty(STDERR_FILENO)) {
        return NULL;
    }
    struct rs_progress_bar *bar = rs_alloc(1, sizeof *bar);
    bar->progress = progress;
    sem_init(&bar->stop, 0, 0);
    if (pthread_create(&bar->thread, NULL, keep_drawing, bar) != 0) {
        free(bar);
        return NULL;
    }
    return bar;
}

void rs_progress_bar_stop(struct rs_progress_bar *bar)
{
    if (bar != NULL) {
        sem_post(&bar->stop);
        pthread_join(bar->thread, NULL);
        sem_destroy(&bar->stop);
        free(bar);
    }
}
