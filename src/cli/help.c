#include "cli/help.h"

#include "cli/terminal.h"

#define HELP_COLUMNS 80
#define OPTION_COLUMNS 26

static const char *const topic_titles[RS_TOPICS] = {
    [RS_TOPIC_DIAGNOSE] = "Find the cause",   [RS_TOPIC_TRACE] = "Trace a job",
    [RS_TOPIC_CONVERT] = "Convert and share", [RS_TOPIC_FOLLOW] = "Follow a running job",
    [RS_TOPIC_FLEET] = "Watch a fleet",       [RS_TOPIC_SET_UP] = "Set up",
};

/* Continues a line that is `indent` columns long, and ends it. */
static void put_wrapped(struct rs_out *out, const char *text, int indent)
{
    size_t column = indent;
    while (*text != '\0') {
        size_t word = strcspn(text, " \n");
        bool line_has_words = column > (size_t)indent;
        if (*text == '\n' || (line_has_words && column + 1 + word > HELP_COLUMNS)) {
            rs_printf(out, "\n%*s", indent, "");
            column = indent;
        } else if (line_has_words) {
            rs_put_char(out, ' ');
            column++;
        }
        rs_put_bytes(out, text, word);
        column += word;
        text += *text == '\n' ? 1 : word + strspn(text + word, " ");
    }
    rs_put_char(out, '\n');
}

static void put_summaries(struct rs_out *out, enum rs_topic topic, bool leading)
{
    for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
        if ((*command)->topic == topic && (*command)->leads_topic == leading) {
            rs_printf(out, "  %-11s %s\n", (*command)->name, (*command)->summary);
        }
    }
}

void rs_put_overview(struct rs_out *out)
{
    rs_put(out, "rankscope says which rank made a GPU job slow, hang or die, or that none did.\n\n"
                "Usage: rankscope COMMAND [OPTION]... [PATH]...\n"
                "       rankscope --version\n");
    for (int topic = 0; topic < RS_TOPICS; topic++) {
        rs_printf(out, "\n%s:\n", topic_titles[topic]);
        put_summaries(out, topic, true);
        put_summaries(out, topic, false);
    }
    rs_put(out, "\nExamples:\n"
                "  rankscope run -o trace -- torchrun --nproc-per-node 8 train.py\n"
                "  rankscope why trace\n"
                "  rankscope why slurm-4711.out\n"
                "  rankscope demo\n\n"
                "'rankscope COMMAND --help' describes a command.\n");
}

void rs_put_option_meaning(struct rs_out *out, const struct rs_option *option)
{
    rs_put(out, option->help);
    for (const char *const *choice = option->choices; choice != NULL && *choice != NULL; choice++) {
        rs_printf(out, "%s %s", choice == option->choices ? ":" : ",", *choice);
    }
    if (option->fallback != NULL) {
        rs_printf(out, " (default %s)", option->fallback);
    }
}

static void put_option(struct rs_out *out, const struct rs_option *option)
{
    struct rs_out text = {0};
    if (option->letter != '\0') {
        rs_printf(&text, "-%c, ", option->letter);
    }
    rs_printf(&text, "--%s", option->name);
    if (option->value_name != NULL) {
        rs_printf(&text, " %s", option->value_name);
    }
    int padding = OPTION_COLUMNS - 2 - (int)text.length;
    rs_printf(out, "  %s%s%*s", rs_out_text(&text), padding > 0 ? "" : "\n", padding > 0 ? padding : OPTION_COLUMNS,
              "");
    text.length = 0;
    rs_put_option_meaning(&text, option);
    put_wrapped(out, rs_out_text(&text), OPTION_COLUMNS);
    rs_out_free(&text);
}

int rs_print_command_help(const struct rs_command *command)
{
    struct rs_out out = rs_stdout();
    rs_printf(&out, "Usage: rankscope %s [OPTION]...", command->name);
    if (command->operands != NULL) {
        rs_printf(&out, " %s", command->operands);
    }
    rs_put(&out, "\n\n");
    put_wrapped(&out, command->description, 0);
    RS_FOR_OPTION_GROUPS(group, command)
    {
        rs_put(&out, group == command->groups ? "\nOptions:\n" : "");
        for (const struct rs_option *option = group->options; option->name != NULL; option++) {
            put_option(&out, option);
        }
    }
    for (int i = 0; i < RS_MAX_EXAMPLES && command->examples[i].command != NULL; i++) {
        rs_put(&out, i == 0 ? "\nExamples:\n" : "");
        rs_printf(&out, "  %s\n      %s\n", command->examples[i].command, command->examples[i].purpose);
    }
    return rs_finish(&out, RS_EXIT_OK);
}
