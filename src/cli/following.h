/* What the commands that follow a running job share: their options, their pace, and stopping cleanly on a signal. */
#pragma once

#include "assemble/follow.h"
#include "cli/command.h"

struct rs_following_input {
    bool listen;
    int64_t window_ns;
    int64_t for_ns;
};

extern const struct rs_option rs_following_options[];

struct rs_following {
    struct rs_follower *follower;
    const char *name; /* the path, or the URL without its credentials */
    int64_t until_ns; /* these are on the monotonic clock */
    int64_t woke_ns;
    struct rs_map said_notes; /* the hash of a note's text to when it was last there */
    bool listens;
};

/* Fills in the window of `options`. Gives an exit status, and has said what went wrong unless it is 0. */
int rs_following_begin(struct rs_following *following, const struct rs_following_input *input, char *const *path,
                       struct rs_follow_options options);
/*
 * Waits out the interval, or longer after a costly round, and reads what is new. The first call does not wait.
 * False once --for has run out, or SIGINT, SIGTERM or SIGHUP has come.
 */
bool rs_following_next(struct rs_following *following, int64_t interval_ns, int wake_fd);
/* Prints each note once, and again if it returns after a whole --window without it. Call it every round. */
void rs_following_say_notes(struct rs_following *following);
/* Prints the notes that are left. */
void rs_following_end(struct rs_following *following);
