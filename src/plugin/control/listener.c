#include "plugin/control/listener.h"

#include "base/clock.h"
#include "base/files.h"
#include "format/control.h"
#include "format/rank_list.h"
#include "format/rsc/block.h"
#include "plugin/control/details.h"
#include "plugin/host/descriptor.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/host/thread.h"
#include "plugin/providers/function_probes.h"
#include "plugin/table/atomics.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_RETRY_NS (50 * RS_MS)
#define PATH_BYTES (PATH_MAX + 64 + sizeof rs_this_process.file_stem)

struct listener {
    struct rs_descriptor inotify; /* none if the user has too many */
    bool is_watching;
    int64_t retry_ns; /* how long to wait for the folder to appear */
    int64_t last_id;
    unsigned lasting_details; /* what comes back when a timed request ends */
    int64_t expires_ns;       /* INT64_MAX if none is in force */
};

static _Atomic int rank_count;
static _Atomic int32_t ranks[RS_RSC_MAX_STREAMS];

void rs_listener_set_rank(int local_rank, int32_t rank)
{
    RS_STORE(ranks[local_rank], rank);
    RS_RELEASE(rank_count, RS_MAX(RS_LOAD(rank_count), local_rank + 1));
}

/* The file's owner is the proof of who asked, so nobody else may be able to have written it. */
static bool read_request(struct rs_out *text)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/" RS_CONTROL_REQUEST_FILE, rs_this_process.folder);
    struct rs_descriptor file = rs_descriptor_keep(open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    int fd = rs_descriptor_fd(file);
    if (fd < 0) {
        return false;
    }
    struct stat status;
    bool is_owners = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
                     (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
    bool is_read = is_owners && rs_read_all(fd, RS_CONTROL_MAX_BYTES, text);
    rs_descriptor_close(&file);
    if (!is_owners) {
        RS_WARN_ONCE("ignoring %s, which is not the job's owner's alone", path);
    }
    return is_read;
}

static bool is_addressed(const struct rs_control_request *request)
{
    for (int i = 0; request->ranks != NULL && i < RS_ACQUIRE(rank_count); i++) {
        if (rs_rank_list_has(request->ranks, RS_LOAD(ranks[i]))) {
            return true;
        }
    }
    return request->ranks == NULL;
}

static void send_answer(int64_t id, unsigned refused)
{
    struct rs_out list = {0};
    for (int i = 0; i < RS_ACQUIRE(rank_count); i++) {
        rs_printf(&list, "%s%d", i > 0 ? "," : "", RS_LOAD(ranks[i]));
    }
    struct rs_out text = {0};
    rs_control_put_answer(&text, &(struct rs_control_answer){id, rs_details_get(), refused, rs_out_text(&list)});
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/" RS_CONTROL_ANSWER_FOLDER "/%s", rs_this_process.folder,
             rs_this_process.file_stem);
    struct rs_error error;
    if (!rs_replace_file(path, text.data, text.length, &error)) {
        RS_WARN_ONCE("the level was changed, but %s", error.message);
    }
    rs_out_free(&list);
    rs_out_free(&text);
}

static void obey(struct listener *listener, const struct rs_control_request *request)
{
    RS_PROBE_FUNCTION();
    unsigned refused = rs_details_set((rs_details_get() & ~(unsigned)request->turn_off) | (unsigned)request->turn_on);
    if (request->for_ns > 0) {
        listener->expires_ns = rs_monotonic_ns() + RS_MIN(request->for_ns, RS_MAX_TIME);
    } else {
        listener->expires_ns = INT64_MAX;
        listener->lasting_details = rs_details_get();
    }
    send_answer(request->id, refused);
}

/* A request that was there before the process began was meant for an earlier run. */
static void look(struct listener *listener, bool is_first_look)
{
    struct rs_out text = {0};
    struct rs_control_request request;
    struct rs_error error;
    if (!read_request(&text)) {
        rs_out_free(&text);
        return;
    }
    if (!rs_control_parse_request((char *)rs_out_text(&text), &request, &error)) {
        RS_WARN_ONCE("ignoring the request in %s: %s", rs_this_process.folder, error.message);
    } else if (request.id != listener->last_id) {
        listener->last_id = request.id;
        if ((!is_first_look || request.id > rs_this_process.began_ns) && is_addressed(&request)) {
            obey(listener, &request);
        }
    }
    rs_out_free(&text);
}

/* The folder appears with the first write, and again after it has been removed. */
static bool start_watching(struct listener *listener)
{
    listener->is_watching =
        inotify_add_watch(rs_descriptor_fd(listener->inotify), rs_this_process.folder, IN_MOVED_TO) >= 0;
    listener->retry_ns = listener->is_watching ? FIRST_RETRY_NS : listener->retry_ns;
    return listener->is_watching;
}

static void take_events(struct listener *listener)
{
    _Alignas(struct inotify_event) char events[sizeof(struct inotify_event) + NAME_MAX + 1];
    ssize_t length = read(rs_descriptor_fd(listener->inotify), events, sizeof events);
    if (length <= 0) {
        rs_descriptor_close(&listener->inotify);
    }
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        listener->is_watching &= !(event->mask & IN_IGNORED);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static void wait_for_news(struct listener *listener, int64_t now_ns)
{
    int64_t wait_ns = rs_control_look_every_ns(RS_LOAD(rs_this_process.world_size));
    if (!rs_descriptor_is_open(listener->inotify)) {
        listener->inotify = rs_descriptor_keep(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
        listener->is_watching = false;
    }
    if (!listener->is_watching && listener->inotify.number >= 0) {
        if (start_watching(listener)) {
            return;
        }
        wait_ns = RS_MIN(wait_ns, listener->retry_ns);
        listener->retry_ns = 2 * wait_ns;
    }
    wait_ns = RS_MAX(RS_MIN(wait_ns, listener->expires_ns - now_ns), 0);
    if (poll(&(struct pollfd){rs_descriptor_fd(listener->inotify), POLLIN}, 1, (int)(wait_ns / RS_MS) + 1) > 0) {
        take_events(listener);
    }
}

static void *run(void *argument RS_UNUSED)
{
    struct listener listener = {
        .inotify = RS_NO_DESCRIPTOR,
        .retry_ns = FIRST_RETRY_NS,
        .lasting_details = rs_details_get(),
        .expires_ns = INT64_MAX,
    };
    for (bool is_first_look = true;; is_first_look = false) {
        look(&listener, is_first_look);
        int64_t now_ns = rs_monotonic_ns();
        if (now_ns >= listener.expires_ns) {
            listener.expires_ns = INT64_MAX;
            rs_details_set(listener.lasting_details);
        }
        wait_for_news(&listener, now_ns);
    }
    return NULL;
}

bool rs_listener_start(struct rs_error *error)
{
    RS_STORE(rank_count, 0);
    return rs_thread_start("rankscope-ctl", run, NULL, error);
}
