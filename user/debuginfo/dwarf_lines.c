#include "debuginfo/dwarf_lines.h"

#include "base/text.h"
#include "debuginfo/dwarf_location.h"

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

// How the code of an inlined call bears on an address; the later, the surer that a line is its own.
enum contact {
    CONTACT_NONE,
    CONTACT_END, // a statement with no code of its own may begin where the call's code ends
    CONTACT_INSIDE,
    CONTACT_ENTRY,
};

// The function, inlined or not, that a line at an address belongs to.
struct line_owner {
    struct dwarf_index *index;
    uint64_t address;
    struct source_position position; // with no file unless the line begins at the address
    unsigned view;
    const struct code_span *span; // of the function that was not inlined

    Dwarf_Die die;
    unsigned first_line; // of its definition; 0 if it is only the function that holds the address
    enum contact contact;
};

static enum contact contact_with(const struct line_owner *owner, Dwarf_Die *call) {
    Dwarf_Addr base, start, end;
    if (dwarf_entrypc(call, &start) == 0 && start == owner->address)
        return die_number_or(call, DW_AT_GNU_entry_view, 0) <= owner->view ? CONTACT_ENTRY
                                                                           : CONTACT_NONE;
    enum contact contact = CONTACT_NONE;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(call, at, &base, &start, &end)) > 0;) {
        if (start <= owner->address && owner->address < end)
            return CONTACT_INSIDE;
        if (owner->address == end)
            contact = CONTACT_END;
    }
    return contact;
}

// A line that starts with an inlined call shares its address with the callee's first line, so the
// innermost function need not be the line's. That is the one defined last before it in its file.
static void consider_owner(struct line_owner *owner, Dwarf_Die *die, enum contact contact) {
    uint64_t line = die_number_or(die, DW_AT_decl_line, 0);
    if (contact == CONTACT_NONE || line > owner->position.line || line < owner->first_line ||
        (line == owner->first_line && contact < owner->contact) ||
        die_number_or(die, DW_AT_call_line, 0) == owner->position.line)
        return;
    const char *file = dwarf_lines_declaration(owner->index, die).file;
    if (file && text_equal(file, owner->position.file)) {
        owner->die = *die;
        owner->first_line = line;
        owner->contact = contact;
    }
}

static bool visit_inlined_call(void *context, Dwarf_Die *die,
                               __attribute__((unused)) Dwarf_Die *parent) {
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_inlined_subroutine)
        consider_owner(context, die, contact_with(context, die));
    return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
}

static bool find_owner(struct dwarf_index *index, uint64_t address, unsigned line,
                       struct line_owner *owner) {
    *owner = (struct line_owner){index, address, .span = dwarf_index_span_at(index, address)};
    if (!owner->span)
        return false;
    Dwarf_Die function = owner->die = owner->span->die;
    owner->position = find_view(index, address, line, &owner->view);
    if (owner->position.file) {
        consider_owner(owner, &function, CONTACT_END);
        die_walk(&function, visit_inlined_call, owner);
    }
    return true;
}

// The addresses of a line

struct line_start {
    struct row row;
    uint64_t copy;    // die_key() of the function, or of the inlined call, that it is in
    bool exact;       // the compiler marks each copy of a statement once, and nothing else
    bool may_be_copy; // it does not, though it may have copied some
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

static void consider_row(struct dwarf_index *index, const struct table *table, struct row row,
                         struct line_search *search) {
    struct line_owner owner;
    if (!find_owner(index, row.address, row.line, &owner))
        return;
    const struct code_span *span = owner.span;
    unsigned function_line = owner.first_line ?: dwarf_lines_position(index, span->start).line;
    if (row.line != search->line && function_line > search->line)
        return;
    const struct dwarf_unit *unit = dwarf_index_unit(index, &owner.die);
    if (span->entry && row.address == span->start)
        row.address = skip_prologue(table, span, unit);
    if (search->starts.count && row.line < search->starts.items[0].row.line)
        search->starts.count = 0;
    bool exact = unit->compiler == COMPILER_GCC && unit->optimisation == OPTIMISATION_ON &&
                 row.column && row.line != function_line;
    Dwarf_Die function = span->die;
    bool may_be_copy = unit->compiler != COMPILER_GCC && row.line != function_line &&
                       die_describes_all_calls(&function);
    VEC_PUSH(&search->starts, (struct line_start){row, die_key(&owner.die), exact, may_be_copy});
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
            consider_row(index, &table, row, search);
    }
}

