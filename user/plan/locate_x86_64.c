#include "plan/locate.h"

#include "base/text.h"
#include "plan/intake.h"

enum {
    DWARF_XMM0 = 17,
    DWARF_ST0 = 33,
    FIRST_XMM = offsetof(struct vector_registers, xmm),
    MAX_PIECES = 64,
};

static unsigned cpu_register_of(unsigned dwarf) {
    static const uint8_t registers[] = {CPU_RAX, CPU_RDX, CPU_RCX, CPU_RBX, CPU_RSI, CPU_RDI,
                                        CPU_RBP, CPU_RSP, CPU_R8,  CPU_R9,  CPU_R10, CPU_R11,
                                        CPU_R12, CPU_R13, CPU_R14, CPU_R15, CPU_RIP};
    return dwarf < ARRAY_SIZE(registers) ? registers[dwarf] : CPU_NO_REGISTER;
}

// ---- What DWARF says ----

static bool vector_part(const struct piece *piece, struct part *part) {
    unsigned xmm = piece->reg - DWARF_XMM0;
    part->kind = PART_VECTOR;
    part->at = xmm < CPU_VECTOR_COUNT ? FIRST_XMM + 16 * xmm : 0;
    part->size = piece->size < 16 ? piece->size : 16;
    return !piece->indirect &&
           (xmm < CPU_VECTOR_COUNT || (piece->reg == DWARF_ST0 && piece->size >= 10));
}

// A PIECE_FRAME is placed as at the function's first instruction.
static bool part_of_piece(struct arena *arena, const struct piece *piece, struct part *part) {
    unsigned reg = cpu_register_of(piece->reg);
    part->kind = PART_MEMORY;
    switch (piece->kind) {
    case PIECE_MISSING:
        return false;
    case PIECE_CONSTANT:
        part->kind = PART_BYTES;
        part->bytes = piece->bytes;
        return !piece->indirect && piece->bytes && piece->size;
    case PIECE_FRAME:
        part->term = term_register(arena, CPU_RSP, 8 + piece->offset);
        break;
    case PIECE_STATIC:
    case PIECE_ADDRESS:
        part->kind = piece->kind == PIECE_STATIC ? PART_MEMORY : PART_WORD;
        part->term = term_make(arena, (struct term){TERM_STATIC, .addend = piece->offset});
        break;
    default:
        if (reg == CPU_NO_REGISTER)
            return piece->kind == PIECE_REGISTER && vector_part(piece, part);
        part->kind = piece->kind == PIECE_MEMORY ? PART_MEMORY : PART_WORD;
        part->term = term_register(arena, reg, piece->kind == PIECE_REGISTER ? 0 : piece->offset);
    }
    if (piece->indirect) {
        part->term = part->kind == PART_WORD ? part->term : term_load(arena, part->term, 8);
        part->kind = PART_MEMORY;
    }
    return part->kind == PART_MEMORY || (piece->size && piece->size <= 8);
}

static struct place place_of_pieces(struct arena *arena, const struct variable *variable,
                                    bool (*usable)(const struct variable *, const struct piece *)) {
    struct place place = {0};
    uint64_t offset = 0;
    for (size_t i = 0; i < variable->piece_count && i < MAX_PIECES; i++) {
        const struct piece *piece = &variable->pieces[i];
        struct part part = {.offset = offset, .size = piece->size};
        offset += piece->size;
        if (offset >= PART_WHOLE)
            break;
        if ((usable && !usable(variable, piece)) || !part_of_piece(arena, piece, &part))
            continue;
        if (part.kind == PART_MEMORY && variable->piece_count == 1)
            part.size = PART_WHOLE;
        place_add(arena, &place, part);
    }
    return place;
}

struct place locate_variable(struct arena *arena, const struct variable *variable) {
    return place_of_pieces(arena, variable, NULL);
}

static bool carries_arguments(unsigned dwarf) {
    for (unsigned i = 0; i < system_v_arguments.count; i++)
        if (system_v_arguments.items[i] == cpu_register_of(dwarf))
            return true;
    return dwarf - DWARF_XMM0 < 8;
}

