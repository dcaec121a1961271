// DWARF gives each scope the addresses of its instructions, and not its lines. That is enough where
// a line starts with an instruction of its own. But optimising gcc marks each statement where it
// would have begun, among the instructions of any other scope, so there the scope of a line has to
// be worked out from the source: it is the one that began last before it, and has not yet ended.
#include "debuginfo/dwarf_scopes.h"

#include <assert.h>

#include "base/order.h"
#include "base/text.h"
#include "debuginfo/dwarf_location.h"
#include "debuginfo/line_table.h"
#include "debuginfo/source_functions.h"

// How a scope's code touches the line's address. The later the value, the surer it is that the line
// belongs to the scope.
enum contact {
    CONTACT_NONE,
    CONTACT_END, // a statement with no code of its own may begin where the scope's code ends
    CONTACT_INSIDE,
    CONTACT_ENTRY,
};

// A function, an inlined call or a block. Scopes refer to each other by index.
struct scope {
    Dwarf_Die die;
    size_t parent;
    size_t function; // the function or inlined call that it is, or is a block of
    size_t last;     // the last of the scopes within it, which follow it; or itself
    enum contact contact;
    unsigned first_line; // of a function's definition, if that is in the line's file
    unsigned call_line;  // of an inlined call, if that is in the line's file
    // The last line, up to the one sought, that has a call or an instruction directly in it.
    unsigned reach;
    bool reaches_line; // it has an instruction on the line that is sought, or on a later one
    // Where an inlined call begins.
    uint64_t entry;
    unsigned entry_view;
    bool undescribed; // a call that DWARF leaves out; `die` is the function's definition
};

struct scope_range {
    uint64_t start, end;
    size_t scope;
};

// The scopes of the function that holds a line's address. The function itself is the first.
struct scopes {
    struct dwarf_index *index;
    const struct code_span *span;
    const struct line_start *start;
    struct line_table table;
    bool by_address; // the line starts with an instruction of its own
    VEC(struct scope) all;
    VEC(struct scope_range) ranges; // an inner scope's come after those around it
    struct map *files;              // remembers is_same_file(), by the address of a file's name
};

static void scopes_deinit(struct scopes *scopes) {
    vec_deinit(&scopes->all);
    vec_deinit(&scopes->ranges);
    map_deinit(scopes->files);
    free(scopes->files);
}

// ---- Reading the scopes ----

static bool is_same_file(const struct scopes *scopes, struct unit_file file) {
    static char yes, no;
    if (!file.name)
        return false;
    const char *known = map_get(scopes->files, (uintptr_t)file.name);
    if (known)
        return known == &yes;
    bool same = unit_file_matches(file, scopes->start->position.file);
    map_put(scopes->files, (uintptr_t)file.name, same ? &yes : &no);
    return same;
}

static bool is_of_same_file(const struct scopes *scopes, struct line_row row) {
    return is_same_file(scopes, (struct unit_file){scopes->table.unit, row.file});
}

static unsigned line_in_same_file(const struct scopes *scopes, Dwarf_Die *die,
                                  unsigned file_attribute, unsigned line_attribute) {
    struct source_position position = scopes->start->position;
    uint64_t line = die_number_or(die, line_attribute, 0);
    return line && line <= position.line &&
                   is_same_file(scopes, unit_file_of(scopes->index, die, file_attribute))
               ? line
               : 0;
}

static void add_ranges(struct scopes *scopes, size_t number) {
    struct scope *scope = &scopes->all.items[number];
    uint64_t address = scopes->start->address;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&scope->die, at, &base, &start, &end)) > 0;) {
        VEC_PUSH(&scopes->ranges, (struct scope_range){start, end, number});
        if (start <= address && address < end)
            scope->contact = CONTACT_INSIDE;
        else if (address == end && !scope->contact)
            scope->contact = CONTACT_END;
    }
    if (dwarf_tag(&scope->die) != DW_TAG_inlined_subroutine ||
        dwarf_entrypc(&scope->die, &scope->entry) != 0)
        return;
    scope->entry_view = die_number_or(&scope->die, DW_AT_GNU_entry_view, 0);
    if (scope->entry == address)
        scope->contact = scope->entry_view <= scopes->start->view ? CONTACT_ENTRY : CONTACT_NONE;
}

