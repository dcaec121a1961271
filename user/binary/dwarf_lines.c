#include "binary/dwarf_lines.h"

#include <gelf.h>

#include "base/text.h"
#include "binary/dwarf_location.h"

enum {
    MAX_NESTING = 128
};

struct row {
    uint64_t address;
    const char *file; // as the table has it
    unsigned line, column;
    bool statement, prologue_end;
};

// A unit's rows, by address.
struct table {
    Dwarf_Lines *lines;
    size_t count;
};

static struct table open_table(Dwarf_Die *unit) {
    struct table table;
    return dwarf_getsrclines(unit, &table.lines, &table.count) == 0 ? table : (struct table){0};
}

// The row that ends a sequence has line 0.
static struct row row_at(const struct table *table, size_t at) {
    Dwarf_Line *entry = dwarf_onesrcline(table->lines, at);
    struct row row = {.file = dwarf_linesrc(entry, NULL, NULL)};
    int line = 0, column = 0;
    bool ends = false;
    dwarf_lineaddr(entry, &row.address);
    dwarf_lineno(entry, &line);
    dwarf_linecol(entry, &column);
    dwarf_linebeginstatement(entry, &row.statement);
    dwarf_lineprologueend(entry, &row.prologue_end);
    dwarf_lineendsequence(entry, &ends);
    row.line = ends || !row.file ? 0 : line;
    row.column = column;
    return row;
}

