#include "select/name_parts.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

bool is_listed(const char *list, const char *name, size_t length) {
    for (const char *word = list; length && (word = strchr(word, *name)); word++) {
        if (word > list && word[-1] != ' ')
            continue;
        size_t same = 1;
        while (same < length && word[same] == name[same] && !strchr(" *", word[same]))
            same++;
        if (word[same] == '*' || (same == length && (word[same] == ' ' || !word[same])))
            return true;
    }
    return false;
}

// Steps over a length and that many characters. Empty if they are not there.
static struct slice take_identifier(const char **at) {
    if (!isdigit((unsigned char)**at))
        return (struct slice){0};
    char *text;
    size_t length = strtoul(*at, &text, 10);
    if (strnlen(text, length) < length)
        return (struct slice){0};
    *at = text + length;
    return (struct slice){text, length};
}

struct cxx_outline cxx_outline_of(const char *symbol) {
    struct cxx_outline outline = {0};
    if (!text_starts_with(symbol, "_Z"))
        return outline;
    // `Z` opens the name of the function that holds a lambda, and `L` marks a static.
    const char *at = symbol + 2 + strspn(symbol + 2, "ZL");
    bool nested = *at == 'N';
    if (nested)
        at += 1 + strspn(at + 1, "rVKRO");
    if (*at == 'S')
        return (struct cxx_outline){slice_of("std"), .instance = true};

    struct slice part = take_identifier(&at);
    if (nested && part.length && !text_starts_with(part.data, "_GLOBAL__N"))
        outline.scope = part;
    while (nested && part.length) {
        at += *at == 'L' || *at == 'B'; // `B` comes before an ABI tag
        part = take_identifier(&at);
    }
    outline.instance = *at == 'I';
    outline.special = !part.length && (*at == 'C' || *at == 'D' || islower((unsigned char)*at));
    return outline;
}

struct slice rust_crate_of(const char *name) {
    static const char *const QUALIFIERS[] = {"<", "&", "*", "[", "(", "mut ", "const ", "dyn "};
    for (size_t i = 0; i < ARRAY_SIZE(QUALIFIERS);) {
        bool found = text_starts_with(name, QUALIFIERS[i]);
        name += found ? strlen(QUALIFIERS[i]) : 0;
        i = found ? 0 : i + 1;
    }
    size_t length = strcspn(name, ":<>[](), ");
    return (struct slice){name, name[length] == ':' ? length : 0};
}

struct slice rust_trait_crate_of(const char *name) {
    const char *trait = *name == '<' ? strstr(name, " as ") : NULL;
    return rust_crate_of(trait ? trait + strlen(" as ") : "");
}
