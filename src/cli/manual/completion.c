/* Completion scripts for bash and zsh. */
#include "cli/help.h"
#include "cli/manual/manual.h"
#include "cli/manual/options.h"

static void put_choices(struct rs_out *out, const struct rs_option *option)
{
    for (const char *const *choice = option->choices; choice != NULL && *choice != NULL; choice++) {
        rs_printf(out, "%s%s", choice == option->choices ? "" : " ", *choice);
    }
}

/* Operands that are a choice of words are declared as "one|other". */
static bool has_word_operands(const struct rs_command *command)
{
    return command->operands != NULL && strchr(command->operands, '|') != NULL &&
           strspn(command->operands, "abcdefghijklmnopqrstuvwxyz|") == strlen(command->operands);
}

static void put_operand_words(struct rs_out *out, const struct rs_command *command)
{
    for (const char *at = command->operands; *at != '\0'; at++) {
        rs_put_char(out, (char)(*at == '|' ? ' ' : *at));
    }
}

static void put_bash_value(struct rs_out *out, const struct rs_option *option)
{
    rs_printf(out, "        --%s", option->name);
    if (option->letter != '\0') {
        rs_printf(out, " | -%c", option->letter);
    }
    if (option->type == RS_OPTION_PATH) {
        rs_put(out, ") return ;;\n");
        return;
    }
    rs_put(out, ") _rankscope_offer '");
    put_choices(out, option);
    rs_put(out, "'; return ;;\n");
}

static void put_bash_command(struct rs_out *out, const struct rs_command *command)
{
    rs_option_list options = rs_options_of(command);
    rs_printf(out, "    %s)\n        case $previous in\n", command->name);
    RS_VEC_FOR (option, &options) {
        if (option->type != RS_OPTION_FLAG) {
            put_bash_value(out, option);
        }
    }
    rs_put(out, "        esac\n        options='--help");
    RS_VEC_FOR (option, &options) {
        rs_printf(out, " --%s", option->name);
    }
    rs_put(out, "'\n");
    if (has_word_operands(command)) {
        rs_put(out, "        _rankscope_offer '");
        put_operand_words(out, command);
        rs_put(out, "'\n");
    }
    rs_put(out, "        ;;\n");
    RS_VEC_FREE(&options);
}

void rs_put_bash_completion(struct rs_out *out)
{
    rs_put(out, "# bash completion for rankscope. Where no words are offered, bash offers file names.\n"
                "_rankscope_offer() {\n"
                "    compopt +o default 2>/dev/null\n"
                "    COMPREPLY=($(compgen -W \"$1\" -- \"$current\"))\n"
                "}\n\n"
                "_rankscope() {\n"
                "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} options=\n"
                "    COMPREPLY=()\n"
                "    [[ $current == = ]] && current=\n"
                "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
                "    [[ \" ${COMP_WORDS[*]:1:COMP_CWORD-1} \" == *' -- '* ]] && return\n"
                "    if ((COMP_CWORD == 1)); then\n"
                "        _rankscope_offer '--help --version");
    for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
        rs_printf(out, " %s", (*command)->name);
    }
    rs_put(out, "'\n        return\n    fi\n    case ${COMP_WORDS[1]} in\n");
    for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
        put_bash_command(out, *command);
    }
    rs_put(out, "    esac\n"
                "    [[ $current != -* ]] || _rankscope_offer \"$options\"\n"
                "}\n\n"
                "complete -o default -F _rankscope rankscope\n");
}

/* Inside single quotes, and inside a specification of _arguments. */
static void put_zsh_text(struct rs_out *out, const char *text)
{
    for (; *text != '\0'; text++) {
        if (*text == '\'') {
            rs_put(out, "'\\''");
        } else {
            rs_printf(out, "%s%c", strchr("[]:\\", *text) != NULL ? "\\" : "", *text);
        }
    }
}

static void put_zsh_option(struct rs_out *out, const struct rs_option *option)
{
    bool has_value = option->type != RS_OPTION_FLAG;
    if (option->letter != '\0') {
        rs_printf(out, " \\\n            {-%c%s,--%s%s}'[", option->letter, has_value ? "+" : "", option->name,
                  has_value ? "=" : "");
    } else {
        rs_printf(out, " \\\n            '--%s%s[", option->name, has_value ? "=" : "");
    }
    put_zsh_text(out, option->help);
    rs_put_char(out, ']');
    if (has_value) {
        rs_put_char(out, ':');
        put_zsh_text(out, option->value_name != NULL ? option->value_name : "value");
        rs_put(out, option->type == RS_OPTION_PATH ? ":_files" : ":");
    }
    if (option->choices != NULL) {
        rs_put_char(out, '(');
        put_choices(out, option);
        rs_put_char(out, ')');
    }
    rs_put_char(out, '\'');
}

static void put_zsh_command(struct rs_out *out, const struct rs_command *command)
{
    rs_option_list options = rs_options_of(command);
    rs_printf(out, "    %s)\n        _arguments -S '--help[describe this command]'", command->name);
    RS_VEC_FOR (option, &options) {
        put_zsh_option(out, option);
    }
    if (command->operands_end_options) {
        rs_put(out, " '*:::command:_normal'");
    } else if (has_word_operands(command)) {
        rs_put(out, " ':word:(");
        put_operand_words(out, command);
        rs_put(out, ")'");
    } else if (command->max_operands > 0) {
        rs_put(out, " '*:path:_files'");
    }
    rs_put(out, "\n        ;;\n");
    RS_VEC_FREE(&options);
}

void rs_put_zsh_completion(struct rs_out *out)
{
    rs_put(out, "#compdef rankscope\n\n_rankscope() {\n    local -a subcommands=(\n");
    for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
        rs_printf(out, "        '%s:", (*command)->name);
        put_zsh_text(out, (*command)->summary);
        rs_put(out, "'\n");
    }
    rs_put(out, "    )\n"
                "    if ((CURRENT == 2)); then\n"
                "        _describe command subcommands\n"
                "        return\n"
                "    fi\n"
                "    shift words\n"
                "    ((CURRENT--))\n"
                "    case $words[1] in\n");
    for (const struct rs_command *const *command = rs_commands; *command != NULL; command++) {
        put_zsh_command(out, *command);
    }
    rs_put(out, "    esac\n}\n\n"
                "# Loaded from $fpath, this file is the function's body; sourced, it has to register itself.\n"
                "if [[ $funcstack[1] == _rankscope ]]; then\n"
                "    _rankscope \"$@\"\n"
                "else\n"
                "    compdef _rankscope rankscope\n"
                "fi\n");
}
