#include "cli/call_filters.h"

#include "base/text.h"

static const struct call_filter {
    enum option_key key;
    const char *name;
    bool repeatable; // otherwise only its last value counts
} call_filters[] = {
    {OPT_SLOWER_THAN, "slower-than", false},
    {OPT_LAST, "last", false},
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
            add_shell_word(&text, values.items[j]);
            VEC_PUSH(&texts->list, buf_take(&text));
        }
    }
}
