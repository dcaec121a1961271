#include "debuginfo/dwarf_index.h"

#include "base/order.h"
#include "base/text.h"

enum {
    MAX_SCOPES = 32
};

void dwarf_index_init(struct object *object, struct dwarf_index *index) {
    *index = (struct dwarf_index){.object = object, .split.object = object};
}

void dwarf_index_deinit(struct dwarf_index *index) {
    MAP_FOREACH (slot, &index->units) {
        struct dwarf_unit *unit = slot->value;
        vec_deinit(&unit->functions);
        map_deinit(&unit->scopes);
        map_deinit(&unit->inlined);
        text_map_deinit(&unit->unplaced);
    }
    map_deinit(&index->units);
    vec_deinit(&index->unit_dies);
    vec_deinit(&index->unit_spans);
    vec_deinit(&index->units_with_lost_code);
    vec_deinit(&index->units_to_name);
    text_map_deinit(&index->types);
    text_map_deinit(&index->globals);
    split_dwarf_deinit(&index->split);
    arena_deinit(&index->arena);
}

static Dwarf_Die *keep(struct dwarf_index *index, const Dwarf_Die *die) {
    return arena_copy(&index->arena, die, sizeof *die);
}

static void put_first(struct dwarf_index *index, struct text_map *map, const char *name,
                      const Dwarf_Die *die) {
    if (name && !text_map_get(map, name, strlen(name)))
        text_map_put(map, name, strlen(name), keep(index, die));
}

static bool get_named(const struct text_map *map, const char *name, Dwarf_Die *die) {
    const Dwarf_Die *found = text_map_get(map, name, strlen(name));
    if (found)
        *die = *found;
    return found != NULL;
}

// ---- Spans ----

// Returns whether the entry has ranges, and all of them are code of the file.
static bool add_spans(struct dwarf_index *index, Dwarf_Die *die, span_list *spans) {
    bool whole = true;
    Dwarf_Addr base, start, end;
    bool first = true; // compilers list the entry's range first, even if a .cold part lies below it
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0; first = false) {
        // Linkers move the code that they discard to 0, 1, -1 or -2.
        uint64_t offset;
        if (start > 1 && start < end && object_code_offset(index->object, start, &offset))
            VEC_PUSH(spans, (struct code_span){start, end, .die = *die, .entry = first});
        else
            whole = false;
    }
    return whole && !first;
}

static int compare_spans(const void *left, const void *right) {
    const struct code_span *a = left, *b = right;
    // Several units may describe one inline function, and the linker keeps the first one's code.
    // Searches go backwards, so that entry is sorted last.
    return COMPARE(a->start, b->start) ?: COMPARE(die_key(&b->die), die_key(&a->die));
}

static void sort_spans(span_list *spans) {
    VEC_SORT(spans, compare_spans);
    uint64_t reach = 0;
    VEC_FOREACH (span, spans)
        span->reach = reach = MAX(span->end, reach);
}

// The next span after `previous` (NULL for the first) that holds the address.
static struct code_span *next_span(const span_list *spans, uint64_t address,
                                   const struct code_span *previous) {
    size_t at = previous ? (size_t)(previous - spans->items) : 0;
    for (size_t end = previous ? at : spans->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (spans->items[middle].start <= address)
            at = middle + 1;
        else
            end = middle;
    }
    while (at-- > 0 && spans->items[at].reach > address)
        if (spans->items[at].end > address)
            return &spans->items[at];
    return NULL;
}

// ---- Units ----

static unsigned number_after(const char *producer, const char *prefix) {
    const char *version = strstr(producer, prefix);
    return version ? strtoul(version + strlen(prefix), NULL, 10) : 0;
}

static enum compiler compiler_of(const char *producer) {
    if (strstr(producer, "rustc"))
        return COMPILER_RUSTC;
    if (strstr(producer, "clang"))
        return COMPILER_CLANG;
    if (text_starts_with(producer, "Go cmd/compile"))
        return COMPILER_GO;
    return text_starts_with(producer, "GNU ") ? COMPILER_GCC : COMPILER_OTHER;
}

static enum optimisation optimisation_of(enum compiler compiler, const char *producer) {
    if (compiler == COMPILER_GO)
        return strstr(producer, " -N") ? OPTIMISATION_OFF : OPTIMISATION_ON;
    const char *last = NULL;
    for (const char *at = producer; (at = strstr(at, " -O")); at++)
        last = at;
    if (last)
        return last[3] == '0' ? OPTIMISATION_OFF : OPTIMISATION_ON;
    return compiler == COMPILER_GCC && strstr(producer, " -g") ? OPTIMISATION_OFF
                                                               : OPTIMISATION_UNSTATED;
}

