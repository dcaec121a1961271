#include "values/locations/evidence.h"

#include <inttypes.h>

#include "base/order.h"
#include "values/layout.h"

enum {
    MAX_VISITS = 256,
};

const char *witnesses_next_name(unsigned *witnesses) {
    static const char *const names[] = {"convention", "declaration", "dwarf",
                                        "note",       "prologue",    "code",
                                        "caller",     "neighbours",  "go table"};
    _Static_assert(WITNESS_GO_TABLE == 1 << (ARRAY_SIZE(names) - 1), "a name for each witness");
    if (!*witnesses)
        return NULL;
    const char *name = names[__builtin_ctz(*witnesses)];
    *witnesses &= *witnesses - 1;
    return name;
}

static void add_addend(struct buf *out, uint64_t addend) {
    if (addend)
        buf_printf(out, "%+" PRId64, (int64_t)addend);
}

static void add_term(struct buf *out, const struct term *term) {
    switch (term->kind) {
    case TERM_CONSTANT:
        buf_printf(out, "%" PRId64, (int64_t)term->addend);
        break;
    case TERM_REGISTER:
        buf_add_text(out, arch_register_name(term->reg));
        add_addend(out, term->addend);
        break;
    case TERM_STATIC:
        buf_printf(out, "file+%#" PRIx64, term->addend);
        break;
    case TERM_THREAD:
        buf_add_text(out, "thread");
        add_addend(out, term->addend);
        break;
    case TERM_KEPT:
        add_term(out, term->entry);
        buf_add_text(out, " at entry");
        break;
    case TERM_AND:
    case TERM_GUARD:
    case TERM_LOOKUP:
    case TERM_ENTRY:
    case TERM_MULTIPLY:
    case TERM_BELOW:
    case TERM_MINIMUM:
        buf_add_text(out, "computed");
        break;
    case TERM_LOAD:
        buf_add_char(out, '[');
        add_term(out, term->a);
        buf_add_char(out, ']');
        break;
    case TERM_ADD:
        add_term(out, term->a);
        if (term->b) {
            buf_add_char(out, '+');
            add_term(out, term->b);
            buf_printf(out, "*%u", term->size);
        }
        add_addend(out, term->addend);
        break;
    case TERM_SUBTRACT:
        add_term(out, term->a);
        buf_add_text(out, "-(");
        add_term(out, term->b);
        buf_add_char(out, ')');
        break;
    case TERM_BITS:
        add_term(out, term->a);
        if (term->addend)
            buf_printf(out, ">>%" PRIu64, term->addend);
        break;
    }
}

static void add_part(struct buf *out, const struct part *part) {
    unsigned at = part->at - vector_register_offset(0);
    if (part->kind == PART_BYTES) {
        buf_add_text(out, "constant");
    } else if (part->kind == PART_WORD) {
        add_term(out, part->term);
    } else if (part->kind == PART_MEMORY) {
        add_term(out, &(struct term){TERM_LOAD, .a = part->term});
    } else if (part->at < vector_register_offset(0)) {
        buf_add_text(out, arch_float_stack_name);
    } else {
        buf_printf(out, "%s%u", arch_vector_prefix, at / CPU_VECTOR_SIZE);
        if (at % CPU_VECTOR_SIZE)
            buf_printf(out, ">>%u", 8 * (at % CPU_VECTOR_SIZE));
    }
}

// Whether the location holds all of a member but its padding.
static bool holds(const struct value_location *location, const struct shape *shape, uint64_t offset,
                  unsigned *visits) {
    for (size_t i = 0; i < shape->field_count && ++*visits < MAX_VISITS; i++) {
        const struct field *field = &shape->fields[i];
        if (field->bit_count
                ? !location_part_at(location, offset + field->offset)
                : field->shape && !holds(location, field->shape, offset + field->offset, visits))
            return false;
    }
    if (shape->field_count || shape->kind == SHAPE_RECORD)
        return true;
    uint64_t size = shape->extended    ? EXTENDED_FLOAT_SIZE
                    : shape->bit_count ? (shape->bit_count + 7U) / 8
                                       : shape->size;
    for (uint64_t at = offset; at < offset + size;) {
        const struct part *part = location_part_at(location, at);
        if (!part)
            return false;
        at = part->offset + part->size;
    }
    return true;
}

size_t capture_value_count(const struct capture *capture) {
    return capture->layout->list->count;
}

struct value_evidence capture_value_evidence(const struct capture *capture, size_t index,
                                             struct buf *out) {
    const struct value *value = capture->layout->list->in_order[index];
    const struct value_location *location = &value->location;
    struct value_evidence evidence = {value->name, .type = value->type_name};
    for (size_t i = 0; i < location->count; i++) {
        const struct part *part = &location->parts[i];
        buf_add_text(out, i ? ", " : "");
        if (location->count > 1 || part->offset)
            buf_printf(out, "%" PRIu64 ":", part->offset);
        add_part(out, part);
        evidence.witnesses |= part->witnesses;
    }
    if (value->shape->kind == SHAPE_UNREADABLE)
        evidence.marker = value->shape->why;
    else if (!holds(location, value->shape, 0, &(unsigned){0}))
        evidence.marker = location_why(location);
    evidence.doubt = evidence.marker ? location->doubt : NULL;
    return evidence;
}
