// The registers of the calling conventions, and how the System V ABI classifies types.
#include "arch/abi.h"

#include "base/order.h"

enum {
    MAX_DEPTH = 32,
    MAX_VISITS = 4096,
};

static const uint8_t c_arguments[] = {CPU_RDI, CPU_RSI, CPU_RDX, CPU_RCX, CPU_R8, CPU_R9};
static const uint8_t c_results[] = {CPU_RAX, CPU_RDX};
static const uint8_t ms_arguments[] = {CPU_RCX, CPU_RDX, CPU_R8, CPU_R9};
static const uint8_t go_values[] = {CPU_RAX, CPU_RBX, CPU_RCX, CPU_RDI, CPU_RSI,
                                    CPU_R8,  CPU_R9,  CPU_R10, CPU_R11};

const struct calling_convention arch_c_convention = {
    .arguments = {c_arguments, ARRAY_SIZE(c_arguments)},
    .results = {c_results, ARRAY_SIZE(c_results)},
    .vector_arguments = 8,
    .vector_results = 2,
};

const struct calling_convention arch_ms_convention = {
    .arguments = {ms_arguments, ARRAY_SIZE(ms_arguments)},
    .results = {c_results, 1},
    .vector_arguments = 4,
    .vector_results = 1,
};

const struct calling_convention arch_go_convention = {
    .arguments = {go_values, ARRAY_SIZE(go_values)},
    .results = {go_values, ARRAY_SIZE(go_values)},
    .vector_arguments = 15,
    .vector_results = 15,
};

unsigned arch_register_of_dwarf(unsigned dwarf) {
    static const uint8_t registers[DWARF_REGISTER_COUNT] = {
        CPU_RAX, CPU_RDX, CPU_RCX, CPU_RBX, CPU_RSI, CPU_RDI, CPU_RBP, CPU_RSP, CPU_R8,
        CPU_R9,  CPU_R10, CPU_R11, CPU_R12, CPU_R13, CPU_R14, CPU_R15, CPU_RIP,
    };
    return dwarf < ARRAY_SIZE(registers) ? registers[dwarf] : CPU_NO_REGISTER;
}

uint32_t arch_callee_saved(void) {
    return 1U << CPU_RBX | 1U << CPU_RBP | 1U << CPU_R12 | 1U << CPU_R13 | 1U << CPU_R14 |
           1U << CPU_R15;
}

const char arch_vector_prefix[] = "xmm", arch_float_stack_name[] = "st0";

const char *arch_register_name(unsigned reg) {
    static const char *const names[CPU_REGISTER_COUNT] = {
        [CPU_RAX] = "rax", [CPU_RBX] = "rbx", [CPU_RCX] = "rcx", [CPU_RDX] = "rdx",
        [CPU_RSI] = "rsi", [CPU_RDI] = "rdi", [CPU_RBP] = "rbp", [CPU_RSP] = "rsp",
        [CPU_R8] = "r8",   [CPU_R9] = "r9",   [CPU_R10] = "r10", [CPU_R11] = "r11",
        [CPU_R12] = "r12", [CPU_R13] = "r13", [CPU_R14] = "r14", [CPU_R15] = "r15",
        [CPU_RIP] = "rip",
    };
    return reg < CPU_REGISTER_COUNT && names[reg] ? names[reg] : "?";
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
        mark_scalar(classes, offset, type->size, type->extended ? CLASS_X87 : CLASS_SSE,
                    type->extended ? CLASS_X87_UP : CLASS_SSE_UP);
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

static enum passing_kind passing_of(const struct type *type, struct classes *classes) {
    if (type->kind == TYPE_COMPLEX && type_target(type)->extended)
        return PASS_FLOAT_STACK;
    if (type->size > 16)
        return type->kind == TYPE_UNKNOWN || is_wide_vector(type, 0) ? PASS_UNKNOWN : PASS_MEMORY;
    classify(classes, type, 0, 0);
    enum word_class *words = classes->words;
    if (classes->unknown)
        return PASS_UNKNOWN;
    if (words[0] == CLASS_X87 && words[1] == CLASS_X87_UP)
        return PASS_FLOAT_STACK;
    if (words[0] >= CLASS_X87 || words[1] >= CLASS_X87)
        return PASS_MEMORY;
    if (words[1] == CLASS_SSE_UP && words[0] != CLASS_SSE)
        words[1] = CLASS_SSE;
    return PASS_REGISTERS;
}

struct passing arch_c_passing(const struct type *type) {
    struct classes classes = {0};
    struct passing passing = {.kind = passing_of(type, &classes)};
    for (uint64_t offset = 0; passing.kind == PASS_REGISTERS && offset < type->size; offset += 8) {
        enum word_class class = classes.words[offset / 8];
        uint64_t room = classes.words[1] == CLASS_SSE_UP ? 16 : 8, left = type->size - offset;
        if (class == CLASS_INTEGER || class == CLASS_SSE)
            passing.parts[passing.part_count++] =
                (struct passed_part){offset, MIN(left, room), class == CLASS_SSE};
    }
    return passing;
}