static enum language language_of(uint64_t code) {
    enum {
        LANG_CXX_17 = 0x2a,
        LANG_CXX_20 = 0x2b,
    };
    switch (code) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_CXX_17:
    case LANG_CXX_20:
        return LANGUAGE_CXX;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    default:
        return LANGUAGE_C;
    }
}

// Zig says that it is C, so the producer counts too.
static bool is_foreign(uint64_t code, const char *producer) {
    enum {
        LANG_C17 = 0x2c,
    };
    bool is_c = code == DW_LANG_C || code == DW_LANG_C89 || code == DW_LANG_C99 ||
                code == DW_LANG_C11 || code == LANG_C17 || code == DW_LANG_ObjC;
    return code && language_of(code) == LANGUAGE_C && (!is_c || text_starts_with(producer, "zig"));
}

struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, Dwarf_Die *die) {
    struct dwarf_unit *unit = map_get(&index->units, (uintptr_t)die->cu);
    if (unit)
        return unit;
    unit = ARENA_NEW(&index->arena, struct dwarf_unit);
    map_put(&index->units, (uintptr_t)die->cu, unit);
    dwarf_diecu(die, &unit->die, NULL, NULL);
    unit->skeleton = unit->die;

    uint64_t language = die_number_or(&unit->die, DW_AT_language, 0);
    if (language)
        index->recent_language = language_of(language);
    unit->language = index->recent_language;
    unit->assembly = language == DW_LANG_Mips_Assembler;
    const char *producer = die_string(&unit->die, DW_AT_producer) ?: "";
    unit->compiler = compiler_of(producer);
    unit->foreign = is_foreign(language, producer);
    unit->rust_version = number_after(producer, "rustc version 1.");
    unit->clang_version = number_after(producer, "clang version ");
    unit->optimisation = optimisation_of(unit->compiler, producer);
    return unit;
}

struct dwarf_unit *dwarf_index_open(struct dwarf_index *index, Dwarf_Die *die) {
    struct dwarf_unit *unit = map_get(&index->units, (uintptr_t)die->cu);
    if (unit)
        return unit->die.cu == die->cu ? unit : dwarf_index_unit(index, &unit->die);
    unit = dwarf_index_unit(index, die);
    uint8_t kind;
    Dwarf_Die split;
    if (dwarf_cu_info(die->cu, NULL, &kind, NULL, NULL, NULL, NULL, NULL) != 0 ||
        kind != DW_UT_skeleton || !split_dwarf_open(&index->split, die, &split))
        return unit;
    unit->die = split;
    unit = dwarf_index_unit(index, &split);
    unit->skeleton = *die;
    return unit;
}

// The map from addresses to units is made from each unit's own ranges, since clang and rustc may
// write no .debug_aranges.
const die_list *dwarf_index_unit_dies(struct dwarf_index *index) {
    if (index->listed)
        return &index->unit_dies;
    index->listed = true;
    Dwarf *dwarf = object_dwarf(index->object);
    Dwarf_CU *cu = NULL;
    Dwarf_Die die;
    while (dwarf && dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0) {
        if (!die.addr)
            continue;
        VEC_PUSH(&index->unit_dies, die);
        if (!add_spans(index, &die, &index->unit_spans))
            VEC_PUSH(&index->units_with_lost_code, die);
        if (dwarf_dieoffset(&die) > index->size)
            index->size = dwarf_dieoffset(&die);
    }
    sort_spans(&index->unit_spans);
    return &index->unit_dies;
}

struct dwarf_unit *dwarf_index_unit_at(struct dwarf_index *index, uint64_t address) {
    dwarf_index_unit_dies(index);
    struct code_span *span = next_span(&index->unit_spans, address, NULL);
    return span ? dwarf_index_open(index, &span->die) : NULL;
}

struct walk {
    struct dwarf_index *index;
    struct dwarf_unit *unit;
    Dwarf_Die *scope;  // the latest scope's copy in the arena, which its children share
    die_list *imports; // units that dwz has moved shared entries to, perhaps in another file
};

static void index_scope(struct walk *walk, Dwarf_Die *die, Dwarf_Die *parent) {
    if (dwarf_tag(parent) != DW_TAG_namespace && !die_is_aggregate(parent))
        return;
    if (!walk->scope || die_key(walk->scope) != die_key(parent))
        walk->scope = keep(walk->index, parent);
    map_put(&walk->unit->scopes, die_key(die), walk->scope);
}

static void index_subprogram(struct walk *walk, Dwarf_Die *die) {
    struct dwarf_unit *unit = walk->unit;
    unit->typed = unit->typed || dwarf_hasattr(die, DW_AT_type);
    if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
        add_spans(walk->index, die, &unit->functions);
    else if (!dwarf_hasattr(die, DW_AT_declaration))
        put_first(walk->index, &unit->unplaced, die_symbol(die), die);
}

