#include "values/locations/traced_locations.h"

#include "base/order.h"

struct tracing {
    struct arena *arena;
    struct origins *origins;
    const struct prototype *prototype;
    struct sighting *sighting;
    uint64_t described; // a bit for each byte of the value; only its earliest home counts
};

static bool is_argument_register(unsigned reg) {
    return register_list_bits(arch_c_convention.arguments) & register_bit(reg);
}

// NULL unless it counts from something that a caller can pass.
static const struct term *term_of_address(struct arena *arena, struct entry_address address) {
    if (entry_address_is_in_frame(address))
        return NULL;
    if (address.base >= BASE_STACK_WORD) {
        const struct term *word =
            term_register(arena, CPU_SP, 8ULL * (address.base - BASE_STACK_WORD));
        return term_plus(arena, term_load(arena, word, 8), address.offset);
    }
    return address.base == CPU_SP || is_argument_register(address.base)
               ? term_register(arena, address.base, address.offset)
               : NULL;
}

static void add_traced_part(struct tracing *tracing, struct origin origin, uint64_t offset,
                            uint64_t size) {
    struct arena *arena = tracing->arena;
    struct part part = {
        .offset = offset, .size = size, .witnesses = WITNESS_DWARF | WITNESS_PROLOGUE};
    struct value_location *location = &tracing->sighting->seen;
    const struct type *type = tracing->sighting->variable->type;
    if (origin.cleared_bits && type->kind == TYPE_INTEGER && !type->bit_precise)
        return; // computed from an argument, so not that argument
    if (origin.kind == ORIGIN_REGISTER && is_argument_register(origin.base)) {
        part.kind = PART_WORD;
        part.term = term_bits(arena, term_register(arena, origin.base, 0), 8 * origin.offset,
                              64 - 8 * origin.offset, false);
    } else if (origin.kind == ORIGIN_VECTOR && origin.base < arch_c_convention.vector_arguments) {
        part.kind = PART_VECTOR;
        part.at = vector_register_offset(origin.base) + origin.offset;
    } else if (origin.kind == ORIGIN_MEMORY) {
        part.kind = PART_MEMORY;
        part.term = term_of_address(arena, (struct entry_address){origin.base, origin.offset});
        location = origin.base == CPU_SP ? location : &tracing->sighting->hinted;
    }
    if (part.term || part.kind == PART_VECTOR)
        location_add(arena, location, part);
}

static uint64_t bits_of_bytes(uint64_t offset, uint64_t size) {
    return offset < MAX_ORIGIN_BYTES ? low_bits(MIN(size, MAX_ORIGIN_BYTES)) << offset : 0;
}

// Adds a part for each run of bytes that came from one place.
static void add_traced_bytes(struct tracing *tracing, const struct origin *bytes, uint64_t offset,
                             unsigned size) {
    uint64_t wanted = ~tracing->described >> offset;
    for (unsigned start = 0, end; start < size; start = end) {
        end = start + 1;
        if (!(wanted >> start & 1))
            continue;
        while (end < size && wanted >> end & 1 && bytes[end].kind == bytes[start].kind &&
               bytes[end].base == bytes[start].base &&
               bytes[end].offset == bytes[end - 1].offset + 1)
            end++;
        add_traced_part(tracing, bytes[start], offset + start, end - start);
    }
}

// The whole piece lies at that address.
static void add_memory(struct tracing *tracing, struct entry_address address, uint64_t offset,
                       uint64_t size) {
    struct part part = {PART_MEMORY, offset, size, term_of_address(tracing->arena, address),
                        .witnesses = WITNESS_DWARF | WITNESS_PROLOGUE};
    if (!offset && size == tracing->sighting->variable->type->size)
        part.size = PART_WHOLE;
    if (part.term && !(tracing->described & bits_of_bytes(offset, size)))
        location_add(tracing->arena, &tracing->sighting->seen, part);
}

