#include "values/expressions/known_names.h"

#include "base/text.h"
#include "format/name_pattern.h"

enum {
    NAMES_SHOWN = 40,
    LONG_TYPE_NAME = 40, // such a name is shown without its template arguments
};

void known_names_deinit(struct known_names *known) {
    buf_deinit(&known->names);
    buf_deinit(&known->types);
}

static void add_item(struct buf *list, const char *text) {
    buf_add_text(list, list->length ? ", " : "");
    text_add_printable(list, slice_of(text));
}

void known_names_add(struct known_names *known, const char *name, const struct type *type) {
    if (!name || ++known->count > NAMES_SHOWN)
        return;
    add_item(&known->names, name);
    if (!type || !type->name)
        return;
    AUTO(buf_deinit) struct buf text = {0};
    buf_printf(&text, "%s: ", name);
    if (strlen(type->name) > LONG_TYPE_NAME)
        name_add_plain(&text, type->name);
    else
        buf_add_text(&text, type->name);
    add_item(&known->types, buf_text(&text));
}

struct error *known_names_hint(struct error *error, const char *what, struct known_names *known) {
    if (known->count > NAMES_SHOWN)
        buf_printf(&known->names, " and %zu more", known->count - NAMES_SHOWN);
    if (known->count)
        error = error_hint(error, "%s are %s", what, buf_text(&known->names));
    return known->types.length ? error_hint(error, "with the types %s", buf_text(&known->types))
                               : error;
}
