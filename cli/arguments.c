#include "cli/arguments.h"

#include <getopt.h>
#include <strings.h>

#include "base/buf.h"
#include "base/text.h"
#include "base/units.h"

struct given {
    const struct option_spec *spec;
    VEC(const char *) values;
    bool from_variable;
};

struct arguments {
    const struct command *command;
    VEC(struct given) options;
    VEC(const char *) operands;
    bool help;
};

// What getopt_long returns, besides an option's letter.
enum {
    GETOPT_END = -1,
    GETOPT_OPERAND = 1,
    GETOPT_UNKNOWN = '?', // or it was given a value that it does not take
    GETOPT_NO_VALUE = ':',
    GETOPT_LONG = 256,
};

struct getopt_tables {
    struct buf letters;
    VEC(struct option) names;
};

static void getopt_tables_init(const struct arguments *arguments, struct getopt_tables *tables) {
    *tables = (struct getopt_tables){0};
    // "+" stops at the first operand, "-" returns each in its turn, and ":" prints no message.
    buf_add_text(&tables->letters, arguments->command->operands_end_options ? "+:" : "-:");
    VEC_FOREACH (given, &arguments->options) {
        const struct option_spec *spec = given->spec;
        int has_arg = spec->value ? required_argument : no_argument;
        VEC_PUSH(&tables->names, (struct option){spec->name, has_arg, NULL, GETOPT_LONG});
        if (spec->letter)
            buf_printf(&tables->letters, "%c%s", spec->letter, spec->value ? ":" : "");
    }
    VEC_PUSH(&tables->names, (struct option){0});
}

static void getopt_tables_deinit(struct getopt_tables *tables) {
    buf_deinit(&tables->letters);
    vec_deinit(&tables->names);
}

// `name` may be followed by "=VALUE". Only a whole name is taken, though getopt_long would take an
// abbreviation: a script that used one would break as soon as a similar option was added.
static struct error *find_name(const struct arguments *arguments, const char *name,
                               struct given **found) {
    int length = (int)strcspn(name, "=");
    VEC_FOREACH (given, &arguments->options) {
        if (strncmp(given->spec->name, name, length) == 0 && !given->spec->name[length]) {
            *found = given;
            return NULL;
        }
    }
    return error_create("%s has no option --%.*s", arguments->command->name, length, name);
}

static struct error *find_letter(const struct arguments *arguments, int letter,
                                 struct given **found) {
    VEC_FOREACH (given, &arguments->options) {
        if (given->spec->letter == letter) {
            *found = given;
            return NULL;
        }
    }
    return error_create("%s has no option -%c", arguments->command->name, letter);
}

// `result` is what getopt_long returned for an option in `word`.
static struct error *take_option(struct arguments *arguments, const char *word, int result) {
    bool refused = result == GETOPT_UNKNOWN || result == GETOPT_NO_VALUE;
    struct given *given = NULL;
    struct error *error = word[1] == '-'
                              ? find_name(arguments, word + 2, &given)
                              : find_letter(arguments, refused ? optopt : result, &given);
    if (!given)
        return error;
    const struct option_spec *spec = given->spec;
    if (refused)
        return spec->value ? error_create("--%s needs a value: %s", spec->name, spec->value)
                           : error_create("--%s takes no value", spec->name);
    VEC_PUSH(&given->values, spec->value ? optarg : "1");
    return NULL;
}

static struct error *parse_words(struct arguments *arguments, int argc, char **argv) {
    AUTO(getopt_tables_deinit) struct getopt_tables tables;
    getopt_tables_init(arguments, &tables);
    for (;;) {
        const char *word = argv[optind];
        int result = getopt_long(argc, argv, buf_text(&tables.letters), tables.names.items, NULL);
        if (result == GETOPT_END)
            break;
        if (result == GETOPT_OPERAND)
            VEC_PUSH(&arguments->operands, word);
        else if (text_equal(word, "--help") || text_equal(word, "-h"))
            arguments->help = true;
        else
            TRY(take_option(arguments, word, result));
    }
    for (int i = optind; i < argc; i++)
        VEC_PUSH(&arguments->operands, argv[i]);
    return NULL;
}

static struct error *misuse(const struct arguments *arguments, struct error *error) {
    return error_hint(error, "`tracer %s --help` shows how to use it", arguments->command->name);
}

static struct error *check_operands(const struct arguments *arguments) {
    const struct command *command = arguments->command;
    if (arguments->operands.count < command->min_operands)
        return error_create("usage: tracer %s %s", command->name, command->operands);
    if (arguments->operands.count > command->max_operands)
        return error_create("%s does not expect '%s'", command->name,
                            arguments->operands.items[command->max_operands]);
    return NULL;
}

