#include "debuginfo/folding.h"

#include "base/text.h"
#include "debuginfo/dwarf_lines.h"
#include "debuginfo/dwarf_prototype.h"
#include "elf/names.h"

enum {
    MOST_ENTRIES_SEARCHED = 2 << 20, // in one file; about a second's work
    // Past this many functions at one address, their types are not read and none is trusted.
    MOST_COMPARED = 64,
};

// One function of the source, which may have several symbols.
struct candidate {
    const char *symbol, *name;
    Dwarf_Die die; // zeros if none was found
};

struct finder {
    struct folding_search *search;
    struct dwarf_types *types;
    struct dwarf_index *index;
    const struct function *function;
    die_list unclaimed; // the entries at its address that no candidate has taken yet
    Dwarf_Die placed;   // the first of all entries at its address; zeros if there is none
    VEC(struct candidate) candidates; // the function that is meant comes first
};

void folding_search_deinit(struct folding_search *search) {
    text_map_deinit(&search->definitions);
}

// ---- Entries ----

static bool note_definition(void *context, Dwarf_Die *die,
                            __attribute__((unused)) Dwarf_Die *parent) {
    struct finder *finder = context;
    finder->search->entries_seen++;
    int tag = dwarf_tag(die);
    const char *symbol =
        tag == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration) ? die_symbol(die) : NULL;
    if (symbol)
        text_map_put(&finder->search->definitions, symbol, strlen(symbol),
                     arena_copy(&finder->index->arena, die, sizeof *die));
    return tag == DW_TAG_namespace;
}

static bool search_gave_up(const struct finder *finder) {
    return finder->search->entries_seen > MOST_ENTRIES_SEARCHED;
}

// lld and mold give the entry of a folded function the address of discarded code. gcc gives it
// none, and with LTO leaves it in a unit that has no code.
static const Dwarf_Die *find_elsewhere(struct finder *finder, const char *symbol, size_t length) {
    struct folding_search *search = finder->search;
    const Dwarf_Die *die =
        text_map_get(&dwarf_index_read(finder->index, &finder->placed)->unplaced, symbol, length);
    const die_list *units = &finder->index->units_with_lost_code;
    while (!(die = die ?: text_map_get(&search->definitions, symbol, length)) &&
           search->units_done < units->count && !search_gave_up(finder))
        die_walk(&dwarf_index_open(finder->index, &units->items[search->units_done++])->die,
                 note_definition, finder);
    return die;
}

static Dwarf_Die find_entry(struct finder *finder, const char *symbol) {
    size_t length = name_length_without_suffixes(symbol);
    for (size_t i = 0; i < finder->unclaimed.count; i++) {
        Dwarf_Die die = finder->unclaimed.items[i];
        const char *own = die_symbol(&die) ?: "";
        if (name_length_without_suffixes(own) == length && memcmp(own, symbol, length) == 0) {
            VEC_SWAP_REMOVE(&finder->unclaimed, i);
            return die;
        }
    }
    const Dwarf_Die *die = finder->placed.addr ? find_elsewhere(finder, symbol, length) : NULL;
    return die ? *die : (Dwarf_Die){0};
}

// ---- Candidates ----

// Clones of one function, and the variants of a constructor, come out the same.
static void add_identity(struct buf *out, const char *symbol) {
    if (!name_add_with_parameters(out, symbol))
        buf_add(out, symbol, name_length_without_suffixes(symbol));
}

static void list_candidates(struct finder *finder, const char *name) {
    const struct function *function = finder->function;
    struct object *object = finder->index->object;
    size_t count = function->symbols.count, meant = 0;
    while (meant < count && !text_equal(object_function_name(object, function, meant), name))
        meant++;
    AUTO(text_map_deinit) struct text_map seen = {0};
    AUTO(buf_deinit) struct buf identity = {0};
    for (size_t step = 0; step < count; step++) {
        size_t i = (meant + step) % count;
        identity.length = 0;
        add_identity(&identity, function->symbols.items[i]);
        if (text_map_get(&seen, identity.data, identity.length))
            continue;
        text_map_put(&seen, identity.data, identity.length, finder);
        VEC_PUSH(&finder->candidates,
                 (struct candidate){function->symbols.items[i],
                                    .name = object_function_name(object, function, i)});
    }
}

// Whether a symbol with no entry is only a second name that the source gave to one function.
static bool is_alias(const struct finder *finder, const struct candidate *candidate) {
    struct object *object = finder->index->object;
    if (candidate->die.addr || name_traits(candidate->symbol).language != LANGUAGE_C)
        return false;
    Dwarf_Die placed = finder->placed;
    if (!placed.addr) // without DWARF there is no telling, but a C library is full of aliases
        return object_find_function(object, "__libc_start_main");
    // LLVM drops the entry of a function that it folds, which rustc has it do.
    return dwarf_index_unit(finder->index, &placed)->compiler != COMPILER_RUSTC &&
           !search_gave_up(finder);
}