static void index_inlined_call(struct walk *walk, Dwarf_Die *die) {
    Dwarf_Die origin = die_origin(die);
    if (map_get(&walk->unit->inlined, die_key(&origin)))
        return;
    map_put(&walk->unit->inlined, die_key(&origin), keep(walk->index, &origin));
}

static bool index_entry(void *context, Dwarf_Die *die, Dwarf_Die *parent) {
    struct walk *walk = context;
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_member && tag != DW_TAG_imported_declaration)
        index_scope(walk, die, parent);
    switch (tag) {
    case DW_TAG_subprogram:
        index_subprogram(walk, die);
        return !dwarf_hasattr(die, DW_AT_declaration);
    case DW_TAG_inlined_subroutine:
        index_inlined_call(walk, die);
        return true;
    case DW_TAG_base_type:
    case DW_TAG_formal_parameter:
        walk->unit->typed = true;
        return false;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type: // Rust keeps an enum's methods in it
        return walk->unit->language == LANGUAGE_CXX || walk->unit->language == LANGUAGE_RUST;
    default:
        return tag == DW_TAG_namespace || tag == DW_TAG_lexical_block || tag == DW_TAG_module;
    }
}

struct dwarf_unit *dwarf_index_read(struct dwarf_index *index, Dwarf_Die *die) {
    struct dwarf_unit *unit = dwarf_index_unit(index, die);
    if (!unit->read) {
        unit->read = true;
        die_walk(&unit->die, index_entry, &(struct walk){.index = index, .unit = unit});
        sort_spans(&unit->functions);
    }
    return unit;
}

static struct dwarf_unit *read_listed_unit(struct dwarf_index *index, Dwarf_Die *die) {
    return dwarf_index_read(index, &dwarf_index_open(index, die)->die);
}

// ---- Functions ----

// The index of the entry's symbol among the function's symbols; their count if it is not one.
static size_t symbol_rank(const struct function *function, Dwarf_Die *die) {
    const char *symbol = die_symbol(die);
    size_t rank = 0;
    while (rank < function->symbols.count &&
           !(symbol && text_equal(symbol, function->symbols.items[rank])))
        rank++;
    return rank;
}

// Visits the subprograms that are entered at the address, until `visit` returns true.
static void visit_functions_at(struct dwarf_index *index, uint64_t address,
                               bool (*visit)(void *context, Dwarf_Die *die), void *context) {
    dwarf_index_unit_dies(index);
    for (struct code_span *owner = NULL; (owner = next_span(&index->unit_spans, address, owner));) {
        const span_list *spans = &read_listed_unit(index, &owner->die)->functions;
        for (struct code_span *span = NULL; (span = next_span(spans, address, span));)
            if (span->entry && span->start == address && visit(context, &span->die))
                return;
    }
}

struct best_entry {
    const struct function *function;
    size_t rank;
    Dwarf_Die *die;
};

static bool keep_if_better(void *context, Dwarf_Die *die) {
    struct best_entry *best = context;
    size_t rank = symbol_rank(best->function, die);
    if (rank < best->rank) {
        best->rank = rank;
        *best->die = *die;
    }
    return rank == 0;
}

// Where the linker has folded equal functions, several entries claim one address.
bool dwarf_index_function(struct dwarf_index *index, const struct function *function,
                          Dwarf_Die *die) {
    struct best_entry best = {function, SIZE_MAX, die};
    visit_functions_at(index, function->address, keep_if_better, &best);
    return best.rank != SIZE_MAX;
}

static bool push_function(void *list, Dwarf_Die *die) {
    VEC_PUSH((die_list *)list, *die);
    return false;
}

void dwarf_index_functions_at(struct dwarf_index *index, uint64_t address, die_list *dies) {
    visit_functions_at(index, address, push_function, dies);
}

bool dwarf_index_unplaced_function(struct dwarf_index *index, const struct function *function,
                                   Dwarf_Die *die) {
    struct dwarf_unit *unit = dwarf_index_unit_at(index, function->address);
    for (size_t i = 0; unit && i < function->symbols.count; i++)
        if (get_named(&dwarf_index_read(index, &unit->die)->unplaced, function->symbols.items[i],
                      die))
            return true;
    return false;
}

const struct code_span *dwarf_index_span_at(struct dwarf_index *index, uint64_t address) {
    struct dwarf_unit *unit = dwarf_index_unit_at(index, address);
    return unit ? next_span(&dwarf_index_read(index, &unit->die)->functions, address, NULL) : NULL;
}

// ---- Names ----

static const char *own_name(Dwarf_Die *die) {
    Dwarf_Die in_type_unit;
    return die_string(die_follow(die, DW_AT_signature, &in_type_unit) ? &in_type_unit : die,
                      DW_AT_name);
}

