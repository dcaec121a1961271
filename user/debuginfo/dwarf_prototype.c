#include "debuginfo/dwarf_prototype.h"

#include "base/text.h"
#include "debuginfo/coroutine_frames.h"
#include "debuginfo/dwarf_location.h"
#include "debuginfo/omitted_parameters.h"

enum {
    MAX_PARAMETERS = 1024,
    MAX_IN_REGISTERS = 16,
    FIRST_CLANG_WITH_CALL_SITES = 11,
};

struct parameter_dies {
    die_list dies;
    bool variadic;
};

static void parameter_dies_deinit(struct parameter_dies *parameters) {
    vec_deinit(&parameters->dies);
}

static void collect_parameters(Dwarf_Die *parent, bool in_pack, struct parameter_dies *parameters) {
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter && parameters->dies.count < MAX_PARAMETERS)
            VEC_PUSH(&parameters->dies, child);
        else if (tag == DW_TAG_GNU_formal_parameter_pack && !in_pack)
            collect_parameters(&child, true, parameters);
        else if (tag == DW_TAG_unspecified_parameters)
            parameters->variadic = true;
    }
}

// The parameter of the compiled function that stands for the source's `wanted`, or NULL.
static Dwarf_Die *find_instance(const die_list *instances, Dwarf_Die *wanted) {
    Dwarf_Die wanted_origin = die_origin(wanted);
    VEC_FOREACH (instance, instances) {
        Dwarf_Die origin = die_origin(instance);
        if (die_key(&origin) == die_key(&wanted_origin))
            return instance;
    }
    return NULL;
}

// g++ describes all variants of a constructor at once, with parameters that only some have.
static bool is_variant_parameter(const char *name) {
    return name && (text_equal(name, "__in_chrg") || text_equal(name, "__vtt_parm"));
}

// Go has "_" for a blank name, and makes up "~r0" and "~p0".
static const char *parameter_name(Dwarf_Die *die, enum language language) {
    const char *name = die_string(die, DW_AT_name);
    if (!name || !name[0] || (language == LANGUAGE_GO && (name[0] == '~' || text_equal(name, "_"))))
        return NULL;
    return name;
}

// Go 1.19 describes an unnamed result twice if it is a struct or the function defers a call.
static void drop_repeated_go_parameters(die_list *dies) {
    size_t kept = 0;
    VEC_FOREACH (die, dies) {
        const char *name = die_string(die, DW_AT_name) ?: "_";
        bool repeated = false;
        for (size_t i = 0; i < kept && !text_equal(name, "_"); i++)
            repeated |= text_equal(name, die_string(&dies->items[i], DW_AT_name) ?: "_");
        if (!repeated)
            dies->items[kept++] = *die;
    }
    dies->count = kept;
}

// clang gives every parameter of a pack the pack's name.
static void number_repeated_names(struct arena *arena, variable_list *variables) {
    for (size_t first = 0, end; first < variables->count; first = end) {
        const char *name = variables->items[first].name;
        for (end = first + 1; name && end < variables->count; end++)
            if (!variables->items[end].name || !text_equal(variables->items[end].name, name))
                break;
        for (size_t i = first; end - first > 1 && i < end; i++)
            variables->items[i].name = arena_format(arena, "%s#%zu", name, i - first);
    }
}

// Without a prototype the caller passes a float as a double, which DWARF does not mention.
static void promote_floats(struct arena *arena, variable_list *parameters) {
    VEC_FOREACH (parameter, parameters) {
        if (parameter->type->kind != TYPE_FLOAT || parameter->type->size != sizeof(float))
            continue;
        struct piece unfilled = {PIECE_FRAME, sizeof(double), .offset = FRAME_OFFSET_UNKNOWN};
        *parameter = (struct variable){
            .name = parameter->name,
            .type = type_create(arena, TYPE_FLOAT, spell_word("double"), sizeof(double)),
            .pieces = arena_copy(arena, &unfilled, sizeof unfilled),
            .piece_count = 1,
        };
    }
}

