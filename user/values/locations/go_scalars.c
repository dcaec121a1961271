#include "values/locations/go_scalars.h"

#include "base/order.h"
#include "code/go_argument_uses.h"

enum {
    WORD = 8,
    // A place is a general register, a vector register's number plus IN_VECTOR, or one of the rest.
    IN_VECTOR = 0x80,
    ON_STACK = 0xfe,
    DISPUTED = 0xff,
};

struct solver {
    const struct go_scalars *scalars;
    struct go_spills spills;
    struct register_set read;
    unsigned floats, maybe_floats; // a bit for each scalar
    unsigned stacked;              // the same for those that are known to be on the stack

    // What the ways that fit have in common.
    size_t fits;
    uint8_t places[GO_MOST_SCALARS];
    unsigned most_integers;
};

// One way of passing the arguments.
struct way {
    unsigned floats;      // a bit for each scalar
    unsigned spill_start; // the arguments that lie below this offset are passed on the stack
    uint8_t places[GO_MOST_SCALARS];
    unsigned integers, vectors; // registers that are taken
};

static uint8_t place_of_spill(const struct go_spill *spill) {
    return spill->reg + (spill->vector ? IN_VECTOR : 0);
}

static const struct go_spill *spill_of(const struct solver *solver,
                                       const struct go_scalar *scalar) {
    for (size_t i = 0; i < solver->spills.count; i++)
        if (solver->spills.items[i].offset == scalar->offset)
            return &solver->spills.items[i];
    return NULL;
}

static size_t end_of_argument(const struct go_scalars *scalars, size_t first) {
    size_t end = first;
    while (end < scalars->count && scalars->items[end].argument == scalars->items[first].argument)
        end++;
    return end;
}

// Places the scalars of one argument as the convention would. False if it never would.
static bool assign(const struct go_scalars *scalars, size_t first, size_t end, struct way *way) {
    struct register_list order = arch_go_convention.arguments;
    if (scalars->items[first].offset < way->spill_start) {
        memset(way->places + first, ON_STACK, end - first);
        // An aggregate may hold an array. A plain scalar is there only for want of a register.
        return scalars->items[first].nested || way->integers == order.count;
    }
    for (size_t i = first; i < end; i++) {
        if (way->floats >> i & 1)
            way->places[i] = IN_VECTOR + way->vectors++;
        else if (way->integers < order.count)
            way->places[i] = order.items[way->integers++];
        else
            return false;
    }
    return true;
}

static bool follows_convention(const struct go_scalars *scalars, struct way *way) {
    uint64_t ends[2] = {0}; // of those in registers, and of those on the stack
    way->integers = scalars->has_dictionary;
    for (size_t first = 0, end; first < scalars->count; first = end) {
        end = end_of_argument(scalars, first);
        if (!assign(scalars, first, end, way))
            return false;
        uint64_t *taken = &ends[way->places[first] == ON_STACK];
        if (scalars->items[first].offset < *taken)
            return false;
        *taken = scalars->items[end - 1].offset + scalars->items[end - 1].size;
    }
    return scalars->cut || !ends[0] || roundup(ends[0], WORD) == scalars->size;
}

static bool fits_code(const struct solver *solver, const struct way *way) {
    const struct go_scalars *scalars = solver->scalars;
    for (size_t i = 0; i < scalars->count; i++) {
        const struct go_spill *spill = spill_of(solver, &scalars->items[i]);
        if (spill &&
            (place_of_spill(spill) != way->places[i] || spill->size != scalars->items[i].size))
            return false;
        if (solver->stacked >> i & 1 && way->places[i] != ON_STACK)
            return false;
    }
    struct register_list taken = {arch_go_convention.arguments.items, way->integers};
    return scalars->cut || (!(solver->read.general & ~register_list_bits(taken)) &&
                            !(solver->read.vector >> way->vectors));
}