// If the name that is meant is an alias, the function that it stands for takes its place.
static void drop_aliases(struct finder *finder) {
    size_t kept = 0;
    VEC_FOREACH (candidate, &finder->candidates)
        if (!is_alias(finder, candidate))
            finder->candidates.items[kept++] = *candidate;
    finder->candidates.count = kept;
}

static void find_entries(struct finder *finder) {
    dwarf_index_functions_at(finder->index, finder->function->address, &finder->unclaimed);
    if (finder->unclaimed.count)
        finder->placed = finder->unclaimed.items[0];
    VEC_FOREACH (candidate, &finder->candidates)
        candidate->die = find_entry(finder, candidate->symbol);
    // g++ gives the entries of local functions no linkage name.
    VEC_FOREACH (candidate, &finder->candidates) {
        for (size_t i = 0; !candidate->die.addr && i < finder->unclaimed.count; i++) {
            Dwarf_Die die = finder->unclaimed.items[i];
            const char *plain = die_string(&die, DW_AT_name);
            if (plain && strstr(candidate->name, plain) &&
                name_traits(candidate->symbol).language == LANGUAGE_CXX) {
                candidate->die = die;
                VEC_SWAP_REMOVE(&finder->unclaimed, i);
            }
        }
    }
}

// ---- The answer ----

static bool is_destructor(const struct candidate *candidate) {
    return strstr(candidate->name, "::~") != NULL;
}

static const struct prototype *read_prototype(struct finder *finder, struct candidate *candidate) {
    // clang makes a destructor that only calls its base's an alias of that, with no entry.
    if (!candidate->die.addr && is_destructor(candidate) &&
        *(die_string(&finder->placed, DW_AT_name) ?: "") == '~')
        candidate->die = finder->placed;
    struct function alone = *finder->function;
    alone.symbols = (struct strings){&candidate->symbol, 1};
    // A clone's parameters are not passed as its source says.
    if (!candidate->die.addr || name_traits(candidate->symbol).clone)
        return NULL;
    return dwarf_prototype_read(finder->types, &candidate->die, &alone);
}

static struct strings list_other_names(struct finder *finder, const char *name) {
    AUTO(text_map_deinit) struct text_map seen = {0};
    AUTO(vec_deinit) VEC(const char *) names = {0};
    VEC_FOREACH (candidate, &finder->candidates) {
        const char *text = candidate->name;
        // An overload or another instance of the function that is meant needs more than its name.
        if (text_equal(text, name)) {
            if (candidate == finder->candidates.items)
                continue;
            AUTO(buf_deinit) struct buf full = {0};
            add_identity(&full, candidate->symbol);
            text = arena_string(&finder->index->arena, buf_text(&full));
        }
        if (!text_map_get(&seen, text, strlen(text)))
            VEC_PUSH(&names, text);
        text_map_put(&seen, text, strlen(text), finder);
    }
    return (struct strings){ARENA_ITEMS(&finder->index->arena, &names), names.count};
}

static const struct folding *make_folding(struct finder *finder, const char *name) {
    struct arena *arena = &finder->index->arena;
    size_t count = finder->candidates.count;
    const struct prototype **prototypes = arena_alloc(arena, count * sizeof *prototypes);
    for (size_t i = 0; finder->placed.addr && i < (count <= MOST_COMPARED ? count : 1); i++)
        prototypes[i] = read_prototype(finder, &finder->candidates.items[i]);
    struct folding folding = {list_other_names(finder, name), prototypes, .count = count};
    if (finder->candidates.items->die.addr)
        folding.position = dwarf_lines_declaration(finder->index, &finder->candidates.items->die);
    return arena_copy(arena, &folding, sizeof folding);
}

const struct folding *folding_find(struct folding_search *search, struct dwarf_types *types,
                                   const struct function *function, const char *name) {
    if (function->symbols.count < 2 || function->language == LANGUAGE_GO)
        return NULL;
    struct finder finder = {search, types, types->index, .function = function};
    list_candidates(&finder, name);
    if (finder.candidates.count > 1) {
        find_entries(&finder);
        drop_aliases(&finder);
    }
    const struct folding *folding =
        finder.candidates.count > 1 ? make_folding(&finder, name) : NULL;
    vec_deinit(&finder.unclaimed);
    vec_deinit(&finder.candidates);
    return folding;
}