static bool seek_optimised_parameter(void *context, Dwarf_Die *die,
                                     __attribute__((unused)) Dwarf_Die *parent) {
    struct dwarf_unit *unit = context;
    if (unit->optimisation == OPTIMISATION_ON)
        return false;
    if (dwarf_tag(die) == DW_TAG_formal_parameter && dwarf_location_leaves_memory(die))
        unit->optimisation = OPTIMISATION_ON;
    return dwarf_tag(die) != DW_TAG_inlined_subroutine;
}

// rustc does not say, but without optimisation it keeps every parameter in memory. In a unit too
// small to show that, a small parameter with no place at all may still have been dropped.
static bool is_optimised_rust(struct dwarf_unit *unit, const variable_list *parameters) {
    if (unit->optimisation == OPTIMISATION_UNSTATED) {
        unit->optimisation = OPTIMISATION_OFF;
        die_walk(&unit->die, seek_optimised_parameter, unit);
    }
    VEC_FOREACH (parameter, parameters)
        if (parameter->type->size && parameter->type->size <= MAX_IN_REGISTERS &&
            parameter->type->kind != TYPE_ARRAY && !parameter->piece_count &&
            !parameter->located_later)
            return true;
    return unit->optimisation == OPTIMISATION_ON;
}

// An attribute or a pragma can optimise one function of a unit, and only gcc names its flags.
static bool is_optimised(struct dwarf_unit *unit, Dwarf_Die *die, const variable_list *parameters) {
    if (unit->compiler == COMPILER_RUSTC)
        return is_optimised_rust(unit, parameters);
    if (unit->optimisation == OPTIMISATION_ON || unit->compiler == COMPILER_GO)
        return unit->optimisation == OPTIMISATION_ON;
    if (unit->compiler != COMPILER_GCC && die_describes_all_calls(die))
        return true;
    bool spilled = false;
    VEC_FOREACH (parameter, parameters) {
        if (parameter->type->by_reference || parameter->type->size > MAX_IN_REGISTERS)
            continue; // it stays where the caller put it
        if (parameter->listed ||
            (parameter->piece_count && parameter->pieces[0].kind != PIECE_FRAME))
            return true;
        spilled = spilled || parameter->piece_count;
    }
    Dwarf_Half version = 0;
    dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    bool would_describe_calls = unit->clang_version >= FIRST_CLANG_WITH_CALL_SITES && version >= 5;
    return !spilled && unit->optimisation == OPTIMISATION_UNSTATED && !would_describe_calls;
}

// -g1 and -gline-tables-only name each function and say nothing of its types.
static bool describes_types(struct dwarf_types *types, Dwarf_Die *origin,
                            const struct function *function, size_t parameter_count) {
    if (dwarf_index_unit(types->index, origin)->assembly)
        return false;
    if (parameter_count || dwarf_hasattr_integrate(origin, DW_AT_type) ||
        die_inherits_flag(origin, DW_AT_prototyped))
        return true;
    return !function->assembly && dwarf_index_read(types->index, origin)->typed;
}

// clang splits these off a coroutine. Each takes the coroutine's frame and returns nothing, but is
// described with the types of the whole.
static bool is_coroutine_part(const struct function *function) {
    const char *suffix = function->symbols.count ? strchr(function->symbols.items[0], '.') : NULL;
    return suffix && function->language == LANGUAGE_CXX &&
           (strstr(suffix, ".resume") || strstr(suffix, ".destroy") || strstr(suffix, ".cleanup"));
}

static enum calling calling_of(Dwarf_Die *die, const struct dwarf_unit *source,
                               const struct function *function) {
    enum {
        CC_LLVM_WIN64 = 0xc1
    };
    if (source->foreign || is_coroutine_part(function))
        return CALLING_UNKNOWN;
    switch (die_number_or(die, DW_AT_calling_convention, DW_CC_normal)) {
    case DW_CC_normal:
        return CALLING_USUAL;
    case DW_CC_nocall:
        return CALLING_ALTERED;
    case CC_LLVM_WIN64:
        return CALLING_MS;
    default:
        return CALLING_UNKNOWN;
    }
}

static void note_later_constants(const die_list *instances, variable_list *parameters) {
    bool any_constant = false;
    VEC_FOREACH (parameter, parameters)
        any_constant |= parameter->piece_count && parameter->pieces->kind == PIECE_CONSTANT;
    for (size_t i = 0; any_constant && i < instances->count; i++) {
        Dwarf_Die origin = die_origin(&instances->items[i]);
        VEC_FOREACH (parameter, parameters)
            if (parameter->origin == die_key(&origin))
                parameter->constant_later = dwarf_location_has_constant(&instances->items[i]);
    }
}

