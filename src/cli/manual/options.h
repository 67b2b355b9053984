/* All of a command's options in one list, whichever table each is in. */
#pragma once

#include "base/vec.h"
#include "cli/command.h"

typedef RS_VEC(struct rs_option) rs_option_list;

static inline rs_option_list rs_options_of(const struct rs_command *command)
{
    rs_option_list options = {0};
    for (int i = 0; i < RS_MAX_OPTION_GROUPS && command->groups[i].options != NULL; i++) {
        for (const struct rs_option *option = command->groups[i].options; option->name != NULL; option++) {
            RS_VEC_PUSH(&options, *option);
        }
    }
    return options;
}
