#include "values/validate_locations.h"

#include "code/prologue.h"
#include "values/dwarf_locations.h"

// How far the code follows the calling convention.
enum fidelity {
    FIDELITY_FULL,
    FIDELITY_POSITIONS, // LLVM's callers leave anything in the place of an unused argument
    FIDELITY_DOUBTFUL,  // LLVM drops and splits a local function's arguments, with no sign
    FIDELITY_NONE,
};

struct parameter {
    const struct variable *variable;
    struct value_location expected;   // by the convention
    struct value_location from_dwarf; // by DWARF
    bool spilled;
};

struct validation {
    struct arena *arena;
    struct parameter *parameters;
    size_t count;
    enum fidelity fidelity;
    const struct value_subject *subject;
    bool decoded;
    struct register_set read; // once `decoded`, the registers that the function surely reads
    uint64_t stack_read;      // see `prologue_stack_words`
};

static enum fidelity fidelity_of(const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    const struct function *function = subject->function;
    // Newer LLVMs call a local function nonstandard once they have dropped an argument.
    bool trimmed = prototype->optimised && function->local && prototype->compiler != COMPILER_GCC;
    if (function->clone || function->partial || (prototype->nonstandard && !trimmed))
        return FIDELITY_NONE;
    if (prototype->declared || !prototype->optimised || prototype->compiler == COMPILER_GCC)
        return FIDELITY_FULL;
    return function->local ? FIDELITY_DOUBTFUL : FIDELITY_POSITIONS;
}

static bool is_constant(const struct part *part) {
    return part->kind == PART_BYTES || (part->term && part->term->kind == TERM_STATIC);
}

static bool same_source(const struct part *a, const struct part *b) {
    return a->kind == b->kind && a->at == b->at && term_equal(a->term, b->term);
}

static bool agrees(struct arena *arena, const struct part *from_dwarf,
                   const struct value_location *expected) {
    struct value_location rest = location_from(arena, expected, from_dwarf->offset);
    const struct part *part = location_part_at(&rest, 0);
    return part && same_source(part, from_dwarf);
}

// Whether DWARF puts another parameter there too. Then one was assigned the other before the first
// instruction, as in `a = b`.
static bool is_shared(struct validation *validation, const struct parameter *owner,
                      const struct part *part) {
    for (size_t i = 0; i < validation->count && !is_constant(part); i++) {
        const struct parameter *other = &validation->parameters[i];
        for (size_t k = 0; k < other->from_dwarf.count; k++) {
            const struct part *rival = &other->from_dwarf.parts[k];
            if ((other != owner || rival->offset != part->offset) && same_source(part, rival))
                return true;
        }
    }
    return false;
}

static bool contradicts(struct validation *validation, const struct parameter *parameter) {
    for (size_t i = 0; parameter->expected.count && i < parameter->from_dwarf.count; i++) {
        const struct part *part = &parameter->from_dwarf.parts[i];
        if (!is_constant(part) && !agrees(validation->arena, part, &parameter->expected) &&
            !is_shared(validation, parameter, part))
            return true;
    }
    return false;
}

static bool is_confirmed(struct validation *validation, const struct parameter *parameter,
                         const struct part *expected) {
    for (size_t i = 0; i < parameter->from_dwarf.count; i++) {
        const struct part *part = &parameter->from_dwarf.parts[i];
        if (part->offset - expected->offset < expected->size &&
            agrees(validation->arena, part, &parameter->expected))
            return true;
    }
    return false;
}

static const struct term *base_of(const struct part *part) {
    const struct term *term = part->term;
    while (term && term->a)
        term = term->a;
    return term;
}

static bool is_on_stack(const struct part *part) {
    const struct term *term = base_of(part);
    return term && term->kind == TERM_REGISTER && term->reg == CPU_SP;
}

static bool depends_on(const struct part *part, struct register_set registers) {
    struct register_set used = {0};
    location_add_registers(&(struct value_location){.parts = part, .count = 1}, &used);
    return (used.general & registers.general) || (used.vector & registers.vector);
}

static bool is_reference(const struct part *part) {
    return part->kind == PART_MEMORY && (!is_on_stack(part) || part->term->kind == TERM_LOAD);
}