static bool means_off(const char *value) {
    return text_equal(value, "0") || strcasecmp(value, "false") == 0 ||
           strcasecmp(value, "no") == 0 || strcasecmp(value, "off") == 0;
}

static void read_variables(struct arguments *arguments) {
    VEC_FOREACH (given, &arguments->options) {
        const char *value = given->spec->variable ? getenv(given->spec->variable) : NULL;
        if (given->values.count || !value || !*value || (!given->spec->value && means_off(value)))
            continue;
        VEC_PUSH(&given->values, value);
        given->from_variable = true;
    }
}

struct error *arguments_create(const struct command *command, int argc, char **argv,
                               struct arguments **arguments) {
    AUTO(arguments_destroyp) struct arguments *parsed = NEW(struct arguments);
    parsed->command = command;
    for (const struct option_group *const *group = command->groups; group && *group; group++)
        for (const struct option_spec *spec = (*group)->options; spec->name; spec++)
            VEC_PUSH(&parsed->options, (struct given){.spec = spec});

    TRY(misuse(parsed, parse_words(parsed, argc, argv)));
    if (!parsed->help)
        TRY(misuse(parsed, check_operands(parsed)));
    read_variables(parsed);
    VEC_PUSH(&parsed->operands, NULL);
    parsed->operands.count--;
    *arguments = TAKE(parsed);
    return NULL;
}

void arguments_destroy(struct arguments *arguments) {
    if (!arguments)
        return;
    VEC_FOREACH (given, &arguments->options)
        vec_deinit(&given->values);
    vec_deinit(&arguments->options);
    vec_deinit(&arguments->operands);
    free(arguments);
}

bool arguments_want_help(const struct arguments *arguments) {
    return arguments->help;
}

struct strings arguments_operands(const struct arguments *arguments) {
    return (struct strings){arguments->operands.items, arguments->operands.count};
}

const char *arguments_operand(const struct arguments *arguments, size_t index) {
    return index < arguments->operands.count ? arguments->operands.items[index] : NULL;
}

// Returns the option's entry, or NULL if the option is not set.
static const struct given *find_set(const struct arguments *arguments, enum option_key key) {
    VEC_FOREACH (given, &arguments->options)
        if (given->spec->key == key && given->values.count)
            return given;
    return NULL;
}

bool arguments_flag(const struct arguments *arguments, enum option_key key) {
    return find_set(arguments, key);
}

const char *arguments_value(const struct arguments *arguments, enum option_key key) {
    const struct given *given = find_set(arguments, key);
    return given ? VEC_LAST(&given->values) : NULL;
}

struct strings arguments_values(const struct arguments *arguments, enum option_key key) {
    const struct given *given = find_set(arguments, key);
    return given ? (struct strings){given->values.items, given->values.count} : (struct strings){0};
}

static struct error *blame(const struct given *given, struct error *error) {
    if (given->from_variable)
        return error_wrap(error, "%s", given->spec->variable);
    return error_wrap(error, "--%s", given->spec->name);
}

static struct error *parse_with(const struct arguments *arguments, enum option_key key,
                                struct error *(*parse)(const char *, uint64_t *), uint64_t *value) {
    const struct given *given = find_set(arguments, key);
    return given ? blame(given, parse(VEC_LAST(&given->values), value)) : NULL;
}

struct error *arguments_count(const struct arguments *arguments, enum option_key key,
                              uint64_t *count) {
    return parse_with(arguments, key, parse_count, count);
}

struct error *arguments_size(const struct arguments *arguments, enum option_key key,
                             uint64_t *bytes) {
    return parse_with(arguments, key, parse_size, bytes);
}

struct error *arguments_time(const struct arguments *arguments, enum option_key key,
                             uint64_t *nanoseconds) {
    return parse_with(arguments, key, parse_time, nanoseconds);
}

struct error *arguments_choice(const struct arguments *arguments, enum option_key key, int *index) {
    const struct given *given = find_set(arguments, key);
    if (!given)
        return NULL;
    const char *value = VEC_LAST(&given->values), *choice = given->spec->value;
    for (int at = 0; *choice; at++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(value) && memcmp(choice, value, length) == 0) {
            *index = at;
            return NULL;
        }
        choice += length + (choice[length] != '\0');
    }
    return blame(given, error_create("'%s' is not one of %s", value, given->spec->value));
}
