#include "values/locations/witnesses.h"

#include "code/definitions.h"
#include "code/prologue.h"
#include "values/locations/dwarf_locations.h"
#include "values/locations/traced_locations.h"

enum {
    MAX_CALLERS = 4,
};

// ---- The code ----

static struct origins *origins_of(struct witnesses *witnesses) {
    if (!witnesses->origins)
        witnesses->origins =
            origins_create(witnesses->subject->object, witnesses->subject->function);
    return witnesses->origins;
}

struct entry_uses witnesses_entry_uses(struct witnesses *witnesses) {
    if (!witnesses->registers_known)
        witnesses->uses = code_entry_uses(witnesses->subject->code, witnesses->subject->function);
    witnesses->registers_known = true;
    return witnesses->uses;
}

bool code_reads_part(struct witnesses *witnesses, const struct part *part, uint64_t size) {
    if (!part_is_on_stack(part))
        return part_registers(part) & mask_of(witnesses_entry_uses(witnesses).read);
    if (!witnesses->stack_known)
        witnesses->stack_read =
            prologue_stack_words(witnesses->subject->code, witnesses->subject->function);
    witnesses->stack_known = true;
    uint64_t word = (part_base(part)->addend - RETURN_ADDRESS_SIZE) / 8;
    uint64_t words = part_is_reference(part) ? 1 : size < 8ULL * 64 ? (size + 7) / 8 : 64;
    return word < 64 && witnesses->stack_read >> word & low_bits(words);
}

bool code_discards_part(struct witnesses *witnesses, const struct part *part) {
    if (part_is_on_stack(part))
        return false;
    struct entry_uses uses = witnesses_entry_uses(witnesses);
    return !(part_registers(part) & (mask_of(uses.read) | mask_of(uses.passed_on)));
}

bool code_returns_pointer(struct witnesses *witnesses, unsigned reg) {
    struct origins *origins = origins_of(witnesses);
    int step = origins_return_step(origins);
    struct entry_address returned;
    return step != ORIGINS_NO_STEP &&
           origins_address_at(origins, step, RESULT_REGISTER, 0, &returned) &&
           returned.base == reg && !returned.offset;
}

bool code_returns_without_using(struct witnesses *witnesses, unsigned reg) {
    struct origins *origins = origins_of(witnesses);
    return origins_return_step(origins) != ORIGINS_NO_STEP && !origins_accesses(origins, reg);
}

bool code_loads_through_part(struct witnesses *witnesses, const struct part *part) {
    return origins_loads_through(origins_of(witnesses), BASE_STACK_WORD + part->term->addend / 8);
}

uint64_t code_overwrites_bytes(struct witnesses *witnesses, const struct part *part) {
    const struct term *base = part_base(part);
    struct entry_address address = {base->reg, (int32_t)base->addend};
    if (part->term != base)
        address = (struct entry_address){.base = BASE_STACK_WORD + base->addend / 8};
    return origins_overwritten_unread(origins_of(witnesses), address);
}

// ---- DWARF ----

bool callers_pass_constant(struct witnesses *witnesses, const struct variable *parameter,
                           const struct part *constant) {
    const struct value_subject *subject = witnesses->subject;
    uint64_t calls[MAX_CALLERS];
    size_t count = code_return_addresses(subject->code, subject->function, calls, MAX_CALLERS);
    bool agreed = false;
    for (size_t i = 0; i < count; i++) {
        struct variable argument =
            debug_info_dropped_argument(subject->debug_info, calls[i], parameter);
        struct value_location given = location_from_dwarf(witnesses->arena, &argument);
        const struct part *part = given.parts;
        if (!given.count || !part_is_constant(part))
            continue;
        agreed =
            part->kind == constant->kind && part->size == constant->size &&
            term_equal(part->term, constant->term) &&
            (part->kind != PART_BYTES || memcmp(part->bytes, constant->bytes, part->size) == 0);
        if (!agreed)
            break;
    }
    return agreed;
}

static bool same_source(const struct part *a, const struct part *b) {
    return a->kind == b->kind && a->at == b->at && term_equal(a->term, b->term);
}

bool part_agrees(const struct witnesses *witnesses, const struct part *part,
                 const struct value_location *expected) {
    const struct part *whole = location_part_at(expected, part->offset);
    if (!whole)
        return false;
    struct part rest = part_without_start(witnesses->arena, *whole, part->offset - whole->offset);
    // LLVM describes a value whose address is passed on the stack as if it lay there itself.
    if (witnesses->subject->prototype->compiler != COMPILER_GCC && part->kind == PART_MEMORY &&
        !part->offset && part_is_reference(whole) && whole->term->a)
        return same_source(&rest, part) || term_equal(whole->term->a, part->term);
    return same_source(&rest, part);
}

