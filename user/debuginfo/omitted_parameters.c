#include "debuginfo/omitted_parameters.h"

#include "base/text.h"
#include "elf/names.h"
#include "types/type_build.h"

typedef VEC(const char *) text_list;

// Cuts "f(int, std::pair<int, int>) const" into its parameters' types, the last first.
static void split_parameters(char *text, text_list *types) {
    char *end = strrchr(text, ')');
    size_t depth = 0;
    for (char *at = end; at && at-- > text;) {
        if (depth || (*at != '(' && *at != ',')) {
            depth += strchr(")>}", *at) != NULL;
            depth -= depth && strchr("(<{", *at);
            continue;
        }
        const char *type = at + 1 + (at[1] == ' ');
        *end = '\0';
        end = at;
        if (type[0] && !text_equal(type, "..."))
            VEC_PUSH(types, type);
        if (*at == '(')
            return;
    }
}

static bool is_builtin(const char *name) {
    static const char *const words[] = {"int",      "long",    "short",   "char",
                                        "bool",     "float",   "double",  "signed",
                                        "unsigned", "wchar_t", "__int128"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (text_starts_with(name, words[i]) && strchr(" ", name[strlen(words[i])]))
            return true;
    return false;
}

static bool may_be_class(const char *name) {
    return !is_builtin(name) && !strchr("*&)", name[strlen(name) - 1]);
}

// Template arguments are left out, as DWARF and the demangler spell them differently.
static bool is_same_template(const char *a, const char *b) {
    size_t length = strcspn(a, "<[");
    return length == strcspn(b, "<[") && strncmp(a, b, length) == 0;
}

static bool may_stand_for(const struct variable *parameter, const char *name) {
    return !may_be_class(name) || is_same_template(name, parameter->type->own_name ?: "");
}

// Pairs the parameters that DWARF describes with the type names from the symbol, going forwards or
// backwards, and marks the names that are left over.
static bool mark_omitted(const text_list *names, const struct variable *described, size_t count,
                         bool forward, bool *omitted) {
    size_t matched = 0;
    for (size_t step = 0; step < names->count; step++) {
        size_t at = forward ? step : names->count - 1 - step;
        const char *name = names->items[names->count - 1 - at];
        omitted[at] = matched == count ||
                      !may_stand_for(&described[forward ? matched : count - 1 - matched], name);
        if (omitted[at] && !may_be_class(name))
            return false;
        matched += !omitted[at];
    }
    return matched == count;
}

static struct variable create_omitted(struct arena *arena, const char *name) {
    struct type *type = type_create(arena, TYPE_STRUCT, spell_word(arena_string(arena, name)), 0);
    type->language = LANGUAGE_CXX;
    type->incomplete = type->by_reference = true;
    return (struct variable){.type = type};
}

bool restore_omitted_parameters(struct arena *arena, const char *symbol, size_t artificial,
                                variable_list *parameters) {
    AUTO(buf_deinit) struct buf text = {0};
    AUTO(vec_deinit) text_list names = {0};
    if (name_add_with_parameters(&text, symbol) && buf_text(&text))
        split_parameters(text.data, &names);
    size_t count = parameters->count - artificial;
    if (artificial > parameters->count || names.count <= count)
        return true;

    const struct variable *described = count ? &parameters->items[artificial] : NULL;
    AUTO_FREE bool *omitted = mem_zeroed(2, names.count);
    if (!mark_omitted(&names, described, count, true, omitted) ||
        !mark_omitted(&names, described, count, false, omitted + names.count) ||
        memcmp(omitted, omitted + names.count, names.count) != 0)
        return false;

    VEC_RESERVE(parameters, artificial + names.count);
    parameters->count = artificial + names.count;
    for (size_t at = names.count; at-- > 0;)
        parameters->items[artificial + at] =
            omitted[at] ? create_omitted(arena, names.items[names.count - 1 - at])
                        : parameters->items[artificial + --count];
    return true;
}
