#include "values/locations/gate.h"

#include "base/order.h"
#include "code/definitions.h"
#include "code/origins.h"
#include "values/locations/dwarf_locations.h"
#include "values/locations/usdt_locations.h"

// DWARF gives a parameter's slot for the whole function, also before the prologue has filled it.
static bool is_filled_later(const struct value_subject *subject, uint64_t address,
                            const struct part *part, uint64_t size) {
    const struct term *base = part_base(part);
    if (part->kind != PART_MEMORY || base->kind != TERM_REGISTER ||
        (base->reg != CPU_SP && base->reg != CPU_FP))
        return false;
    AUTO(origins_destroyp)
    struct origins *origins = origins_create(subject->object, subject->function);
    int step = origins_step_in(origins, (struct address_range){address, address + 1}, true);
    struct entry_address slot;
    if (step == ORIGINS_NO_STEP ||
        !origins_address_at(origins, step, base->reg, (int64_t)base->addend, &slot))
        return false;
    if (slot.base == CPU_FP)
        return true; // the frame pointer is still the caller's
    struct origin now[MAX_ORIGIN_BYTES], later[MAX_ORIGIN_BYTES];
    size = part->term == base ? MIN(size, MAX_ORIGIN_BYTES) : 8;
    origins_of_memory(origins, step, slot, size, now);
    memcpy(later, now, size * sizeof *now);
    origins_fill_gaps(origins, step, origins_last_straight_step(origins), slot, size, later);
    for (unsigned i = 0; i < size; i++)
        if (now[i].kind == ORIGIN_UNSTORED && later[i].kind != ORIGIN_UNSTORED)
            return true;
    return false;
}

// Why the code shows that the part is not there; or NULL.
static const char *find_objection(const struct value_subject *subject, uint64_t address,
                                  const struct variable *variable, const struct part *part) {
    if (is_filled_later(subject, address, part, MIN(part->size, variable->type->size)))
        return "the code stores it there only later";
    const struct cfg *cfg = code_cfg(subject->code, subject->function);
    if (cfg && subject->function->language != LANGUAGE_GO &&
        is_clobbered_at(cfg, address, set_of(part_registers(part))))
        return "a call has overwritten DWARF's register";
    return NULL;
}

static struct value_location by_dwarf(struct arena *arena, const struct value_subject *subject,
                                      uint64_t address, const struct variable *variable) {
    struct value_location stated = location_from_dwarf(arena, variable);
    struct value_location location = {.why = stated.why};
    for (size_t i = 0; i < stated.count; i++) {
        struct part part = stated.parts[i];
        // A constant or a global depends on nothing that the code could show.
        bool checked = subject->function && part_registers(&part);
        const char *objection = checked ? find_objection(subject, address, variable, &part) : NULL;
        part.witnesses |= WITNESS_DWARF | (checked ? WITNESS_CODE : 0);
        if (objection) {
            location.why = WHY_DISPUTED;
            location.doubt = objection;
        } else {
            location_add(arena, &location, part);
        }
    }
    return location;
}

// LLVM may go on giving a variable the constant that it began with, round a loop or after its
// address was passed on, and no instruction can show that.
static bool may_be_stale_constant(const struct value_subject *subject,
                                  const struct variable *variable) {
    bool has_constant = false;
    for (size_t i = 0; variable->listed && i < variable->piece_count; i++)
        has_constant |= variable->pieces[i].kind == PIECE_CONSTANT;
    const struct prototype *prototype =
        has_constant && subject->function
            ? debug_info_prototype(subject->debug_info, subject->function)
            : NULL;
    return prototype &&
           (prototype->compiler == COMPILER_CLANG || prototype->compiler == COMPILER_RUSTC);
}

struct value_location gate_variable(struct arena *arena, const struct value_subject *subject,
                                    uint64_t address, const struct variable *variable) {
    if (may_be_stale_constant(subject, variable))
        return location_refused(WHY_OPTIMIZED_OUT, "nothing confirms DWARF's constant for it");
    return by_dwarf(arena, subject, address, variable);
}

// Only gcc tells apart the moments at one address. With the others, a register plus an offset may
// be the parameter after a first statement such as `n--`, which left no instruction.
static bool may_have_been_assigned(const struct prototype *prototype,
                                   const struct variable *parameter) {
    for (size_t i = 0; prototype->compiler != COMPILER_GCC && i < parameter->piece_count; i++)
        if (parameter->pieces[i].kind == PIECE_COMPUTED && parameter->type->kind != TYPE_POINTER)
            return true;
    return false;
}

struct function_locations gate_inlined(struct arena *arena, const struct value_subject *subject,
                                       uint64_t address) {
    const struct prototype *prototype = subject->prototype;
    struct function_locations located = {call_locations_unknown(arena, prototype),
                                         .parameters = prototype->parameters};
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct variable *parameter = &prototype->parameters[i];
        located.passed.parameters[i] =
            may_have_been_assigned(prototype, parameter)
                ? location_refused(WHY_LOCATION, "DWARF may give it as after an assignment")
                : by_dwarf(arena, subject, address, parameter);
    }
    return located;
}

// The note holds the operands of an instruction, which the compiler had to get right.
struct value_location gate_usdt_argument(struct arena *arena, const struct value_subject *subject,
                                         uint64_t address, const struct usdt_argument *argument) {
    return location_witnessed(arena, usdt_location(arena, subject, address, argument),
                              WITNESS_NOTE);
}
