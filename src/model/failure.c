#include "model/failure.h"

#include "base/intern.h"

#define MOST_WORDS 7

/* The first of each stands for the others in a gist. */
static const char *const words[RS_FAILURE_TOPICS][MOST_WORDS + 1] = {
    [RS_SAYS_MEMORY] = {"out of memory", "OutOfMemory", "MemoryError", "can't allocate memory"},
    [RS_SAYS_DEVICE] = {"GPU error", "CUDA error", "HIP error"},
    [RS_SAYS_INTERRUPT] = {"KeyboardInterrupt", "SignalException"},
    [RS_SAYS_COMMUNICATION] = {"DistBackendError", "DistNetworkError", "DistStoreError", "gloo", "Gloo", "NCCL",
                               "TCPStore"},
    [RS_SAYS_TIMEOUT] = {"timed out", "imed out", "imeout"},
    [RS_SAYS_CONNECTION] = {"connection lost", "onnection", "Broken pipe", "remote process", "ailed to recv"},
};

static bool has_word(const char *text, enum rs_failure_topic topic)
{
    for (const char *const *word = words[topic]; text != NULL && *word != NULL; word++) {
        if (strstr(text, *word) != NULL) {
            return true;
        }
    }
    return false;
}

bool rs_failure_says(const struct rs_failure *failure, enum rs_failure_topic topic)
{
    return has_word(failure->exception, topic) || has_word(failure->message, topic);
}

enum rs_failure_topic rs_failure_main_topic(const struct rs_failure *failure, bool is_in_communication)
{
    static const enum rs_failure_topic own[] = {RS_SAYS_INTERRUPT, RS_SAYS_MEMORY, RS_SAYS_DEVICE};
    for (size_t i = 0; i < RS_COUNT_OF(own); i++) {
        if (rs_failure_says(failure, own[i])) {
            return own[i];
        }
    }
    if (!is_in_communication && !rs_failure_says(failure, RS_SAYS_COMMUNICATION)) {
        return RS_FAILURE_TOPICS;
    }
    return rs_failure_says(failure, RS_SAYS_TIMEOUT)      ? RS_SAYS_TIMEOUT
           : rs_failure_says(failure, RS_SAYS_CONNECTION) ? RS_SAYS_CONNECTION
                                                          : RS_SAYS_COMMUNICATION;
}

const char *rs_failure_gist(const struct rs_failure *failure)
{
    const char *gist = NULL;
    for (enum rs_failure_topic topic = 0; topic < RS_FAILURE_TOPICS; topic++) {
        if (has_word(failure->message, topic)) {
            gist = gist != NULL ? rs_intern_format("%s, %s", gist, words[topic][0]) : rs_intern(words[topic][0]);
        }
    }
    return gist;
}
