#include "decode/inspector.h"

#include "base/order.h"
#include "values/expressions/test.h"

const char why_cut[] = WHY_NOT_CAPTURED;

static const char *why_hit_data_ends(enum hit_data_end end) {
    return end == HIT_DATA_WHOLE ? NULL : end == HIT_DATA_CUT ? why_cut : WHY_FAULT;
}

static const char *read_memory(struct inspector *inspector, uint64_t address, size_t size,
                               char *bytes) {
    while (size) {
        struct slice found;
        enum hit_data_end end = hit_data_reader_find(&inspector->reader, address, &found);
        if (end != HIT_DATA_WHOLE)
            return why_hit_data_ends(end);
        size_t length = MIN(found.length, size);
        bytes = mempcpy(bytes, found.data, length);
        address += length;
        size -= length;
    }
    return NULL;
}

bool inspect_load_bias(const struct inspector *inspector, uint64_t *bias) {
    if (!inspector->layout->address)
        return false;
    *bias = inspector->hit_data->registers[CPU_PC] - inspector->layout->address;
    return true;
}

static const char *read_register(const struct inspector *inspector, unsigned reg, uint64_t *value) {
    const struct register_view *view = &inspector->layout->view;
    unsigned holder = view->holder[reg];
    if (holder == CPU_NO_REGISTER)
        return WHY_UNUSED;
    *value = holder == HOLDER_CONSTANT ? (uint64_t)view->constant[reg]
                                       : inspector->hit_data->registers[holder];
    *value += reg == CPU_SP ? view->stack_offset : 0;
    return NULL;
}

static const char *read_lookup(struct inspector *inspector, const struct lookup *lookup,
                               uint64_t *address) {
    struct sent_entry entry;
    if (!hit_data_reader_entry(&inspector->reader, lookup->id, 0, &entry))
        return WHY_NOT_CAPTURED;
    *address = entry.key;
    return entry.key ? NULL : WHY_ABSENT;
}

static const char *evaluate(struct inspector *inspector, const struct term *term, uint64_t *value) {
    uint64_t a = 0, b = 0;
    if (term->kind == TERM_LOOKUP)
        return read_lookup(inspector, term->lookup, value);
    if (term->kind == TERM_GUARD)
        return evaluate(inspector, term->b, &b)
                   ?: b ? evaluate(inspector, term->a, value)
                        : WHY_ABSENT;
    const char *why = term->a ? evaluate(inspector, term->a, &a) : NULL;
    if (why || (term->b && (why = evaluate(inspector, term->b, &b))))
        return why;
    switch (term->kind) {
    case TERM_REGISTER:
        why = read_register(inspector, term->reg, &a);
        break;
    case TERM_STATIC:
        why = inspect_load_bias(inspector, &a) ? NULL : WHY_LOCATION;
        break;
    case TERM_THREAD:
        why = hit_data_thread_pointer(inspector->hit_data, &a) ? NULL : WHY_LOCATION;
        break;
    case TERM_KEPT:
        // The entry's own data is the truth. If the probe recalled another word, it has sent other
        // memory than is looked for here, and the value is missing.
        why = inspector->entry ? evaluate(inspector->entry, term->entry, &a) : WHY_LOCATION;
        break;
    case TERM_MULTIPLY:
        a *= b;
        break;
    case TERM_BELOW:
        a = a < b;
        break;
    case TERM_MINIMUM:
        a = MIN(a, b);
        break;
    case TERM_LOAD:
        *value = 0;
        return read_memory(inspector, a, term->size, (char *)value);
    case TERM_SUBTRACT:
        a -= b;
        break;
    case TERM_BITS:
        *value = extend_bits(a >> term->addend, term->size, term->is_signed);
        return NULL;
    case TERM_ADD:
        a += b * term->size;
        break;
    case TERM_AND:
        a &= b;
        break;
    case TERM_GUARD:
    case TERM_LOOKUP:
    case TERM_ENTRY:
    case TERM_CONSTANT:
        break;
    }
    *value = a + term->addend;
    return why;
}

const char *inspect_term(struct inspector *inspector, const struct term *term, uint64_t *value) {
    return evaluate(inspector, term, value);
}

