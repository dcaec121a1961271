#include "debuginfo/source_functions.h"

#include "base/sort.h"
#include "debuginfo/line_table.h"

struct collector {
    struct dwarf_index *index;
    const char *file;
    source_function_list *functions;
};

static bool visit(void *context, Dwarf_Die *die, Dwarf_Die *parent) {
    (void)parent;
    struct collector *collector = context;
    if (dwarf_tag(die) != DW_TAG_subprogram)
        return dwarf_tag(die) == DW_TAG_namespace;
    if (!dwarf_hasattr(die, DW_AT_declaration) && !dwarf_hasattr(die, DW_AT_abstract_origin) &&
        !die_inherits_flag(die, DW_AT_artificial) &&
        unit_file_matches(unit_file_of(collector->index, die, DW_AT_decl_file), collector->file))
        VEC_PUSH(collector->functions,
                 (struct source_function){die_number_or(die, DW_AT_decl_line, 0), *die});
    return false;
}

static bool names_file(Dwarf_Die *unit, const char *file) {
    Dwarf_Files *files;
    size_t count = 0;
    dwarf_getsrcfiles(unit, &files, &count);
    for (size_t i = 0; i < count; i++)
        if (unit_file_matches((struct unit_file){unit, dwarf_filesrc(files, i, NULL, NULL)}, file))
            return true;
    return false;
}

void source_functions_add(struct dwarf_index *index, Dwarf_Die *unit, const char *file,
                          source_function_list *functions) {
    object_read_dwarf_lines(index->object);
    if (!names_file(unit, file))
        return;
    die_walk(&dwarf_index_open(index, unit)->die, visit,
             &(struct collector){index, file, functions});
    VEC_SORT_BY(functions, line);
}

struct source_function *source_function_of_line(const source_function_list *functions,
                                                unsigned line) {
    for (size_t i = functions->count; i--;)
        if (functions->items[i].line <= line && !function_is_nested(&functions->items[i].die))
            return &functions->items[i];
    return NULL;
}

bool function_is_nested(Dwarf_Die *function) {
    Dwarf_Die origin = die_origin(function), declaration;
    if (die_follow(&origin, DW_AT_specification, &declaration))
        origin = declaration;
    AUTO_FREE Dwarf_Die *around = NULL;
    int count = dwarf_getscopes_die(&origin, &around);
    for (int i = 1; i < count; i++)
        if (dwarf_tag(&around[i]) == DW_TAG_subprogram)
            return true;
    return false;
}
