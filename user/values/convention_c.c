// The System V convention, of C and C++, and what the others share with it.
#include "values/convention.h"

#include "base/order.h"
#include "values/shape.h"

static const uint8_t argument_registers[] = {CPU_RDI, CPU_RSI, CPU_RDX, CPU_RCX, CPU_R8, CPU_R9};
static const uint8_t result_registers[] = {CPU_RAX, CPU_RDX};
const struct register_list system_v_arguments = {argument_registers,
                                                 ARRAY_SIZE(argument_registers)};
const struct register_list system_v_results = {result_registers, ARRAY_SIZE(result_registers)};

enum {
    MAX_STACK_ALIGNMENT = 256,
    MAX_DEPTH = 32,
    MAX_VISITS = 4096,
};

bool assigner_has(const struct assigner *assigner, unsigned integers, unsigned vectors) {
    return assigner->integers_used + integers <= assigner->integers.count &&
           assigner->vectors_used + vectors <= assigner->vector_count;
}

void assign_register(struct assigner *assigner, bool vector, uint64_t offset, uint64_t size,
                     struct value_location *location) {
    struct part part = {vector ? PART_VECTOR : PART_WORD, .offset = offset, .size = size};
    if (vector)
        part.at = offsetof(struct vector_registers, xmm) + 16 * assigner->vectors_used++;
    else
        part.term =
            term_register(assigner->arena, assigner->integers.items[assigner->integers_used++], 0);
    location_add(assigner->arena, location, part);
}

const struct term *assign_stack(struct assigner *assigner, uint64_t size, uint64_t alignment) {
    alignment = alignment ? alignment : 1;
    uint64_t offset = (assigner->stack_used + alignment - 1) / alignment * alignment;
    assigner->stack_used = offset + size;
    return term_register(assigner->arena, CPU_RSP, RETURN_ADDRESS_SIZE + offset);
}

struct value_location assign_reference(struct assigner *assigner) {
    struct arena *arena = assigner->arena;
    if (!assigner_has(assigner, 1, 0))
        return location_in_memory(arena, term_load(arena, assign_stack(assigner, 8, 8), 8));
    unsigned reg = assigner->integers.items[assigner->integers_used++];
    return location_in_memory(arena, term_register(arena, reg, 0));
}

void assign_hidden_result(struct assigner *arguments, struct call_locations *passed) {
    arguments->integers_used++;
    passed->hidden_result = true;
    passed->results[0] =
        location_in_memory(arguments->arena, term_register(arguments->arena, CPU_RAX, 0));
}

// ---- Classes ----

// Of each eight bytes of a value, as the ABI names them.
enum word_class {
    CLASS_NONE,
    CLASS_INTEGER,
    CLASS_SSE,
    CLASS_SSE_UP,
    CLASS_X87,
    CLASS_X87_UP,
    CLASS_MEMORY,
};

enum passing {
    PASS_UNKNOWN,
    PASS_REGISTERS,
    PASS_X87, // on the stack as an argument
    PASS_MEMORY,
    PASS_REFERENCE,
};

struct classes {
    enum word_class words[2];
    bool unknown;
    unsigned visits;
};

static enum word_class merge(enum word_class a, enum word_class b) {
    if (a == b || b == CLASS_NONE)
        return a;
    if (a == CLASS_NONE)
        return b;
    if (a == CLASS_MEMORY || b == CLASS_MEMORY)
        return CLASS_MEMORY;
    if (a == CLASS_INTEGER || b == CLASS_INTEGER)
        return CLASS_INTEGER;
    return a >= CLASS_X87 || b >= CLASS_X87 ? CLASS_MEMORY : CLASS_SSE;
}

static void mark(struct classes *classes, uint64_t offset, enum word_class class) {
    if (offset < 16)
        classes->words[offset / 8] = merge(classes->words[offset / 8], class);
    else
        classes->unknown = true;
}

