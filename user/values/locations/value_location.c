#include "values/locations/value_location.h"

#include <string.h>

#include "base/cursor.h"

const struct term *term_make(struct arena *arena, struct term term) {
    return arena_copy(arena, &term, sizeof term);
}

const struct term *term_constant(struct arena *arena, uint64_t value) {
    return term_make(arena, (struct term){TERM_CONSTANT, .addend = value});
}

const struct term *term_register(struct arena *arena, unsigned reg, uint64_t addend) {
    return term_make(arena, (struct term){TERM_REGISTER, .reg = reg, .addend = addend});
}

static bool ends_by_adding(const struct term *term) {
    return term->kind == TERM_CONSTANT || term->kind == TERM_REGISTER ||
           term->kind == TERM_STATIC || term->kind == TERM_THREAD || term->kind == TERM_ADD;
}

const struct term *term_plus(struct arena *arena, const struct term *term, uint64_t addend) {
    if (!addend)
        return term;
    struct term sum = ends_by_adding(term) ? *term : (struct term){TERM_ADD, .a = term};
    sum.addend += addend;
    return term_make(arena, sum);
}

const struct term *term_load(struct arena *arena, const struct term *address, unsigned size) {
    return term_make(arena, (struct term){TERM_LOAD, .a = address, .size = size});
}

const struct term *term_bits(struct arena *arena, const struct term *term, unsigned first,
                             unsigned count, bool is_signed) {
    if (count == 64)
        return term;
    if (term->kind == TERM_CONSTANT)
        return term_constant(arena, extend_bits(term->addend >> first, count, is_signed));
    return term_make(arena, (struct term){TERM_BITS, .a = term, .addend = first, .size = count,
                                          .is_signed = is_signed});
}

const struct term *term_binary(struct arena *arena, enum term_kind kind, const struct term *a,
                               const struct term *b) {
    return term_make(arena, (struct term){kind, .a = a, .b = b});
}

const struct term *term_kept(struct arena *arena, const struct term *entry) {
    return entry->kind == TERM_CONSTANT
               ? entry
               : term_make(arena, (struct term){TERM_KEPT, .entry = entry});
}

bool term_equal(const struct term *a, const struct term *b) {
    if (!a || !b)
        return a == b;
    return a->kind == b->kind && a->reg == b->reg && a->is_signed == b->is_signed &&
           a->size == b->size && a->addend == b->addend && term_equal(a->a, b->a) &&
           term_equal(a->b, b->b) && term_equal(a->entry, b->entry) && a->lookup == b->lookup;
}

void location_add(struct arena *arena, struct value_location *location, struct part part) {
    struct part *parts = arena_alloc(arena, (location->count + 1) * sizeof part);
    if (location->count)
        memcpy(parts, location->parts, location->count * sizeof part);
    parts[location->count++] = part;
    location->parts = parts;
}

struct value_location location_of_word(struct arena *arena, const struct term *term) {
    struct value_location location = {0};
    location_add(arena, &location, (struct part){PART_WORD, .size = 8, .term = term});
    return location;
}

struct value_location location_in_memory(struct arena *arena, const struct term *address) {
    struct value_location location = {0};
    location_add(arena, &location, (struct part){PART_MEMORY, .size = PART_WHOLE, .term = address});
    return location;
}

const struct part *location_part_at(const struct value_location *location, uint64_t offset) {
    for (size_t i = 0; i < location->count; i++)
        if (offset - location->parts[i].offset < location->parts[i].size)
            return &location->parts[i];
    return NULL;
}

struct value_location location_witnessed(struct arena *arena, struct value_location location,
                                         unsigned witnesses) {
    if (!location.count)
        return location;
    struct part *parts = arena_copy(arena, location.parts, location.count * sizeof *parts);
    for (size_t i = 0; i < location.count; i++)
        parts[i].witnesses |= witnesses;
    location.parts = parts;
    return location;
}

bool location_equal(const struct value_location *a, const struct value_location *b) {
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->parts[i].kind != b->parts[i].kind || a->parts[i].offset != b->parts[i].offset ||
            a->parts[i].at != b->parts[i].at || !term_equal(a->parts[i].term, b->parts[i].term))
            return false;
    return a->count == b->count;
}

const struct term *part_base(const struct part *part) {
    const struct term *term = part->term;
    while (term && term->a)
        term = term->a;
    return term;
}

bool part_is_constant(const struct part *part) {
    return part->kind == PART_BYTES || (part->term && part->term->kind == TERM_STATIC);
}

bool part_is_on_stack(const struct part *part) {
    const struct term *term = part_base(part);
    return term && term->kind == TERM_REGISTER && term->reg == CPU_SP;
}

bool part_is_reference(const struct part *part) {
    return part->kind == PART_MEMORY && (!part_is_on_stack(part) || part->term->a);
}

struct part part_without_start(struct arena *arena, struct part part, uint64_t count) {
    if (!count)
        return part;
    part.offset += count;
    part.size -= count;
    if (part.kind == PART_WORD)
        part.term = term_bits(arena, part.term, count * 8, 64 - count * 8, false);
    else if (part.kind == PART_MEMORY)
        part.term = term_plus(arena, part.term, count);
    else if (part.kind == PART_VECTOR)
        part.at += count;
    else
        part.bytes += count;
    return part;
}

struct value_location location_from(struct arena *arena, const struct value_location *location,
                                    uint64_t offset) {
    struct value_location rest = location_refused(location->why, location->doubt);
    for (size_t i = 0; i < location->count; i++) {
        struct part part = location->parts[i];
        if (part.offset + part.size <= offset)
            continue;
        if (part.offset < offset)
            part = part_without_start(arena, part, offset - part.offset);
        part.offset -= offset;
        location_add(arena, &rest, part);
    }
    return rest;
}

const struct term *location_word(struct arena *arena, const struct value_location *location,
                                 unsigned size) {
    const struct part *part = location_part_at(location, 0);
    if (!part || part->size < size || part->kind == PART_VECTOR)
        return NULL;
    if (part->kind == PART_BYTES) {
        struct cursor bytes = cursor_over(part->bytes, size);
        return term_constant(arena, cursor_unsigned(&bytes, size));
    }
    return part->kind == PART_WORD ? part->term : term_load(arena, part->term, size);
}

static void add_term_registers(const struct term *term, struct register_set *registers) {
    if (!term)
        return;
    if (term->kind == TERM_REGISTER)
        registers->general |= 1U << term->reg;
    add_term_registers(term->a, registers);
    add_term_registers(term->b, registers);
}

void location_add_registers(const struct value_location *location, struct register_set *registers) {
    const unsigned first_vector = vector_register_offset(0);
    for (size_t i = 0; i < location->count; i++) {
        const struct part *part = &location->parts[i];
        add_term_registers(part->term, registers);
        if (part->kind == PART_VECTOR && part->at < first_vector)
            registers->float_stack = true;
        else if (part->kind == PART_VECTOR)
            registers->vector |= 1U << (part->at - first_vector) / CPU_VECTOR_SIZE;
    }
}

register_mask location_registers(const struct value_location *location) {
    struct register_set registers = {0};
    location_add_registers(location, &registers);
    return mask_of(registers);
}

register_mask part_registers(const struct part *part) {
    return location_registers(&(struct value_location){.parts = part, .count = 1});
}
