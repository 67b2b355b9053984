#include "cli/arguments.h"

#include "base/alloc.h"
#include "base/vec.h"
#include "cli/help.h"
#include "cli/terminal.h"

#include <string.h>

#define RS_COMMAND(name) extern const struct rs_command rs_command_##name;
#include "command_list.inc"
#undef RS_COMMAND

const struct rs_command *const rs_commands[] = {
#define RS_COMMAND(name) &rs_command_##name,
#include "command_list.inc"
    NULL,
};

struct known_option {
    const struct rs_option *option;
    void *values;
    bool given;
};

struct parser {
    const struct rs_command *command;
    RS_VEC(struct known_option) options;
    RS_VEC(char *) operands;
    char **next;
    char **end;
    bool wants_help;
    struct rs_error error;
};

static void gather_options(struct parser *parser, void *settings)
{
    RS_FOR_OPTION_GROUPS(group, parser->command)
    {
        void *values = (char *)settings + group->offset;
        rs_options_set_defaults(group->options, values);
        for (const struct rs_option *option = group->options; option->name != NULL; option++) {
            RS_VEC_PUSH(&parser->options, (struct known_option){option, values, false});
        }
    }
}

/* `value` is what was attached to the option, if anything. */
static bool take_option(struct parser *parser, struct known_option *known, const char *value)
{
    const struct rs_option *option = known->option;
    if (value == NULL && option->type == RS_OPTION_FLAG) {
        value = "1";
    } else if (value == NULL && parser->next < parser->end) {
        value = *parser->next++;
    } else if (value == NULL) {
        return rs_fail(&parser->error, "--%s needs a value", option->name);
    }
    known->given = true;
    return rs_option_set(option, known->values, value, &parser->error) ||
           rs_fail(&parser->error, "--%s: %s", option->name, parser->error.message);
}

static bool parse_long(struct parser *parser, char *name)
{
    char *value = strchr(name, '=');
    if (value != NULL) {
        *value++ = '\0';
    }
    RS_VEC_FOR (known, &parser->options) {
        if (strcmp(known->option->name, name) == 0) {
            return take_option(parser, known, value);
        }
    }
    RS_FOR_OPTION_GROUPS(group, parser->command)
    {
        const struct rs_option *meant = rs_options_suggest(group->options, name);
        if (meant != NULL) {
            return rs_fail(&parser->error, "there is no option --%s; did you mean --%s?", name, meant->name);
        }
    }
    return rs_fail(&parser->error, "there is no option --%s", name);
}

static bool parse_short(struct parser *parser, const char *letters)
{
    RS_VEC_FOR (known, &parser->options) {
        if (known->option->letter == letters[0]) {
            return take_option(parser, known, letters[1] != '\0' ? letters + 1 : NULL);
        }
    }
    return rs_fail(&parser->error, "there is no option -%c", letters[0]);
}

static bool parse_arguments(struct parser *parser)
{
    bool options_ended = false;
    while (parser->next < parser->end && !parser->wants_help) {
        char *argument = *parser->next++;
        if (options_ended || argument[0] != '-' || argument[1] == '\0') {
            RS_VEC_PUSH(&parser->operands, argument);
            options_ended |= parser->command->operands_end_options;
        } else if (strcmp(argument, "--") == 0) {
            options_ended = true;
        } else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
            parser->wants_help = true;
        } else if (!(argument[1] == '-' ? parse_long(parser, argument + 2) : parse_short(parser, argument + 1))) {
            return false;
        }
    }
    return true;
}

static bool check_complete(struct parser *parser)
{
    const struct rs_command *command = parser->command;
    RS_VEC_FOR (known, &parser->options) {
        if (known->option->required && !known->given) {
            return rs_fail(&parser->error, "--%s is required", known->option->name);
        }
    }
    if (parser->operands.count < (size_t)command->min_operands) {
        return rs_fail(&parser->error, "expected %s", command->operands);
    }
    if (parser->operands.count > (size_t)command->max_operands) {
        return rs_fail(&parser->error, "did not expect '%s'", parser->operands.items[command->max_operands]);
    }
    return true;
}

static int parse_and_run(struct parser *parser, const void *settings)
{
    if (!parse_arguments(parser) || (!parser->wants_help && !check_complete(parser))) {
        return rs_usage_error(parser->command->name, "%s", parser->error.message);
    }
    if (parser->wants_help) {
        return rs_print_command_help(parser->command);
    }
    int count = (int)parser->operands.count;
    RS_VEC_PUSH(&parser->operands, NULL);
    return parser->command->run(settings, (struct rs_operands){parser->operands.items, count});
}

int rs_command_main(const struct rs_command *command, int count, char **arguments)
{
    struct parser parser = {.command = command, .next = arguments, .end = arguments + count};
    void *settings = rs_alloc(command->settings_size, 1);
    gather_options(&parser, settings);
    int status = parse_and_run(&parser, settings);
    RS_VEC_FREE(&parser.options);
    RS_VEC_FREE(&parser.operands);
    free(settings);
    return status;
}