// gcc gives a lambda no DW_AT_decl_line, but the row at its entry has that line.
static unsigned line_at_entry(const struct scopes *scopes, const struct scope *scope) {
    const struct line_table *table = &scopes->table;
    uint64_t entry = scope == scopes->all.items ? scopes->span->start : scope->entry;
    unsigned view = 0;
    for (size_t at = line_table_seek(table, entry); at < table->count; at++) {
        struct line_row row = line_table_row(table, at);
        if (row.address != entry)
            break;
        if (row.line && view++ == scope->entry_view)
            return row.line <= scopes->start->position.line && is_of_same_file(scopes, row)
                       ? row.line
                       : 0;
    }
    return 0;
}

static void add_scope(struct scopes *scopes, Dwarf_Die *die, size_t parent) {
    size_t number = scopes->all.count;
    struct scope scope = {*die, parent, .function = number, .last = number};
    if (dwarf_tag(die) == DW_TAG_lexical_block && number) {
        scope.function = scopes->all.items[parent].function;
    } else {
        scope.first_line = line_in_same_file(scopes, die, DW_AT_decl_file, DW_AT_decl_line);
        scope.call_line = line_in_same_file(scopes, die, DW_AT_call_file, DW_AT_call_line);
    }
    VEC_PUSH(&scopes->all, scope);
    struct scope *all = scopes->all.items;
    all[parent].reach = MAX(all[parent].reach, scope.call_line);
    for (size_t outer = number; outer;)
        all[outer = all[outer].parent].last = number;
    if (!all[scope.function].undescribed)
        add_ranges(scopes, number);
    if (scope.function == number && !dwarf_hasattr_integrate(die, DW_AT_decl_line) &&
        (number || scopes->span->entry))
        all[number].first_line = line_at_entry(scopes, &all[number]);
}

static bool visit_scope(void *context, Dwarf_Die *die, Dwarf_Die *parent) {
    struct scopes *scopes = context;
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_lexical_block &&
        (tag != DW_TAG_inlined_subroutine ||
         scopes->all.items[VEC_LAST(&scopes->all).function].undescribed))
        return false;
    size_t outer = scopes->all.count - 1;
    while (outer && die_key(&scopes->all.items[outer].die) != die_key(parent))
        outer = scopes->all.items[outer].parent;
    add_scope(scopes, die, outer);
    return true;
}

static struct scope *innermost_at(const struct scopes *scopes, uint64_t address) {
    for (size_t i = scopes->ranges.count; i--;) {
        const struct scope_range *range = &scopes->ranges.items[i];
        if (range->start <= address && address < range->end)
            return &scopes->all.items[range->scope];
    }
    return scopes->all.items;
}

static bool is_last_at_address(const struct line_table *table, size_t at) {
    return at + 1 >= table->count ||
           line_table_row(table, at + 1).address != line_table_row(table, at).address;
}

// Notes the instructions of the lines after `after`. A row that marks a statement proves nothing.
static void note_instructions(struct scopes *scopes, unsigned after) {
    const struct line_table *table = &scopes->table;
    for (size_t at = line_table_seek(table, scopes->span->start); at < table->count; at++) {
        struct line_row row = line_table_row(table, at);
        if (row.address >= scopes->span->end)
            break;
        if (row.line <= after || row.statement || !is_last_at_address(table, at) ||
            !is_of_same_file(scopes, row))
            continue;
        struct scope *scope = innermost_at(scopes, row.address);
        scope->reaches_line |= row.line >= scopes->start->position.line;
        if (row.line <= scopes->start->position.line)
            scope->reach = MAX(scope->reach, row.line);
    }
}

// gcc may describe no inlined call where none of its instructions is left, and yet mark its lines.
// They must not be taken for those of another function.
static void add_undescribed_call(struct scopes *scopes) {
    Dwarf_Die definition = scopes->start->definition;
    unsigned first_line = definition.addr ? die_number_or(&definition, DW_AT_decl_line, 0) : 0;
    if (!first_line)
        return;
    VEC_FOREACH (scope, &scopes->all)
        if (scope->first_line == first_line)
            return;
    size_t number = scopes->all.count;
    VEC_PUSH(&scopes->all,
             (struct scope){definition, .function = number, .last = number, .contact = CONTACT_END,
                            .first_line = first_line, .undescribed = true});
    die_walk(&definition, visit_scope, scopes);
}

