/* rankscope(1), in roff. */
#include "cli/help.h"
#include "cli/manual/manual.h"
#include "cli/manual/options.h"
#include "format/settings.h"

static void put_escaped(struct rs_out *out, const char *text)
{
    static const char *const escapes[] = {
        ['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['`'] = "\\(ga", ['"'] = "\\(dq", ['~'] = "\\(ti",
    };
    for (const char *at = text; *at != '\0'; at++) {
        unsigned char character = (unsigned char)*at;
        if (character == '.' && (at == text || at[-1] == '\n')) {
            rs_put(out, "\\&.");
        } else if (character == '\n') {
            size_t breaks = strspn(at, "\n");
            rs_put(out, breaks > 1 ? "\n.PP\n" : "\n.br\n");
            at += breaks - 1;
        } else if (character < RS_COUNT_OF(escapes) && escapes[character] != NULL) {
            rs_put(out, escapes[character]);
        } else {
            rs_put_char(out, *at);
        }
    }
}

static void put_between(struct rs_out *out, const char *before, const char *text, const char *after)
{
    rs_put(out, before);
    put_escaped(out, text);
    rs_put(out, after);
}

static void put_option(struct rs_out *out, const struct rs_option *option, const char *dashes)
{
    rs_put(out, ".TP\n");
    if (option->letter != '\0') {
        rs_printf(out, "\\fB\\-%c\\fR, ", option->letter);
    }
    put_between(out, "\\fB", dashes, "");
    put_between(out, "", option->name, "\\fR");
    if (option->value_name != NULL) {
        put_between(out, " \\fI", option->value_name, "\\fR");
    }
    struct rs_out meaning = {0};
    rs_put_option_meaning(&meaning, option);
    put_between(out, "\n", rs_out_text(&meaning), "\n");
    rs_out_free(&meaning);
}

static void put_command(struct rs_out *out, const struct rs_command *command)
{
    rs_option_list options = rs_options_of(command);
    put_between(out, ".SS rankscope ", command->name, " \\fR[\\fIOPTION\\fR]...");
    put_between(out, " \\fI", command->operands != NULL ? command->operands : "", "\\fR\n");
    put_between(out, "", command->description, "\n");
    RS_VEC_FOR (option, &options) {
        put_option(out, option, "--");
    }
    for (int i = 0; i < RS_MAX_EXAMPLES && command->examples[i].command != NULL; i++) {
        rs_put(out, i == 0 ? ".PP\nExamples:\n" : "");
        put_between(out, ".TP\n\\fB", command->examples[i].command, "\\fR\n");
        put_between(out, "", command->examples[i].purpose, "\n");
    }
    RS_VEC_FREE(&options);
}

static void put_summary(struct rs_out *out, const struct rs_command *command)
{
    put_between(out, ".TP 12\n\\fB", command->name, "\\fR\n");
    put_between(out, "", command->summary, "\n");
}

void rs_put_man_page(struct rs_out *out)
{
    rs_put(out, ".TH RANKSCOPE 1 \"\" \"rankscope " RS_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
                ".SH NAME\nrankscope \\- say which rank made a GPU job slow, hang or die, or that none did\n"
                ".SH SYNOPSIS\n\\fBrankscope\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR]... [\\fIPATH\\fR]...\n"
                ".SH DESCRIPTION\n"
                "A plugin inside every rank records each NCCL or RCCL collective, and the commands read the traces.\n"
                "\\fIPATH\\fR is a file, a folder, or \\- for standard input; its format is found from its content.\n"
                ".PP\n.PD 0\n");
    rs_put_by_topic(out, put_summary);
    rs_put(out, ".PD\n.SH COMMANDS\n");
    rs_put_by_topic(out, put_command);
    rs_put(out, ".SH ENVIRONMENT\nThe plugin reads these inside the job.\n");
    put_between(out, ".TP\n\\fBNCCL_PROFILER_PLUGIN\\fR\nset to ", RS_PLUGIN_FILE, ", it switches tracing on\n");
    for (const struct rs_option *option = rs_setting_options; option->name != NULL; option++) {
        put_option(out, option, "");
    }
    rs_put(out, ".SH EXIT STATUS\n"
                "0 for success, 1 for failure and 2 for wrong usage, besides those that a command describes.\n"
                ".SH SEE ALSO\nThe manual, in \\fIshare/doc/rankscope\\fR under the installation's prefix.\n");
}
