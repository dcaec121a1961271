#include "debuginfo/locator.h"

#include "debuginfo/dwarf_index.h"
#include "elf/go_module.h"
#include "elf/names.h"

enum {
    DEEPEST_SCOPE = 128
};

typedef VEC(struct code_place) place_list;

struct locator {
    struct dwarf_index index;
};

struct locator *locator_create(struct object *object) {
    struct locator *locator = NEW(struct locator);
    dwarf_index_init(object, &locator->index);
    locator->index.split.quiet = true;
    return locator;
}

void locator_destroy(struct locator *locator) {
    if (!locator)
        return;
    dwarf_index_deinit(&locator->index);
    free(locator);
}

static struct source_position position_of_code(Dwarf_Die *unit, uint64_t address) {
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (!row || dwarf_lineno(row, &line) != 0 || line <= 0)
        return (struct source_position){0};
    return (struct source_position){dwarf_linesrc(row, NULL, NULL), line};
}

static struct source_position position_of_call(Dwarf_Die *unit, Dwarf_Die *call) {
    Dwarf_Files *files;
    uint64_t index;
    if (dwarf_getsrcfiles(unit, &files, NULL) != 0 || !die_number(call, DW_AT_call_file, &index))
        return (struct source_position){0};
    return (struct source_position){dwarf_filesrc(files, index, NULL, NULL),
                                    die_number_or(call, DW_AT_call_line, 0)};
}

static const char *source_name(struct locator *locator, const char *symbol,
                               enum language language) {
    AUTO(buf_deinit) struct buf name = {0};
    name_add_source(&name, symbol, language);
    return arena_string(&locator->index.arena, buf_text(&name));
}

static const char *name_of_call(struct locator *locator, Dwarf_Die *call) {
    const char *symbol = die_symbol(call);
    return symbol ? source_name(locator, symbol, name_traits(symbol).language) : NULL;
}

// Moves to the block or inlined call within `scope` that holds the address.
static bool descend(Dwarf_Die *scope, uint64_t address) {
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
            dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

// The list holds the outermost function. Appends those that are inlined in it at the address.
static void add_inlined_places(struct locator *locator, uint64_t address, place_list *places) {
    struct dwarf_unit *unit = dwarf_index_unit_at(&locator->index, address);
    if (!unit)
        return;
    object_read_dwarf_lines(locator->index.object);
    const struct code_span *span = dwarf_index_span_at(&locator->index, address);
    Dwarf_Die scope = span ? span->die : (Dwarf_Die){0};
    for (unsigned depth = 0; span && depth < DEEPEST_SCOPE && descend(&scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        VEC_LAST(places).position = position_of_call(&unit->skeleton, &scope);
        VEC_PUSH(places, (struct code_place){.function = name_of_call(locator, &scope)});
    }
    VEC_LAST(places).position = position_of_code(&unit->skeleton, address);
}

// Go's own tables outlast stripping, and need no decompressing, as its DWARF does.
static const struct code_place *go_places(struct locator *locator, uint64_t address,
                                          size_t *count) {
    struct object *object = locator->index.object;
    AUTO(vec_deinit) place_list places = {0};
    struct go_position go;
    for (bool inlined = true;
         inlined && places.count < DEEPEST_SCOPE && object_go_position(object, address, &go);) {
        struct go_inlined_call call;
        inlined = object_go_inlined_call(object, address, &call);
        const char *name = source_name(locator, inlined ? call.function : go.function, LANGUAGE_GO);
        VEC_PUSH(&places, (struct code_place){name, {go.file, go.line}});
        if (inlined)
            address = call.call_address;
    }
    *count = places.count;
    return places.count ? arena_copy(&locator->index.arena, places.items,
                                     places.count * sizeof *places.items)
                        : NULL;
}

const struct code_place *locator_places(struct locator *locator, uint64_t address, size_t *count) {
    struct object *object = locator->index.object;
    const struct code_place *in_go =
        object_go_module(object)->funcdata ? go_places(locator, address, count) : NULL;
    if (in_go)
        return in_go;
    const struct function *function = object_function_at(object, address);
    AUTO(vec_deinit) place_list places = {0};
    VEC_PUSH(&places, (struct code_place){
                          .function = function ? object_function_name(object, function, 0) : NULL});
    if (!object_is_runtime(object))
        add_inlined_places(locator, address, &places);
    struct go_position go;
    if (places.count == 1 && !places.items[0].position.file &&
        object_go_position(object, address, &go))
        places.items[0].position = (struct source_position){go.file, go.line};

    struct code_place *reversed =
        arena_alloc(&locator->index.arena, places.count * sizeof *reversed);
    for (size_t i = 0; i < places.count; i++)
        reversed[i] = places.items[places.count - 1 - i];
    *count = places.count;
    return reversed;
}