static struct register_set registers_read(struct validation *validation) {
    if (!validation->decoded)
        validation->read =
            code_entry_reads(validation->subject->code, validation->subject->function);
    validation->decoded = true;
    return validation->read;
}

static bool is_read(struct validation *validation, const struct part *part) {
    return depends_on(part, registers_read(validation));
}

// Whether something was passed where the convention puts this part.
static bool is_occupied(struct validation *validation, const struct parameter *parameter,
                        const struct part *part) {
    if (is_confirmed(validation, parameter, part))
        return true;
    if (!is_on_stack(part))
        return is_read(validation, part);
    // LLVM's callers copy a struct of several words to the stack even if it is not used.
    const struct type *type = parameter->variable->type;
    bool copied = (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) && type->size > 8 &&
                  location_is_memory(&parameter->expected) && !is_reference(part);
    if (copied && validation->fidelity == FIDELITY_POSITIONS)
        return true;
    uint64_t word = base_of(part)->addend / 8 - 1;
    uint64_t words = copied && type->size < 8 * 64 ? (type->size + 7) / 8 : 1;
    return word < 64 && validation->stack_read >> word & low_bits(words);
}

// LLVM may pass a local function what a pointer points at, in the pointer's place.
static bool may_be_promoted(struct validation *validation, const struct parameter *parameter,
                            const struct part *part) {
    if (is_confirmed(validation, parameter, part))
        return false;
    const struct variable *variable = parameter->variable;
    if (is_reference(part))
        return !(parameter->spilled && variable->pieces[0].indirect);
    if (part->kind == PART_MEMORY && variable->type->size > 16)
        return true;
    return !parameter->spilled && part->kind != PART_VECTOR && part->size >= 8 &&
           variable->type->kind != TYPE_INTEGER && variable->type->kind != TYPE_FLOAT;
}

// Whether the parameter has all the places that the convention gives it. Without `by_code`, only
// DWARF's word counts.
static bool is_accounted_for(struct validation *validation, const struct parameter *parameter,
                             bool by_code) {
    if (contradicts(validation, parameter) ||
        (!parameter->expected.count && parameter->variable->type->size))
        return false;
    for (size_t i = 0; i < parameter->expected.count; i++) {
        const struct part *part = &parameter->expected.parts[i];
        bool vouched = parameter->spilled || is_confirmed(validation, parameter, part);
        if (!is_occupied(validation, parameter, part) ||
            may_be_promoted(validation, parameter, part) || !(by_code || vouched))
            return false;
    }
    return true;
}

static bool is_aggregate(const struct type *type) {
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION || type->size > 8;
}

// DWARF shows neither `extern "C"` nor `repr(C)`, which change how Rust passes a struct. But
// unoptimised code stores every argument, so it reads just the registers that hold one.
static bool rust_code_disagrees(struct validation *validation,
                                const struct call_locations *passed) {
    const struct prototype *prototype = validation->subject->prototype;
    bool returns_struct = prototype->result_count && is_aggregate(prototype->results[0].type) &&
                          !passed->hidden_result;
    bool takes_struct = false;
    for (size_t i = 0; i < validation->count; i++) {
        takes_struct |= is_aggregate(prototype->parameters[i].type);
        if (!passed->parameters[i].count && prototype->parameters[i].type->size)
            return false; // the count of registers is unknown
    }
    if (!takes_struct && !returns_struct)
        return false;
    struct register_set expected = {.general = passed->hidden_result << FIRST_ARGUMENT_REGISTER};
    for (size_t i = 0; i < validation->count; i++) {
        const struct value_location *location = &passed->parameters[i];
        location_add_registers(location, &expected);
        for (const struct part *part = location->parts;
             part && part < location->parts + location->count; part++)
            if (part->kind != PART_MEMORY && !is_read(validation, part))
                return true;
    }
    struct register_set read = registers_read(validation);
    // `#[track_caller]` adds one at the end, which can't be told from a hidden result's pointer.
    return read.vector & ~expected.vector ||
           __builtin_popcount(read.general & ~expected.general) > !returns_struct;
}

