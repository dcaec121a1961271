#include "values/locations/gate.h"

#include "base/order.h"
#include "base/text.h"
#include "code/definitions.h"
#include "values/locations/convention_choice.h"
#include "values/shapes/shape.h"

// How far the code can be expected to follow a calling convention.
enum fidelity {
    FIDELITY_FULL,
    FIDELITY_POSITIONS, // LLVM's callers leave anything in the place of an unused argument
    FIDELITY_DOUBTFUL,  // LLVM drops and splits a local function's arguments, often with no sign
    FIDELITY_NONE,      // a clone, or a language or convention that is not known here
};

struct gate {
    struct witnesses witnesses;
    const struct prototype *prototype;
    enum fidelity fidelity;
    struct call_locations expected; // by the convention
    bool contradicted;              // no convention fits, though one should
};

static void gate_deinit(struct gate *gate) {
    witnesses_deinit(&gate->witnesses);
}

// Whether the compiler saw every caller. With link-time optimisation, a symbol that was local then
// may be global now.
static bool is_local(const struct value_subject *subject) {
    return subject->function->local || !subject->prototype->external;
}

static enum fidelity fidelity_of(const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    if (subject->function->clone || prototype->calling == CALLING_UNKNOWN)
        return FIDELITY_NONE;
    if (prototype->calling == CALLING_ALTERED)
        return prototype->compiler == COMPILER_GCC ? FIDELITY_NONE : FIDELITY_DOUBTFUL;
    if (!prototype->optimised || prototype->compiler == COMPILER_GCC)
        return FIDELITY_FULL;
    return is_local(subject) ? FIDELITY_DOUBTFUL : FIDELITY_POSITIONS;
}

// ---- Arguments where the convention puts them ----

static unsigned confirmations(struct gate *gate, size_t index, const struct part *part) {
    return sighting_confirms(&gate->witnesses, &gate->witnesses.sightings[index],
                             &gate->expected.parameters[index], part);
}

static bool is_any_confirmed(struct gate *gate) {
    for (size_t i = 0; i < gate->expected.placed; i++)
        for (size_t k = 0; k < gate->expected.parameters[i].count; k++)
            if (confirmations(gate, i, &gate->expected.parameters[i].parts[k]))
                return true;
    return false;
}

// What else says that the argument was passed where the convention puts this part; 0 if nothing.
static unsigned second_witnesses(struct gate *gate, size_t index, const struct part *part) {
    const struct type *type = gate->prototype->parameters[index].type;
    unsigned confirmed = confirmations(gate, index, part);
    if (confirmed)
        return confirmed;
    if (code_reads_part(&gate->witnesses, part, part->size < type->size ? part->size : type->size))
        return WITNESS_CODE;
    return gate->fidelity == FIDELITY_FULL && is_any_confirmed(gate) ? WITNESS_NEIGHBOURS : 0;
}

static bool may_be_left_unfilled(struct gate *gate, const struct type *type,
                                 const struct part *part) {
    // The caller destroys a library's string or owning pointer afterwards, so has to construct it.
    bool owns = type_is_cxx_container(type) ||
                (type->by_reference && text_starts_with(type->own_name ?: "", "std::"));
    bool destroyed = owns && !is_local(gate->witnesses.subject);
    bool copied = gate->prototype->compiler == COMPILER_GCC && !part_is_reference(part);
    if (destroyed || copied || code_reads_part(&gate->witnesses, part, type->size))
        return false;
    // A register that reaches a call untouched is surely for that call only if it is the first.
    return part_registers(part) != register_bit(FIRST_ARGUMENT_REGISTER) ||
           code_discards_part(&gate->witnesses, part);
}

// LLVM's do from version 20, which is that of rustc 1.87.
static bool callers_know_of_stores(const struct prototype *prototype) {
    return (!prototype->clang_version || prototype->clang_version >= 20) &&
           (!prototype->rust_version || prototype->rust_version >= 87);
}

