#include "cli/help.h"

enum {
    WIDTH = 100,
    HELP_COLUMN = 32,
};

void help_add_wrapped(struct buf *out, const char *text, size_t column, size_t indent) {
    for (bool line_start = true; *text;) {
        size_t length = strcspn(text, " \n");
        if (!line_start && column + 1 + length > WIDTH) {
            buf_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (!line_start) {
            buf_add_char(out, ' ');
            column++;
        }
        buf_add(out, text, length);
        column += length;
        text += length;
        line_start = *text == '\n';
        if (line_start) {
            buf_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        text += *text != '\0';
    }
    buf_add_char(out, '\n');
}

static void add_option(struct buf *out, const struct option_spec *option) {
    size_t start = out->length;
    if (option->letter)
        buf_printf(out, "  -%c, --%s", option->letter, option->name);
    else
        buf_printf(out, "      --%s", option->name);
    if (option->value)
        buf_printf(out, " %s", option->value);
    if (out->length - start + 2 > HELP_COLUMN) {
        buf_add_char(out, '\n');
        start = out->length;
    }
    buf_printf(out, "%*s", (int)(HELP_COLUMN - (out->length - start)), "");
    AUTO_FREE char *help = option->variable ? str_format("%s [%s]", option->help, option->variable)
                                            : str_copy(option->help);
    help_add_wrapped(out, help, HELP_COLUMN, HELP_COLUMN);
}

void help_add_overview(struct buf *out) {
    buf_add_text(out, "usage: tracer COMMAND [OPTIONS]\n\n"
                      "Records the function calls of unmodified Linux programs, with their "
                      "arguments and results.\n\nCommands:\n");
    size_t count;
    const struct command *const *commands = commands_all(&count);
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "  %-13s%s\n", commands[i]->name, commands[i]->summary);
    buf_add_text(out, "\nExamples:\n"
                      "  sudo tracer run -- ./app\n"
                      "  sudo tracer attach --pid 4242 -f 'handle_*' --duration 10s\n"
                      "  tracer report\n\n"
                      "`tracer COMMAND --help` gives a command's options, `tracer --version` the "
                      "version.\n");
}

void help_add_command(struct buf *out, const struct command *command) {
    buf_printf(out, "usage: tracer %s %s\n\n", command->name, command->operands);
    help_add_wrapped(out, command->description ? command->description : command->summary, 0, 0);
    for (const struct option_group *const *group = command->groups; group && *group; group++) {
        buf_printf(out, "\n%s:\n", (*group)->title);
        for (const struct option_spec *option = (*group)->options; option->name; option++)
            add_option(out, option);
    }
    buf_add_text(out, "\nExamples:\n");
    for (const char *line = command->examples; *line;) {
        size_t length = strcspn(line, "\n");
        buf_printf(out, "  %.*s\n", (int)length, line);
        line += length + (line[length] != '\0');
    }
}
