#include "cli/arguments.h"

#include <strings.h>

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

// The words that are still to be parsed.
struct words {
    char **next, **end;
};

static struct given *find_named(const struct arguments *arguments, const char *name,
                                size_t length) {
    VEC_FOREACH (given, &arguments->options)
        if (strlen(given->spec->name) == length && memcmp(given->spec->name, name, length) == 0)
            return given;
    return NULL;
}

static struct given *find_letter(const struct arguments *arguments, char letter) {
    VEC_FOREACH (given, &arguments->options)
        if (given->spec->letter == letter)
            return given;
    return NULL;
}

static struct error *misuse(const struct arguments *arguments, struct error *error) {
    return error_hint(error, "`tracer %s --help` shows how to use it", arguments->command->name);
}

// `attached` is the value that came in the option's own word, or NULL.
static struct error *take_option(struct given *given, const char *attached, struct words *words) {
    const struct option_spec *spec = given->spec;
    if (!spec->value && attached)
        return error_create("--%s takes no value", spec->name);
    if (spec->value && !attached && words->next == words->end)
        return error_create("--%s needs a value: %s", spec->name, spec->value);
    VEC_PUSH(&given->values, !spec->value ? "1" : attached ? attached : *words->next++);
    return NULL;
}

static struct error *parse_long(struct arguments *arguments, const char *name,
                                struct words *words) {
    size_t length = strcspn(name, "=");
    struct given *given = find_named(arguments, name, length);
    if (!given)
        return error_create("%s has no option --%.*s", arguments->command->name, (int)length, name);
    return take_option(given, name[length] ? name + length + 1 : NULL, words);
}

static struct error *parse_letters(struct arguments *arguments, const char *letters,
                                   struct words *words) {
    for (; *letters; letters++) {
        struct given *given = find_letter(arguments, *letters);
        if (!given)
            return error_create("%s has no option -%c", arguments->command->name, *letters);
        if (given->spec->value)
            return take_option(given, letters[1] ? letters + 1 : NULL, words);
        TRY(take_option(given, NULL, words));
    }
    return NULL;
}

static struct error *parse_words(struct arguments *arguments, struct words words) {
    bool options_ended = false;
    while (words.next != words.end) {
        const char *word = *words.next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            VEC_PUSH(&arguments->operands, word);
            options_ended |= arguments->command->operands_end_options;
        } else if (text_equal(word, "--")) {
            options_ended = true;
        } else if (text_equal(word, "--help") || text_equal(word, "-h")) {
            arguments->help = true;
        } else if (word[1] == '-') {
            TRY(parse_long(arguments, word + 2, &words));
        } else {
            TRY(parse_letters(arguments, word + 1, &words));
        }
    }
    return NULL;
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

    TRY(misuse(parsed, parse_words(parsed, (struct words){argv, argv + argc})));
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

// The option, if it is set.
static const struct given *find_set(const struct arguments *arguments, const char *name) {
    const struct given *given = find_named(arguments, name, strlen(name));
    return given && given->values.count ? given : NULL;
}

bool arguments_flag(const struct arguments *arguments, const char *name) {
    return find_set(arguments, name);
}

const char *arguments_value(const struct arguments *arguments, const char *name) {
    const struct given *given = find_set(arguments, name);
    return given ? VEC_LAST(&given->values) : NULL;
}

struct strings arguments_values(const struct arguments *arguments, const char *name) {
    const struct given *given = find_set(arguments, name);
    return given ? (struct strings){given->values.items, given->values.count} : (struct strings){0};
}

static struct error *blame(const struct given *given, struct error *error) {
    if (given->from_variable)
        return error_wrap(error, "%s", given->spec->variable);
    return error_wrap(error, "--%s", given->spec->name);
}

static struct error *parse_with(const struct arguments *arguments, const char *name,
                                struct error *(*parse)(const char *, uint64_t *), uint64_t *value) {
    const struct given *given = find_set(arguments, name);
    return given ? blame(given, parse(VEC_LAST(&given->values), value)) : NULL;
}

struct error *arguments_count(const struct arguments *arguments, const char *name,
                              uint64_t *count) {
    return parse_with(arguments, name, parse_count, count);
}

struct error *arguments_size(const struct arguments *arguments, const char *name, uint64_t *bytes) {
    return parse_with(arguments, name, parse_size, bytes);
}

struct error *arguments_time(const struct arguments *arguments, const char *name,
                             uint64_t *nanoseconds) {
    return parse_with(arguments, name, parse_time, nanoseconds);
}

struct error *arguments_choice(const struct arguments *arguments, const char *name, int *index) {
    const struct given *given = find_set(arguments, name);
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
