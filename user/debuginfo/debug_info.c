#include "debuginfo/debug_info.h"

#include "debuginfo/call_sites.h"
#include "debuginfo/dwarf_constants.h"
#include "debuginfo/dwarf_lines.h"
#include "debuginfo/dwarf_prototype.h"
#include "debuginfo/dwarf_scopes.h"
#include "debuginfo/folding.h"
#include "debuginfo/go_descriptors.h"
#include "debuginfo/inlined_copies.h"
#include "debuginfo/line_table.h"
#include "debuginfo/rust_vtables.h"

struct debug_info {
    struct dwarf_index index;
    struct dwarf_types types;
    struct map prototypes; // by address
    struct folding_search folding_search;
    struct rust_vtables vtables;
    Dwarf_CFI *eh_frame;
    struct go_descriptors *go;
};

struct debug_info *debug_info_create(struct object *object) {
    struct debug_info *info = NEW(struct debug_info);
    dwarf_index_init(object, &info->index);
    info->types = (struct dwarf_types){.index = &info->index, .arena = &info->index.arena};
    return info;
}

void debug_info_destroy(struct debug_info *info) {
    if (!info)
        return;
    if (info->eh_frame)
        dwarf_cfi_end(info->eh_frame);
    go_descriptors_destroy(info->go);
    map_deinit(&info->prototypes);
    folding_search_deinit(&info->folding_search);
    rust_vtables_deinit(&info->vtables);
    dwarf_types_deinit(&info->types);
    dwarf_index_deinit(&info->index);
    free(info);
}

// When gcc finds two functions equal, it compiles the second as a copy of the first or a jump to
// it, and describes it with no address.
static bool find_merged(struct debug_info *info, const struct function *function, Dwarf_Die *die) {
    return !function->clone && !function->partial &&
           dwarf_index_unplaced_function(&info->index, function, die) &&
           dwarf_index_unit(&info->index, die)->compiler == COMPILER_GCC;
}

static struct prototype *read_prototype(struct debug_info *info, const struct function *function) {
    Dwarf_Die die;
    if (dwarf_index_function(&info->index, function, &die))
        return dwarf_prototype_read(&info->types, &die, function);
    struct prototype *prototype = find_merged(info, function, &die)
                                      ? dwarf_prototype_read(&info->types, &die, function)
                                      : NULL;
    if (prototype)
        prototype->declared = true;
    return prototype;
}

const struct prototype *debug_info_prototype(struct debug_info *info,
                                             const struct function *function) {
    struct prototype *prototype = map_get(&info->prototypes, function->address);
    if (prototype)
        return prototype;
    prototype = read_prototype(info, function);
    if (!prototype || object_dwarf_changed(info->index.object))
        return NULL;
    map_put(&info->prototypes, function->address, prototype);
    return prototype;
}

const struct folding *debug_info_folding(struct debug_info *info, const struct function *function,
                                         const char *name) {
    return folding_find(&info->folding_search, &info->types, function, name);
}

bool debug_info_lacks_split_files(const struct debug_info *info) {
    return info->index.split.said_missing || info->index.split.said_unusable;
}

struct variable debug_info_dropped_argument(struct debug_info *info, uint64_t return_address,
                                            const struct variable *parameter) {
    return call_site_argument(&info->index, return_address, parameter);
}

struct source_position debug_info_position(struct debug_info *info,
                                           const struct function *function) {
    struct go_position go;
    if (function->language == LANGUAGE_GO &&
        object_go_position(info->index.object, function->address, &go) && go.file)
        return (struct source_position){go.file, go.line};
    Dwarf_Die die;
    if (dwarf_index_function(&info->index, function, &die) || find_merged(info, function, &die)) {
        struct source_position position = dwarf_lines_declaration(&info->index, &die);
        if (position.file && position.line)
            return position;
    }
    return dwarf_lines_position(&info->index, function->address);
}

const char *debug_info_unit_path(struct debug_info *info, uint64_t address) {
    struct dwarf_unit *unit = dwarf_index_unit_at(&info->index, address);
    return unit ? die_string(&unit->die, DW_AT_name) : NULL;
}

const struct type *debug_info_find_type(struct debug_info *info, const char *name) {
    Dwarf_Die die;
    if (dwarf_index_find_type(&info->index, name, &die))
        return dwarf_types_read(&info->types, &die);
    if (!object_go_version(info->index.object))
        return NULL;
    return debug_info_go_type(info, go_descriptors_find(debug_info_go_descriptors(info), name));
}

struct go_descriptors *debug_info_go_descriptors(struct debug_info *info) {
    if (!info->go)
        info->go = go_descriptors_create(info->index.object);
    return info->go;
}