static void try_way(struct solver *solver, struct way way) {
    if (!follows_convention(solver->scalars, &way) || !fits_code(solver, &way))
        return;
    for (size_t i = 0; i < solver->scalars->count; i++)
        solver->places[i] =
            !solver->fits || solver->places[i] == way.places[i] ? way.places[i] : DISPUTED;
    solver->most_integers = MAX(way.integers, solver->most_integers);
    solver->fits++;
}

static void try_all_ways(struct solver *solver) {
    const struct go_scalars *scalars = solver->scalars;
    solver->fits = solver->most_integers = 0;
    // This steps through the subsets of `maybe_floats`.
    unsigned some = 0;
    do {
        unsigned floats = solver->floats | some;
        try_way(solver, (struct way){floats, .spill_start = UINT32_MAX});
        for (size_t i = 0; i < scalars->count; i = end_of_argument(scalars, i))
            try_way(solver, (struct way){floats, .spill_start = scalars->items[i].offset});
        some = (some - solver->maybe_floats) & solver->maybe_floats;
    } while (some);
}

// A function that saves none of an argument's registers does not use them. If it uses the
// argument's place on the stack all the same, then that is where it was passed.
static void find_stacked(struct solver *solver, const struct value_subject *subject) {
    const struct go_scalars *scalars = solver->scalars;
    for (size_t first = 0, end; first < scalars->count; first = end) {
        end = end_of_argument(scalars, first);
        const struct go_scalar *last = &scalars->items[end - 1];
        bool doubtful = last->nested;
        for (size_t i = first; i < end; i++)
            doubtful &= solver->places[i] == DISPUTED;
        struct address_range offsets = {scalars->items[first].offset, last->offset + last->size};
        if (doubtful && go_uses_stack(subject->object, subject->function, offsets))
            solver->stacked |= 1U << first;
    }
}

static struct part part_at(struct arena *arena, const struct go_scalar *scalar, uint8_t place) {
    if (place == ON_STACK)
        return (struct part){PART_MEMORY, .term = term_register(
                                              arena, CPU_SP, RETURN_ADDRESS_SIZE + scalar->offset)};
    if (place >= IN_VECTOR)
        return (struct part){PART_VECTOR, .at = vector_register_offset(place - IN_VECTOR)};
    return (struct part){PART_WORD, .term = term_register(arena, place, 0)};
}

bool go_scalars_place(struct arena *arena, const struct value_subject *subject,
                      struct go_scalars *scalars, unsigned *registers) {
    struct solver solver = {.scalars = scalars};
    bool has_spills = go_spills_find(subject->object, subject->function, &solver.spills);
    if (!has_spills)
        solver.read = go_registers_read(subject->object, subject->function);
    for (size_t i = 0; i < scalars->count; i++) {
        const struct go_scalar *scalar = &scalars->items[i];
        const struct go_spill *spill = spill_of(&solver, scalar);
        solver.floats |= (unsigned)(spill && spill->vector) << i;
        solver.maybe_floats |= (unsigned)(!spill && !scalar->pointer && scalar->size >= 4) << i;
    }
    try_all_ways(&solver);
    if (has_spills && solver.fits)
        find_stacked(&solver, subject);
    if (solver.stacked)
        try_all_ways(&solver);

    *registers =
        solver.fits && !scalars->cut ? solver.most_integers : arch_go_convention.arguments.count;
    if (!solver.fits || (!has_spills && memchr(solver.places, DISPUTED, scalars->count)))
        return false;
    for (size_t i = 0; i < scalars->count; i++) {
        struct go_scalar *scalar = &scalars->items[i];
        scalar->placed = solver.places[i] != DISPUTED;
        if (scalar->placed)
            scalar->part = part_at(arena, scalar, solver.places[i]);
        scalar->part.witnesses = WITNESS_GO_TABLE | WITNESS_CONVENTION | WITNESS_CODE;
    }
    return true;
}
