#include "select/near_misses.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#include "base/order.h"
#include "base/text.h"

enum {
    SHOWN = 3,
    LONGEST_COMPARED = 128,
    FAR = INT_MAX,
};

struct near_miss {
    char *name;
    const struct object *object;
    unsigned distance;
};

struct search {
    const struct pattern *pattern;
    size_t length; // of its name
    struct near_miss best[SHOWN];
    size_t count;
};

// Insertions, deletions, replacements and swaps of neighbours, without regard to case.
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    unsigned rows[3][LONGEST_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *second = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + !same);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], second[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static unsigned spelling_distance(const struct search *search, const char *name) {
    size_t wanted = search->length, length = strlen(name);
    size_t allowed = wanted < 3 ? 0 : wanted < 7 ? 1 : wanted < 16 ? 2 : 3;
    if (length <= LONGEST_COMPARED && length <= wanted + allowed && wanted <= length + allowed) {
        unsigned edits = edit_distance(search->pattern->name, wanted, name, length);
        if (edits <= allowed)
            return edits;
    }
    // The start of a longer name ranks behind any misspelling, and the shortest first.
    if (wanted > 3 && strncasecmp(name, search->pattern->name, wanted) == 0)
        return allowed + length - wanted;
    return FAR;
}

static unsigned distance_to(const struct search *search, const char *name) {
    const struct pattern *pattern = search->pattern;
    unsigned best = FAR;
    // The name may have been given without its namespace, class or package.
    for (const char *tail = name; *tail; tail += strspn(tail, ":.")) {
        bool fits = pattern->glob && fnmatch(pattern->glob, tail, FNM_CASEFOLD) == 0;
        unsigned distance = fits ? 0 : spelling_distance(search, tail);
        best = MIN(best, distance);
        tail += strcspn(tail, ":.");
    }
    return best;
}

static void consider(struct search *search, const struct object *object, const char *name) {
    unsigned distance = distance_to(search, name);
    size_t place = 0;
    for (; place < search->count && search->best[place].distance <= distance; place++)
        if (text_equal(search->best[place].name, name))
            return;
    if (distance == FAR || place == SHOWN)
        return;
    if (search->count == SHOWN)
        free(search->best[--search->count].name);
    memmove(&search->best[place + 1], &search->best[place],
            (search->count++ - place) * sizeof *search->best);
    search->best[place] = (struct near_miss){str_copy(name), object, distance};
}

static void search_file(struct search *search, struct object *object, bool exported_only) {
    AUTO(buf_deinit) struct buf plain = {0};
    size_t count;
    const struct function *functions = object_functions(object, &count);
    for (size_t f = 0; f < count; f++) {
        const struct function *function = &functions[f];
        if (exported_only && !function->exported)
            continue;
        for (size_t i = 0; i < function->symbols.count; i++) {
            plain.length = 0;
            name_add_plain(&plain, object_function_name(object, function, i));
            consider(search, object, buf_text(&plain));
        }
    }
}

void near_misses_add(struct buf *out, const struct pattern *pattern, const struct image *image) {
    struct search search = {.pattern = pattern, .length = strlen(pattern->name)};
    for (size_t i = 0; i < image->count; i++)
        search_file(&search, image->objects[i], i && object_is_runtime(image->objects[i]));
    for (size_t i = 0; i < search.count; i++) {
        const struct near_miss *miss = &search.best[i];
        buf_printf(out, "%s%s", !i ? "" : i + 1 < search.count ? ", " : " or ", miss->name);
        if (miss->object != image->objects[0])
            buf_printf(out, " (%s)",
                       object_soname(miss->object) ?: object_short_name(miss->object));
        free(miss->name);
    }
}