static void mark_scalar(struct classes *classes, uint64_t offset, uint64_t size,
                        enum word_class low, enum word_class high) {
    if (!size) {
        classes->unknown = true;
        return;
    }
    mark(classes, offset, offset % size ? CLASS_MEMORY : low);
    if (size > 8)
        mark(classes, offset + 8, high);
}

static void classify(struct classes *classes, const struct type *type, uint64_t offset,
                     unsigned depth);

static void classify_members(struct classes *classes, const struct type *type, uint64_t offset,
                             unsigned depth) {
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        if (member->bit_size) {
            mark(classes, offset + member->bit_offset / 8, CLASS_INTEGER);
            mark(classes, offset + (member->bit_offset + member->bit_size - 1) / 8, CLASS_INTEGER);
        } else {
            classify(classes, member->type, offset + member->bit_offset / 8, depth);
        }
    }
}

static void classify(struct classes *classes, const struct type *type, uint64_t offset,
                     unsigned depth) {
    if (depth++ > MAX_DEPTH || classes->visits++ > MAX_VISITS || type->incomplete ||
        type->variant_count) {
        classes->unknown = true;
    } else if (type->simd) {
        // The compilers differ on the smallest vectors, and on those of one element.
        classes->unknown |= type->size < 8 || type->count < 2;
        mark_scalar(classes, offset, type->size, CLASS_SSE, CLASS_SSE_UP);
    } else if (type->kind == TYPE_FLOAT) {
        mark_scalar(classes, offset, type->size, type->x87 ? CLASS_X87 : CLASS_SSE,
                    type->x87 ? CLASS_X87_UP : CLASS_SSE_UP);
    } else if (type->kind == TYPE_ARRAY || type->kind == TYPE_COMPLEX) {
        const struct type *element = type_target(type);
        for (uint64_t at = 0; element->size && at < type->size && at < 16; at += element->size)
            classify(classes, element, offset + at, depth);
    } else if (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) {
        classify_members(classes, type, offset, depth);
    } else {
        classes->unknown |= type->kind == TYPE_UNKNOWN;
        mark_scalar(classes, offset, type->size, CLASS_INTEGER, CLASS_INTEGER);
    }
}

// A vector wider than 16 bytes has a register only if the code was built for AVX, which DWARF does
// not say.
static bool is_wide_vector(const struct type *type, unsigned depth) {
    if (type->simd || depth > MAX_DEPTH)
        return true;
    const struct type *inner = type->kind == TYPE_ARRAY ? type_target(type)
                               : type->member_count     ? type->members[0].type
                                                        : NULL;
    return inner && inner->size == type->size && is_wide_vector(inner, depth + 1);
}

static enum passing passing_of(const struct type *type, struct classes *classes) {
    *classes = (struct classes){0};
    if (type->by_reference || (type->incomplete && type_is_cxx_container(type)))
        return PASS_REFERENCE;
    if (type->kind == TYPE_COMPLEX && type_target(type)->x87)
        return PASS_X87;
    if (type->size > 16)
        return type->kind == TYPE_UNKNOWN || is_wide_vector(type, 0) ? PASS_UNKNOWN : PASS_MEMORY;
    classify(classes, type, 0, 0);
    enum word_class *words = classes->words;
    if (classes->unknown)
        return PASS_UNKNOWN;
    if (words[0] == CLASS_X87 && words[1] == CLASS_X87_UP)
        return PASS_X87;
    if (words[0] >= CLASS_X87 || words[1] >= CLASS_X87)
        return PASS_MEMORY;
    if (words[1] == CLASS_SSE_UP && words[0] != CLASS_SSE)
        words[1] = CLASS_SSE;
    return PASS_REGISTERS;
}

// ---- Assignment ----

static unsigned count_of(const struct classes *classes, enum word_class class) {
    return (classes->words[0] == class) + (classes->words[1] == class);
}