static const char *read_part(struct inspector *inspector, const struct part *part, uint64_t within,
                             size_t size, char *bytes) {
    const struct vector_registers *vectors = inspector->hit_data->vectors;
    uint64_t word = 0;
    const char *why = part->term ? evaluate(inspector, part->term, &word) : NULL;
    if (why)
        return why;
    if (part->kind == PART_MEMORY)
        return read_memory(inspector, word + within, size, bytes);
    if (part->kind == PART_VECTOR && !vectors)
        return WHY_NO_VECTORS;
    const char *from = part->kind == PART_WORD     ? (const char *)&word
                       : part->kind == PART_VECTOR ? (const char *)vectors + part->at
                                                   : (const char *)part->bytes;
    memcpy(bytes, from + within, size);
    return NULL;
}

static const char *read_location(struct inspector *inspector, const struct value_location *location,
                                 uint64_t offset, size_t size, char *bytes) {
    while (size) {
        const struct part *part = location_part_at(location, offset);
        if (!part)
            return location_why(location);
        uint64_t within = offset - part->offset;
        size_t length = part->size - within < size ? part->size - within : size;
        const char *why = read_part(inspector, part, within, length, bytes);
        if (why)
            return why;
        bytes += length;
        offset += length;
        size -= length;
    }
    return NULL;
}

const char *inspect_memory(struct inspector *inspector, uint64_t address, struct source *source) {
    *source = (struct source){.at = address, .window_start = address};
    return why_hit_data_ends(hit_data_reader_find(&inspector->reader, address, &source->window));
}

struct source inspect_location(struct inspector *inspector, const struct value_location *location) {
    struct source source = {.location = location};
    uint64_t address;
    if (location_is_memory(location) && !evaluate(inspector, location->parts->term, &address))
        inspect_memory(inspector, address, &source);
    return source;
}

const char *inspect_bytes(struct inspector *inspector, const struct source *source, size_t size,
                          void *bytes) {
    if (source->location)
        return read_location(inspector, source->location, source->at, size, bytes);
    uint64_t offset = source->at - source->window_start;
    if (offset >= source->window.length || source->window.length - offset < size)
        return read_memory(inspector, source->at, size, bytes);
    memcpy(bytes, source->window.data + offset, size);
    return NULL;
}

const char *inspect_word(struct inspector *inspector, struct source source, uint64_t *word) {
    return inspect_bytes(inspector, &source, sizeof *word, word);
}

const char *inspect_address(struct inspector *inspector, const struct source *source, uint64_t size,
                            uint64_t *address) {
    *address = source->at;
    if (!source->location)
        return NULL;
    const struct part *part = location_memory_at(source->location, source->at, size);
    if (!part)
        return source->location->why ? source->location->why : WHY_LOCATION;
    const char *why = evaluate(inspector, part->term, address);
    *address += source->at - part->offset;
    return why;
}

const char *inspect_integer(struct inspector *inspector, const struct shape *shape,
                            const struct source *source, unsigned first_bit, unsigned bit_count,
                            unsigned __int128 *value) {
    bit_count = bit_count ?: shape->bit_count ?: 8 * shape->size;
    unsigned __int128 bits = 0;
    const char *why = inspect_bytes(inspector, source, (first_bit + bit_count + 7) / 8, &bits);
    unsigned spare = 128 - bit_count;
    bits = bits >> first_bit << spare;
    *value = shape->is_signed ? (unsigned __int128)((__int128)bits >> spare) : bits >> spare;
    return why;
}

const char *inspect_case(struct inspector *inspector, const struct shape *shape,
                         const struct source *source, const struct field **chosen) {
    const struct field *field = &shape->discriminant;
    *chosen = field->shape ? NULL : shape->fields;
    if (!field->shape)
        return NULL;
    struct source at = source_plus(*source, field->offset);
    unsigned __int128 tag;
    const char *why = inspect_integer(inspector, field->shape, &at, 0, 0, &tag);
    for (size_t i = 0; !why && i < shape->field_count; i++) {
        const struct field *candidate = &shape->fields[i];
        if (candidate->otherwise ? !*chosen : candidate->discriminant == tag)
            *chosen = candidate;
    }
    return why || *chosen ? why : WHY_INVALID;
}
