#include "cli/following.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/stopping.h"
#include "cli/terminal.h"
#include "clickhouse/fetch/source.h"
#include "source/files.h"
#include "source/socket.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Rest this many times as long as a round took, so that a huge job takes a bounded share of a core. */
#define REST_FACTOR 2
#define LONGEST_REST_NS (10 * RS_SECOND)

#define FIELD(member) .offset = offsetof(struct rs_following_input, member)

const struct rs_option rs_following_options[] = {
    {"listen", RS_OPTION_FLAG, FIELD(listen), .help = "PATH is a socket to make, for RANKSCOPE_SOCKET"},
    {"window", RS_OPTION_DURATION, FIELD(window_ns), .help = "how much of the past to judge by", .value_name = "T",
     .fallback = "60s"},
    {"for", RS_OPTION_DURATION, FIELD(for_ns), .help = "stop after this long", .value_name = "T"},
    {0},
};

/* Each process of the job takes a descriptor. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* NULL on failure. A folder or a file need not exist yet. */
static struct rs_source *open_source(char *const *path, bool listens, struct rs_error *error)
{
    if (listens) {
        allow_many_descriptors();
        return rs_socket_source(*path, error);
    }
    if (access(*path, R_OK) != 0 && (errno != ENOENT || **path == '\0')) {
        rs_fail_errno(error, "cannot read '%s'", *path);
        return NULL;
    }
    return rs_file_source(&(struct rs_file_options){path, 1, .read.bounds_samples = true, .follows = true,
                                                    .skims = true, .idle_ns = RS_USUAL_IDLE_NS});
}

static bool parse_url(const char *text, const struct rs_following_input *input, struct rs_ch_url *url,
                      struct rs_error *error)
{
    return rs_ch_url_parse(text, url, error) &&
           ((!input->listen && url->since == NULL && url->until == NULL) ||
            rs_fail(error, "a URL that is followed takes neither --listen, since= nor until=; see --window"));
}

int rs_following_begin(struct rs_following *following, const struct rs_following_input *input, char *const *path,
                       struct rs_follow_options options)
{
    struct rs_error error;
    struct rs_ch_url url = {0};
    if (strcmp(*path, "-") == 0) {
        return rs_usage_error(NULL, "only a folder, a file, a socket or a URL can be followed, not standard input");
    }
    if (rs_is_url(*path) && !parse_url(*path, input, &url, &error)) {
        return rs_usage_error(NULL, "%s", error.message);
    }
    struct stat status;
    bool is_socket = stat(*path, &status) == 0 ? S_ISSOCK(status.st_mode) : rs_ends_with(*path, ".sock");
    bool listens = url.server == NULL && (input->listen || is_socket);
    rs_catch_stops();
    struct rs_ch_source_options shipped = {.bounds_samples = true,
                                           .skims = true,
                                           .follows = true,
                                           .window_ns = input->window_ns,
                                           .waits = !options.live.is_one_look};
    struct rs_source *source =
        url.server != NULL ? rs_ch_source_open(&url, &shipped, &error) : open_source(path, listens, &error);
    if (source == NULL) {
        return rs_failure(&error);
    }
    options.live.window_ns = input->window_ns;
    const char *name = url.server == NULL ? *path
                       : url.job == NULL  ? url.shown
                                          : rs_intern_format("%s?job=%s", url.shown, url.job);
    *following = (struct rs_following){
        .follower = rs_follow_open(source, &options),
        .until_ns = input->for_ns > 0 ? rs_monotonic_ns() + RS_MIN(input->for_ns, RS_MAX_TIME) : INT64_MAX,
        .woke_ns = RS_NO_TIME,
        .listens = listens,
        .name = name,
    };
    return RS_EXIT_OK;
}

bool rs_following_next(struct rs_following *following, int64_t interval_ns, int wake_fd)
{
    int64_t now_ns = rs_monotonic_ns();
    int64_t wait_ns = 0;
    if (following->woke_ns != RS_NO_TIME) {
        if (rs_is_told_to_stop || now_ns >= following->until_ns) {
            return false;
        }
        int64_t rest_ns = RS_MIN(REST_FACTOR * (now_ns - following->woke_ns), LONGEST_REST_NS);
        wait_ns = RS_MIN(RS_MAX(interval_ns, rest_ns), following->until_ns - now_ns);
    }
    rs_follow_poll(following->follower, wait_ns, wake_fd);
    following->woke_ns = RS_MIN(now_ns + wait_ns, rs_monotonic_ns());
    return true;
}

static void say_new_notes(struct rs_following *following, const struct rs_job *job, int64_t now_ns)
{
    RS_VEC_FOR (note, &job->notes) {
        struct rs_key text = {.low = rs_hash_bytes(note->text, strlen(note->text))};
        int64_t *seen_ns = rs_map_put(&following->said_notes, text, 0);
        if (*seen_ns == 0) {
            rs_say_note(note);
        }
        *seen_ns = now_ns;
    }
}

static void forget_notes_before(struct rs_map *said, int64_t since_ns)
{
    struct rs_map kept = {0};
    for (size_t i = 0; i < said->capacity; i++) {
        if (said->entries[i].used && said->entries[i].value >= since_ns) {
            rs_map_put(&kept, said->entries[i].key, said->entries[i].value);
        }
    }
    rs_map_free(said);
    *said = kept;
}

void rs_following_say_notes(struct rs_following *following)
{
    int64_t now_ns = rs_monotonic_ns();
    say_new_notes(following, &following->follower->notes, now_ns);
    RS_VEC_FOR (live, &following->follower->runs) {
        say_new_notes(following, &(*live)->recent, now_ns);
    }
    forget_notes_before(&following->said_notes, now_ns - following->follower->options.live.window_ns);
}

void rs_following_end(struct rs_following *following)
{
    rs_following_say_notes(following);
    rs_map_free(&following->said_notes);
    rs_follow_close(following->follower);
}