// The first row at or after the address.
static size_t first_row_from(const struct table *table, uint64_t address) {
    size_t at = 0;
    for (size_t end = table->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (row_at(table, middle).address < address)
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

// Appends the path, from the unit's directory if it is relative, without "." and "dir/..".
static void add_full_path(struct buf *out, Dwarf_Die *unit, const char *file) {
    const char *directory = die_string(unit, DW_AT_comp_dir) ?: "";
    size_t length = strlen(directory);
    bool whole =
        file[0] == '/' || !length || (strncmp(file, directory, length) == 0 && file[length] == '/');
    AUTO_FREE char *path = whole ? str_copy(file) : str_format("%s/%s", directory, file);
    bool absolute = path[0] == '/';
    AUTO(vec_deinit) VEC(const char *) parts = {0};
    for (char *rest, *part = strtok_r(path, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (text_equal(part, "..") && parts.count && !text_equal(VEC_LAST(&parts), ".."))
            parts.count--;
        else if (!text_equal(part, "."))
            VEC_PUSH(&parts, part);
    }
    for (size_t i = 0; i < parts.count; i++)
        buf_printf(out, "%s%s", i || absolute ? "/" : "", parts.items[i]);
}

static struct source_position make_position(struct dwarf_index *index, Dwarf_Die *unit,
                                            const char *file, unsigned line) {
    AUTO(buf_deinit) struct buf path = {0};
    add_full_path(&path, unit, file);
    return (struct source_position){arena_string(&index->arena, buf_text(&path)), line};
}

// dwarf_decl_file() takes DWARF 5's file 0, which clang uses, for none.
struct source_position dwarf_lines_declaration(struct dwarf_index *index, Dwarf_Die *die) {
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Half version;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (number == 0 && version < 5))
        return (struct source_position){0};
    Dwarf_Die *owner = &dwarf_index_unit(index, &unit)->skeleton;
    const char *file = dwarf_getsrcfiles(owner, &files, NULL) == 0
                           ? dwarf_filesrc(files, number, NULL, NULL)
                           : NULL;
    if (!file)
        return (struct source_position){0};
    return make_position(index, owner, file, die_number_or(die, DW_AT_decl_line, 0));
}

struct source_position dwarf_lines_position(struct dwarf_index *index, uint64_t address) {
    struct dwarf_unit *unit = dwarf_index_unit_at(index, address);
    struct table table = unit ? open_table(&unit->skeleton) : (struct table){0};
    for (size_t at = first_row_from(&table, address); at < table.count; at++) {
        struct row row = row_at(&table, at);
        if (row.address != address)
            break;
        if (row.line)
            return make_position(index, &unit->skeleton, row.file, row.line);
    }
    return (struct source_position){0};
}

// Scopes

// Appends the blocks and inlined calls within `scope` that hold the address, outermost first.
static void add_inner_scopes(Dwarf_Die scope, uint64_t address, die_list *scopes) {
    for (bool deeper = true; deeper && scopes->count < MAX_NESTING;) {
        deeper = false;
        Dwarf_Die child;
        DIE_FOREACH_CHILD (child, &scope) {
            int tag = dwarf_tag(&child);
            deeper = (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
                     dwarf_haspc(&child, address) > 0;
            if (deeper)
                break;
        }
        if (deeper) {
            scope = child;
            VEC_PUSH(scopes, scope);
        }
    }
}

// The scopes of a line at an address: a function, inlined or not, and then its blocks.
struct line_scopes {
    const struct code_span *span; // of the function that was not inlined
    die_list dies;
    size_t first, end;
    unsigned function_line; // where `dies.items[first]` is defined; 0 if unknown
};

static void line_scopes_deinit(struct line_scopes *scopes) {
    vec_deinit(&scopes->dies);
}

// A line that starts with an inlined call shares its address with the callee's first line, so the
// innermost function need not be the line's. That is the one defined last before it in its file.
static bool find_scopes(struct dwarf_index *index, struct source_position line, uint64_t address,
                        struct line_scopes *scopes) {
    scopes->span = dwarf_index_span_at(index, address);
    if (!scopes->span)
        return false;
    VEC_PUSH(&scopes->dies, scopes->span->die);
    add_inner_scopes(scopes->span->die, address, &scopes->dies);
    for (size_t i = 0; i < scopes->dies.count; i++) {
        Dwarf_Die *die = &scopes->dies.items[i];
        if (dwarf_tag(die) == DW_TAG_lexical_block)
            continue;
        struct source_position start = dwarf_lines_declaration(index, die);
        if (start.file && line.file && text_equal(start.file, line.file) &&
            start.line <= line.line && start.line >= scopes->function_line) {
            scopes->first = i;
            scopes->function_line = start.line;
        }
    }
    scopes->end = scopes->first + 1;
    while (scopes->end < scopes->dies.count &&
           dwarf_tag(&scopes->dies.items[scopes->end]) == DW_TAG_lexical_block)
        scopes->end++;
    return true;
}

// The addresses of a line

struct line_start {
    struct row row;
    uint64_t copy; // die_key() of the function, or of the inlined call, that it is in
    bool exact;    // the compiler marks each copy of a statement once, and nothing else
};

struct line_search {
    const char *file;
    unsigned line;
    VEC(struct line_start) starts; // all of one line: the nearest so far
};

static bool path_matches(Dwarf_Die *unit, const char *file, const char *wanted) {
    if (!file || !text_equal(basename(file), basename(wanted)))
        return false;
    AUTO(buf_deinit) struct buf buffer = {0};
    add_full_path(&buffer, unit, file);
    const char *path = buf_text(&buffer);
    return text_equal(path, wanted) ||
           (text_ends_with(path, wanted) && path[buffer.length - strlen(wanted) - 1] == '/');
}

// Until the prologue ends, parameters are not where DWARF says. gcc marks no end, but in
// unoptimised code its second row is there.
static uint64_t skip_prologue(const struct table *table, const struct code_span *span,
                              const struct dwarf_unit *unit) {
    if (unit->compiler == COMPILER_GCC && unit->optimisation == OPTIMISATION_ON)
        return span->start;
    for (size_t at = first_row_from(table, span->start); at < table->count; at++) {
        struct row row = row_at(table, at);
        if (row.address >= span->end)
            break;
        if (row.prologue_end || (unit->compiler == COMPILER_GCC && row.address > span->start))
            return row.address;
    }
    return span->start;
}

static void consider_row(struct dwarf_index *index, Dwarf_Die *unit_die, const struct table *table,
                         struct row row, struct line_search *search) {
    AUTO(line_scopes_deinit) struct line_scopes scopes = {0};
    struct source_position position = make_position(index, unit_die, row.file, row.line);
    if (!find_scopes(index, position, row.address, &scopes))
        return;
    const struct code_span *span = scopes.span;
    unsigned function_line = scopes.function_line ?: dwarf_lines_position(index, span->start).line;
    if (row.line != search->line && function_line > search->line)
        return;
    const struct dwarf_unit *unit = dwarf_index_unit(index, &scopes.dies.items[0]);
    if (span->entry && row.address == span->start)
        row.address = skip_prologue(table, span, unit);
    if (search->starts.count && row.line < search->starts.items[0].row.line)
        search->starts.count = 0;
    bool exact = unit->compiler == COMPILER_GCC && unit->optimisation == OPTIMISATION_ON &&
                 row.column && row.line != function_line;
    VEC_PUSH(&search->starts,
             (struct line_start){row, die_key(&scopes.dies.items[scopes.first]), exact});
}

static void search_unit(struct dwarf_index *index, Dwarf_Die *unit, struct line_search *search) {
    struct table table = open_table(unit);
    const char *last_file = NULL;
    bool matches = false;
    for (size_t at = 0; at < table.count; at++) {
        struct row row = row_at(&table, at);
        if (!row.statement || !row.line || row.line < search->line ||
            (search->starts.count && row.line > search->starts.items[0].row.line))
            continue;
        if (row.file != last_file)
            matches = path_matches(unit, last_file = row.file, search->file);
        // The rows of a copy that the linker discarded may point into another unit's code.
        const struct dwarf_unit *owner = matches ? dwarf_index_unit_at(index, row.address) : NULL;
        if (owner && owner->skeleton.cu == unit->cu)
            consider_row(index, unit, &table, row, search);
    }
}

// Whether `other` shows that `start` is only a later part of the line.
static bool comes_after(const struct line_start *start, const struct line_start *other) {
    if (other->copy != start->copy)
        return false;
    return start->exact ? other->row.column < start->row.column
                        : other->row.address < start->row.address;
}

void dwarf_lines_addresses(struct dwarf_index *index, const char *file, unsigned *line,
                           address_list *addresses) {
    while (text_starts_with(file, "./"))
        file += 2;
    struct line_search search = {.file = file, .line = *line};
    const die_list *units = dwarf_index_unit_dies(index);
    VEC_FOREACH (unit, units)
        if (dwarf_hasattr(unit, DW_AT_low_pc) || dwarf_hasattr(unit, DW_AT_ranges))
            search_unit(index, unit, &search);
    VEC_FOREACH (start, &search.starts) {
        bool wanted = true;
        VEC_FOREACH (other, &search.starts)
            if (comes_after(start, other) || (other < start && !comes_after(other, start) &&
                                              other->row.address == start->row.address))
                wanted = false;
        if (wanted)
            VEC_PUSH(addresses, start->row.address);
        *line = start->row.line;
    }
    vec_deinit(&search.starts);
}

// Variables

static bool find_child_variable(Dwarf_Die *scope, const char *name, Dwarf_Die *found) {
    DIE_FOREACH_CHILD (*found, scope) {
        int tag = dwarf_tag(found);
        if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
            !dwarf_hasattr(found, DW_AT_declaration) &&
            text_equal(die_string(found, DW_AT_name) ?: "", name))
            return true;
    }
    return false;
}

static bool find_variable(struct dwarf_index *index, const struct line_scopes *scopes,
                          unsigned line, const char *name, Dwarf_Die *found) {
    for (size_t i = scopes->end; i-- > scopes->first;) {
        // Statics, and what was optimised out, may be in the abstract scope alone.
        Dwarf_Die *scope = &scopes->dies.items[i], origin = die_origin(scope);
        if ((find_child_variable(scope, name, found) ||
             find_child_variable(&origin, name, found)) &&
            (dwarf_tag(found) == DW_TAG_formal_parameter ||
             die_number_or(found, DW_AT_decl_line, 0) <= line))
            return true;
    }
    Dwarf_Die *unit = &dwarf_index_unit(index, &scopes->dies.items[0])->die;
    return find_child_variable(unit, name, found) || dwarf_index_find_global(index, name, found);
}

static struct slice location_lists(Dwarf_Die *die) {
    Dwarf_Half version = 0;
    dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(die->cu));
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return (struct slice){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name || !text_equal(name, version >= 5 ? ".debug_loclists" : ".debug_loc"))
            continue;
        Elf_Data *data = elf_getdata(section, NULL); // libdw has decompressed it
        if (data && data->d_buf)
            return (struct slice){data->d_buf, data->d_size};
    }
    return (struct slice){0};
}