// Unoptimised code stores just the bits that an integer has.
static unsigned stored_bit_count(const struct origin *bytes, unsigned size) {
    unsigned count = 0;
    while (count < size &&
           (bytes[count].kind == ORIGIN_REGISTER || bytes[count].kind == ORIGIN_MEMORY))
        count++;
    for (unsigned i = count; i < size; i++)
        if (bytes[i].kind != ORIGIN_UNSTORED)
            return 0;
    // Of more than a word, the last byte may be stored as it came, whatever the width.
    if (2 * count <= size || (size > sizeof(uint64_t) && !bytes[count - 1].cleared_bits))
        return 0;
    return 8 * count - bytes[count - 1].cleared_bits;
}

// Going by the registers at the step; with ORIGINS_NO_STEP, as the prologue leaves them.
static bool find_piece_address(struct origins *origins, const struct piece *piece, int step,
                               struct entry_address *address) {
    if (piece->kind == PIECE_FRAME)
        return origins_address_at(
            origins, 0, CPU_SP, (int64_t)(RETURN_ADDRESS_SIZE + (uint64_t)piece->offset), address);
    unsigned reg = arch_register_of_dwarf(piece->reg);
    step = step == ORIGINS_NO_STEP ? origins_step_in_frame(origins, reg) : step;
    return step != ORIGINS_NO_STEP &&
           origins_address_at(origins, step, reg, piece->offset, address);
}

// In Microsoft's convention, the first words above the return address are the callee's to store
// its register arguments in.
static bool is_filled_from_register(struct tracing *tracing, struct entry_address address) {
    unsigned position = (unsigned)(address.offset - RETURN_ADDRESS_SIZE) / 8;
    if (address.base != CPU_SP || position >= arch_ms_convention.arguments.count)
        return false;
    struct origin byte = {.kind = ORIGIN_UNSTORED};
    origins_fill_gaps(tracing->origins, 0, origins_last_straight_step(tracing->origins), address, 1,
                      &byte);
    return byte.kind == ORIGIN_VECTOR
               ? byte.base == position
               : byte.kind == ORIGIN_REGISTER &&
                     byte.base == arch_ms_convention.arguments.items[position];
}

// Of a register that DWARF gives for the whole function. Unless calls preserve it, it may hold the
// parameter for only a moment. gcc's optimiser gives any register that ever holds it.
static int step_after_filling(struct tracing *tracing, bool vector, unsigned reg) {
    bool lasts = !vector && arch_callee_saved() & register_bit(reg) &&
                 !(tracing->prototype->optimised && tracing->prototype->compiler == COMPILER_GCC);
    return lasts ? origins_last_straight_step(tracing->origins) : ORIGINS_NO_STEP;
}

static void trace_memory(struct tracing *tracing, const struct piece *piece, uint64_t offset,
                         int step) {
    // Only gcc's lists follow the stack pointer as it moves.
    bool moves = arch_register_of_dwarf(piece->reg) == CPU_SP &&
                 tracing->prototype->compiler != COMPILER_GCC;
    struct entry_address address;
    if (!find_piece_address(tracing->origins, piece, moves ? ORIGINS_NO_STEP : step, &address))
        return;
    struct origin bytes[MAX_ORIGIN_BYTES] = {0};
    unsigned size = piece->indirect ? 8 : MIN(piece->size, MAX_ORIGIN_BYTES - offset);
    step = MAX(step, 0);
    if (entry_address_is_in_frame(address)) {
        origins_of_memory(tracing->origins, step, address, size, bytes);
        if (!tracing->sighting->has_slot)
            tracing->sighting->slot = address;
        tracing->sighting->has_slot = true;
    } else if (is_filled_from_register(tracing, address)) {
        for (unsigned i = 0; i < size; i++)
            bytes[i].kind = ORIGIN_UNSTORED;
        tracing->sighting->seen = (struct value_location){0};
        tracing->sighting->spilled = true;
        tracing->described = 0;
    } else if (piece->indirect) {
        origins_of_memory(tracing->origins, 0, address, size, bytes);
    } else {
        add_memory(tracing, address, offset, piece->size);
        return;
    }
    origins_fill_gaps(tracing->origins, step, INT32_MAX, address, size, bytes);
    tracing->sighting->constant |= bytes->kind == ORIGIN_CONSTANT;
    if (!piece->indirect)
        add_traced_bytes(tracing, bytes, offset, size);
    else if (origins_as_address(bytes, &address))
        add_memory(tracing, address, offset, piece->size);
    if (tracing->sighting->variable->type->bit_precise && !tracing->prototype->optimised &&
        !piece->indirect)
        tracing->sighting->bit_size = stored_bit_count(bytes, size);
}

