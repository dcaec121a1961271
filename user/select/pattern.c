#include "select/pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/order.h"
#include "base/text.h"

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

// ---- Parsing ----

static const char *find_lone_colon(const char *text) {
    for (const char *at = text; (at = strchr(at, ':'));) {
        size_t run = strspn(at, ":");
        if (run == 1)
            return at;
        at += run;
    }
    return NULL;
}

// Whether a colon after this text belongs to the function's name: Go's `type:.eq.main.T`, or one
// within brackets, as in `[abi:cxx11]`.
static bool continues_name(const char *start, const char *end) {
    int depth = 0;
    for (const char *at = start; at < end; at++)
        depth += (strchr("[<{", *at) != NULL) - (strchr("]>}", *at) != NULL);
    return depth > 0 || text_starts_with(start, "type:") || text_starts_with(start, "go:");
}

// A path may hold colons too, so this is the last one that can't be part of the name.
static const char *find_separator(const char *text) {
    const char *colon = find_lone_colon(text), *next;
    while (colon && (next = find_lone_colon(colon + 1)) && !continues_name(colon + 1, next))
        colon = next;
    return colon;
}

static bool follows(const char *name, const char *at, const char *before) {
    size_t length = strlen(before);
    return (size_t)(at - name) >= length && memcmp(at - length, before, length) == 0;
}

// Whether a wildcard's character belongs to the name: `main.(*T).Run`, `Vec::operator*=`,
// `operator[]`, `main.Map[...]`.
static bool is_part_of_name(const char *name, const char *at) {
    if (*at == '[')
        return text_starts_with(at, "[]") || text_starts_with(at, "[...]") || !strchr(at, ']');
    if (*at != '*')
        return false;
    if (follows(name, at, ".("))
        return at[1] != ')';
    return follows(name, at, "::operator") || follows(name, at, "operator->");
}

static const char *make_glob(struct arena *arena, const char *name) {
    AUTO(buf_deinit) struct buf glob = {0};
    bool wild = false;
    for (const char *at = name; *at; at++) {
        if (is_part_of_name(name, at))
            buf_add_char(&glob, '\\');
        else if (strchr("*?[\\", *at))
            wild = true;
        buf_add_char(&glob, *at);
    }
    return wild ? arena_string(arena, buf_text(&glob)) : NULL;
}

// Returns an identifier that must occur in the linkage name of any function of this name, or "" if
// there is none. Demangling every symbol of a large file is slow, so only those that hold it are
// demangled. Manglings spell identifiers out, except for operators, some names of std, and those
// that are not ASCII.
static const char *make_clue(struct arena *arena, const char *name) {
    size_t length = 0;
    while (is_word_character(name[length]))
        length++;
    while (text_starts_with(name + length, "::") && is_word_character(name[length + 2]) &&
           !text_starts_with(name + length + 2, "operator") && !text_starts_with(name, "std::")) {
        name += length + 2;
        for (length = 0; is_word_character(name[length]);)
            length++;
    }
    bool spelled_out = !text_starts_with(name, "std::") && !text_starts_with(name, "operator") &&
                       name[length] != ' ' && name[length] != '-' && isascii(name[length]);
    return arena_string_n(arena, name, spelled_out ? length : 0);
}

struct error *pattern_parse(struct arena *arena, const char *text, struct pattern *pattern) {
    const char *colon = find_separator(text);
    *pattern = (struct pattern){.text = text, .name = colon ? colon + 1 : text};
    if (colon == text)
        return error_create("'%s' has no file before its colon", text);
    if (!*pattern->name)
        return error_hint(error_create("'%s' names no function", text),
                          "all of a library's functions are LIBRARY:*");
    if (colon)
        pattern->object = arena_string_n(arena, text, colon - text);
    pattern->glob = make_glob(arena, pattern->name);
    pattern->clue = pattern->glob ? "" : make_clue(arena, pattern->name);
    return NULL;
}

// ---- Files ----

const char *object_short_name(const struct object *object) {
    const char *slash = strrchr(object_path(object), '/');
    return slash ? slash + 1 : object_path(object);
}