// An optimised caller that can see the function does not fill in the memory of a value that the
// function never reads, nor bytes that it overwrites first.
static void add_if_filled(struct gate *gate, size_t index, struct part part,
                          struct value_location *location) {
    struct witnesses *witnesses = &gate->witnesses;
    const struct type *type = gate->prototype->parameters[index].type;
    uint64_t unfilled = 0;
    if (gate->prototype->optimised && part.kind == PART_MEMORY && part.size == PART_WHOLE &&
        !part_is_constant(&part) && type_is_aggregate(type)) {
        if (may_be_left_unfilled(gate, type, &part))
            unfilled = UINT64_MAX;
        else if (callers_know_of_stores(gate->prototype))
            unfilled = code_overwrites_bytes(witnesses, &part);
        unfilled &= low_bits(MIN(type->size, 64));
    }
    if (unfilled) {
        location->why = WHY_OPTIMIZED_OUT;
        location->doubt = "the code does not read it, so its callers need not fill it in";
        if (unfilled == low_bits(MIN(type->size, 64)))
            return;
    }
    while (unfilled) {
        struct part filled = part;
        filled.size = __builtin_ctzll(unfilled);
        if (filled.size)
            location_add(witnesses->arena, location, filled);
        part = part_without_start(witnesses->arena, part, filled.size + 1);
        unfilled = unfilled >> filled.size >> 1;
    }
    location_add(witnesses->arena, location, part);
}

static struct value_location by_convention(struct gate *gate, size_t index) {
    const struct value_location *expected = &gate->expected.parameters[index];
    struct value_location location = {.why = gate->fidelity == FIDELITY_FULL ? WHY_LOCATION : NULL};
    for (size_t i = 0; i < expected->count; i++) {
        struct part part = expected->parts[i];
        part.witnesses = WITNESS_CONVENTION | second_witnesses(gate, index, &part);
        if (part.witnesses != WITNESS_CONVENTION)
            add_if_filled(gate, index, part, &location);
        else
            location.doubt = "neither DWARF nor the code bears the convention out";
    }
    return location;
}

// LLVM may pass a local function what a pointer points at, in the pointer's place.
static bool may_be_promoted(const struct sighting *sighting, const struct part *part) {
    const struct variable *variable = sighting->variable;
    if (part_is_reference(part))
        return !(sighting->spilled && variable->pieces[0].indirect);
    if (part->kind == PART_MEMORY && variable->type->size > 16)
        return true;
    return !sighting->spilled && part->kind != PART_VECTOR && part->size >= 8 &&
           variable->type->kind != TYPE_INTEGER && variable->type->kind != TYPE_FLOAT;
}

static register_mask registers_seen(const struct gate *gate) {
    register_mask seen = 0;
    for (size_t i = 0; i < gate->witnesses.count; i++)
        seen |= location_registers(&gate->witnesses.sightings[i].seen);
    return seen;
}

// Those that the code reads, although DWARF has no parameter there.
static register_mask undescribed_registers(struct gate *gate) {
    return mask_of(witnesses_entry_uses(&gate->witnesses).read) & ~registers_seen(gate) &
           ~gate->expected.hidden_registers;
}

// Whether the code reads more such registers after the one that it is seen in than the parameters
// after it could fill.
static bool is_seen_too_early(struct gate *gate, const struct sighting *own) {
    struct register_list order = arch_c_convention.arguments;
    register_mask seen = location_registers(&own->seen), later = 0;
    for (unsigned i = order.count; i-- && !(seen & register_bit(order.items[i]));)
        later |= register_bit(order.items[i]);
    int room = 0;
    for (const struct sighting *next = own + 1;
         next < gate->witnesses.sightings + gate->witnesses.count; next++)
        if (!next->seen.count && next->variable->type->kind != TYPE_FLOAT)
            room += next->variable->type->size > 8 ? 2 : 1;
    return seen & register_list_bits(order) &&
           __builtin_popcountll(later & undescribed_registers(gate)) > room;
}

