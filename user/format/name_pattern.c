#include "format/name_pattern.h"

#include <fnmatch.h>

#include "base/order.h"
#include "base/text.h"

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

const char *name_find_separator(const char *text) {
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

const char *name_make_glob(struct arena *arena, const char *name) {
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

bool name_is_library(const char *wanted, const char *file_name) {
    return file_name && text_starts_with(file_name, wanted) &&
           strchr(".-", file_name[strlen(wanted)]);
}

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
    if (!text_starts_with(at, "operator") || (at > name && text_is_word_character(at[-1])))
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

static enum name_match match_spelling(const char *wanted, const char *glob, const char *name) {
    if (text_starts_with(name, wanted)) {
        const char *rest = name + strlen(wanted);
        bool instance =
            (*rest == '<' && !text_ends_with(wanted, "operator") && !text_ends_with(wanted, "<")) ||
            (*rest == '[' && !strstr(wanted, "operator"));
        if (instance)
            rest = skip_brackets(rest);
        if (rest && !*rest)
            return MATCH_EXACT;
    }
    return glob && fnmatch(glob, name, 0) == 0 ? MATCH_GLOB : MATCH_NONE;
}

enum name_match name_match(const char *wanted, const char *glob, const char *name) {
    enum name_match match = match_spelling(wanted, glob, name);
    if (match == MATCH_EXACT || !strpbrk(name, "<[/"))
        return match;
    AUTO(buf_deinit) struct buf plain = {0};
    name_add_plain(&plain, name);
    enum name_match plain_match = match_spelling(wanted, glob, buf_text(&plain));
    return MAX(plain_match, match);
}
