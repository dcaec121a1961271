// A subcommand, described as data: parsing, help, the manual page and completion all read this.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"
#include "cli/option_keys.h"

enum {
    EXIT_DIFFERENT = 1,
    EXIT_ERROR = 2,
};

struct option_spec {
    enum option_key key;
    const char *name;  // without the dashes
    char letter;       // the short form, or 0
    const char *value; // what help calls its value ("FILE", "auto|ret"); NULL for a switch
    const char *help;
    const char *variable; // the environment variable that stands in for it, or NULL
};

struct option_group {
    const char *title;
    const struct option_spec *options; // ends with {0}
};

struct arguments;

struct command {
    const char *name;
    int order;                                // its place in the list of commands
    const char *operands;                     // what follows the name in the usage line
    const char *summary;                      // one line, lower case, no full stop
    const char *description;                  // paragraphs, or NULL
    const char *examples;                     // lines; those that start with # are comments
    const struct option_group *const *groups; // ends with NULL
    size_t min_operands, max_operands;
    bool operands_end_options; // all that follows the first operand is a command line
    bool json_errors; // as with --json, an error is also printed as {"ok":false,"error":"…"}
    int error_status; // the exit status after an error; 0 means EXIT_ERROR
    // May set `*status`, with or without an error.
    struct error *(*run)(const struct arguments *arguments, int *status);
};

// Adds a command to the program.
#define REGISTER_COMMAND(definition)                                                               \
    static const struct command *const registered_##definition                                     \
        __attribute__((used, section("commands"))) = &(definition)

// Every command, in order.
const struct command *const *commands_all(size_t *count);
// NULL if there is none of that name.
const struct command *command_find(const char *name);