static void scopes_init(struct scopes *scopes, struct dwarf_index *index,
                        const struct code_span *span, const struct line_start *start) {
    Dwarf_Die function = span->die;
    struct dwarf_unit *unit = dwarf_index_unit(index, &function);
    *scopes = (struct scopes){index, span, start, .table = line_table_open(index, &unit->skeleton),
                              .files = NEW(struct map)};
    add_scope(scopes, &function, 0);
    if (start->opens_function)
        return;
    die_walk(&function, visit_scope, scopes);
    scopes->by_address =
        start->of_instruction ||
        ((unit->compiler != COMPILER_GCC || unit->optimisation == OPTIMISATION_OFF) &&
         !start->empty);
    if (!scopes->by_address)
        add_undescribed_call(scopes);
}

// ---- The function of a line ----

// DWARF does not say on which line a function ends. A nested one has ended if a function that began
// before it has code on a later line. No other is judged so, since the optimiser may give some
// instructions of an inlined function to its caller.
static bool function_has_ended(struct scopes *scopes, struct scope *function) {
    note_instructions(scopes, function->first_line);
    VEC_FOREACH (scope, &scopes->all) {
        unsigned first_line = scopes->all.items[scope->function].first_line;
        if (scope->reach > function->first_line && first_line && first_line < function->first_line)
            return function_is_nested(&function->die);
    }
    return false;
}

// The first line of the function that the line is in; 0 if it is none that begins in its file.
static unsigned find_first_line(struct scopes *scopes) {
    unsigned line = scopes->start->position.line;
    for (unsigned last_possible = line;;) {
        struct scope *latest = scopes->all.items;
        unsigned first = 0;
        VEC_FOREACH (scope, &scopes->all)
            // A function that begins on the very line shares it with the code around it.
            if (scope->first_line > first && scope->first_line <= last_possible &&
                (scope->first_line < line || (scope->contact && scope->call_line != line)))
                first = (latest = scope)->first_line;
        if (latest == scopes->all.items || !function_has_ended(scopes, latest))
            return first;
        last_possible = first - 1;
    }
}

static bool enters_before(const struct scope *call, uint64_t address, unsigned view) {
    return call->entry < address || (call->entry == address && call->entry_view <= view);
}

// How often the line's statement is marked from a call's entry up to an address and a view.
static unsigned count_passes(const struct scopes *scopes, const struct scope *call,
                             uint64_t address, unsigned end_view) {
    unsigned passes = 0, view = 0;
    for (size_t at = line_table_seek(&scopes->table, call->entry); at < scopes->table.count; at++) {
        struct line_row row = line_table_row(&scopes->table, at);
        if (row.address > address || (row.address == address && view >= end_view))
            break;
        passes += row.statement && row.line == scopes->start->position.line &&
                  row.column == scopes->start->column && enters_before(call, row.address, view) &&
                  is_of_same_file(scopes, row);
        view = is_last_at_address(&scopes->table, at) ? 0 : view + (row.line != 0);
    }
    return passes;
}

// Inlined calls that follow one another have their instructions mixed, but their statements stay in
// order. So the line is the later call's if the earlier call had passed it before the later began,
// and the later has not passed it yet.
static bool has_taken_over(const struct scopes *scopes, const struct scope *later,
                           const struct scope *earlier) {
    const struct line_start *start = scopes->start;
    return earlier->entry && enters_before(earlier, later->entry, later->entry_view) &&
           count_passes(scopes, earlier, later->entry, later->entry_view) &&
           !count_passes(scopes, later, start->address, start->view);
}

struct owner {
    const struct scope *scope;
    bool certain; // else it is a copy of the right function, but maybe not the right copy
};