const struct type *debug_info_go_type(struct debug_info *info, uint64_t address) {
    return go_descriptors_type(debug_info_go_descriptors(info), address);
}

bool debug_info_constant(struct debug_info *info, uint64_t address, const char *name,
                         uint64_t *value) {
    return dwarf_constants_find(&info->types, address, name, value);
}

const struct type *debug_info_type_argument(struct debug_info *info,
                                            const struct function *function) {
    Dwarf_Die die, child;
    if (!dwarf_index_function(&info->index, function, &die))
        return NULL;
    die = die_origin(&die);
    DIE_FOREACH_CHILD (child, &die)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            return dwarf_types_of(&info->types, &child);
    return NULL;
}

void debug_info_vtables(struct debug_info *info, struct slice trait, vtable_list *vtables) {
    rust_vtables_find(&info->vtables, &info->types, trait, vtables);
}

bool debug_info_is_inlined(struct debug_info *info, const struct function *function) {
    Dwarf_Die die;
    if (!dwarf_index_function(&info->index, function, &die))
        return false;
    const struct dwarf_unit *unit = dwarf_index_read(&info->index, &die);
    Dwarf_Die origin = die_origin(&die);
    return map_get(&unit->inlined, die_key(&origin)) != NULL;
}

bool debug_info_may_be_inlined_elsewhere(struct debug_info *info, const struct function *function) {
    return inlined_beyond_own_unit(&info->index, function);
}

void debug_info_inlined_copies(struct debug_info *info, const struct inlined_search *search,
                               inlined_copy_list *copies) {
    inlined_copies_find(&info->index, search, copies);
}

bool debug_info_inlined_call_after(struct debug_info *info, uint64_t address, unsigned view,
                                   struct inlined_copy *copy) {
    return inlined_call_after(&info->index, address, view, copy);
}

unsigned debug_info_line_at(struct debug_info *info, uint64_t address) {
    struct dwarf_unit *unit = dwarf_index_unit_at(&info->index, address);
    struct line_table table = line_table_open(&info->index, unit ? &unit->skeleton : NULL);
    return line_table_row_of(&table, address).line;
}

uint64_t debug_info_prologue_end(struct debug_info *info, const struct function *function) {
    struct dwarf_unit *unit = dwarf_index_unit_at(&info->index, function->address);
    struct line_table table = line_table_open(&info->index, unit ? &unit->skeleton : NULL);
    for (size_t at = line_table_seek(&table, function->address); at < table.count; at++) {
        struct line_row row = line_table_row(&table, at);
        if (!function_holds(function, row.address))
            break;
        if (row.prologue_end)
            return row.address;
    }
    return function->address;
}

bool debug_info_same_origin(struct debug_info *info, uint64_t a, uint64_t b) {
    return inlined_same_origin(&info->index, a, b);
}

bool debug_info_line_starts(struct debug_info *info, const char *file, unsigned line,
                            line_start_list *starts) {
    return dwarf_lines_starts(&info->index, file, line, starts);
}

unsigned debug_info_last_statement(struct debug_info *info, const struct line_start *start,
                                   uint64_t address, unsigned views) {
    return dwarf_lines_last_statement(&info->index, start, address, views);
}

// Go, and C built without unwind tables, have .debug_frame instead of .eh_frame.
static Dwarf_CFI *frame_rules_at(struct debug_info *info, uint64_t address) {
    if (!info->eh_frame)
        info->eh_frame = dwarf_getcfi_elf(object_elf(info->index.object));
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (info->eh_frame && dwarf_cfi_addrframe(info->eh_frame, address, &frame) == 0)
        return info->eh_frame;
    return dwarf_getcfi(object_dwarf(info->index.object));
}

const struct variable *debug_info_line_variable(struct debug_info *info,
                                                const struct line_start *start, const char *name) {
    return dwarf_scopes_variable(&info->types, frame_rules_at(info, start->address), start, name);
}

void debug_info_line_locals(struct debug_info *info, const struct line_start *start,
                            variable_list *variables) {
    dwarf_scopes_locals(&info->types, start, variables);
}

const struct prototype *debug_info_inlined_prototype(struct debug_info *info,
                                                     const struct inlined_copy *copy) {
    return inlined_copy_prototype(&info->types, frame_rules_at(info, copy->entry), copy);
}

const struct variable *debug_info_variable(struct debug_info *info, uint64_t address,
                                           const char *name) {
    struct line_start start = {address, .opens_function = true};
    return debug_info_line_variable(info, &start, name);
}
