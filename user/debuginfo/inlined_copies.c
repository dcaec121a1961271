// DWARF has one entry for each inlined call, with the ranges of its instructions. Optimising gcc
// also marks where the call begins, with a row of the line table at the function's name. If it then
// copies that code, as in an unrolled loop, the entry gives only one beginning, but each has its
// row.
#include "debuginfo/inlined_copies.h"

#include "base/text.h"
#include "debuginfo/dwarf_scopes.h"
#include "debuginfo/line_table.h"
#include "elf/names.h"

// An inlined call of a wanted function, or of another that is declared at the same place, as the
// instances of a template are.
struct relative {
    struct inlined_copy copy; // it has no name unless it is wanted
    uint64_t around;          // die_key() of the function whose code holds it
    bool has_row;
};

// The copies of one function in one unit.
struct unit_search {
    struct dwarf_index *index;
    struct dwarf_unit *unit;
    const struct map *names; // of the wanted functions, by the die_key() of their origins
    Dwarf_Die origin;
    uint64_t line, column;
    VEC(struct relative) relatives;
    bool unit_marks_entries;
};

// ---- Which functions ----

static const char *source_name(struct dwarf_index *index, Dwarf_Die *origin, const char *clue) {
    const char *symbol = die_string(origin, DW_AT_linkage_name);
    const char *name = symbol ?: dwarf_index_qualified_name(index, origin);
    if (!name || !strstr(name, clue))
        return NULL;
    AUTO(buf_deinit) struct buf text = {0};
    static const char ANONYMOUS[] = "(anonymous namespace)::";
    if (symbol)
        name_add_source(&text, symbol, name_traits(symbol).language);
    for (const char *at = name; !symbol && *at;)
        if (text_starts_with(at, ANONYMOUS))
            at += strlen(ANONYMOUS);
        else
            buf_add_char(&text, *at++);
    return arena_string(&index->arena, buf_text(&text));
}

// With _FORTIFY_SOURCE, glibc's headers wrap `read` and many more in inline functions of the same
// name, which then make the real call.
static bool is_wrapper(Dwarf_Die *origin) {
    const char *name = die_string(origin, DW_AT_name) ?: "";
    return die_inherits_flag(origin, DW_AT_artificial) &&
           die_inherits_flag(origin, DW_AT_external) && !text_starts_with(name, "operator") &&
           !text_starts_with(die_symbol(origin) ?: "", "_Z");
}

static const char *wanted_name(struct dwarf_index *index, const struct inlined_search *search,
                               Dwarf_Die *origin) {
    const char *name = source_name(index, origin, search->clue);
    return name && search->wants(search->context, name, die_symbol(origin) ?: name) &&
                   !is_wrapper(origin)
               ? name
               : NULL;
}

// ---- The entries of a unit ----

static bool is_declared_alike(const struct unit_search *search, Dwarf_Die *die) {
    return search->line && die_number_or(die, DW_AT_decl_line, 0) == search->line &&
           die_number_or(die, DW_AT_decl_column, 0) == search->column;
}

// gcc splits a function in two, and may inline the second part back. That is described as a call
// made at the function's own name.
static bool is_own_part(const struct unit_search *search, Dwarf_Die *die) {
    return search->unit->compiler == COMPILER_GCC &&
           (!dwarf_hasattr(die, DW_AT_call_line) ||
            (die_number_or(die, DW_AT_call_line, 0) == search->line &&
             die_number_or(die, DW_AT_call_column, 0) == search->column));
}

static void read_ranges(struct dwarf_index *index, struct inlined_copy *copy) {
    AUTO(vec_deinit) VEC(struct address_range) ranges = {0};
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&copy->die, at, &base, &start, &end)) > 0;)
        if (start < end)
            VEC_PUSH(&ranges, (struct address_range){start, end});
    copy->ranges = ranges.count ? ARENA_ITEMS(&index->arena, &ranges) : NULL;
    copy->range_count = ranges.count;
}

static bool find_block(void *found, Dwarf_Die *die, __attribute__((unused)) Dwarf_Die *parent) {
    *(bool *)found |= dwarf_tag(die) == DW_TAG_lexical_block;
    return true;
}

static void add_relative(struct unit_search *search, Dwarf_Die *die, const char *name) {
    struct inlined_copy copy = {.name = is_own_part(search, die) ? NULL : name, .die = *die};
    read_ranges(search->index, &copy);
    Dwarf_Die origin = die_origin(die);
    die_walk(&origin, find_block, &copy.has_blocks);
    if (dwarf_hasattr(die, DW_AT_entry_pc) && dwarf_entrypc(die, &copy.entry) == 0)
        copy.view = die_number_or(die, DW_AT_GNU_entry_view, 0);
    VEC_PUSH(&search->relatives, (struct relative){.copy = copy});
}