static void assign_words(struct assigner *assigner, const struct type *type,
                         const struct classes *classes, struct value_location *location) {
    for (uint64_t offset = 0; offset < type->size; offset += 8) {
        enum word_class class = classes->words[offset / 8];
        uint64_t room = classes->words[1] == CLASS_SSE_UP ? 16 : 8, left = type->size - offset;
        if (class == CLASS_INTEGER || class == CLASS_SSE)
            assign_register(assigner, class == CLASS_SSE, offset, MIN(left, room), location);
    }
}

static bool assign_result(struct assigner *arguments, const struct type *type,
                          struct call_locations *passed) {
    struct assigner results = {arguments->arena, system_v_results, .vector_count = 2};
    struct classes classes;
    switch (passing_of(type, &classes)) {
    case PASS_UNKNOWN:
        return false;
    case PASS_REGISTERS:
        assign_words(&results, type, &classes, &passed->results[0]);
        break;
    case PASS_X87:
        location_add(
            arguments->arena, &passed->results[0],
            (struct part){PART_VECTOR, .size = 16, .at = offsetof(struct vector_registers, st0)});
        break;
    case PASS_MEMORY:
    case PASS_REFERENCE:
        assign_hidden_result(arguments, passed);
        break;
    }
    return true;
}

// Before version 18, clang splits an __int128 between the last register and the stack, and aligns
// one on the stack to only 8 bytes.
static bool is_disputed(const struct assigner *assigner, const struct prototype *prototype,
                        const struct type *type) {
    return type->kind == TYPE_INTEGER && type->size == 16 && prototype->compiler != COMPILER_GCC &&
           (assigner_has(assigner, 1, 0) || (assigner->stack_used + 7) / 8 % 2);
}

// A class that DWARF only declares may still be located through a pointer.
static bool is_located_indirectly(const struct variable *parameter) {
    const struct piece *piece = parameter->pieces;
    return parameter->type->incomplete && parameter->piece_count == 1 && piece->indirect;
}

static uint64_t stack_alignment(const struct assigner *assigner, const struct type *type,
                                int64_t offset_in_dwarf) {
    for (uint64_t alignment = 8; offset_in_dwarf >= 0 && alignment <= MAX_STACK_ALIGNMENT;
         alignment *= 2)
        if ((assigner->stack_used + alignment - 1) / alignment * alignment ==
            (uint64_t)offset_in_dwarf)
            return alignment;
    return MAX(type->alignment, 8);
}

static bool assign_parameter(struct assigner *assigner, const struct prototype *prototype,
                             size_t index, struct call_locations *passed) {
    const struct variable *parameter = &prototype->parameters[index];
    struct value_location *location = &passed->parameters[index];
    const struct type *type = parameter->type;
    struct classes classes;
    enum passing passing = passing_of(type, &classes);
    if (passing == PASS_REFERENCE || is_located_indirectly(parameter)) {
        *location = assign_reference(assigner);
    } else if (passing == PASS_REGISTERS &&
               assigner_has(assigner, count_of(&classes, CLASS_INTEGER),
                            count_of(&classes, CLASS_SSE))) {
        assign_words(assigner, type, &classes, location);
    } else if (passing == PASS_UNKNOWN || is_disputed(assigner, prototype, type)) {
        return false;
    } else {
        uint64_t alignment = stack_alignment(
            assigner, type, passed->stack_offsets ? passed->stack_offsets[index] : -1);
        *location =
            location_in_memory(assigner->arena, assign_stack(assigner, type->size, alignment));
    }
    return true;
}

void convention_system_v(struct arena *arena, const struct prototype *prototype,
                         struct call_locations *passed) {
    struct assigner assigner = {arena, system_v_arguments, .vector_count = 8};
    if (prototype->result_count && !assign_result(&assigner, prototype->results[0].type, passed))
        return;
    for (size_t i = 0; i < prototype->parameter_count; i++)
        if (!assign_parameter(&assigner, prototype, i, passed))
            return;
    passed->integers_used = assigner.integers_used;
    passed->stack_used = assigner.stack_used;
}