// How many parameters, from the first, lie where the convention says.
static size_t count_conventional(struct validation *validation) {
    size_t count = 0;
    if (validation->fidelity == FIDELITY_NONE)
        return 0;
    if (validation->fidelity != FIDELITY_DOUBTFUL) {
        for (size_t i = 0; i < validation->count; i++)
            if (contradicts(validation, &validation->parameters[i]))
                return 0;
        return validation->count;
    }
    // If every register is in use then none was dropped, whichever argument the code takes it for.
    while (count < validation->count &&
           is_accounted_for(validation, &validation->parameters[count], true))
        count++;
    if (count == validation->count)
        return count;
    for (count = 0; is_accounted_for(validation, &validation->parameters[count], false);)
        count++;
    return count;
}

static struct value_location by_convention(struct validation *validation,
                                           const struct parameter *parameter) {
    if (validation->fidelity == FIDELITY_FULL)
        return parameter->expected;
    struct value_location location = {0};
    for (size_t i = 0; i < parameter->expected.count; i++)
        if (is_occupied(validation, parameter, &parameter->expected.parts[i]))
            location_add(validation->arena, &location, parameter->expected.parts[i]);
    return location;
}

static bool has_part_within(const struct value_location *location, uint64_t start, uint64_t end) {
    for (size_t i = 0; i < location->count; i++)
        if (location->parts[i].offset >= start && location->parts[i].offset < end)
            return true;
    return false;
}

static struct value_location by_dwarf(struct validation *validation,
                                      const struct parameter *parameter) {
    struct value_location location = {.why = parameter->spilled ? WHY_LOCATION : NULL};
    for (size_t i = 0; i < parameter->from_dwarf.count; i++) {
        struct part part = parameter->from_dwarf.parts[i];
        // clang describes a constant that was assigned to a parameter just as one that was passed.
        if (is_constant(&part) && validation->subject->prototype->compiler == COMPILER_CLANG)
            continue;
        if (is_shared(validation, parameter, &part) &&
            !agrees(validation->arena, &part, &parameter->expected))
            continue;
        // LLVM moves a register's worth of a struct as one, though DWARF names only its start.
        const struct part *whole = location_part_at(&parameter->expected, part.offset);
        if (validation->fidelity == FIDELITY_DOUBTFUL && whole && whole->offset == part.offset &&
            whole->kind == part.kind && part.kind != PART_MEMORY && whole->size > part.size &&
            !has_part_within(&parameter->from_dwarf, part.offset + 1, part.offset + whole->size))
            part.size = whole->size;
        location_add(validation->arena, &location, part);
    }
    return location;
}

// gcc may give a value of several registers the place that it is first copied to, as if that held
// from the start. For an __int128 that may be its own two registers, swapped.
static bool is_premature(struct validation *validation, const struct variable *variable) {
    if (variable->listed || variable->piece_count < 2)
        return false;
    if (variable->type->kind == TYPE_INTEGER)
        return true;
    struct value_location location = location_from_dwarf(validation->arena, variable);
    for (size_t i = 0; i < location.count; i++)
        if (!is_constant(&location.parts[i]) && !is_read(validation, &location.parts[i]))
            return true;
    return false;
}

static struct parameter describe(struct validation *validation, const struct prototype *prototype,
                                 const struct variable *variable, struct value_location expected) {
    struct parameter parameter = {variable, expected, .spilled = is_spilled_in_dwarf(variable)};
    // Unoptimised code has one location for the whole function, which the prologue fills.
    bool in_register = variable->piece_count && variable->pieces[0].kind == PIECE_REGISTER;
    if ((prototype->optimised || variable->listed || !in_register) &&
        !(prototype->compiler == COMPILER_GCC && is_premature(validation, variable)))
        parameter.from_dwarf = entry_location_from_dwarf(validation->arena, variable);
    return parameter;
}

// LLVM often starts a location only after the prologue. What it says there also holds at the entry,
// of a register that has not been written.
static void add_late_parts(struct validation *validation, struct parameter *parameter) {
    const struct variable *variable = parameter->variable;
    if (variable->piece_count || !variable->located_later)
        return;
    struct register_set written;
    const struct variable *later = variable_after_prologue(validation->subject, variable, &written);
    if (!later)
        return;
    struct value_location location = location_from_dwarf(validation->arena, later);
    for (const struct part *part = location.parts; part && part < location.parts + location.count;
         part++)
        if (!depends_on(part, written) && agrees(validation->arena, part, &parameter->expected))
            location_add(validation->arena, &parameter->from_dwarf, *part);
}

