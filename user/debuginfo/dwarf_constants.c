#include "debuginfo/dwarf_constants.h"

#include "base/text.h"

struct search {
    struct dwarf_types *types;
    const char *name;
    die_list units;
    struct map listed;
    unsigned values; // how many different ones have been found, up to 2
    uint64_t value;
};

static void note_value(struct search *search, uint64_t value) {
    if (search->values < 2)
        search->values += !search->values || value != search->value;
    search->value = value;
}

static bool ends_with_parts(const char *whole, const char *end) {
    size_t before = strlen(whole) - strlen(end);
    return text_ends_with(whole, end) && (!before || whole[before - 1] == ':');
}

// An enumerator is known both within its enum and within the scope around that.
static bool is_called(const struct type *type, const char *own, const char *name) {
    const char *scope = type->own_name ?: "", *last = strrchr(scope, ':');
    AUTO_FREE char *within = str_format("%s::%s", scope, own);
    AUTO_FREE char *around = str_format("%.*s%s", last ? (int)(last + 1 - scope) : 0, scope, own);
    return ends_with_parts(within, name) || ends_with_parts(around, name);
}

static void search_enum(struct search *search, Dwarf_Die *die) {
    const struct type *type = dwarf_types_read(search->types, die);
    for (size_t i = 0; i < type->enumerator_count; i++)
        if (text_ends_with(search->name, type->enumerators[i].name) &&
            is_called(type, type->enumerators[i].name, search->name))
            note_value(search, type->enumerators[i].value);
}

static bool visit(void *context, Dwarf_Die *die, __attribute__((unused)) Dwarf_Die *parent) {
    struct search *search = context;
    int tag = dwarf_tag(die);
    Dwarf_Die unit;
    uint64_t value;
    if (tag == DW_TAG_enumeration_type) {
        search_enum(search, die);
    } else if (tag == DW_TAG_constant && die_number(die, DW_AT_const_value, &value)) {
        const char *name = die_string(die, DW_AT_name) ?: "", *dot = strrchr(name, '.');
        if (text_equal(name, search->name) || (dot && text_equal(dot + 1, search->name)))
            note_value(search, value);
    } else if (tag == DW_TAG_imported_unit && die_follow(die, DW_AT_import, &unit) &&
               !map_get(&search->listed, die_key(&unit))) {
        map_put(&search->listed, die_key(&unit), search);
        VEC_PUSH(&search->units, unit);
    }
    return tag == DW_TAG_namespace || die_is_aggregate(die);
}

bool dwarf_constants_find(struct dwarf_types *types, uint64_t address, const char *name,
                          uint64_t *value) {
    const struct dwarf_unit *unit = dwarf_index_unit_at(types->index, address);
    struct search search = {types, name, .values = 0};
    if (unit)
        VEC_PUSH(&search.units, unit->die);
    for (size_t i = 0; i < search.units.count; i++) {
        Dwarf_Die die = search.units.items[i];
        die_walk(&die, visit, &search);
    }
    vec_deinit(&search.units);
    map_deinit(&search.listed);
    *value = search.value;
    return search.values == 1;
}