static unsigned confirming_witnesses(const struct witnesses *witnesses,
                                     const struct value_location *seen,
                                     const struct value_location *expected,
                                     const struct part *part) {
    for (size_t i = 0; i < seen->count; i++)
        if (seen->parts[i].offset - part->offset < part->size &&
            part_agrees(witnesses, &seen->parts[i], expected))
            return seen->parts[i].witnesses;
    return 0;
}

unsigned sighting_confirms(struct witnesses *witnesses, const struct sighting *sighting,
                           const struct value_location *expected, const struct part *part) {
    return confirming_witnesses(witnesses, &sighting->seen, expected, part)
               ?: confirming_witnesses(witnesses, &sighting->hinted, expected, part);
}

bool sighting_is_filled_late(struct witnesses *witnesses, const struct sighting *sighting) {
    if (!sighting->has_slot)
        return false;
    uint64_t end =
        debug_info_prologue_end(witnesses->subject->debug_info, witnesses->subject->function);
    int step = origins_step_in(origins_of(witnesses), (struct address_range){end, end + 1}, false);
    struct origin byte;
    origins_of_memory(origins_of(witnesses), step, sighting->slot, 1, &byte);
    return byte.kind == ORIGIN_UNSTORED;
}

bool sighting_is_shared(const struct witnesses *witnesses, const struct sighting *owner,
                        const struct part *part) {
    register_mask registers = part_is_on_stack(part) ? 0 : part_registers(part);
    for (size_t i = 0; i < witnesses->count && !part_is_constant(part); i++) {
        const struct sighting *other = &witnesses->sightings[i];
        for (size_t k = 0; k < other->seen.count; k++) {
            const struct part *rival = &other->seen.parts[k];
            if ((rival != part && same_source(part, rival)) ||
                (other != owner && registers & part_registers(rival)))
                return true;
        }
    }
    return false;
}

// Whether the code reads the part's register, and does not move another argument into it.
static bool is_only_reworked(struct witnesses *witnesses, const struct part *part) {
    if (part->kind == PART_MEMORY || !code_reads_part(witnesses, part, part->size))
        return false;
    struct register_set used = set_of(part_registers(part));
    unsigned reg = __builtin_ctz(used.vector ?: used.general);
    struct origins *origins = origins_of(witnesses);
    struct origin bytes[CPU_VECTOR_SIZE];
    origins_of_register(origins, origins_last_straight_step(origins), used.vector, reg, bytes);
    if (bytes->kind == ORIGIN_MEMORY)
        return !used.vector && bytes->base == reg;
    return (bytes->kind != ORIGIN_REGISTER && bytes->kind != ORIGIN_VECTOR) || bytes->base == reg;
}

// One location for the whole function may hold only once the prologue has filled its registers.
static bool may_be_premature(struct witnesses *witnesses, const struct variable *variable,
                             const struct value_location *location) {
    const struct value_subject *subject = witnesses->subject;
    register_mask registers = location_registers(location) & ~(register_mask)register_bit(CPU_SP);
    // gcc may even give an __int128 its own two registers, swapped.
    if (!variable->listed && location->count > 1 && variable->type->kind == TYPE_INTEGER)
        return true;
    if (variable->listed || !registers ||
        !mask_of(
            find_definitions(subject->object, subject->function, set_of(registers), DEFINITIONS_OWN)
                .written))
        return false;
    for (size_t i = 0; i < location->count; i++)
        if (part_registers(&location->parts[i]) & registers &&
            !is_only_reworked(witnesses, &location->parts[i]))
            return true;
    return false;
}

void witnesses_init(struct witnesses *witnesses, struct arena *arena,
                    const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    *witnesses = (struct witnesses){
        arena, subject, mem_zeroed(prototype->parameter_count + 1, sizeof(struct sighting)),
        .count = prototype->parameter_count};
    for (size_t i = 0; i < witnesses->count; i++) {
        const struct variable *variable = &prototype->parameters[i];
        struct sighting *sighting = &witnesses->sightings[i];
        *sighting = (struct sighting){variable, .spilled = is_spilled_in_dwarf(variable)};
        struct value_location stated = entry_location_from_dwarf(arena, variable);
        *(may_be_premature(witnesses, variable, &stated) ? &sighting->hinted : &sighting->seen) =
            stated;
        if (variable->home_count)
            trace_homes(arena, origins_of(witnesses), prototype, sighting);
    }
}

void witnesses_deinit(struct witnesses *witnesses) {
    free(witnesses->sightings);
    origins_destroy(witnesses->origins);
}