static void gather_evidence(struct validation *validation, const struct value_location *expected) {
    const struct value_subject *subject = validation->subject;
    const struct prototype *prototype = subject->prototype;
    bool by_llvm =
        validation->fidelity == FIDELITY_POSITIONS || validation->fidelity == FIDELITY_DOUBTFUL;
    bool uses_stack = false;
    for (size_t i = 0; i < validation->count; i++) {
        validation->parameters[i] =
            describe(validation, prototype, &prototype->parameters[i], expected[i]);
        if (by_llvm)
            add_late_parts(validation, &validation->parameters[i]);
        for (size_t k = 0; k < expected[i].count; k++)
            uses_stack |= is_on_stack(&expected[i].parts[k]);
    }
    if (by_llvm && uses_stack)
        validation->stack_read = prologue_stack_words(subject->object, subject->function);
}

// Returns whether the convention was seen to be wrong.
static bool validate_parameters(struct validation *validation, const struct prototype *prototype,
                                struct call_locations *passed) {
    struct value_location *locations = passed->parameters;
    gather_evidence(validation, locations);
    bool disagrees = prototype->language == LANGUAGE_RUST && !prototype->optimised &&
                     rust_code_disagrees(validation, passed);
    size_t conventional = disagrees ? 0 : count_conventional(validation);
    for (size_t i = 0; i < validation->count; i++) {
        const struct parameter *parameter = &validation->parameters[i];
        if (i < conventional && parameter->expected.count)
            locations[i] = by_convention(validation, parameter);
        else if (prototype->optimised)
            locations[i] = by_dwarf(validation, parameter);
        else
            locations[i] = (struct value_location){.why = WHY_LOCATION};
    }
    return disagrees ||
           (validation->fidelity < FIDELITY_DOUBTFUL && conventional < validation->count);
}

// ---- Results ----

static bool dwarf_puts_parameter_in(struct validation *validation, unsigned reg) {
    struct register_set used = {0};
    for (size_t i = 0; i < validation->count; i++)
        location_add_registers(&validation->parameters[i].from_dwarf, &used);
    return used.general & 1U << reg;
}

static void validate_result(struct validation *validation, const struct value_subject *subject,
                            bool foreign, struct function_locations *located) {
    struct value_location *location = &located->passed.results[0];
    const struct type *type = subject->prototype->results[0].type;
    // With `repr(C)`, a Rust struct of one float is returned in an integer register.
    bool ambiguous = type->language == LANGUAGE_RUST && is_aggregate(type) &&
                     location->count == 1 && location->parts->kind == PART_VECTOR;
    if (foreign && is_aggregate(type)) {
        *location = (struct value_location){.why = WHY_LOCATION};
    } else if (validation->fidelity == FIDELITY_DOUBTFUL && located->passed.hidden_result &&
               !dwarf_puts_parameter_in(validation, FIRST_ARGUMENT_REGISTER)) {
        // LLVM's local functions don't give the hidden pointer back.
        located->kept = term_register(validation->arena, FIRST_ARGUMENT_REGISTER, 0);
        *location = location_in_memory(
            validation->arena, term_make(validation->arena, (struct term){.kind = TERM_KEPT}));
    } else if ((validation->fidelity >= FIDELITY_DOUBTFUL || ambiguous) && location->count) {
        struct register_set registers = {0};
        location_add_registers(location, &registers);
        // A caller's use of the floating-point stack says nothing of whose value is on it.
        if (registers.float_stack ||
            !code_yields_result(subject->code, subject->function, registers))
            *location = (struct value_location){0};
    }
}

void validate_locations(struct arena *arena, const struct value_subject *subject,
                        struct function_locations *located) {
    const struct prototype *prototype = subject->prototype;
    AUTO_FREE struct parameter *parameters =
        mem_zeroed(prototype->parameter_count + 1, sizeof *parameters);
    struct validation validation = {arena, parameters, prototype->parameter_count,
                                    .fidelity = fidelity_of(subject), .subject = subject};
    bool foreign = validate_parameters(&validation, prototype, &located->passed);
    foreign |= prototype->nonstandard && validation.fidelity == FIDELITY_NONE;
    if (prototype->result_count)
        validate_result(&validation, subject, foreign, located);
}