static bool visit_entry(void *context, Dwarf_Die *die, __attribute__((unused)) Dwarf_Die *parent) {
    struct unit_search *search = context;
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_inlined_subroutine) {
        Dwarf_Die origin = die_origin(die);
        search->unit_marks_entries |= dwarf_hasattr(die, DW_AT_entry_pc);
        if (die_key(&origin) == die_key(&search->origin))
            add_relative(search, die, map_get(search->names, die_key(&origin)));
        else if (search->unit->compiler == COMPILER_GCC && is_declared_alike(search, &origin))
            add_relative(search, die, NULL);
    }
    return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           die_is_aggregate(die) || tag == DW_TAG_enumeration_type;
}

// ---- gcc's rows ----

static uint64_t function_around(struct dwarf_index *index, uint64_t address) {
    const struct code_span *span = dwarf_index_span_at(index, address);
    return span ? die_key(&span->die) : 0;
}

// Whether the row is the one that a relative's entry names.
static bool claim_row(struct unit_search *search, uint64_t address, unsigned view) {
    struct relative *claimant = NULL;
    VEC_FOREACH (relative, &search->relatives)
        if (relative->copy.entry == address && !relative->has_row &&
            (!claimant || relative->copy.view == view))
            claimant = relative;
    if (claimant)
        claimant->has_row = true;
    return claimant;
}

// A row that no entry names begins a further copy of some call, or a call of which no instruction
// is left. Its arguments are known if the code there is that of exactly one call.
static void add_row(struct unit_search *search, uint64_t address, unsigned view,
                    inlined_copy_list *copies) {
    uint64_t around = function_around(search->index, address);
    const struct relative *owner = NULL;
    size_t owners = 0;
    bool has_strangers = false;
    VEC_FOREACH (relative, &search->relatives) {
        if (relative->around != around)
            continue;
        has_strangers |= !relative->copy.name;
        if (inlined_copy_holds(&relative->copy, address) ||
            inlined_copy_holds(&relative->copy, address - 1)) {
            owner = relative;
            owners++;
        }
    }
    if (!around || (owners == 1 ? !owner->copy.name : has_strangers))
        return;
    struct inlined_copy copy = {.name = map_get(search->names, die_key(&search->origin)),
                                .die = search->origin};
    if (owners == 1)
        copy = owner->copy;
    copy.entry = address;
    copy.view = view;
    VEC_PUSH(copies, copy);
}

// The function's own code may begin with the same row, if its brace comes from a macro.
static bool opens_function(struct unit_search *search, uint64_t address, unsigned view) {
    const struct code_span *span = dwarf_index_span_at(search->index, address);
    Dwarf_Die function = span ? span->die : (Dwarf_Die){0};
    return span && span->start == address && !view && is_declared_alike(search, &function);
}

static void add_rows(struct unit_search *search, inlined_copy_list *copies) {
    struct unit_file file = unit_file_of(search->index, &search->origin, DW_AT_decl_file);
    AUTO(buf_deinit) struct buf path = {0};
    if (file.name)
        unit_file_add_path(&path, file);
    struct line_table table = line_table_open(search->index, &search->unit->skeleton);
    uint64_t address = 0;
    unsigned next_view = 0;
    for (size_t at = 0; file.name && at < table.count; at++) {
        struct line_row row = line_table_row(&table, at);
        unsigned view = row.address == address ? next_view : 0;
        address = row.address;
        next_view = view + (row.line != 0);
        if (row.statement && row.line == search->line && row.column == search->column &&
            unit_file_matches((struct unit_file){table.unit, row.file}, buf_text(&path)) &&
            dwarf_index_unit_at(search->index, address) == search->unit &&
            !claim_row(search, address, view) && !opens_function(search, address, view))
            add_row(search, address, view, copies);
    }
}

// In a function that a macro defines, every statement has the row of the function's name.
static bool rows_tell_entries(struct unit_search *search) {
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, &search->origin)
        if (is_declared_alike(search, &child))
            return false;
    return search->column && search->unit_marks_entries;
}