// Picks among the inlined calls of the function that begins at `first_line`.
static struct owner choose_copy(const struct scopes *scopes, unsigned first_line) {
    const struct line_start *start = scopes->start;
    const struct scope *nearest = scopes->all.items, *newest = NULL;
    size_t copies = 0;
    VEC_FOREACH (scope, &scopes->all) {
        if (scope->first_line != first_line)
            continue;
        copies++;
        // A line that starts with a recursive call is the caller's.
        if (scope->call_line == start->position.line && copies > 1)
            continue;
        if (copies == 1 || scope->contact > nearest->contact ||
            (scope->contact == nearest->contact &&
             (scope->contact != CONTACT_ENTRY || scope->entry_view >= nearest->entry_view)))
            nearest = scope;
        if (scope->entry && enters_before(scope, start->address, start->view) &&
            (!newest || enters_before(newest, scope->entry, scope->entry_view)))
            newest = scope;
    }
    if (newest && newest != nearest &&
        (nearest->contact ? has_taken_over(scopes, newest, nearest)
                          : !count_passes(scopes, newest, start->address, start->view)))
        return (struct owner){newest, true};
    return (struct owner){nearest, nearest->contact || copies == 1};
}

static struct owner find_owner(struct scopes *scopes) {
    const struct scope *all = scopes->all.items;
    if (scopes->by_address)
        return (struct owner){&all[innermost_at(scopes, scopes->start->address)->function], true};
    unsigned first_line = find_first_line(scopes);
    struct owner owner = first_line ? choose_copy(scopes, first_line) : (struct owner){all, true};
    assert(owner.scope); // the function itself is always among the scopes
    return owner;
}

struct line_owner dwarf_scopes_owner(struct dwarf_index *index, const struct code_span *span,
                                     const struct line_start *start) {
    AUTO(scopes_deinit) struct scopes scopes;
    scopes_init(&scopes, index, span, start);
    const struct scope *scope = find_owner(&scopes).scope;
    return (struct line_owner){die_key(&scope->die), scope->first_line};
}

// ---- Variables ----

