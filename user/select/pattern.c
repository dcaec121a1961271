#include "select/pattern.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/text.h"

// ---- Parsing ----

// Returns an identifier that must occur in the linkage name of any function of this name, or "" if
// there is none. Demangling every symbol of a large file is slow, so only those that hold it are
// demangled. Manglings spell identifiers out, except for operators, some names of std, and those
// that are not ASCII.
static const char *make_clue(struct arena *arena, const char *name) {
    size_t length = 0;
    while (text_is_word_character(name[length]))
        length++;
    while (text_starts_with(name + length, "::") && text_is_word_character(name[length + 2]) &&
           !text_starts_with(name + length + 2, "operator") && !text_starts_with(name, "std::")) {
        name += length + 2;
        for (length = 0; text_is_word_character(name[length]);)
            length++;
    }
    bool spelled_out = !text_starts_with(name, "std::") && !text_starts_with(name, "operator") &&
                       name[length] != ' ' && name[length] != '-' && isascii(name[length]);
    return arena_string_n(arena, name, spelled_out ? length : 0);
}

struct error *pattern_parse(struct arena *arena, const char *text, struct pattern *pattern) {
    const char *colon = name_find_separator(text);
    *pattern = (struct pattern){.text = text, .name = colon ? colon + 1 : text};
    if (colon == text)
        return error_create("'%s' has no file before its colon", text);
    if (!*pattern->name)
        return error_hint(error_create("'%s' names no function", text),
                          "all of a library's functions are LIBRARY:*");
    if (colon)
        pattern->object = arena_string_n(arena, text, colon - text);
    pattern->glob = name_make_glob(arena, pattern->name);
    pattern->clue = pattern->glob ? "" : make_clue(arena, pattern->name);
    return NULL;
}

// ---- Files ----

const char *object_short_name(const struct object *object) {
    const char *slash = strrchr(object_path(object), '/');
    return slash ? slash + 1 : object_path(object);
}

bool object_is_at(const struct object *object, const char *path) {
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(object_fd(object), &opened) == 0 &&
           named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

bool pattern_covers(const struct pattern *pattern, const struct object *object) {
    const char *wanted = pattern->object;
    if (!wanted)
        return true;
    if (strchr(wanted, '/'))
        return text_equal(wanted, object_path(object)) || object_is_at(object, wanted);
    return name_is_library(wanted, object_short_name(object)) ||
           name_is_library(wanted, object_soname(object));
}

// ---- Names ----

enum name_match pattern_match_function(const struct pattern *pattern, struct object *object,
                                       const struct function *function, size_t *symbol) {
    enum name_match best = MATCH_NONE;
    for (size_t i = 0; i < function->symbols.count && best != MATCH_EXACT; i++) {
        const char *linkage_name = function->symbols.items[i];
        if (!strstr(linkage_name, pattern->clue))
            continue;
        enum name_match match = text_equal(linkage_name, pattern->name)
                                    ? MATCH_EXACT
                                    : name_match(pattern->name, pattern->glob,
                                                 object_function_name(object, function, i));
        if (match > best) {
            best = match;
            *symbol = i;
        }
    }
    return best;
}