static void trace_pointer(struct tracing *tracing, const struct piece *piece, uint64_t offset) {
    unsigned reg = arch_register_of_dwarf(piece->reg);
    int step = step_after_filling(tracing, false, reg);
    if (step != ORIGINS_NO_STEP)
        trace_memory(tracing, piece, offset, step);
}

static void trace_register(struct tracing *tracing, const struct piece *piece, uint64_t offset,
                           int step) {
    bool listed = tracing->sighting->variable->listed;
    bool vector = piece->reg - DWARF_FIRST_VECTOR < CPU_VECTOR_COUNT;
    unsigned reg = vector ? piece->reg - DWARF_FIRST_VECTOR : arch_register_of_dwarf(piece->reg);
    if (!vector && reg >= CPU_PC)
        return;
    if (step == ORIGINS_NO_STEP && !listed)
        step = step_after_filling(tracing, vector, reg);
    if (step == ORIGINS_NO_STEP)
        return;
    struct origin bytes[CPU_VECTOR_SIZE];
    origins_of_register(tracing->origins, step, vector, reg, bytes);
    add_traced_bytes(tracing, bytes, offset,
                     MIN(MIN(piece->size, CPU_VECTOR_SIZE), MAX_ORIGIN_BYTES - offset));
}

static void trace_home(struct tracing *tracing, const struct home *home) {
    // After a branch or a call, a parameter's first home may well be that of a value assigned to
    // it.
    bool listed = home->end > 0;
    int step = listed ? origins_step_in(tracing->origins,
                                        (struct address_range){home->start, home->end}, true)
                      : ORIGINS_NO_STEP;
    uint64_t offset = 0;
    for (size_t i = 0; i < home->piece_count && offset < MAX_ORIGIN_BYTES; i++) {
        const struct piece *piece = &home->pieces[i];
        unsigned reg = arch_register_of_dwarf(piece->reg);
        bool in_frame = piece->kind == PIECE_FRAME ||
                        (piece->kind == PIECE_MEMORY && (reg == CPU_SP || reg == CPU_FP));
        if (in_frame || (piece->kind == PIECE_MEMORY && step != ORIGINS_NO_STEP))
            trace_memory(tracing, piece, offset, step);
        else if (piece->kind == PIECE_MEMORY && !listed && reg < CPU_PC)
            trace_pointer(tracing, piece, offset);
        else if (piece->kind == PIECE_REGISTER)
            trace_register(tracing, piece, offset, step);
        if (piece->kind != PIECE_MISSING)
            tracing->described |= bits_of_bytes(offset, piece->size);
        offset += piece->size;
    }
}

void trace_homes(struct arena *arena, struct origins *origins, const struct prototype *prototype,
                 struct sighting *sighting) {
    struct tracing tracing = {arena, origins, prototype, sighting, .described = 0};
    for (size_t i = 0; i < sighting->seen.count; i++)
        tracing.described |=
            bits_of_bytes(sighting->seen.parts[i].offset, sighting->seen.parts[i].size);
    for (size_t i = 0; i < sighting->variable->home_count; i++)
        trace_home(&tracing, &sighting->variable->homes[i]);
}
