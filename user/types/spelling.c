#include "types/spelling.h"

// Names of function types can double in length with each level of nesting.
enum {
    MAX_PARAMETER_TEXT = 1024
};

// Whether the text before the place for the declared name ends in * or &.
static bool ends_in_sign(struct spelling type) {
    return type.hole && strchr("*&", type.text[type.hole - 1]);
}

static struct spelling around_hole(struct arena *arena, struct spelling type, const char *before,
                                   const char *after) {
    return (struct spelling){
        arena_format(arena, "%.*s%s%s%s", (int)type.hole, type.text, before, after,
                     type.text + type.hole),
        type.hole + strlen(before),
    };
}

struct spelling spell_pointer(struct arena *arena, struct spelling target, const char *sign) {
    bool bracket = target.text[target.hole] == '(' || target.text[target.hole] == '[';
    AUTO_FREE char *before =
        str_format("%s%s%s", ends_in_sign(target) ? "" : " ", bracket ? "(" : "", sign);
    return around_hole(arena, target, before, bracket ? ")" : "");
}

struct spelling spell_qualified(struct arena *arena, struct spelling type, const char *qualifier) {
    if (ends_in_sign(type))
        return around_hole(arena, type, qualifier, "");
    size_t length = strlen(qualifier);
    if (strncmp(type.text, qualifier, length) == 0 && type.text[length] == ' ')
        return type; // gcc qualifies both an array and its elements
    return (struct spelling){arena_format(arena, "%s %s", qualifier, type.text),
                             type.hole + length + 1};
}

struct spelling spell_array(struct arena *arena, struct spelling element, uint64_t count) {
    AUTO_FREE char *bounds = str_format("[%.0llu]", (unsigned long long)count);
    return around_hole(arena, element, "", bounds);
}

struct spelling spell_function(struct arena *arena, struct spelling result,
                               const char *parameters) {
    AUTO_FREE char *list =
        str_format("(%s)", strlen(parameters) > MAX_PARAMETER_TEXT ? "…" : parameters);
    return around_hole(arena, result, "", list);
}

void spelling_add_declaration(struct buf *out, struct spelling type, const char *declarator) {
    buf_add(out, type.text, type.hole);
    if (declarator) {
        if (!ends_in_sign(type))
            buf_add_char(out, ' ');
        buf_add_text(out, declarator);
    }
    buf_add_text(out, type.text + type.hole);
}