// Whether what DWARF gives for `own` may be the argument of `other`, which is of the same type and
// has no place at the entry. No order of registers shows that the two were exchanged.
static bool may_hold(struct gate *gate, const struct sighting *own, const struct sighting *other) {
    struct witnesses *witnesses = &gate->witnesses;
    const struct variable *variable = own->variable;
    if (other->seen.count && !part_is_constant(other->seen.parts))
        return false;
    if (other->constant && !other->seen.count)
        return sighting_is_filled_late(witnesses, other) &&
               (sighting_is_filled_late(witnesses, own) ||
                (own->seen.count && part_is_on_stack(own->seen.parts) && !own->has_slot));
    if (sighting_is_filled_late(witnesses, own))
        return true;
    if (other->seen.count)
        return variable->constant_later;
    if (other->has_slot && !other->hinted.count)
        return undescribed_registers(gate) && sighting_is_filled_late(witnesses, other);
    if (other < own && is_seen_too_early(gate, own))
        return true;
    if (other->variable->piece_count || !variable->listed || variable->piece_count ||
        !variable->home_count)
        return false;
    // DWARF places this one only later: as it does the other, or after a call or a branch.
    return other->variable->home_count ||
           origins_step_in(witnesses->origins,
                           (struct address_range){variable->homes->start, variable->homes->end},
                           true) == ORIGINS_NO_STEP;
}

static bool may_hold_another(struct gate *gate, size_t index) {
    const struct sighting *all = gate->witnesses.sightings;
    bool by_dwarf_alone = gate->fidelity == FIDELITY_DOUBTFUL ||
                          (gate->fidelity == FIDELITY_POSITIONS && gate->contradicted);
    for (size_t i = 0; by_dwarf_alone && i < gate->witnesses.count; i++)
        if (i != index && all[i].variable->type == all[index].variable->type &&
            may_hold(gate, &all[index], &all[i]))
            return true;
    return false;
}

// Whether the parameter has all the places that the convention gives it. Without `by_code`, only
// DWARF's word counts.
static bool is_accounted_for(struct gate *gate, size_t index, bool by_code) {
    const struct sighting *sighting = &gate->witnesses.sightings[index];
    const struct value_location *expected = &gate->expected.parameters[index];
    if (index >= gate->expected.placed ||
        sighting_contradicts(&gate->witnesses, sighting, expected))
        return false;
    if (!by_code && may_hold_another(gate, index))
        return false;
    for (size_t i = 0; i < sighting->seen.count; i++)
        if (!by_code && sighting_is_shared(&gate->witnesses, sighting, &sighting->seen.parts[i]))
            return false;
    for (size_t i = 0; i < expected->count; i++) {
        const struct part *part = &expected->parts[i];
        if (!confirmations(gate, index, part) &&
            (!by_code || may_be_promoted(sighting, part) || !second_witnesses(gate, index, part)))
            return false;
    }
    return true;
}

static size_t count_accounted_for(struct gate *gate, bool by_code) {
    size_t count = 0;
    while (is_accounted_for(gate, count, by_code))
        count++;
    return count;
}

// How many parameters, from the first, lie where the convention says.
static size_t count_conventional(struct gate *gate) {
    if (gate->fidelity == FIDELITY_NONE)
        return 0;
    if (gate->fidelity != FIDELITY_DOUBTFUL) {
        gate->contradicted = !convention_choose(&gate->witnesses, &gate->expected);
        return gate->contradicted ? 0 : gate->expected.placed;
    }
    // If every register is in use then none was dropped, whichever argument the code takes it for.
    if (gate->prototype->calling != CALLING_ALTERED && !has_hidden_parameters(gate->prototype) &&
        count_accounted_for(gate, true) == gate->witnesses.count)
        return gate->witnesses.count;
    return count_accounted_for(gate, false);
}

// ---- Arguments where DWARF puts them ----

// Which of the argument registers of its kind the part takes, or -1.
static int register_rank(const struct gate *gate, const struct part *part, bool vector) {
    struct register_set used = set_of(part_registers(part));
    if (vector)
        return used.vector ? __builtin_ctz(used.vector) : -1;
    struct register_list order = gate->prototype->calling == CALLING_MS
                                     ? arch_ms_convention.arguments
                                     : arch_c_convention.arguments;
    for (unsigned i = 0; i < order.count; i++)
        if (used.general & register_bit(order.items[i]))
            return (int)i;
    return -1;
}

static bool comes_after(const struct gate *gate, const struct part *a, const struct part *b) {
    if (part_is_on_stack(a) && part_is_on_stack(b))
        return part_base(a)->addend > part_base(b)->addend;
    int rank = register_rank(gate, b, b->kind == PART_VECTOR);
    return rank >= 0 && register_rank(gate, a, b->kind == PART_VECTOR) > rank;
}

