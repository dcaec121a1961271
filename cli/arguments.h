// A command line, parsed against a command's options. Options are asked for by their key.
#pragma once

#include "cli/command.h"

struct arguments;

// `argv` starts with the command's name, and outlives the result. Call it once:
// getopt_long keeps its place in globals.
MUST_USE struct error *arguments_create(const struct command *command, int argc, char **argv,
                                        struct arguments **arguments);
void arguments_destroy(struct arguments *arguments);
DEFINE_GUARD(struct arguments *, arguments_destroy)

bool arguments_want_help(const struct arguments *arguments);

// The items are followed by a NULL.
struct strings arguments_operands(const struct arguments *arguments);
// NULL if there are not that many.
const char *arguments_operand(const struct arguments *arguments, size_t index);

// If an option is not on the command line, these use its environment variable. An option that the
// command does not have counts as unset.
bool arguments_flag(const struct arguments *arguments, enum option_key key);
// The last value given, or NULL.
const char *arguments_value(const struct arguments *arguments, enum option_key key);
struct strings arguments_values(const struct arguments *arguments, enum option_key key);

// These leave the result alone where the option is unset, so set the default first.
MUST_USE struct error *arguments_count(const struct arguments *arguments, enum option_key key,
                                       uint64_t *count);
MUST_USE struct error *arguments_size(const struct arguments *arguments, enum option_key key,
                                      uint64_t *bytes);
MUST_USE struct error *arguments_time(const struct arguments *arguments, enum option_key key,
                                      uint64_t *nanoseconds);
// The value's place among those that the option's `value` lists: 1 for "ret" in "auto|ret".
MUST_USE struct error *arguments_choice(const struct arguments *arguments, enum option_key key,
                                        int *index);