static void search_origin(struct unit_search *search, inlined_copy_list *copies) {
    search->line = die_number_or(&search->origin, DW_AT_decl_line, 0);
    search->column = die_number_or(&search->origin, DW_AT_decl_column, 0);
    die_walk(&search->unit->die, visit_entry, search);
    bool marked = search->unit->compiler == COMPILER_GCC && search->unit_marks_entries;
    VEC_FOREACH (relative, &search->relatives) {
        struct inlined_copy *copy = &relative->copy;
        uint64_t address = copy->entry ?: copy->range_count ? copy->ranges->start : 0;
        relative->around = function_around(search->index, address);
        if (!marked)
            copy->entry = copy->view = 0;
        if (copy->name && relative->around)
            VEC_PUSH(copies, *copy);
    }
    if (marked && rows_tell_entries(search))
        add_rows(search, copies);
}

static void search_unit(struct dwarf_index *index, const struct inlined_search *wanted,
                        struct dwarf_unit *unit, inlined_copy_list *copies) {
    AUTO(map_deinit) struct map names = {0};
    AUTO(vec_deinit) slot_list origins = {0};
    map_sort(&dwarf_index_read(index, &unit->die)->inlined, &origins);
    VEC_FOREACH (slot, &origins) {
        const char *name = wanted_name(index, wanted, slot->value);
        if (!name)
            continue;
        map_put(&names, slot->key, (void *)name);
        struct unit_search search = {index, unit, &names, .origin = *(Dwarf_Die *)slot->value};
        search_origin(&search, copies);
        vec_deinit(&search.relatives);
    }
}

void inlined_copies_find(struct dwarf_index *index, const struct inlined_search *search,
                         inlined_copy_list *copies) {
    if (search->only_unit_at) {
        struct dwarf_unit *unit = dwarf_index_unit_at(index, search->only_unit_at);
        if (unit)
            search_unit(index, search, unit, copies);
        return;
    }
    const die_list *units = dwarf_index_unit_dies(index);
    VEC_FOREACH (unit, units)
        if (dwarf_hasattr(unit, DW_AT_low_pc) || dwarf_hasattr(unit, DW_AT_ranges))
            search_unit(index, search, dwarf_index_open(index, unit), copies);
}

bool inlined_beyond_own_unit(struct dwarf_index *index, const struct function *function) {
    Dwarf_Die die;
    if (!dwarf_index_function(index, function, &die))
        return false;
    struct dwarf_unit *unit = dwarf_index_unit(index, &die);
    Dwarf_Die origin = die_origin(&die);
    // Only gcc's entries show whether it optimised at link time. LLVM's show that it was inlined
    // somewhere. dwz moves entries to other units, too.
    if (unit->language == LANGUAGE_GO || unit->language == LANGUAGE_RUST ||
        (unit->compiler == COMPILER_GCC
             ? strstr(die_string(&unit->die, DW_AT_producer) ?: "", "GIMPLE") != NULL
             : die_key(&origin) != die_key(&die)))
        return true;
    // It is defined in a header.
    const char *file = unit_file_of(index, &die, DW_AT_decl_file).name;
    return file && !text_equal(basename(file), basename(die_string(&unit->die, DW_AT_name) ?: ""));
}

// ---- Instructions ----

struct call_search {
    uint64_t address;
    uint64_t innermost; // die_key() of the inlined call that holds it
};

static bool visit_scope(void *context, Dwarf_Die *die, __attribute__((unused)) Dwarf_Die *parent) {
    struct call_search *search = context;
    int tag = dwarf_tag(die);
    if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
        dwarf_haspc(die, search->address) != 1)
        return false;
    if (tag == DW_TAG_inlined_subroutine)
        search->innermost = die_key(die);
    return true;
}

static uint64_t innermost_call(const struct code_span *span, uint64_t address) {
    struct call_search search = {.address = address};
    Dwarf_Die function = span->die;
    die_walk(&function, visit_scope, &search);
    return search.innermost;
}

bool inlined_same_origin(struct dwarf_index *index, uint64_t a, uint64_t b) {
    struct dwarf_unit *unit = dwarf_index_unit_at(index, a);
    const struct code_span *span = dwarf_index_span_at(index, a);
    if (a == b || !span)
        return a == b;
    struct line_table table = line_table_open(index, &unit->skeleton);
    struct line_row x = line_table_row_of(&table, a), y = line_table_row_of(&table, b);
    return x.line && x.column && x.line == y.line && x.column == y.column && x.file == y.file &&
           innermost_call(span, a) == innermost_call(span, b);
}

static bool find_call_after(void *context, Dwarf_Die *die,
                            __attribute__((unused)) Dwarf_Die *parent) {
    struct inlined_copy *copy = context;
    Dwarf_Addr entry;
    int tag = dwarf_tag(die);
    if (!copy->die.addr && tag == DW_TAG_inlined_subroutine && dwarf_hasattr(die, DW_AT_entry_pc) &&
        dwarf_entrypc(die, &entry) == 0 && entry == copy->entry &&
        die_number_or(die, DW_AT_GNU_entry_view, 0) > copy->view)
        copy->die = *die;
    return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
}

