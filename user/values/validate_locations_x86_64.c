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
    struct place expected; // by the convention
    struct place stated;   // by DWARF
    bool spilled;
};

struct weighing {
    struct arena *arena;
    struct parameter *parameters;
    size_t count;
    enum fidelity fidelity;
    const struct value_subject *subject;
    bool decoded;
    struct register_set read; // once `decoded`, the registers that the function surely reads
    uint64_t stack_read;      // see `intake_stack_words`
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

static bool agrees(struct arena *arena, const struct part *stated, const struct place *expected) {
    struct place rest = place_from(arena, expected, stated->offset);
    const struct part *part = place_part_at(&rest, 0);
    return part && same_source(part, stated);
}

// Whether DWARF puts another parameter there too. Then one was assigned the other before the first
// instruction, as in `a = b`.
static bool is_shared(struct weighing *weighing, const struct parameter *owner,
                      const struct part *part) {
    for (size_t i = 0; i < weighing->count && !is_constant(part); i++) {
        const struct parameter *other = &weighing->parameters[i];
        for (size_t k = 0; k < other->stated.count; k++) {
            const struct part *rival = &other->stated.parts[k];
            if ((other != owner || rival->offset != part->offset) && same_source(part, rival))
                return true;
        }
    }
    return false;
}

static bool contradicts(struct weighing *weighing, const struct parameter *parameter) {
    for (size_t i = 0; parameter->expected.count && i < parameter->stated.count; i++) {
        const struct part *part = &parameter->stated.parts[i];
        if (!is_constant(part) && !agrees(weighing->arena, part, &parameter->expected) &&
            !is_shared(weighing, parameter, part))
            return true;
    }
    return false;
}

static bool is_confirmed(struct weighing *weighing, const struct parameter *parameter,
                         const struct part *expected) {
    for (size_t i = 0; i < parameter->stated.count; i++) {
        const struct part *part = &parameter->stated.parts[i];
        if (part->offset - expected->offset < expected->size &&
            agrees(weighing->arena, part, &parameter->expected))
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
    return term && term->kind == TERM_REGISTER && term->reg == CPU_RSP;
}

static bool depends_on(const struct part *part, struct register_set registers) {
    struct register_set used = {0};
    place_add_registers(&(struct place){.parts = part, .count = 1}, &used);
    return (used.general & registers.general) || (used.vector & registers.vector);
}

static bool is_reference(const struct part *part) {
    return part->kind == PART_MEMORY && (!is_on_stack(part) || part->term->kind == TERM_LOAD);
}

static struct register_set registers_read(struct weighing *weighing) {
    if (!weighing->decoded)
        weighing->read = code_entry_reads(weighing->subject->code, weighing->subject->function);
    weighing->decoded = true;
    return weighing->read;
}

static bool is_read(struct weighing *weighing, const struct part *part) {
    return depends_on(part, registers_read(weighing));
}

// Whether something was passed where the convention puts this part.
static bool is_occupied(struct weighing *weighing, const struct parameter *parameter,
                        const struct part *part) {
    if (is_confirmed(weighing, parameter, part))
        return true;
    if (!is_on_stack(part))
        return is_read(weighing, part);
    // LLVM's callers copy a struct of several words to the stack even if it is not used.
    const struct type *type = parameter->variable->type;
    bool copied = (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) && type->size > 8 &&
                  place_is_memory(&parameter->expected) && !is_reference(part);
    if (copied && weighing->fidelity == FIDELITY_POSITIONS)
        return true;
    uint64_t word = base_of(part)->addend / 8 - 1;
    uint64_t words = copied && type->size < 8 * 64 ? (type->size + 7) / 8 : 1;
    return word < 64 && weighing->stack_read >> word & low_bits(words);
}

// LLVM may pass a local function what a pointer points at, in the pointer's place.
static bool may_be_promoted(struct weighing *weighing, const struct parameter *parameter,
                            const struct part *part) {
    if (is_confirmed(weighing, parameter, part))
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
static bool is_accounted_for(struct weighing *weighing, const struct parameter *parameter,
                             bool by_code) {
    if (contradicts(weighing, parameter) ||
        (!parameter->expected.count && parameter->variable->type->size))
        return false;
    for (size_t i = 0; i < parameter->expected.count; i++) {
        const struct part *part = &parameter->expected.parts[i];
        bool vouched = parameter->spilled || is_confirmed(weighing, parameter, part);
        if (!is_occupied(weighing, parameter, part) || may_be_promoted(weighing, parameter, part) ||
            !(by_code || vouched))
            return false;
    }
    return true;
}

static bool is_aggregate(const struct type *type) {
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION || type->size > 8;
}

// DWARF shows neither `extern "C"` nor `repr(C)`, which change how Rust passes a struct. But
// unoptimised code stores every argument, so it reads just the registers that hold one.
static bool rust_code_disagrees(struct weighing *weighing, const struct passed_places *placement) {
    const struct prototype *prototype = weighing->subject->prototype;
    bool returns_struct = prototype->result_count && is_aggregate(prototype->results[0].type) &&
                          !placement->hidden_result;
    bool takes_struct = false;
    for (size_t i = 0; i < weighing->count; i++) {
        takes_struct |= is_aggregate(prototype->parameters[i].type);
        if (!placement->parameters[i].count && prototype->parameters[i].type->size)
            return false; // the count of registers is unknown
    }
    if (!takes_struct && !returns_struct)
        return false;
    struct register_set expected = {.general = placement->hidden_result << CPU_RDI};
    for (size_t i = 0; i < weighing->count; i++) {
        const struct place *place = &placement->parameters[i];
        place_add_registers(place, &expected);
        for (const struct part *part = place->parts; part && part < place->parts + place->count;
             part++)
            if (part->kind != PART_MEMORY && !is_read(weighing, part))
                return true;
    }
    struct register_set read = registers_read(weighing);
    // `#[track_caller]` adds one at the end, which can't be told from a hidden result's pointer.
    return read.vector & ~expected.vector ||
           __builtin_popcount(read.general & ~expected.general) > !returns_struct;
}

// How many parameters, from the first, lie where the convention says.
static size_t count_conventional(struct weighing *weighing) {
    size_t count = 0;
    if (weighing->fidelity == FIDELITY_NONE)
        return 0;
    if (weighing->fidelity != FIDELITY_DOUBTFUL) {
        for (size_t i = 0; i < weighing->count; i++)
            if (contradicts(weighing, &weighing->parameters[i]))
                return 0;
        return weighing->count;
    }
    // If every register is in use then none was dropped, whichever argument the code takes it for.
    while (count < weighing->count &&
           is_accounted_for(weighing, &weighing->parameters[count], true))
        count++;
    if (count == weighing->count)
        return count;
    for (count = 0; is_accounted_for(weighing, &weighing->parameters[count], false);)
        count++;
    return count;
}

static struct place by_convention(struct weighing *weighing, const struct parameter *parameter) {
    if (weighing->fidelity == FIDELITY_FULL)
        return parameter->expected;
    struct place place = {0};
    for (size_t i = 0; i < parameter->expected.count; i++)
        if (is_occupied(weighing, parameter, &parameter->expected.parts[i]))
            place_add(weighing->arena, &place, parameter->expected.parts[i]);
    return place;
}

static bool has_part_within(const struct place *place, uint64_t start, uint64_t end) {
    for (size_t i = 0; i < place->count; i++)
        if (place->parts[i].offset >= start && place->parts[i].offset < end)
            return true;
    return false;
}

static struct place by_dwarf(struct weighing *weighing, const struct parameter *parameter) {
    struct place place = {.why = parameter->spilled ? WHY_LOCATION : NULL};
    for (size_t i = 0; i < parameter->stated.count; i++) {
        struct part part = parameter->stated.parts[i];
        // clang describes a constant that was assigned to a parameter just as one that was passed.
        if (is_constant(&part) && weighing->subject->prototype->compiler == COMPILER_CLANG)
            continue;
        if (is_shared(weighing, parameter, &part) &&
            !agrees(weighing->arena, &part, &parameter->expected))
            continue;
        // LLVM moves a register's worth of a struct as one, though DWARF names only its start.
        const struct part *whole = place_part_at(&parameter->expected, part.offset);
        if (weighing->fidelity == FIDELITY_DOUBTFUL && whole && whole->offset == part.offset &&
            whole->kind == part.kind && part.kind != PART_MEMORY && whole->size > part.size &&
            !has_part_within(&parameter->stated, part.offset + 1, part.offset + whole->size))
            part.size = whole->size;
        place_add(weighing->arena, &place, part);
    }
    return place;
}

// gcc may give a value of several registers the place that it is first copied to, as if that held
// from the start. For an __int128 that may be its own two registers, swapped.
static bool is_premature(struct weighing *weighing, const struct variable *variable) {
    if (variable->listed || variable->piece_count < 2)
        return false;
    if (variable->type->kind == TYPE_INTEGER)
        return true;
    struct place place = stated_place(weighing->arena, variable);
    for (size_t i = 0; i < place.count; i++)
        if (!is_constant(&place.parts[i]) && !is_read(weighing, &place.parts[i]))
            return true;
    return false;
}

static struct parameter describe(struct weighing *weighing, const struct prototype *prototype,
                                 const struct variable *variable, struct place expected) {
    struct parameter parameter = {variable, expected, .spilled = stated_as_spilled(variable)};
    // Unoptimised code has one location for the whole function, which the prologue fills.
    bool in_register = variable->piece_count && variable->pieces[0].kind == PIECE_REGISTER;
    if ((prototype->optimised || variable->listed || !in_register) &&
        !(prototype->compiler == COMPILER_GCC && is_premature(weighing, variable)))
        parameter.stated = stated_place_at_entry(weighing->arena, variable);
    return parameter;
}

// LLVM often starts a location only after the prologue. What it says there also holds at the entry,
// of a register that has not been written.
static void add_late_parts(struct weighing *weighing, struct parameter *parameter) {
    const struct variable *variable = parameter->variable;
    if (variable->piece_count || !variable->located_later)
        return;
    struct register_set written;
    const struct variable *later = stated_after_prologue(weighing->subject, variable, &written);
    if (!later)
        return;
    struct place place = stated_place(weighing->arena, later);
    for (const struct part *part = place.parts; part && part < place.parts + place.count; part++)
        if (!depends_on(part, written) && agrees(weighing->arena, part, &parameter->expected))
            place_add(weighing->arena, &parameter->stated, *part);
}

static void gather_evidence(struct weighing *weighing, const struct place *expected) {
    const struct value_subject *subject = weighing->subject;
    const struct prototype *prototype = subject->prototype;
    bool by_llvm =
        weighing->fidelity == FIDELITY_POSITIONS || weighing->fidelity == FIDELITY_DOUBTFUL;
    bool uses_stack = false;
    for (size_t i = 0; i < weighing->count; i++) {
        weighing->parameters[i] =
            describe(weighing, prototype, &prototype->parameters[i], expected[i]);
        if (by_llvm)
            add_late_parts(weighing, &weighing->parameters[i]);
        for (size_t k = 0; k < expected[i].count; k++)
            uses_stack |= is_on_stack(&expected[i].parts[k]);
    }
    if (by_llvm && uses_stack)
        weighing->stack_read = intake_stack_words(subject->object, subject->function);
}

// Returns whether the convention was seen to be wrong.
static bool weigh_parameters(struct weighing *weighing, const struct prototype *prototype,
                             struct passed_places *placement) {
    struct place *places = placement->parameters;
    gather_evidence(weighing, places);
    bool disagrees = prototype->language == LANGUAGE_RUST && !prototype->optimised &&
                     rust_code_disagrees(weighing, placement);
    size_t conventional = disagrees ? 0 : count_conventional(weighing);
    for (size_t i = 0; i < weighing->count; i++) {
        const struct parameter *parameter = &weighing->parameters[i];
        if (i < conventional && parameter->expected.count)
            places[i] = by_convention(weighing, parameter);
        else if (prototype->optimised)
            places[i] = by_dwarf(weighing, parameter);
        else
            places[i] = (struct place){.why = WHY_LOCATION};
    }
    return disagrees || (weighing->fidelity < FIDELITY_DOUBTFUL && conventional < weighing->count);
}

// ---- Results ----

static bool is_stated_in(struct weighing *weighing, unsigned reg) {
    struct register_set used = {0};
    for (size_t i = 0; i < weighing->count; i++)
        place_add_registers(&weighing->parameters[i].stated, &used);
    return used.general & 1U << reg;
}

static void weigh_result(struct weighing *weighing, const struct value_subject *subject,
                         bool foreign, struct located *located) {
    struct place *place = &located->placement.results[0];
    const struct type *type = subject->prototype->results[0].type;
    // With `repr(C)`, a Rust struct of one float is returned in an integer register.
    bool ambiguous = type->language == LANGUAGE_RUST && is_aggregate(type) && place->count == 1 &&
                     place->parts->kind == PART_VECTOR;
    if (foreign && is_aggregate(type)) {
        *place = (struct place){.why = WHY_LOCATION};
    } else if (weighing->fidelity == FIDELITY_DOUBTFUL && located->placement.hidden_result &&
               !is_stated_in(weighing, CPU_RDI)) {
        // LLVM's local functions don't give the hidden pointer back.
        located->kept = term_register(weighing->arena, CPU_RDI, 0);
        *place = place_in_memory(weighing->arena,
                                 term_make(weighing->arena, (struct term){.kind = TERM_KEPT}));
    } else if ((weighing->fidelity >= FIDELITY_DOUBTFUL || ambiguous) && place->count) {
        struct register_set registers = {0};
        place_add_registers(place, &registers);
        // A caller's use of the x87 stack says nothing of whose value is on it.
        if (registers.x87 || !code_yields_result(subject->code, subject->function, registers))
            *place = (struct place){0};
    }
}

void weigh_places(struct arena *arena, const struct value_subject *subject,
                  struct located *located) {
    const struct prototype *prototype = subject->prototype;
    AUTO_FREE struct parameter *parameters =
        mem_zeroed(prototype->parameter_count + 1, sizeof *parameters);
    struct weighing weighing = {arena, parameters, prototype->parameter_count,
                                .fidelity = fidelity_of(subject), .subject = subject};
    bool foreign = weigh_parameters(&weighing, prototype, &located->placement);
    foreign |= prototype->nonstandard && weighing.fidelity == FIDELITY_NONE;
    if (prototype->result_count)
        weigh_result(&weighing, subject, foreign, located);
}
