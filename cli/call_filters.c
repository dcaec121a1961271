#include "cli/call_filters.h"

#include "base/text.h"
#include "values/expressions/condition.h"

enum {
    DEFAULT_LAST_SIZE = 256 << 20,
    SMALLEST_LAST_SIZE = 1 << 20,
};

const struct option_group keep_options = {
    "Keeping only some calls",
    (const struct option_spec[]){
        {OPT_SLOWER_THAN, "slower-than", 0, "TIME",
         "keep a call if it took this long, failed or is still open, with its callers; the rest "
         "are only counted and timed",
         NULL},
        {OPT_LAST, "last", 0, "TIME",
         "a flight recorder: hold only the last TIME, in memory, and write it on a failure, on a "
         "--hang-after, on `tracer ctl dump` and at the end",
         NULL},
        {OPT_LAST_SIZE, "last-size", 0, "SIZE",
         "the memory that --last may use; past it the window is shorter. Default 256m", NULL},
        {0},
    },
};

struct error *keep_options_from_arguments(const struct arguments *arguments,
                                          struct keep_options *options) {
    *options = (struct keep_options){.last_size = DEFAULT_LAST_SIZE};
    TRY(arguments_time(arguments, OPT_SLOWER_THAN, &options->slower_than));
    TRY(arguments_time(arguments, OPT_LAST, &options->last));
    TRY(arguments_size(arguments, OPT_LAST_SIZE, &options->last_size));
    if (arguments_flag(arguments, OPT_SLOWER_THAN) && !options->slower_than)
        return error_create("--slower-than must be more than 0");
    if (arguments_flag(arguments, OPT_LAST) && !options->last)
        return error_create("--last must be more than 0");
    if (arguments_flag(arguments, OPT_LAST_SIZE) && !options->last)
        return error_create("--last-size needs --last TIME");
    if (options->last_size < SMALLEST_LAST_SIZE)
        return error_create("--last-size must be 1m or more");
    return NULL;
}

static const struct call_filter {
    const char *name;
    enum option_key key;
    bool repeatable; // otherwise only its last value counts
} call_filters[] = {
    {"where", OPT_WHERE, true},
    {"under", OPT_UNDER, true},
    {"slower-than", OPT_SLOWER_THAN, false},
    {"last", OPT_LAST, false},
};

static void add_shell_word(struct buf *out, const char *word) {
    bool plain = *word;
    for (const char *c = word; *c; c++)
        plain &= text_is_word_character(*c) || strchr(".:/-", *c);
    if (plain) {
        buf_add_text(out, word);
        return;
    }
    buf_add_char(out, '\'');
    for (const char *c = word; *c; c++) {
        if (*c == '\'')
            buf_add_text(out, "'\\'");
        buf_add_char(out, *c);
    }
    buf_add_char(out, '\'');
}

void call_filters_describe(const struct arguments *arguments, struct names *texts) {
    for (size_t i = 0; i < ARRAY_SIZE(call_filters); i++) {
        const struct call_filter *filter = &call_filters[i];
        struct strings values = arguments_values(arguments, filter->key);
        for (size_t j = filter->repeatable || !values.count ? 0 : values.count - 1;
             j < values.count; j++) {
            struct buf text = {0};
            buf_printf(&text, "--%s ", filter->name);
            AUTO_FREE char *condition =
                filter->key == OPT_WHERE
                    ? condition_text_for_record(values.items[j],
                                                arguments_values(arguments, OPT_REDACT))
                    : NULL;
            add_shell_word(&text, condition ?: values.items[j]);
            VEC_PUSH(&texts->list, buf_take(&text));
        }
    }
}