static bool is_variable_named(Dwarf_Die *die, const char *name) {
    int tag = dwarf_tag(die);
    return (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
           !dwarf_hasattr(die, DW_AT_declaration) &&
           text_equal(die_string(die, DW_AT_name) ?: "", name);
}

static bool find_child_variable(Dwarf_Die *scope, const char *name, Dwarf_Die *found) {
    DIE_FOREACH_CHILD (*found, scope)
        if (is_variable_named(found, name))
            return true;
    return false;
}

struct local {
    Dwarf_Die die;
    const struct scope *scope;
    unsigned line; // of its declaration; 0 for a parameter
    bool doubtful; // its block may have ended before the line
};

static bool find_in_scope(struct scope *scope, const char *name, struct local *local) {
    // Statics, and what was optimised out, may be in the abstract scope alone.
    Dwarf_Die origin = die_origin(&scope->die);
    if (!find_child_variable(&scope->die, name, &local->die) &&
        !find_child_variable(&origin, name, &local->die))
        return false;
    local->scope = scope;
    local->line = dwarf_tag(&local->die) == DW_TAG_formal_parameter
                      ? 0
                      : die_number_or(&local->die, DW_AT_decl_line, 0);
    return true;
}

// A block has ended if its function has code outside it on a line after the variable's, and it has
// none itself from the line on. The optimiser gives a few instructions to the wrong block, so there
// may be signs both ways, or none.
static bool is_in_scope(struct scopes *scopes, struct local *local) {
    const struct scope *all = scopes->all.items, *block = local->scope;
    local->doubtful = false;
    if (block == &all[block->function])
        return true;
    if (scopes->by_address)
        return block->contact >= CONTACT_INSIDE;
    note_instructions(scopes, local->line);
    bool ended = false, goes_on = false;
    for (const struct scope *other = &all[block->function];
         other <= &all[all[block->function].last]; other++) {
        if (other->function != block->function)
            continue;
        if (other < block || other > &all[block->last])
            ended |= other->reach > local->line;
        else
            goes_on |= other->reaches_line;
    }
    local->doubtful = ended || !(goes_on || block->contact);
    return goes_on || !ended;
}

// Of the function's variables of that name, the one declared last that is still in scope.
// `*rivals` counts the others that may be.
static bool find_local(struct scopes *scopes, const struct scope *function, const char *name,
                       struct local *found, unsigned *rivals) {
    unsigned count = 0;
    for (size_t i = function->function; i <= function->last; i++) {
        struct scope *scope = &scopes->all.items[i];
        struct local local;
        if (scope->function != function->function || !find_in_scope(scope, name, &local) ||
            local.line > scopes->start->position.line || !is_in_scope(scopes, &local))
            continue;
        if (!count++ || local.line > found->line ||
            (local.line == found->line && scope->contact >= found->scope->contact))
            *found = local;
    }
    *rivals = count - (count > 0);
    return count;
}

// Link-time optimisation mixes the statics of many source files in one unit, and inlines functions
// far from their own. A function sees those of the unit that it came from.
static bool find_global(struct dwarf_index *index, Dwarf_Die *function, const char *name,
                        Dwarf_Die *found) {
    Dwarf_Die origin = die_origin(function);
    Dwarf_Die *unit = &dwarf_index_unit(index, function)->die;
    DIE_FOREACH_CHILD (*found, unit)
        if (is_variable_named(found, name) && die_origin(found).cu == origin.cu)
            return true;
    if (find_child_variable(&dwarf_index_unit(index, &origin)->die, name, found) &&
        !die_inherits_flag(found, DW_AT_external))
        return true;
    return find_child_variable(unit, name, found) || dwarf_index_find_global(index, name, found);
}

void dwarf_scopes_locate(struct dwarf_types *types, Dwarf_CFI *cfi, const struct code_span *span,
                         const struct line_start *start, Dwarf_Die *die,
                         struct variable *variable) {
    struct location_context context = {
        .arena = types->arena,
        .function = span->die,
        .address = start->address,
        .view = start->view,
    };
    context.compiler = dwarf_index_unit(types->index, &context.function)->compiler;
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops;
    size_t count;
    if (cfi && dwarf_cfi_addrframe(cfi, context.address, &frame) == 0 &&
        dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1)
        context.cfa = ops;
    dwarf_location_read(&context, die, variable);
    if (!start->joins)
        return;
    struct variable after = {.type = variable->type};
    context.view = UINT32_MAX;
    dwarf_location_read(&context, die, &after);
    variable->piece_count = after.piece_count ? variable->piece_count : 0;
}

const struct variable *dwarf_scopes_variable(struct dwarf_types *types, Dwarf_CFI *cfi,
                                             const struct line_start *start, const char *name) {
    const struct code_span *span = dwarf_index_span_at(types->index, start->address);
    if (!span)
        return NULL;
    AUTO(scopes_deinit) struct scopes scopes;
    scopes_init(&scopes, types->index, span, start);
    struct owner owner = find_owner(&scopes);
    Dwarf_Die function = owner.scope->die, global;
    struct local local;
    unsigned rivals;
    bool certain = true;
    if (find_local(&scopes, owner.scope, name, &local, &rivals)) {
        certain =
            !owner.scope->undescribed && owner.certain &&
            !(local.doubtful && (rivals || find_global(types->index, &function, name, &global)));
    } else if (!find_global(types->index, &function, name, &local.die)) {
        return NULL;
    }

    struct variable *variable = ARENA_NEW(types->arena, struct variable);
    variable->name = arena_string(types->arena, name);
    variable->type = dwarf_types_of(types, &local.die);
    if (certain)
        dwarf_scopes_locate(types, cfi, span, start, &local.die, variable);
    return variable;
}

void dwarf_scopes_locals(struct dwarf_types *types, const struct line_start *start,
                         variable_list *variables) {
    const struct code_span *span = dwarf_index_span_at(types->index, start->address);
    if (!span)
        return;
    AUTO(scopes_deinit) struct scopes scopes;
    scopes_init(&scopes, types->index, span, start);
    const struct scope *function = find_owner(&scopes).scope;
    for (size_t i = function->function; i <= function->last; i++) {
        Dwarf_Die child;
        DIE_FOREACH_CHILD (child, &scopes.all.items[i].die) {
            const char *name = die_string(&child, DW_AT_name);
            struct local local;
            unsigned rivals;
            if (name && find_local(&scopes, function, name, &local, &rivals) &&
                die_key(&local.die) == die_key(&child))
                VEC_PUSH(variables, (struct variable){name, .type = dwarf_types_of(types, &child)});
        }
    }
}
