/* What is timed, and the key that it is found by. */
#pragma once

enum rs_timed_work {
    RS_TIMED_COPY,   /* a collective on the copy engines: the reference to its slot */
    RS_TIMED_LAUNCH, /* the kernels that one direct call or group launches: its API group */
    RS_TIMED_REPLAY, /* one run of a captured kernel: its launch */
    RS_TIMED_WORKS
};
