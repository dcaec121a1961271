#include "values/locations/dwarf_locations.h"

#include "base/order.h"
#include "values/locations/convention.h"

enum {
    MAX_PIECES = 64,
};

static bool vector_part(const struct piece *piece, struct part *part) {
    unsigned vector = piece->reg - DWARF_FIRST_VECTOR;
    part->kind = PART_VECTOR;
    part->at = vector < CPU_VECTOR_COUNT ? vector_register_offset(vector)
                                         : offsetof(struct vector_registers, float_stack);
    part->size = MIN(piece->size, CPU_VECTOR_SIZE);
    return !piece->indirect && (vector < CPU_VECTOR_COUNT || (piece->reg == DWARF_FLOAT_STACK &&
                                                              piece->size >= EXTENDED_FLOAT_SIZE));
}

// A PIECE_FRAME is placed as at the function's first instruction.
static bool part_of_piece(struct arena *arena, const struct piece *piece, struct part *part) {
    unsigned reg = arch_register_of_dwarf(piece->reg);
    part->kind = PART_MEMORY;
    switch (piece->kind) {
    case PIECE_MISSING:
        return false;
    case PIECE_CONSTANT:
        part->kind = PART_BYTES;
        part->bytes = piece->bytes;
        return !piece->indirect && piece->bytes && piece->size;
    case PIECE_FRAME:
        part->term = term_register(arena, CPU_SP, RETURN_ADDRESS_SIZE + piece->offset);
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

static struct value_location
location_of_pieces(struct arena *arena, const struct variable *variable,
                   bool (*usable)(const struct variable *, const struct piece *)) {
    struct value_location location = {0};
    uint64_t offset = 0;
    for (size_t i = 0; i < variable->piece_count && i < MAX_PIECES; i++) {
        const struct piece *piece = &variable->pieces[i];
        struct part part = {.offset = offset, .size = piece->size, .witnesses = WITNESS_DWARF};
        offset += piece->size;
        if (offset >= PART_WHOLE)
            break;
        if ((usable && !usable(variable, piece)) || !part_of_piece(arena, piece, &part))
            continue;
        if (part.kind == PART_MEMORY && variable->piece_count == 1)
            part.size = PART_WHOLE;
        location_add(arena, &location, part);
    }
    return location;
}

// Go may leave a struct's padding out of its pieces, so they are matched with its scalars.
static struct value_location location_of_go_pieces(struct arena *arena,
                                                   const struct variable *variable) {
    struct value_location scalars = convention_go_scalars(arena, variable->type), location = {0};
    size_t matched = 0;
    for (size_t i = 0; i < variable->piece_count && matched < scalars.count; i++) {
        const struct piece *piece = &variable->pieces[i];
        struct part part = {.offset = scalars.parts[matched].offset, .size = piece->size};
        if (piece->size != scalars.parts[matched].size) {
            if (piece->kind != PIECE_MISSING)
                return (struct value_location){.why = WHY_LOCATION};
            continue;
        }
        matched++;
        if (part_of_piece(arena, piece, &part))
            location_add(arena, &location, part);
    }
    return matched == scalars.count ? location : (struct value_location){.why = WHY_LOCATION};
}

struct value_location location_from_dwarf(struct arena *arena, const struct variable *variable) {
    return variable->type->language == LANGUAGE_GO && variable->piece_count > 1
               ? location_of_go_pieces(arena, variable)
               : location_of_pieces(arena, variable, NULL);
}

static bool carries_arguments(unsigned dwarf) {
    return register_list_bits(arch_c_convention.arguments) &
               register_bit(arch_register_of_dwarf(dwarf)) ||
           dwarf - DWARF_FIRST_VECTOR < arch_c_convention.vector_arguments;
}

// Whether the piece is in the function's own frame, which is filled only after the entry.
static bool is_spilled(const struct variable *variable, const struct piece *piece) {
    if (piece->kind == PIECE_FRAME)
        return piece->offset < 0;
    if (piece->kind != PIECE_MEMORY || carries_arguments(piece->reg))
        return false;
    return arch_register_of_dwarf(piece->reg) != CPU_SP || !variable->listed ||
           piece->offset < RETURN_ADDRESS_SIZE;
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

struct value_location entry_location_from_dwarf(struct arena *arena,
                                                const struct variable *parameter) {
    // One location for the whole function is that of some later moment, if any of its registers is.
    for (size_t i = 0; !parameter->listed && i < parameter->piece_count; i++)
        if (parameter->pieces[i].kind == PIECE_REGISTER &&
            !carries_arguments(parameter->pieces[i].reg))
            return (struct value_location){0};
    return location_of_pieces(arena, parameter, holds_at_entry);
}

bool is_spilled_in_dwarf(const struct variable *parameter) {
    for (size_t i = 0; i < parameter->piece_count; i++)
        if (is_spilled(parameter, &parameter->pieces[i]))
            return true;
    return false;
}
