/* Finds the known messages in a line, at a cost that does not grow with their number. */
#pragma once

#include "read/log/messages.h"
#include "read/log/pattern.h"

#define RS_LOG_MIN_ANCHOR 11
#define RS_LOG_MAX_HITS 64

/* A place where a message's longest literal stands. The rest of its pattern has yet to be matched. */
struct rs_log_hit {
    const struct rs_log_message *message;
    const struct rs_pattern *pattern;
    const char *anchor;
};

/* Call it before the next, from any thread. */
void rs_log_prepare_finder(void);
/* Gives how many there are. They come in the order of the table, without those whose place in it `skipped` marks. */
size_t rs_log_find(struct rs_slice line, const bool *skipped, struct rs_log_hit hits[RS_LOG_MAX_HITS]);
