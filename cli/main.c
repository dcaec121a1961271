#include "base/json.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/help.h"

static void print_json_error(const struct error *error) {
    AUTO(buf_deinit) struct buf json = {0};
    buf_add_text(&json, "{\"ok\":false");
    json_put_string(&json, "error", error_message(error));
    buf_add_text(&json, "}\n");
    error_destroy(console_print(buf_slice(&json)));
}

static struct error *print_help(const struct command *command) {
    AUTO(buf_deinit) struct buf text = {0};
    if (command)
        help_add_command(&text, command);
    else
        help_add_overview(&text);
    return console_print(buf_slice(&text));
}

static struct error *run_command(const struct command *command, int argc, char **argv,
                                 int *status) {
    AUTO(arguments_destroyp) struct arguments *arguments = NULL;
    struct error *error = arguments_create(command, argc, argv, &arguments);
    if (!error)
        error =
            arguments_want_help(arguments) ? print_help(command) : command->run(arguments, status);
    if (error && (command->json_errors || (arguments && arguments_flag(arguments, OPT_JSON))))
        print_json_error(error);
    return error;
}

// What `tracer` does when its first word names no command.
static struct error *run_without_command(int argc, char **argv, int *status) {
    if (argc < 2) {
        *status = EXIT_ERROR;
        return print_help(NULL);
    }
    if (text_equal(argv[1], "--version"))
        return console_print(slice_of("tracer " TRACER_VERSION "\n"));
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help"))
        return print_help(argc > 2 ? command_find(argv[2]) : NULL);
    return error_hint(error_create("there is no command '%s'", argv[1]),
                      "`tracer --help` lists them");
}

int main(int argc, char **argv) {
    const struct command *command = argc > 1 ? command_find(argv[1]) : NULL;
    int status = 0;
    AUTO(error_destroyp) struct error *error = NULL;
    error = command ? run_command(command, argc - 1, argv + 1, &status)
                    : run_without_command(argc, argv, &status);
    if (!error)
        return status;
    console_say(error_message(error));
    if (status)
        return status;
    return command && command->error_status ? command->error_status : EXIT_ERROR;
}