static bool has_part_after(const struct gate *gate, const struct sighting *earlier,
                           const struct sighting *later) {
    const struct value_location *first = &earlier->seen, *second = &later->seen;
    // A word goes on the stack only once no register is left for it, nor for any of its type.
    const struct type *type = earlier->variable->type;
    bool is_word = type->language == LANGUAGE_RUST ? type->size <= 2 || !type_is_aggregate(type)
                                                   : !type_is_aggregate(type);
    if ((is_word || type == later->variable->type) && type->kind != TYPE_FLOAT && first->count &&
        part_is_on_stack(first->parts) && second->count &&
        register_rank(gate, second->parts, false) >= 0)
        return true;
    for (size_t i = 0; i < first->count; i++)
        for (size_t k = 0; k < second->count; k++)
            if (comes_after(gate, &first->parts[i], &second->parts[k]))
                return true;
    return false;
}

static bool is_split_by_gcc(const struct gate *gate, size_t index) {
    const struct sighting *sighting = &gate->witnesses.sightings[index];
    struct strings symbols = gate->witnesses.subject->function->symbols;
    return sighting->variable->type->kind == TYPE_STRUCT && sighting->variable->piece_count > 1 &&
           symbols.count && strstr(symbols.items[0], ".isra");
}

// gcc follows no assignment to an aggregate that it keeps in the frame.
static bool is_copied_in_clone(const struct gate *gate, size_t index) {
    const struct sighting *sighting = &gate->witnesses.sightings[index];
    return gate->fidelity == FIDELITY_NONE && gate->prototype->optimised && sighting->has_slot &&
           type_is_aggregate(sighting->variable->type);
}

// A long double is always on the stack, so no order of registers shows that it has been swapped.
static bool is_kept_on_stack(const struct gate *gate, size_t index) {
    return gate->fidelity == FIDELITY_DOUBTFUL && gate->prototype->parameters[index].type->extended;
}

// An optimiser drops arguments but keeps their order. It describes two of one type that the
// function swaps first thing as if they had been passed that way.
static bool may_be_swapped(const struct gate *gate, size_t index) {
    const struct sighting *all = gate->witnesses.sightings;
    const struct type *type = all[index].variable->type;
    size_t alike = 0;
    for (size_t i = 0; i < gate->witnesses.count; i++) {
        alike += all[i].variable->type == type;
        // Only one of the two may be described: where gcc splits structs, or LLVM has dropped one.
        bool undescribed = all[i].variable->type == type && !all[i].seen.count;
        if (undescribed &&
            (is_split_by_gcc(gate, index) || is_copied_in_clone(gate, index) ||
             (i < index && !all[i].variable->home_count && is_kept_on_stack(gate, index))))
            return true;
    }
    for (size_t i = 0; gate->prototype->optimised && alike > 1 && i < gate->witnesses.count; i++)
        for (size_t k = i + 1; k < gate->witnesses.count; k++)
            if ((all[i].variable->type == type || all[k].variable->type == type) &&
                has_part_after(gate, &all[i], &all[k]))
                return true;
    return false;
}

// LLVM describes a value whose address is passed on the stack as if it lay there itself.
static bool may_be_address(struct gate *gate, size_t index, const struct part *part) {
    if (gate->prototype->compiler == COMPILER_GCC || part_is_reference(part) || part->offset)
        return false;
    struct value_location alone = convention_for_one(&gate->witnesses, index);
    return alone.count ? part_is_reference(alone.parts)
                       : type_is_aggregate(gate->prototype->parameters[index].type);
}

// Whether DWARF has another parameter where all but the first word of a part on the stack would be.
static bool is_overlapped(const struct gate *gate, size_t index, const struct part *part) {
    uint64_t size = gate->prototype->parameters[index].type->size;
    for (size_t i = index + 1; part->size == PART_WHOLE && i < gate->witnesses.count; i++) {
        const struct part *next = gate->witnesses.sightings[i].seen.parts;
        if (next && part_is_on_stack(next) && part_base(next)->addend == part->term->addend + 8 &&
            size > 8)
            return true;
    }
    return false;
}