// Whether `other` shows that `start` is only a later part of the line.
static bool comes_after(const struct line_start *start, const struct line_start *other) {
    if (other->copy != start->copy)
        return false;
    return start->exact ? other->row.column < start->row.column
                        : other->row.address < start->row.address;
}

static bool is_first_of_copy(const struct line_search *search, const struct line_start *start) {
    VEC_FOREACH (other, &search->starts)
        if (comes_after(start, other) || (other < start && !comes_after(other, start) &&
                                          other->row.address == start->row.address))
            return false;
    return true;
}

bool dwarf_lines_addresses(struct dwarf_index *index, const char *file, unsigned *line,
                           address_list *addresses) {
    while (text_starts_with(file, "./"))
        file += 2;
    struct line_search search = {.file = file, .line = *line};
    const die_list *units = dwarf_index_unit_dies(index);
    VEC_FOREACH (unit, units)
        if (dwarf_hasattr(unit, DW_AT_low_pc) || dwarf_hasattr(unit, DW_AT_ranges))
            search_unit(index, unit, &search);
    bool certain = true;
    VEC_FOREACH (start, &search.starts) {
        if (is_first_of_copy(&search, start))
            VEC_PUSH(addresses, start->row.address);
        else if (start->may_be_copy)
            certain = false;
        *line = start->row.line;
    }
    vec_deinit(&search.starts);
    return certain;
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

static bool find_block(Dwarf_Die *scope, uint64_t address, Dwarf_Die *block) {
    DIE_FOREACH_CHILD (*block, scope)
        if (dwarf_tag(block) == DW_TAG_lexical_block && dwarf_haspc(block, address) > 0)
            return true;
    return false;
}

// In the innermost block that has it, and that declares it no later than the line.
static bool find_local(Dwarf_Die scope, uint64_t address, unsigned line, const char *name,
                       Dwarf_Die *found) {
    bool any = false;
    for (Dwarf_Die child;; scope = child) {
        // Statics, and what was optimised out, may be in the abstract scope alone.
        Dwarf_Die origin = die_origin(&scope);
        if ((find_child_variable(&scope, name, &child) ||
             find_child_variable(&origin, name, &child)) &&
            (dwarf_tag(&child) == DW_TAG_formal_parameter ||
             die_number_or(&child, DW_AT_decl_line, 0) <= line)) {
            *found = child;
            any = true;
        }
        if (!find_block(&scope, address, &child))
            return any;
    }
}

static bool find_variable(struct line_owner *owner, unsigned line, const char *name,
                          Dwarf_Die *found) {
    Dwarf_Die *unit = &dwarf_index_unit(owner->index, &owner->die)->die;
    return find_local(owner->die, owner->address, line, name, found) ||
           find_child_variable(unit, name, found) ||
           dwarf_index_find_global(owner->index, name, found);
}

const struct variable *dwarf_lines_variable(struct dwarf_types *types, Dwarf_CFI *cfi,
                                            uint64_t address, unsigned line, const char *name) {
    struct line_owner owner;
    Dwarf_Die die;
    if (!find_owner(types->index, address, line, &owner) ||
        !find_variable(&owner, line, name, &die))
        return NULL;

    struct location_context context = {
        .arena = types->arena,
        .function = owner.span->die,
        .compiler = dwarf_index_unit(types->index, &owner.die)->compiler,
        .address = address,
        .view = owner.view,
    };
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