Dwarf_Die *dwarf_index_scope(struct dwarf_index *index, Dwarf_Die *die) {
    enum language language = dwarf_index_unit(index, die)->language;
    if (language != LANGUAGE_CXX && language != LANGUAGE_RUST)
        return NULL;
    Dwarf_Die declaration;
    if (die_follow(die, DW_AT_specification, &declaration))
        die = &declaration;
    return map_get(&dwarf_index_read(index, die)->scopes, die_key(die));
}

const char *dwarf_index_qualified_name(struct dwarf_index *index, Dwarf_Die *die) {
    const char *name = own_name(die);
    if (!name)
        return NULL;
    Dwarf_Die *scopes[MAX_SCOPES];
    size_t count = 0;
    while (count < MAX_SCOPES && (die = dwarf_index_scope(index, die)))
        scopes[count++] = die;
    if (!count)
        return name;
    AUTO(buf_deinit) struct buf text = {0};
    while (count--) {
        bool is_namespace = dwarf_tag(scopes[count]) == DW_TAG_namespace;
        buf_add_text(&text, own_name(scopes[count])
                                ?: is_namespace ? "(anonymous namespace)"
                                                : "(anonymous)");
        buf_add_text(&text, "::");
    }
    buf_add_text(&text, name);
    return arena_string(&index->arena, buf_text(&text));
}

static bool name_entry(void *context, Dwarf_Die *die, __attribute__((unused)) Dwarf_Die *parent) {
    struct walk *walk = context;
    struct dwarf_index *index = walk->index;
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_variable && dwarf_hasattr(die, DW_AT_location)) {
        Dwarf_Die origin = die_origin(die);
        put_first(index, &index->globals, dwarf_index_qualified_name(index, &origin), die);
    }
    Dwarf_Die imported;
    if (tag == DW_TAG_imported_unit && die_follow(die, DW_AT_import, &imported))
        VEC_PUSH(walk->imports, imported);
    bool is_type = die_is_aggregate(die) || tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef;
    // An entry with a signature only stands for the type in a type unit.
    if (is_type && !dwarf_hasattr(die, DW_AT_declaration) && !dwarf_hasattr(die, DW_AT_signature))
        put_first(index, &index->types, dwarf_index_qualified_name(index, die), die);
    return tag == DW_TAG_namespace ||
           (die_is_aggregate(die) && walk->unit->language == LANGUAGE_CXX);
}

static void push_die(void *list, Dwarf_Die *die) {
    VEC_PUSH((die_list *)list, *die);
}

static void list_units_to_name(struct dwarf_index *index) {
    if (index->naming_began)
        return;
    index->naming_began = true;
    const die_list *dies = dwarf_index_unit_dies(index);
    // Go's linker puts all of Go's types in one of the runtime's units, so those come first.
    for (size_t i = 0; object_go_version(index->object) && i < dies->count; i++)
        if (text_equal(die_string(&dies->items[i], DW_AT_name) ?: "", "runtime"))
            VEC_PUSH(&index->units_to_name, dies->items[i]);
    index->go_runtime_units = index->units_to_name.count;
    VEC_FOREACH (die, dies)
        VEC_PUSH(&index->units_to_name, *die);
}

// Indexes the definitions of one more unit. False if none is left.
static bool name_next_unit(struct dwarf_index *index) {
    die_list *pending = &index->units_to_name;
    // The type units of split files come last, when all of those files have been opened.
    while (index->units_named == pending->count && index->files_named < index->split.used.count)
        split_file_visit_type_units(index->split.used.items[index->files_named++], push_die,
                                    pending);
    if (index->units_named == pending->count)
        return false;
    struct dwarf_unit *unit = dwarf_index_open(index, &pending->items[index->units_named++]);
    if (!unit->named)
        die_walk(&unit->die, name_entry, &(struct walk){index, unit, .imports = pending});
    unit->named = true;
    return true;
}

// Goes no further than the first `most_units` units.
static bool find_named(struct dwarf_index *index, const struct text_map *map, const char *name,
                       size_t most_units, Dwarf_Die *die) {
    while (!get_named(map, name, die))
        if (index->units_named >= most_units || !name_next_unit(index))
            return false;
    return true;
}

bool dwarf_index_find_type(struct dwarf_index *index, const char *name, Dwarf_Die *die) {
    list_units_to_name(index);
    bool is_go = index->go_runtime_units && strchr(name, '.');
    return find_named(index, &index->types, name, is_go ? index->go_runtime_units : SIZE_MAX, die);
}

bool dwarf_index_find_global(struct dwarf_index *index, const char *name, Dwarf_Die *die) {
    list_units_to_name(index);
    return find_named(index, &index->globals, name, SIZE_MAX, die);
}