static bool is_address(struct gate *gate, size_t index, const struct part *part) {
    return is_overlapped(gate, index, part) ||
           (part->size == PART_WHOLE && gate->prototype->parameters[index].type->size > 8 &&
            code_loads_through_part(&gate->witnesses, part));
}

// Adds a second witness to the part, or says why there is none.
static struct value_location find_objection(struct gate *gate, size_t index, struct part *part) {
    struct witnesses *witnesses = &gate->witnesses;
    if (part_is_constant(part)) {
        part->witnesses |= WITNESS_CALLER;
        // A constant that is assigned to a parameter first thing is described as one that is
        // passed.
        if (gate->prototype->compiler != COMPILER_GCC ||
            !callers_pass_constant(witnesses, &gate->prototype->parameters[index], part))
            return location_refused(WHY_OPTIMIZED_OUT, "no call confirms DWARF's constant for it");
    } else if (may_be_swapped(gate, index) || may_hold_another(gate, index)) {
        return location_refused(WHY_DISPUTED, "DWARF may have it swapped with another");
    } else if (part_is_on_stack(part) && may_be_address(gate, index, part)) {
        if (!is_address(gate, index, part))
            return location_refused(WHY_DISPUTED, "DWARF's place for it may hold its address");
        part->term = term_load(witnesses->arena, part->term, 8);
        part->witnesses |= WITNESS_CONVENTION;
    } else if (part_is_on_stack(part) && !part_is_reference(part) &&
               is_overlapped(gate, index, part)) {
        return location_refused(WHY_DISPUTED, "DWARF puts two values in one place");
    } else if (part_is_on_stack(part) &&
               !code_reads_part(witnesses, part,
                                MIN(part->size, gate->prototype->parameters[index].type->size))) {
        return location_refused(WHY_LOCATION, "the code does not read DWARF's place for it");
    } else if (!(part->witnesses & WITNESS_PROLOGUE)) {
        part->witnesses |= WITNESS_CODE;
        if (code_discards_part(witnesses, part))
            return location_refused(WHY_OPTIMIZED_OUT,
                                    "the code overwrites DWARF's register unread");
    }
    return (struct value_location){0};
}

static bool has_part_within(const struct value_location *location, uint64_t start, uint64_t end) {
    for (size_t i = 0; i < location->count; i++)
        if (location->parts[i].offset >= start && location->parts[i].offset < end)
            return true;
    return false;
}

// LLVM moves a register's worth of a struct as one, though DWARF names only its start.
static void widen(const struct gate *gate, size_t index, struct part *part) {
    const struct part *whole = location_part_at(&gate->expected.parameters[index], part->offset);
    if (gate->fidelity == FIDELITY_DOUBTFUL && whole && whole->offset == part->offset &&
        whole->kind == part->kind && part->kind != PART_MEMORY && whole->size > part->size &&
        !has_part_within(&gate->witnesses.sightings[index].seen, part->offset + 1,
                         part->offset + whole->size))
        part->size = whole->size;
}

static struct value_location by_dwarf(struct gate *gate, size_t index) {
    const struct sighting *sighting = &gate->witnesses.sightings[index];
    struct value_location location =
        sighting->spilled || !gate->prototype->optimised
            ? location_refused(WHY_LOCATION,
                               "the code does not show what fills DWARF's place for it")
            : location_refused(WHY_OPTIMIZED_OUT, "DWARF gives it no place at the entry");
    if (sighting->constant && gate->prototype->optimised)
        location = location_refused(WHY_OPTIMIZED_OUT,
                                    "no call confirms the constant that the code stores in it");
    if (gate->contradicted)
        location = location_refused(WHY_DISPUTED, "DWARF contradicts every known convention");
    for (size_t i = 0; i < sighting->seen.count; i++) {
        struct part part = sighting->seen.parts[i];
        struct value_location objection =
            sighting_is_shared(&gate->witnesses, sighting, &sighting->seen.parts[i])
                ? location_refused(WHY_DISPUTED, "DWARF puts two values in one place")
                : find_objection(gate, index, &part);
        if (objection.why) {
            location.why = objection.why;
            location.doubt = objection.doubt;
            continue;
        }
        widen(gate, index, &part);
        add_if_filled(gate, index, part, &location);
    }
    return location;
}

