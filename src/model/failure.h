/* What an exception says of its reason, in the words of PyTorch, gloo and NCCL. */
#pragma once

#include "format/kinds.h"

enum rs_failure_topic {
    RS_SAYS_MEMORY,
    RS_SAYS_DEVICE,
    RS_SAYS_INTERRUPT,
    RS_SAYS_COMMUNICATION,
    RS_SAYS_TIMEOUT,
    RS_SAYS_CONNECTION,
    RS_FAILURE_TOPICS
};

bool rs_failure_says(const struct rs_failure *failure, enum rs_failure_topic topic);
/*
 * The one topic that says whose fault it is, or RS_FAILURE_TOPICS for any other exception of the program's. A timeout
 * or a lost connection counts only in communication, which the words show or else `is_in_communication`.
 */
enum rs_failure_topic rs_failure_main_topic(const struct rs_failure *failure, bool is_in_communication);
/* A message that says the same and holds nothing of the program's, interned; NULL if it says nothing. */
const char *rs_failure_gist(const struct rs_failure *failure);