bool inlined_call_after(struct dwarf_index *index, uint64_t address, unsigned view,
                        struct inlined_copy *copy) {
    const struct code_span *span = dwarf_index_span_at(index, address);
    *copy = (struct inlined_copy){.entry = address, .view = view};
    if (!span)
        return false;
    Dwarf_Die function = span->die;
    die_walk(&function, find_call_after, copy);
    if (copy->die.addr)
        read_ranges(index, copy);
    return copy->die.addr;
}

// ---- Arguments ----

static bool visit_parameter(void *list, Dwarf_Die *die, __attribute__((unused)) Dwarf_Die *parent) {
    // Go's results are parameters with this flag.
    if (dwarf_tag(die) == DW_TAG_formal_parameter &&
        !die_inherits_flag(die, DW_AT_variable_parameter))
        VEC_PUSH((die_list *)list, *die);
    return dwarf_tag(die) == DW_TAG_GNU_formal_parameter_pack;
}

static die_list parameters_of(Dwarf_Die function) {
    die_list all = {0};
    die_walk(&function, visit_parameter, &all);
    return all;
}

static bool find_call_line(void *context, Dwarf_Die *die,
                           __attribute__((unused)) Dwarf_Die *parent) {
    struct line_row *row = context;
    if (dwarf_tag(die) == DW_TAG_inlined_subroutine && dwarf_haspc(die, row->address) == 1)
        row->line = die_number_or(die, DW_AT_call_line, 0);
    return dwarf_tag(die) == DW_TAG_lexical_block;
}

// Whether the copy's first instruction is so far down that statements with no code may come before
// it. One of those may have given a parameter a new constant, which looks like a constant argument.
static bool starts_late(struct dwarf_index *index, const struct inlined_copy *copy,
                        uint64_t last_parameter_line) {
    enum {
        LINES_TO_BODY = 2 // past a brace on a line of its own
    };
    Dwarf_Die call = copy->die;
    struct line_table table = line_table_open(index, &dwarf_index_unit(index, &call)->skeleton);
    struct line_row row = {copy->entry, .line = line_table_row_of(&table, copy->entry).line};
    die_walk(&call, find_call_line, &row);
    return row.line > last_parameter_line + LINES_TO_BODY;
}

static void drop_constant(struct variable *parameter) {
    for (size_t i = 0; i < parameter->piece_count; i++)
        if (parameter->pieces[i].kind == PIECE_CONSTANT ||
            parameter->pieces[i].kind == PIECE_ADDRESS)
            parameter->piece_count = 0;
}

const struct prototype *inlined_copy_prototype(struct dwarf_types *types, Dwarf_CFI *cfi,
                                               const struct inlined_copy *copy) {
    Dwarf_Die call = copy->die, origin = die_origin(&call);
    AUTO(vec_deinit) die_list declared = parameters_of(origin);
    AUTO(vec_deinit) die_list located = parameters_of(call);
    const struct code_span *span = dwarf_index_span_at(types->index, copy->entry);
    struct variable *parameters = arena_alloc(types->arena, declared.count * sizeof *parameters);
    for (size_t i = 0; i < declared.count; i++) {
        Dwarf_Die *parameter = &declared.items[i];
        parameters[i] = (struct variable){die_string(parameter, DW_AT_name),
                                          .type = dwarf_types_of(types, parameter)};
        VEC_FOREACH (candidate, &located) {
            Dwarf_Die own = die_origin(candidate);
            if (span && die_key(&own) == die_key(parameter))
                dwarf_scopes_locate(types, cfi, span,
                                    &(struct line_start){copy->entry, .view = copy->view},
                                    candidate, &parameters[i]);
        }
    }
    if (copy->view == UINT32_MAX && declared.count &&
        starts_late(types->index, copy,
                    die_number_or(&VEC_LAST(&declared), DW_AT_decl_line, 0)
                        ?: die_number_or(&origin, DW_AT_decl_line, 0)))
        for (size_t i = 0; i < declared.count; i++)
            drop_constant(&parameters[i]);
    const struct dwarf_unit *unit = dwarf_index_unit(types->index, &call);
    // Without a view, what gcc says is no more exact than what the others do.
    struct prototype prototype = {copy->name, unit->language, parameters, declared.count,
                                  .compiler =
                                      copy->view == UINT32_MAX ? COMPILER_OTHER : unit->compiler};
    return arena_copy(types->arena, &prototype, sizeof prototype);
}