// ---- Results ----

// DWARF does not say so of a function that the optimiser has changed. In C's convention, no
// argument comes in a later register unless one comes in the first.
static bool may_follow_ms(struct gate *gate) {
    register_mask used =
        mask_of(witnesses_entry_uses(&gate->witnesses).read) | registers_seen(gate);
    register_mask ms = register_list_bits(arch_ms_convention.arguments);
    register_mask only_c = register_list_bits(arch_c_convention.arguments) & ~ms;
    return saves_as_ms(&gate->witnesses) || (used & ms && !(used & only_c));
}

// LLVM's local functions don't give the hidden pointer back, so the entry keeps it.
static struct value_location by_kept_pointer(struct gate *gate) {
    struct arena *arena = gate->witnesses.arena;
    unsigned reg = gate->expected.hidden_result_register;
    struct part pointer = {PART_WORD, .term = term_register(arena, reg, 0)};
    if (registers_seen(gate) & register_bit(reg))
        return location_refused(WHY_DISPUTED, "DWARF has a parameter where its address would be");
    unsigned witnesses = code_reads_part(&gate->witnesses, &pointer, 8) ? WITNESS_CODE
                         : is_any_confirmed(gate)                       ? WITNESS_NEIGHBOURS
                                                                        : 0;
    if (!witnesses || code_discards_part(&gate->witnesses, &pointer) ||
        code_returns_without_using(&gate->witnesses, reg))
        return location_refused(WHY_OPTIMIZED_OUT, "the code does not use its address");
    return location_witnessed(arena, location_in_memory(arena, term_kept(arena, pointer.term)),
                              WITNESS_CONVENTION | witnesses);
}

// The argument registers, in which a function can give back what it got without writing them.
static register_mask registers_passed(const struct gate *gate) {
    register_mask passed = gate->fidelity < FIDELITY_DOUBTFUL ? gate->expected.hidden_registers : 0;
    for (size_t i = 0; i < gate->expected.placed; i++)
        passed |= location_registers(&gate->expected.parameters[i]);
    // gcc may keep a value of its own in one of them across the call.
    return gate->fidelity == FIDELITY_NONE && gate->prototype->optimised ? 0 : passed;
}

// An optimiser that sees every caller drops a result that none uses, and DWARF does not say so. gcc
// does it only in the clones that it names so.
static bool may_drop_result(const struct gate *gate) {
    const struct value_subject *subject = gate->witnesses.subject;
    const struct function *function = subject->function;
    if (gate->fidelity < FIDELITY_DOUBTFUL || !gate->prototype->optimised)
        return false;
    if (gate->prototype->compiler != COMPILER_GCC)
        return function->clone || is_local(subject);
    return function->partial || !function->symbols.count ||
           strstr(function->symbols.items[0], ".isra");
}

static struct value_location by_definitions(struct gate *gate) {
    const struct value_subject *subject = gate->witnesses.subject;
    const struct value_location *expected = gate->expected.results;
    register_mask registers = location_registers(expected);
    register_mask needed = registers & ~registers_passed(gate);
    bool droppable = may_drop_result(gate);
    bool each = gate->fidelity == FIDELITY_NONE && gate->prototype->optimised &&
                gate->prototype->compiler == COMPILER_GCC;
    struct definitions found = find_definitions(subject->object, subject->function, set_of(needed),
                                                each ? DEFINITIONS_EACH : DEFINITIONS_ANY);
    if (needed & ~mask_of(found.written) || (each && found.bare_return))
        return location_refused(WHY_OPTIMIZED_OUT, "the code returns without setting it");
    unsigned witnesses = WITNESS_CONVENTION | WITNESS_CODE;
    // A clone of an `ms_abi` function may use the same registers for its own ends.
    bool scratch = each && type_is_aggregate(gate->prototype->results[0].type) &&
                   !gate->expected.hidden_result && needed & ~mask_of(found.unread);
    unsigned pointer = gate->expected.hidden_result_register;
    if (droppable && gate->expected.hidden_result &&
        !(registers_seen(gate) & register_bit(pointer)) && registers & mask_of(found.unread) &&
        code_returns_pointer(&gate->witnesses, pointer))
        droppable = false;
    if (droppable || scratch) {
        bool altered = subject->function->clone || gate->prototype->calling == CALLING_ALTERED;
        // A caller's use of the floating-point stack says nothing of whose value is on it.
        bool read = !set_of(registers).float_stack &&
                    code_result_is_read(subject->code, subject->function, set_of(registers));
        if (!read && (altered || !code_has_unseen_callers(subject->code, subject->function)))
            return location_refused(WHY_OPTIMIZED_OUT, "no caller reads it");
        witnesses |= read ? WITNESS_CALLER : 0;
    }
    return location_witnessed(gate->witnesses.arena, *expected, witnesses);
}