struct prototype *dwarf_prototype_read(struct dwarf_types *types, Dwarf_Die *die,
                                       const struct function *function) {
    struct arena *arena = types->arena;
    struct dwarf_unit *unit = dwarf_index_unit(types->index, die);
    Dwarf_Die origin = die_origin(die);
    // After link-time optimisation, only the origin's unit has the source's language.
    const struct dwarf_unit *source_unit = dwarf_index_unit(types->index, &origin);
    enum language language = source_unit->language;

    // A clone lists its parameters in any order and may lack some. Go's origins lack results.
    AUTO(parameter_dies_deinit) struct parameter_dies source = {0}, compiled = {0};
    collect_parameters(die, false, &compiled);
    if (language == LANGUAGE_GO || die_key(&origin) == die_key(die)) {
        source.variadic = compiled.variadic;
        VEC_FOREACH (parameter, &compiled.dies)
            VEC_PUSH(&source.dies, *parameter);
    } else {
        collect_parameters(&origin, false, &source);
    }
    if (language == LANGUAGE_GO)
        drop_repeated_go_parameters(&source.dies);
    if (!describes_types(types, &origin, function, source.dies.count))
        return NULL;

    const struct location_context entry = {arena, *die, unit->compiler, function->address,
                                           .at_entry = true};
    AUTO(vec_deinit) variable_list parameters = {0}, results = {0};
    size_t artificial = 0;
    VEC_FOREACH (parameter, &source.dies) {
        artificial += die_inherits_flag(parameter, DW_AT_artificial);
        struct variable variable = {.name = parameter_name(parameter, language),
                                    .type = dwarf_types_of(types, parameter)};
        Dwarf_Die parameter_origin = die_origin(parameter);
        variable.origin = die_key(&parameter_origin);
        Dwarf_Die *instance = find_instance(&compiled.dies, parameter);
        if (instance)
            dwarf_location_read(&entry, instance, &variable);
        else if (is_variant_parameter(variable.name))
            continue;
        if (instance && language != LANGUAGE_GO)
            dwarf_location_read_homes(&entry, instance, &variable);
        bool is_result =
            language == LANGUAGE_GO && die_inherits_flag(parameter, DW_AT_variable_parameter);
        VEC_PUSH(is_result ? &results : &parameters, variable);
    }
    if (unit->compiler != COMPILER_GCC)
        note_later_constants(&compiled.dies, &parameters);
    const struct type *result = dwarf_types_of(types, die);
    if (result->kind != TYPE_VOID && !is_coroutine_part(function))
        VEC_PUSH(&results, (struct variable){.type = result});

    bool optimised = is_optimised(unit, die, &parameters);
    enum calling calling = calling_of(die, source_unit, function);
    if (calling != CALLING_UNKNOWN && language == LANGUAGE_CXX &&
        unit->compiler == COMPILER_CLANG && function->symbols.count &&
        !die_describes_all_calls(die) &&
        !restore_omitted_parameters(arena, function->symbols.items[0], artificial, &parameters))
        calling = CALLING_ALTERED;
    number_repeated_names(arena, &parameters);
    if (language == LANGUAGE_C && !source_unit->foreign &&
        !die_inherits_flag(die, DW_AT_prototyped) && !function->clone)
        promote_floats(arena, &parameters);

    struct prototype prototype = {
        .name = die_string(die, DW_AT_name) ?: "",
        .language = language,
        .parameters = ARENA_ITEMS(arena, &parameters),
        .parameter_count = parameters.count,
        .results = ARENA_ITEMS(arena, &results),
        .result_count = results.count,
        .variadic = source.variadic,
        .compiler = unit->compiler,
        .rust_version = unit->rust_version,
        .clang_version = unit->clang_version,
        .optimised = optimised,
        .external = die_inherits_flag(die, DW_AT_external),
        .calling = calling,
    };
    prototype.coroutine_frame = coroutine_frame_type(
        types, die, &prototype, function->symbols.count ? function->symbols.items[0] : "");
    return arena_copy(arena, &prototype, sizeof prototype);
}