// Finds the row that begins the line at the address, and how many rows there come before it.
static struct source_position find_view(struct dwarf_index *index, uint64_t address, unsigned line,
                                        unsigned *view) {
    struct dwarf_unit *unit = dwarf_index_unit_at(index, address);
    struct table table = unit ? open_table(&unit->skeleton) : (struct table){0};
    *view = 0;
    for (size_t at = first_row_from(&table, address); at < table.count; at++) {
        struct row row = row_at(&table, at);
        if (row.address != address)
            break;
        if (row.line && row.line == line && row.statement)
            return make_position(index, &unit->skeleton, row.file, line);
        *view += row.line != 0;
    }
    return (struct source_position){0};
}

const struct variable *dwarf_lines_variable(struct dwarf_types *types, Dwarf_CFI *cfi,
                                            uint64_t address, unsigned line, const char *name) {
    struct dwarf_index *index = types->index;
    struct location_context context = {.arena = types->arena, .address = address};
    struct source_position position = find_view(index, address, line, &context.view);
    AUTO(line_scopes_deinit) struct line_scopes scopes = {0};
    Dwarf_Die die;
    if (!find_scopes(index, position, address, &scopes) ||
        !find_variable(index, &scopes, line, name, &die))
        return NULL;

    context.function = scopes.span->die;
    context.compiler = dwarf_index_unit(index, &context.function)->compiler;
    context.view_lists = location_lists(&die);
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops;
    size_t count;
    if (cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0 &&
        dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1)
        context.cfa = ops;

    struct variable *variable = ARENA_NEW(types->arena, struct variable);
    variable->name = arena_string(types->arena, name);
    variable->type = dwarf_types_of(types, &die);
    dwarf_location_read(&context, &die, variable);
    return variable;
}
