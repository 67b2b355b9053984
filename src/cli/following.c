#include "cli/following.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/stopping.h"
#include "cli/terminal.h"
#include "clickhouse/url.h"

#include <sys/stat.h>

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

int rs_following_begin(struct rs_following *following, const struct rs_following_input *input,
                       struct rs_follow_options options)
{
    if (strcmp(options.path, "-") == 0 || rs_is_url(options.path)) {
        return rs_usage_error(NULL, "only a folder, a file or a socket can be followed, not standard input or a URL");
    }
    struct stat status;
    bool exists = stat(options.path, &status) == 0;
    bool is_socket = exists ? S_ISSOCK(status.st_mode) : rs_ends_with(options.path, ".sock");
    options.listens = input->listen || is_socket;
    options.window_ns = input->window_ns;
    rs_catch_stops();
    struct rs_error error;
    *following = (struct rs_following){
        .follower = rs_follow_open(&options, &error),
        .until_ns = input->for_ns > 0 ? rs_monotonic_ns() + RS_MIN(input->for_ns, RS_MAX_TIME) : INT64_MAX,
        .woke_ns = RS_NO_TIME,
        .listens = options.listens,
    };
    if (following->follower == NULL) {
        return rs_failure(&error);
    }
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
    following->has_news = rs_follow_poll(following->follower, wait_ns, wake_fd);
    following->woke_ns = RS_MIN(now_ns + wait_ns, rs_monotonic_ns());
    return true;
}

void rs_following_say_notes(struct rs_following *following)
{
    const struct rs_job *job = rs_follow_job(following->follower);
    RS_VEC_FOR (note, &job->notes) {
        if (++*rs_map_put(&following->said_notes, (struct rs_key){.low = (uintptr_t)note->text}, 0) == 1) {
            rs_say_note(note);
        }
    }
}

void rs_following_end(struct rs_following *following)
{
    rs_following_say_notes(following);
    rs_map_free(&following->said_notes);
    rs_follow_close(following->follower);
}

bool rs_job_has_ended(const struct rs_job *job)
{
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->exit_ns == RS_NO_TIME) {
            return false;
        }
    }
    return job->ranks.count > 0 && job->ranks.count >= (size_t)job->world_size;
}
