#include "debuginfo/dwarf_lines.h"

#include "base/sort.h"
#include "base/text.h"
#include "debuginfo/dwarf_scopes.h"
#include "debuginfo/line_table.h"
#include "debuginfo/source_functions.h"

static struct source_position make_position(struct dwarf_index *index, struct unit_file file,
                                            unsigned line) {
    if (!file.name)
        return (struct source_position){0};
    AUTO(buf_deinit) struct buf path = {0};
    unit_file_add_path(&path, file);
    return (struct source_position){arena_string(&index->arena, buf_text(&path)), line};
}

struct source_position dwarf_lines_declaration(struct dwarf_index *index, Dwarf_Die *die) {
    return make_position(index, unit_file_of(index, die, DW_AT_decl_file),
                         die_number_or(die, DW_AT_decl_line, 0));
}

struct source_position dwarf_lines_position(struct dwarf_index *index, uint64_t address) {
    struct dwarf_unit *unit = dwarf_index_unit_at(index, address);
    struct line_table table = line_table_open(index, unit ? &unit->skeleton : NULL);
    for (size_t at = line_table_seek(&table, address); at < table.count; at++) {
        struct line_row row = line_table_row(&table, at);
        if (row.address != address)
            break;
        if (row.line)
            return make_position(index, (struct unit_file){table.unit, row.file}, row.line);
    }
    return (struct source_position){0};
}

// ---- Where a line starts ----

struct candidate {
    struct line_start start;
    uint64_t copy;    // see `struct line_owner`
    bool exact;       // the compiler marks each copy of a statement once, and nothing else
    bool may_be_copy; // it does not, though it may have copied some
};

// A statement of the file that is sought, on the line that is sought or a later one.
struct statement {
    uint64_t line;
    struct line_table table;
    size_t row;
};

struct line_search {
    const char *file;
    unsigned line;
    VEC(struct statement) statements;
    source_function_list functions;   // of the file, from the units that gcc compiled
    Dwarf_Die definition;             // of the one that holds the line that is sought
    VEC(struct candidate) candidates; // all of one line
};

// Until the prologue ends, parameters are not where DWARF says. gcc marks no end, but in
// unoptimised code its second row is there.
static uint64_t skip_prologue(const struct line_table *table, const struct code_span *span,
                              const struct dwarf_unit *unit) {
    if (unit->compiler == COMPILER_GCC && unit->optimisation == OPTIMISATION_ON)
        return span->start;
    for (size_t at = line_table_seek(table, span->start); at < table->count; at++) {
        struct line_row row = line_table_row(table, at);
        if (row.address >= span->end)
            break;
        if (row.prologue_end || (unit->compiler == COMPILER_GCC && row.address > span->start))
            return row.address;
    }
    return span->start;
}

static struct line_start start_of_row(struct dwarf_index *index, const struct line_table *table,
                                      size_t at) {
    struct line_row row = line_table_row(table, at);
    struct line_start start = {
        .address = row.address,
        .position = make_position(index, (struct unit_file){table->unit, row.file}, row.line),
        .column = row.column,
        .empty = at + 1 < table->count && line_table_row(table, at + 1).address == row.address,
    };
    for (size_t before = line_table_seek(table, row.address); before < at; before++)
        start.view += line_table_row(table, before).line != 0;
    return start;
}

static void consider_row(struct dwarf_index *index, const struct line_table *table, size_t at,
                         struct line_search *search) {
    struct line_start start = start_of_row(index, table, at);
    start.definition = search->definition;
    const struct code_span *span = dwarf_index_span_at(index, start.address);
    if (!span)
        return;
    struct line_owner owner = dwarf_scopes_owner(index, span, &start);
    unsigned line = start.position.line;
    unsigned function_line = owner.first_line ?: dwarf_lines_position(index, span->start).line;
    if (line != search->line && function_line > search->line)
        return;
    Dwarf_Die function = span->die;
    const struct dwarf_unit *unit = dwarf_index_unit(index, &function);
    if (span->entry && start.address == span->start) {
        start.address = skip_prologue(table, span, unit);
        start.opens_function = start.address != span->start;
    }
    bool exact = unit->compiler == COMPILER_GCC && unit->optimisation == OPTIMISATION_ON &&
                 start.column && line != function_line;
    bool may_be_copy = unit->compiler != COMPILER_GCC && line != function_line &&
                       die_describes_all_calls(&function);
    start.function_line = function_line;
    start.marked = start.may_continue = exact;
    size_t last = line_table_seek(table, start.address + 1) - 1;
    start.displaced = exact && line_table_row(table, last).line != line;
    VEC_PUSH(&search->candidates, (struct candidate){start, owner.copy, exact, may_be_copy});
}