static bool names_library(const char *wanted, const char *file_name) {
    return file_name && text_starts_with(file_name, wanted) &&
           strchr(".-", file_name[strlen(wanted)]);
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
    return names_library(wanted, object_short_name(object)) ||
           names_library(wanted, object_soname(object));
}

// ---- Names ----

// Returns the place just past the bracket that closes the one at `open`, or NULL.
static const char *skip_brackets(const char *open) {
    char close = *open == '<' ? '>' : ']';
    size_t depth = 0;
    for (const char *at = open; *at; at++) {
        if (*at == *open)
            depth++;
        else if (*at == close && at[-1] != '-' && --depth == 0)
            return at + 1;
    }
    return NULL;
}

// The length of `operator<<`, `operator[]` or their like at `at`, or 0.
static size_t bracket_operator_length(const char *name, const char *at) {
    if (!text_starts_with(at, "operator") || (at > name && is_word_character(at[-1])))
        return 0;
    static const char *const OPERATORS[] = {"<=>", "<<", "<", "[]", " new[]", " delete[]"};
    for (size_t i = 0; i < ARRAY_SIZE(OPERATORS); i++)
        if (text_starts_with(at + strlen("operator"), OPERATORS[i]))
            return strlen("operator") + strlen(OPERATORS[i]);
    return 0;
}

static void add_without_arguments(struct buf *out, const char *name, const char *end) {
    for (const char *at = name; at < end && !text_starts_with(at, " as ");) {
        size_t kept = bracket_operator_length(name, at);
        const char *open = at + (text_starts_with(at, "::<") ? 2 : text_starts_with(at, " <"));
        const char *after = *open == '<' || *open == '[' ? skip_brackets(open) : NULL;
        if (after) {
            at = after;
        } else {
            buf_add(out, at, kept ?: 1);
            at += kept ?: 1;
        }
    }
}

static const char *skip_import_path(const char *name) {
    const char *slash = memrchr(name, '/', strcspn(name, "[(<: "));
    return slash && !text_starts_with(name, "operator/") ? slash + 1 : name;
}

void name_add_plain(struct buf *out, const char *name) {
    const char *after_type = *name == '<' ? skip_brackets(name) : NULL;
    if (after_type)
        add_without_arguments(out, name + 1, after_type - 1);
    const char *rest = after_type ?: skip_import_path(name);
    add_without_arguments(out, rest, rest + strlen(rest));
}

static enum name_match match_spelling(const struct pattern *pattern, const char *name) {
    if (text_starts_with(name, pattern->name)) {
        const char *rest = name + strlen(pattern->name);
        bool instance = (*rest == '<' && !text_ends_with(pattern->name, "operator") &&
                         !text_ends_with(pattern->name, "<")) ||
                        (*rest == '[' && !strstr(pattern->name, "operator"));
        if (instance)
            rest = skip_brackets(rest);
        if (rest && !*rest)
            return MATCH_EXACT;
    }
    return pattern->glob && fnmatch(pattern->glob, name, 0) == 0 ? MATCH_GLOB : MATCH_NONE;
}

static enum name_match match_name(const struct pattern *pattern, const char *name) {
    enum name_match match = match_spelling(pattern, name);
    if (match == MATCH_EXACT || !strpbrk(name, "<[/"))
        return match;
    AUTO(buf_deinit) struct buf plain = {0};
    name_add_plain(&plain, name);
    enum name_match plain_match = match_spelling(pattern, buf_text(&plain));
    return MAX(plain_match, match);
}

enum name_match pattern_match_function(const struct pattern *pattern, struct object *object,
                                       const struct function *function, size_t *symbol) {
    enum name_match best = MATCH_NONE;
    for (size_t i = 0; i < function->symbols.count && best != MATCH_EXACT; i++) {
        const char *linkage_name = function->symbols.items[i];
        if (!strstr(linkage_name, pattern->clue))
            continue;
        enum name_match match =
            text_equal(linkage_name, pattern->name)
                ? MATCH_EXACT
                : match_name(pattern, object_function_name(object, function, i));
        if (match > best) {
            best = match;
            *symbol = i;
        }
    }
    return best;
}
