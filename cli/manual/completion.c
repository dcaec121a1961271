// Each shell's script is a fixed part, which knows how to complete each kind of value, and tables.
#include <ctype.h>

#include "base/embed.h"
#include "base/text.h"
#include "cli/manual/manual.h"

EMBED(bash_script, "cli/manual/complete.bash");
EMBED(zsh_script, "cli/manual/complete.zsh");

// Adds the kinds of value that a usage such as "[RUN] status|pause" or "FILE" stands for, each
// after a space. A lower-case word among alternatives stands for itself, and is given as "=word".
static void add_kinds(struct buf *out, const char *usage) {
    static const struct {
        const char *word, *kind;
    } kinds[] = {{"FILE", "file"}, {"DIR", "directory"},   {"PID", "pid"},
                 {"RUN", "run"},   {"COMMAND", "command"}, {"USER", "user"}};
    AUTO_FREE char *copy = str_copy(usage);
    char *rest;
    bool after_option = false;
    for (char *word = strtok_r(copy, " |[]()", &rest); word;
         word = strtok_r(NULL, " |[]()", &rest)) {
        bool is_option_value = after_option;
        after_option = word[0] == '-' && word[1] == '-' && word[2];
        if (islower(word[0]))
            buf_printf(out, " =%s", word);
        for (size_t i = 0; !is_option_value && i < ARRAY_SIZE(kinds); i++)
            if (text_starts_with(word, kinds[i].word))
                buf_printf(out, " %s", kinds[i].kind);
    }
}

static void add_value_kinds(struct buf *out, const struct option_spec *option) {
    buf_add_text(out, "value");
    add_kinds(out, option->key == OPT_USER ? "USER" : option->value);
}

typedef void option_writer(struct buf *out, const struct option_spec *option, const char *flag);

// A function for the shell that sets `operands` and `flags` for the command that it is given.
static void add_tables(struct buf *out, option_writer *add_flag) {
    size_t count;
    const struct command *const *commands = commands_all(&count);
    buf_add_text(out, "\n_tracer_describe() {\n    case $1 in\n");
    for (size_t i = 0; i < count; i++) {
        buf_printf(out, "    %s)\n        operands='", commands[i]->name);
        add_kinds(out, commands[i]->operands);
        buf_add_text(out, "'\n        flags=(\n");
        for (const struct option_group *const *group = commands[i]->groups; group && *group;
             group++) {
            for (const struct option_spec *option = (*group)->options; option->name; option++) {
                AUTO_FREE char *flag = str_format("--%s", option->name);
                add_flag(out, option, flag);
                if (option->letter)
                    add_flag(out, option, (char[]){'-', option->letter, '\0'});
            }
        }
        add_flag(out, &(struct option_spec){.name = "help", .help = "show the options"}, "--help");
        buf_add_text(out, "        ) ;;\n");
    }
    buf_add_text(out, "    *) return 1 ;;\n    esac\n}\n\n");
}

static void add_bash_flag(struct buf *out, const struct option_spec *option, const char *flag) {
    buf_printf(out, "            [%s]='", flag);
    if (option->value)
        add_value_kinds(out, option);
    buf_add_text(out, "'\n");
}

void write_bash(struct buf *out) {
    size_t count;
    const struct command *const *commands = commands_all(&count);
    buf_add_text(out, "# Completion of tracer for bash.\n\n_tracer_commands='");
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%s", i ? " " : "", commands[i]->name);
    buf_add_text(out, "'\n");
    add_tables(out, add_bash_flag);
    buf_add_text(out, bash_script);
}

// For the inside of single quotes, in a specification for _arguments.
static void add_zsh_text(struct buf *out, const char *text) {
    for (; *text; text++) {
        if (strchr("[]:\\", *text))
            buf_add_char(out, '\\');
        buf_add(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    }
}

static void add_zsh_flag(struct buf *out, const struct option_spec *option, const char *flag) {
    const char *joint = flag[1] == '-' ? "=" : "+";
    buf_printf(out, "            '%s%s%s[", option->value ? "*" : "", flag,
               option->value ? joint : "");
    add_zsh_text(out, option->help);
    buf_add_char(out, ']');
    if (option->value) {
        buf_add_char(out, ':');
        add_zsh_text(out, option->value);
        buf_add_text(out, ":{_tracer_values ");
        AUTO(buf_deinit) struct buf kinds = {0};
        add_value_kinds(&kinds, option);
        buf_printf(out, "\"%s\"}", buf_text(&kinds));
    }
    buf_add_text(out, "'\n");
}

void write_zsh(struct buf *out) {
    size_t count;
    const struct command *const *commands = commands_all(&count);
    buf_add_text(out, "#compdef tracer\n\nlocal -a _tracer_commands=(\n");
    for (size_t i = 0; i < count; i++) {
        buf_printf(out, "    '%s:", commands[i]->name);
        add_zsh_text(out, commands[i]->summary);
        buf_add_text(out, "'\n");
    }
    buf_add_text(out, ")\n");
    add_tables(out, add_zsh_flag);
    buf_add_text(out, zsh_script);
}