// LLVM marks a row as a statement where the line's number changes, and overlooks a change of file.
static bool is_statement(struct dwarf_index *index, const struct line_table *table, size_t at,
                         struct line_row row) {
    if (row.statement || !at)
        return row.statement;
    struct line_row before = line_table_row(table, at - 1);
    if (before.line != row.line || before.file == row.file)
        return false;
    const struct dwarf_unit *unit = dwarf_index_unit_at(index, row.address);
    return unit && unit->compiler != COMPILER_GCC;
}

static void search_unit(struct dwarf_index *index, Dwarf_Die *unit, struct line_search *search) {
    struct line_table table = line_table_open(index, unit);
    const char *last_file = NULL;
    bool matches = false;
    for (size_t at = 0; at < table.count; at++) {
        struct line_row row = line_table_row(&table, at);
        if (!row.line || row.line < search->line)
            continue;
        if (row.file != last_file)
            matches =
                unit_file_matches((struct unit_file){unit, last_file = row.file}, search->file);
        if (!matches || !is_statement(index, &table, at, row))
            continue;
        // The rows of a copy that the linker discarded may point into another unit's code.
        const struct dwarf_unit *owner = dwarf_index_unit_at(index, row.address);
        if (owner && owner->skeleton.cu == unit->cu)
            VEC_PUSH(&search->statements, (struct statement){row.line, table, at});
    }
}

// Whether `other` shows that `candidate` is only a later part of the line.
static bool comes_after(const struct candidate *candidate, const struct candidate *other) {
    if (other->copy != candidate->copy)
        return false;
    return candidate->exact ? other->start.column < candidate->start.column
                            : other->start.address < candidate->start.address;
}

// gcc's statements that leave no code make several passes at one address. Other rows there repeat
// one another, as those of functions that the linker has folded into one do.
static bool repeats(const struct candidate *candidate, const struct candidate *other) {
    return other < candidate && other->start.address == candidate->start.address &&
           !comes_after(other, candidate) &&
           (!candidate->exact || other->copy == candidate->copy ||
            other->start.view >= candidate->start.view);
}

static bool is_first_of_copy(const struct line_search *search, const struct candidate *candidate) {
    VEC_FOREACH (other, &search->candidates)
        if (comes_after(candidate, other) || repeats(candidate, other))
            return false;
    return true;
}

static void search_units(struct dwarf_index *index, struct line_search *search) {
    const die_list *units = dwarf_index_unit_dies(index);
    VEC_FOREACH (unit, units) {
        size_t before = search->statements.count;
        bool has_code = dwarf_hasattr(unit, DW_AT_low_pc) || dwarf_hasattr(unit, DW_AT_ranges);
        if (has_code)
            search_unit(index, unit, search);
        // With link-time optimisation, functions are defined in units that have no code.
        if ((!has_code || search->statements.count > before) &&
            dwarf_index_open(index, unit)->compiler == COMPILER_GCC)
            source_functions_add(index, unit, search->file, &search->functions);
    }
}

// Makes candidates of the first line that has any, short of the next function.
static void find_candidates(struct dwarf_index *index, struct line_search *search) {
    const struct source_function *own = source_function_of_line(&search->functions, search->line);
    search->definition = own ? own->die : (Dwarf_Die){0};
    VEC_SORT_BY(&search->statements, line);
    uint64_t line = search->line;
    VEC_FOREACH (statement, &search->statements) {
        if (statement->line != line &&
            (search->candidates.count ||
             source_function_of_line(&search->functions, line = statement->line) != own))
            break;
        consider_row(index, &statement->table, statement->row, search);
    }
}

bool dwarf_lines_starts(struct dwarf_index *index, const char *file, unsigned line,
                        line_start_list *starts) {
    while (text_starts_with(file, "./"))
        file += 2;
    struct line_search search = {.file = file, .line = line};
    search_units(index, &search);
    find_candidates(index, &search);
    vec_deinit(&search.statements);
    vec_deinit(&search.functions);
    bool certain = true;
    VEC_FOREACH (candidate, &search.candidates) {
        if (is_first_of_copy(&search, candidate))
            VEC_PUSH(starts, candidate->start);
        else if (candidate->may_be_copy)
            certain = false;
    }
    if (starts->count == 1)
        starts->items[0].may_continue = false;
    vec_deinit(&search.candidates);
    return certain;
}

// Lines before the function's first, or in other files, are those of the calls inlined into it.
unsigned dwarf_lines_last_statement(struct dwarf_index *index, const struct line_start *start,
                                    uint64_t address, unsigned views) {
    struct dwarf_unit *unit = dwarf_index_unit_at(index, address);
    struct line_table table = line_table_open(index, unit ? &unit->skeleton : NULL);
    unsigned last = 0;
    for (size_t at = line_table_seek(&table, address); at < table.count && views; at++) {
        struct line_row row = line_table_row(&table, at);
        if (row.address != address)
            break;
        views -= row.line != 0;
        if (row.statement && row.line && row.line >= start->function_line &&
            unit_file_matches((struct unit_file){table.unit, row.file}, start->position.file))
            last = row.line;
    }
    return last;
}
