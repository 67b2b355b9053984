/* Ways through the commands and their options, for the manual's outputs. */
#pragma once

#include "base/out.h"
#include "base/vec.h"
#include "cli/command.h"

typedef RS_VEC(struct rs_option) rs_option_list;

/* All of a command's options in one list, whichever table each is in. */
static inline rs_option_list rs_options_of(const struct rs_command *command)
{
    rs_option_list options = {0};
    RS_FOR_OPTION_GROUPS(group, command)
    {
        for (const struct rs_option *option = group->options; option->name != NULL; option++) {
            RS_VEC_PUSH(&options, *option);
        }
    }
    return options;
}

static inline void rs_put_by_topic(struct rs_out *out, void (*put)(struct rs_out *, const struct rs_command *))
{
    for (enum rs_topic topic = 0; topic < RS_TOPICS; topic++) {
        for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
            if ((*command)->topic == topic) {
                put(out, *command);
            }
        }
    }
}