// Whether the piece is in the function's own frame, which is filled only after the entry.
static bool is_spilled(const struct variable *variable, const struct piece *piece) {
    if (piece->kind == PIECE_FRAME)
        return piece->offset < 0;
    if (piece->kind != PIECE_MEMORY || carries_arguments(piece->reg))
        return false;
    return cpu_register_of(piece->reg) != CPU_RSP || !variable->listed || piece->offset < 8;
}

static bool holds_at_entry(const struct variable *variable, const struct piece *piece) {
    switch (piece->kind) {
    case PIECE_REGISTER:
        return carries_arguments(piece->reg);
    case PIECE_COMPUTED:
        // With an offset, it is the variable after a first statement such as `n--`.
        return carries_arguments(piece->reg) && !piece->offset;
    case PIECE_MEMORY:
    case PIECE_FRAME:
        return !is_spilled(variable, piece);
    case PIECE_STATIC:
        return false; // it is the variable after `p = global`
    default:
        return true;
    }
}

// ---- DWARF against the convention ----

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
    struct register_set read; // registers that the function surely reads
    uint64_t stack_read;      // see `intake_stack_words`
};

static enum fidelity fidelity_of(const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    const struct function *function = subject->function;
    if (function->clone || function->partial || prototype->nonstandard)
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
static bool is_shared(const struct weighing *weighing, const struct parameter *owner,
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

static bool contradicts(const struct weighing *weighing, const struct parameter *parameter) {
    for (size_t i = 0; parameter->expected.count && i < parameter->stated.count; i++) {
        const struct part *part = &parameter->stated.parts[i];
        if (!is_constant(part) && !agrees(weighing->arena, part, &parameter->expected) &&
            !is_shared(weighing, parameter, part))
            return true;
    }
    return false;
}

static bool is_confirmed(const struct weighing *weighing, const struct parameter *parameter,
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

// Whether something was passed where the convention puts this part.
static bool is_occupied(const struct weighing *weighing, const struct parameter *parameter,
                        const struct part *part) {
    if (is_confirmed(weighing, parameter, part))
        return true;
    if (!is_on_stack(part))
        return depends_on(part, weighing->read);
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
static bool may_be_promoted(const struct weighing *weighing, const struct parameter *parameter,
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
static bool is_accounted_for(const struct weighing *weighing, const struct parameter *parameter,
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

// How many parameters, from the first, lie where the convention says.
static size_t count_conventional(const struct weighing *weighing) {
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

static struct place by_convention(const struct weighing *weighing,
                                  const struct parameter *parameter) {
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

static struct place by_dwarf(const struct weighing *weighing, const struct parameter *parameter) {
    struct place place = {.why = parameter->spilled ? WHY_LOCATION : NULL};
    for (size_t i = 0; i < parameter->stated.count; i++) {
        struct part part = parameter->stated.parts[i];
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
// from the start.
static bool is_premature(const struct weighing *weighing, const struct variable *variable) {
    if (variable->listed || variable->piece_count < 2)
        return false;
    struct place place = locate_variable(weighing->arena, variable);
    for (size_t i = 0; i < place.count; i++)
        if (!is_constant(&place.parts[i]) && !depends_on(&place.parts[i], weighing->read))
            return true;
    return false;
}

static struct parameter describe(const struct weighing *weighing, const struct prototype *prototype,
                                 const struct variable *variable, struct place expected) {
    struct parameter parameter = {variable, expected, .stated = {0}};
    for (size_t i = 0; i < variable->piece_count; i++)
        parameter.spilled |= is_spilled(variable, &variable->pieces[i]);
    // Unoptimised code has one location for the whole function, which the prologue fills.
    bool in_register = variable->piece_count && variable->pieces[0].kind == PIECE_REGISTER;
    if ((prototype->optimised || variable->listed || !in_register) &&
        !(prototype->compiler == COMPILER_GCC && is_premature(weighing, variable)))
        parameter.stated = place_of_pieces(weighing->arena, variable, holds_at_entry);
    return parameter;
}

// LLVM often starts a location only after the prologue. What it says there also holds at the entry,
// of a register that has not been written.
static void add_late_parts(const struct weighing *weighing, struct parameter *parameter) {
    const struct value_subject *subject = weighing->subject;
    const struct variable *variable = parameter->variable;
    if (variable->piece_count || !variable->located_later || !variable->name)
        return;
    struct early_point point = intake_after_prologue(subject->object, subject->function);
    const struct variable *later =
        debug_info_variable(subject->debug_info, point.address, 0, variable->name);
    if (!later || later->type != variable->type)
        return;
    struct place place = locate_variable(weighing->arena, later);
    for (const struct part *part = place.parts; part && part < place.parts + place.count; part++)
        if (!depends_on(part, point.written) && agrees(weighing->arena, part, &parameter->expected))
            place_add(weighing->arena, &parameter->stated, *part);
}

static void gather_evidence(struct weighing *weighing, const struct place *expected) {
    const struct value_subject *subject = weighing->subject;
    const struct prototype *prototype = subject->prototype;
    bool by_llvm =
        weighing->fidelity == FIDELITY_POSITIONS || weighing->fidelity == FIDELITY_DOUBTFUL;
    bool uses_stack = false;
    if (prototype->optimised && !prototype->declared)
        weighing->read = code_entry_reads(subject->code, subject->function);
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
                             struct place *places) {
    gather_evidence(weighing, places);
    size_t conventional = count_conventional(weighing);
    for (size_t i = 0; i < weighing->count; i++) {
        const struct parameter *parameter = &weighing->parameters[i];
        if (i < conventional && parameter->expected.count)
            places[i] = by_convention(weighing, parameter);
        else if (prototype->optimised)
            places[i] = by_dwarf(weighing, parameter);
        else
            places[i] = (struct place){.why = WHY_LOCATION};
    }
    return weighing->fidelity < FIDELITY_DOUBTFUL && conventional < weighing->count;
}

// ---- Results ----

static bool is_stated_in(const struct weighing *weighing, unsigned reg) {
    struct register_set used = {0};
    for (size_t i = 0; i < weighing->count; i++)
        place_add_registers(&weighing->parameters[i].stated, &used);
    return used.general & 1U << reg;
}

static void weigh_result(const struct weighing *weighing, const struct value_subject *subject,
                         bool foreign, struct located *located) {
    struct place *place = &located->placement.results[0];
    const struct type *type = subject->prototype->results[0].type;
    bool aggregate = type->kind == TYPE_STRUCT || type->kind == TYPE_UNION || type->size > 8;
    if (foreign && aggregate) {
        *place = (struct place){.why = WHY_LOCATION};
    } else if (weighing->fidelity == FIDELITY_DOUBTFUL && located->placement.hidden_result &&
               !is_stated_in(weighing, CPU_RDI)) {
        // LLVM's local functions don't give the hidden pointer back.
        located->kept = term_register(weighing->arena, CPU_RDI, 0);
        *place = place_in_memory(weighing->arena,
                                 term_make(weighing->arena, (struct term){.kind = TERM_KEPT}));
    } else if (weighing->fidelity >= FIDELITY_DOUBTFUL && place->count) {
        struct register_set registers = {0};
        place_add_registers(place, &registers);
        if (!code_yields_result(subject->code, subject->function, registers))
            *place = (struct place){0};
    }
}

// ---- Go ----

static struct register_set stated_registers(struct arena *arena, const struct variable *variable) {
    struct place place = locate_variable(arena, variable);
    struct register_set registers = {0};
    place_add_registers(&place, &registers);
    registers.general &= ~(1U << CPU_RSP);
    return registers;
}

// Go's DWARF leaves out blank and unnamed parameters, and a generic function's dictionary.
static bool hides_parameters(struct arena *arena, const struct value_subject *subject,
                             const struct passed_places *placement) {
    const struct prototype *prototype = subject->prototype;
    struct go_position position;
    if (prototype->declared)
        return false;
    if (object_go_position(subject->object, subject->function->address, &position) &&
        (uint64_t)position.arguments_size != placement->stack_used)
        return true;
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        struct register_set stated = stated_registers(arena, &prototype->parameters[i]);
        struct register_set expected = {0};
        place_add_registers(&placement->parameters[i], &expected);
        if (stated.general & ~expected.general || stated.vector & ~expected.vector)
            return true;
    }
    return false;
}

// Only which registers DWARF names is used: its pieces leave out a struct's padding.
static struct place stated_go_place(struct arena *arena, const struct variable *variable) {
    struct place place =
        convention_go_in_registers(arena, variable->type, stated_registers(arena, variable));
    // A frame slot of a value that fits in registers may be where it is spilled later.
    if (variable->piece_count == 1 && convention_go_needs_stack(arena, variable->type))
        place = place_of_pieces(arena, variable, holds_at_entry);
    place.why = WHY_LOCATION;
    return place;
}

static void locate_go(struct arena *arena, const struct value_subject *subject,
                      struct passed_places *placement) {
    const struct prototype *prototype = subject->prototype;
    convention_go(arena, prototype, object_go_version(subject->object), placement);
    if (!hides_parameters(arena, subject, placement))
        return;
    for (size_t i = 0; i < prototype->parameter_count; i++)
        placement->parameters[i] = stated_go_place(arena, &prototype->parameters[i]);
    for (size_t i = 0; i < prototype->result_count; i++)
        if (place_is_memory(&placement->results[i]))
            placement->results[i] = (struct place){.why = WHY_LOCATION};
}

// ---- Functions ----

static struct place *unknown_places(struct arena *arena, size_t count) {
    struct place *places = arena_alloc(arena, (count + 1) * sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i].why = WHY_LOCATION;
    return places;
}

// DWARF doesn't mark `extern "C"`, but those functions mostly keep their names unmangled.
static bool follows_rust(const struct value_subject *subject) {
    struct strings symbols = subject->function->symbols;
    return subject->prototype->language == LANGUAGE_RUST &&
           (!symbols.count || text_starts_with(symbols.items[0], "_ZN") ||
            text_starts_with(symbols.items[0], "_R"));
}

struct located locate_function(struct arena *arena, const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    struct located located = {.kept = NULL};
    struct passed_places *placement = &located.placement;
    placement->parameters = unknown_places(arena, prototype->parameter_count);
    placement->results = unknown_places(arena, prototype->result_count);
    if (subject->function->language == LANGUAGE_GO) {
        if (!subject->function->assembly)
            locate_go(arena, subject, placement);
        return located;
    }
    if (follows_rust(subject))
        convention_rust(arena, prototype, placement);
    else
        convention_system_v(arena, prototype, placement);

    AUTO_FREE struct parameter *parameters =
        mem_zeroed(prototype->parameter_count + 1, sizeof *parameters);
    struct weighing weighing = {arena, parameters, prototype->parameter_count,
                                .fidelity = fidelity_of(subject), .subject = subject};
    bool foreign = weigh_parameters(&weighing, prototype, placement->parameters);
    if (prototype->result_count)
        weigh_result(&weighing, subject, foreign || prototype->nonstandard, &located);
    return located;
}

static struct register_list word_registers(const struct function *function) {
    return function->language == LANGUAGE_GO ? go_arguments : system_v_arguments;
}

unsigned locate_word_count(const struct function *function) {
    return word_registers(function).count;
}

struct place locate_result_word(struct arena *arena) {
    return place_of_word(arena, term_register(arena, CPU_RAX, 0));
}

struct place locate_word(struct arena *arena, const struct function *function,
                         const struct passed_places *before, unsigned index) {
    struct assigner assigner = {arena, word_registers(function),
                                .integers_used = before ? before->integers_used : 0,
                                .stack_used = before ? before->stack_used : 0};
    unsigned free = assigner.integers.count - assigner.integers_used;
    if (index < free)
        return place_of_word(
            arena,
            term_register(arena, assigner.integers.items[assigner.integers_used + index], 0));
    assign_stack(&assigner, 8ULL * (index - free), 8);
    return place_in_memory(arena, assign_stack(&assigner, 8, 8));
}
