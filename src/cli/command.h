/* A command, declared once: parsing, help, completion and the man page derive from this. */
#pragma once

#include "base/option.h"

enum rs_exit {
    RS_EXIT_OK = 0,
    RS_EXIT_FAILURE = 1,
    RS_EXIT_USAGE = 2,
};

/* Where a command stands in `rankscope --help`. */
enum rs_topic {
    RS_TOPIC_DIAGNOSE,
    RS_TOPIC_TRACE,
    RS_TOPIC_CONVERT,
    RS_TOPIC_FOLLOW,
    RS_TOPIC_FLEET,
    RS_TOPIC_SET_UP,
    RS_TOPICS
};

/* A table of options whose struct lies at `offset` in the command's settings, so that commands can share tables. */
struct rs_option_group {
    const struct rs_option *options;
    size_t offset;
};

struct rs_example {
    const char *command;
    const char *purpose;
};

struct rs_operands {
    char **items; /* ends with NULL */
    int count;
};

#define RS_MAX_OPTION_GROUPS 4
#define RS_MAX_EXAMPLES 5
#define RS_ANY_NUMBER INT32_MAX

struct rs_command {
    const char *name;
    enum rs_topic topic;
    bool leads_topic;        /* the one to try first, which is listed first */
    const char *summary;     /* one lower-case phrase */
    const char *description; /* paragraphs, which the help wraps */
    const char *operands;    /* "PATH..." */
    int min_operands;
    int max_operands;
    bool operands_end_options; /* as in `run`, whose operands are another program's command line */
    struct rs_option_group groups[RS_MAX_OPTION_GROUPS];
    struct rs_example examples[RS_MAX_EXAMPLES];
    size_t settings_size;
    /* Returns the exit status. */
    int (*run)(const void *settings, struct rs_operands operands);
};

#define RS_FOR_OPTION_GROUPS(group, command)                        \
    for (const struct rs_option_group *(group) = (command)->groups; \
         (group) < (command)->groups + RS_MAX_OPTION_GROUPS && (group)->options != NULL; (group)++)

/* Ends with NULL. */
extern const struct rs_command *const rs_commands[];