static struct value_location gate_result(struct gate *gate) {
    const struct type *type = gate->prototype->results[0].type;
    // Every convention returns a number in the same register.
    if (type_is_aggregate(type) && gate->contradicted)
        return location_refused(WHY_DISPUTED, "DWARF contradicts every known convention");
    if ((type_is_aggregate(type) && gate->prototype->calling == CALLING_UNKNOWN) ||
        (type->passing_unsure && gate->fidelity >= FIDELITY_DOUBTFUL) ||
        (type_is_aggregate(type) && gate->prototype->calling != CALLING_MS &&
         (gate->fidelity == FIDELITY_NONE || gate->prototype->calling == CALLING_ALTERED) &&
         may_follow_ms(gate)))
        return location_refused(WHY_LOCATION, "it is not known how its type is returned");
    if (!gate->expected.results->count)
        return gate->expected.results[0];
    if (gate->fidelity == FIDELITY_DOUBTFUL && gate->expected.hidden_result)
        return by_kept_pointer(gate);
    return by_definitions(gate);
}

// ---- Functions ----

// Where DWARF leaves out the width of an integer, the code may show it.
static const struct variable *complete_types(const struct witnesses *witnesses) {
    const struct variable *given = witnesses->subject->prototype->parameters;
    struct variable *copy = NULL;
    for (size_t i = 0; i < witnesses->count; i++) {
        if (given[i].type->bit_size || !witnesses->sightings[i].bit_size)
            continue;
        copy = copy ?: arena_copy(witnesses->arena, given, witnesses->count * sizeof *given);
        struct type *type = arena_copy(witnesses->arena, given[i].type, sizeof *type);
        type->bit_size = witnesses->sightings[i].bit_size;
        copy[i].type = type;
    }
    return copy ?: given;
}

static void add_witnesses(struct arena *arena, struct value_location *locations, size_t count,
                          unsigned witnesses) {
    for (size_t i = 0; i < count; i++)
        locations[i] = location_witnessed(arena, locations[i], witnesses);
}

struct function_locations gate_function(struct arena *arena, const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    struct function_locations located = {call_locations_unknown(arena, prototype),
                                         .parameters = prototype->parameters};
    struct call_locations *passed = &located.passed;
    if (subject->function->language == LANGUAGE_GO) {
        if (!subject->function->assembly)
            gate_go_function(arena, subject, passed);
        return located;
    }
    AUTO(gate_deinit) struct gate gate = {.prototype = prototype, .fidelity = fidelity_of(subject)};
    witnesses_init(&gate.witnesses, arena, subject);
    gate.expected = convention_by_types(&gate.witnesses);
    if (prototype->declared && gate.fidelity != FIDELITY_NONE) {
        *passed = gate.expected;
        add_witnesses(arena, passed->parameters, prototype->parameter_count,
                      WITNESS_CONVENTION | WITNESS_DECLARATION);
        add_witnesses(arena, passed->results, prototype->result_count,
                      WITNESS_CONVENTION | WITNESS_DECLARATION);
        return located;
    }

    size_t conventional = count_conventional(&gate);
    struct value_location *parameters = passed->parameters, *results = passed->results;
    for (size_t i = 0; i < prototype->parameter_count; i++)
        parameters[i] = i < conventional && gate.expected.parameters[i].count
                            ? by_convention(&gate, i)
                            : by_dwarf(&gate, i);
    if (prototype->result_count)
        results[0] = gate_result(&gate);
    *passed = gate.expected;
    passed->parameters = parameters;
    passed->results = results;
    located.parameters = complete_types(&gate.witnesses);
    return located;
}
