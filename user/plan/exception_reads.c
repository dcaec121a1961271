// The layouts are those of the Itanium C++ ABI, and of Rust's panic_unwind.
#include "plan/exception_reads.h"

#include <string.h>

enum {
    WORD = 8,

    // From the _Unwind_Exception.
    THROWN_OBJECT = 32,
    THROWN_TYPE = -80, // in libstdc++'s dependent exceptions, the object instead
    LLVM_PRIMARY_OBJECT = -88,

    // In a std::type_info.
    TYPE_NAME = 8,
    TYPE_SINGLE_BASE = 16,
    TYPE_BASE_COUNT = 20,
    TYPE_BASES = 24,
    BASE_FLAGS = 8,
    BASE_SIZE = 16,

    VTABLE_WHAT = 16, // after std::exception's two destructors

    // In the vtable of a Rust trait object.
    VTABLE_SIZE = 8,
    VTABLE_ALIGNMENT = 16,
    STR_SIZE = 16,
    STRING_SIZE = 24,
};

// How many classes with several bases can lie between the thrown one and std::exception.
enum {
    FORK_DEPTH = 4
};

// A class whose bases are being searched: its next base, the end of them, and its object.
enum {
    FORK_NEXT,
    FORK_END,
    FORK_OBJECT,
    FORK_SLOTS,
};

enum {
    EXCEPTION = OPS_FIRST_FREE_SLOT,
    OBJECT,
    TYPE,
    CODE,
    TEXT,
    A,
    B,
    FORKS, // a stack, with its top first
};

static void send(struct op_list *ops, struct throw_capture *throw_capture, enum throw_part part,
                 struct read_op op) {
    ops_budget(ops, THROW_TEXT_LIMIT);
    throw_capture->ops[part] = ops_add(ops, op) + 1;
}

static void send_string(struct op_list *ops, struct throw_capture *throw_capture,
                        enum throw_part part, uint8_t slot) {
    send(ops, throw_capture, part, (struct read_op){.code = READ_STRING, .a = slot});
}

// Takes a string literal, which may hold NULs.
#define JUMP_UNLESS_AT(ops, slot, literal, label)                                                  \
    ops_jump_unless_bytes(ops, slot, 0, literal, sizeof(literal) - 1, label)

// ---- Finding the std::exception in a thrown object ----

static void push_fork(struct op_list *ops) {
    for (int slot = FORKS + (FORK_DEPTH - 1) * FORK_SLOTS - 1; slot >= FORKS; slot--)
        ops_move(ops, slot + FORK_SLOTS, slot, 0);
    ops_move(ops, FORKS + FORK_NEXT, TYPE, TYPE_BASES);
    ops_load(ops, A, TYPE, TYPE_BASE_COUNT, sizeof(uint8_t));
    ops_sum(ops, FORKS + FORK_END, FORKS + FORK_NEXT, A, BASE_SIZE);
    ops_move(ops, FORKS + FORK_OBJECT, OBJECT, 0);
}

static void pop_fork(struct op_list *ops) {
    int end = FORKS + FORK_DEPTH * FORK_SLOTS;
    for (int slot = FORKS; slot < end; slot++)
        ops_move(ops, slot, slot + FORK_SLOTS < end ? slot + FORK_SLOTS : SLOT_ZERO, 0);
}

// Sets TYPE and OBJECT to the top fork's next base.
static void enter_base(struct op_list *ops) {
    struct op_label placed = ops_label(ops);
    ops_load(ops, TYPE, FORKS + FORK_NEXT, 0, WORD);
    ops_load(ops, B, FORKS + FORK_NEXT, BASE_FLAGS, WORD);
    ops_move(ops, FORKS + FORK_NEXT, FORKS + FORK_NEXT, BASE_SIZE);
    ops_add(ops, (struct read_op){READ_BITS, A, B, 0, 8, -1});
    ops_add(ops, (struct read_op){READ_SIGN_EXTEND, A, A, 0, 56, 0});
    // For a virtual base, that is where the vtable holds the offset.
    ops_add(ops, (struct read_op){READ_BITS, B, B, 0, 0, 1});
    ops_jump_if(ops, B, 0, placed);
    ops_load(ops, B, FORKS + FORK_OBJECT, 0, WORD);
    ops_sum(ops, B, B, A, 1);
    ops_load(ops, A, B, 0, WORD);
    ops_place_label(ops, placed);
    ops_sum(ops, OBJECT, FORKS + FORK_OBJECT, A, 1);
}

// A depth-first search of TYPE's bases, which moves OBJECT to its std::exception.
static void find_standard_base(struct op_list *ops, struct op_label none) {
    struct op_label look = ops_label(ops), other = ops_label(ops), several = ops_label(ops),
                    next = ops_label(ops), enter = ops_label(ops), found = ops_label(ops);
    for (int fork = 0; fork < FORK_DEPTH; fork++) {
        ops_move(ops, FORKS + fork * FORK_SLOTS + FORK_NEXT, SLOT_ZERO, 0);
        ops_move(ops, FORKS + fork * FORK_SLOTS + FORK_END, SLOT_ZERO, 0);
    }
    ops_place_label(ops, look);
    ops_load(ops, TEXT, TYPE, TYPE_NAME, WORD);
    JUMP_UNLESS_AT(ops, TEXT, "St9exception\0", other);
    ops_jump(ops, found);

    // The type_info's own type says what follows its name.
    ops_place_label(ops, other);
    ops_load(ops, TEXT, TYPE, 0, WORD);
    ops_load(ops, TEXT, TEXT, -WORD, WORD);
    ops_load(ops, TEXT, TEXT, TYPE_NAME, WORD);
    struct op_label single = ops_label(ops), not_single = ops_label(ops);
    JUMP_UNLESS_AT(ops, TEXT, "N10__cxxabiv120__si_", not_single);
    ops_place_label(ops, single);
    ops_load(ops, TYPE, TYPE, TYPE_SINGLE_BASE, WORD);
    ops_jump(ops, look);
    ops_place_label(ops, not_single);
    JUMP_UNLESS_AT(ops, TEXT, "St19__iosfail_", several);
    ops_jump(ops, single);

    ops_place_label(ops, several);
    JUMP_UNLESS_AT(ops, TEXT, "N10__cxxabiv121__vmi_", next);
    push_fork(ops);
    ops_place_label(ops, next);
    ops_branch(ops, READ_JUMP_BELOW, FORKS + FORK_NEXT, FORKS + FORK_END, enter);
    ops_jump_if(ops, FORKS + FORK_END, 0, none);
    pop_fork(ops);
    ops_jump(ops, next);
    ops_place_label(ops, enter);
    enter_base(ops);
    ops_jump(ops, look);
    ops_place_label(ops, found);
}

// ---- what() ----
//
// A class may override what(), so the message that it was constructed with may not be its message.
// Nothing can be called from a probe, but most what() functions only load a member or a constant,
// and those are carried out here.

// The first byte may have been replaced by a probe's breakpoint.
static void take_instruction(struct op_list *ops, const char *bytes, struct op_label other) {
    struct op_label rest = ops_label(ops);
    ops_load(ops, A, CODE, 0, 1);
    ops_jump_if(ops, A, arch_breakpoint, rest);
    ops_jump_unless(ops, A, (unsigned char)bytes[0], other);
    ops_place_label(ops, rest);
    ops_jump_unless_bytes(ops, CODE, 1, bytes + 1, strlen(bytes) - 1, other);
    ops_move(ops, CODE, CODE, (int64_t)strlen(bytes));
}

static void skip_instruction(struct op_list *ops, const char *bytes) {
    struct op_label absent = ops_label(ops);
    take_instruction(ops, bytes, absent);
    ops_place_label(ops, absent);
}

// Sets A to the signed displacement of `size` bytes at CODE, and moves past it.
static void take_displacement(struct op_list *ops, uint32_t size) {
    ops_load(ops, A, CODE, 0, size);
    ops_add(ops, (struct read_op){READ_SIGN_EXTEND, A, A, 0, size * 8, 0});
    ops_move(ops, CODE, CODE, size);
}

// If this instruction is at CODE, carries it out with TEXT as the result, and goes to `done`.
static void try_instruction(struct op_list *ops, const struct accessor_instruction *instruction,
                            struct op_label done) {
    static const uint8_t slots[] = {
        [ACCESSOR_OBJECT] = OBJECT, [ACCESSOR_CODE] = CODE, [ACCESSOR_RESULT] = TEXT};
    struct op_label other = ops_label(ops);
    take_instruction(ops, instruction->opcode, other);
    take_displacement(ops, instruction->number_size);
    ops_sum(ops, TEXT, slots[instruction->base], A, 1);
    if (instruction->loads)
        ops_load(ops, TEXT, TEXT, 0, WORD);
    ops_jump(ops, done);
    ops_place_label(ops, other);
}

// Sets TEXT to what what() returns for the std::exception at OBJECT.
static void evaluate_what(struct op_list *ops, struct op_label unknown) {
    const struct accessor_patterns *patterns = &arch_accessor_patterns;
    struct op_label has_result = ops_label(ops), end = ops_label(ops), returns = ops_label(ops);
    ops_load(ops, CODE, OBJECT, 0, WORD);
    ops_load(ops, CODE, CODE, VTABLE_WHAT, WORD);
    for (const char *const *bytes = patterns->prologue; *bytes; bytes++)
        skip_instruction(ops, *bytes);

    for (const struct accessor_instruction *result = patterns->results; result->opcode; result++)
        try_instruction(ops, result, has_result);
    // This opcode is too short to be told by what follows a breakpoint.
    size_t length = strlen(patterns->constant);
    ops_jump_unless_bytes(ops, CODE, 0, patterns->constant, length, unknown);
    ops_load(ops, TEXT, CODE, (int64_t)length, sizeof(uint32_t));
    ops_move(ops, CODE, CODE, (int64_t)(length + sizeof(uint32_t)));

    ops_place_label(ops, has_result);
    try_instruction(ops, &patterns->member, end);
    ops_place_label(ops, end);
    for (const char *const *bytes = patterns->epilogues; *bytes; bytes++) {
        struct op_label other = ops_label(ops);
        ops_jump_unless_bytes(ops, CODE, 0, *bytes, strlen(*bytes), other);
        ops_jump(ops, returns);
        ops_place_label(ops, other);
    }
    ops_jump(ops, unknown);
    ops_place_label(ops, returns);
}

// ---- The languages ----

// Starts with OBJECT set.
static void read_cxx(struct op_list *ops, struct throw_capture *throw_capture,
                     struct op_label done) {
    struct op_label stored = ops_label(ops), unknown = ops_label(ops), plain = ops_label(ops);
    ops_load(ops, TYPE, OBJECT, THROWN_TYPE - THROWN_OBJECT, WORD);
    ops_load(ops, TEXT, TYPE, TYPE_NAME, WORD);
    send_string(ops, throw_capture, THROW_PART_TYPE_NAME, TEXT);
    JUMP_UNLESS_AT(ops, TEXT, "PKc\0", plain);
    ops_load(ops, TEXT, OBJECT, 0, WORD);
    ops_jump(ops, stored);

    ops_place_label(ops, plain);
    find_standard_base(ops, done);
    evaluate_what(ops, unknown);
    send_string(ops, throw_capture, THROW_PART_WHAT, TEXT);
    ops_jump(ops, done);

    ops_place_label(ops, unknown);
    ops_load(ops, TEXT, OBJECT, WORD, WORD);
    ops_place_label(ops, stored);
    send_string(ops, throw_capture, THROW_PART_STORED_TEXT, TEXT);
    ops_jump(ops, done);
}

// The payload is a Box<dyn Any>. Where it lies has changed twice: a canary was put before it in
// Rust 1.66, and later the unwinder's header shrank from 64 bytes to 32.
static void read_rust(struct op_list *ops, struct throw_capture *throw_capture,
                      struct op_label done) {
    static const int64_t PAYLOADS[] = {40, 64, 72};
    struct op_label text = ops_label(ops), string = ops_label(ops), ordered = ops_label(ops);
    for (size_t i = 0; i < ARRAY_SIZE(PAYLOADS); i++) {
        struct op_label other = ops_label(ops);
        ops_load(ops, OBJECT, EXCEPTION, PAYLOADS[i], WORD);
        ops_load(ops, TYPE, EXCEPTION, PAYLOADS[i] + WORD, WORD);
        ops_load(ops, A, TYPE, VTABLE_ALIGNMENT, WORD);
        ops_jump_unless(ops, A, WORD, other);
        ops_load(ops, A, TYPE, VTABLE_SIZE, WORD);
        ops_jump_if(ops, A, STR_SIZE, text);
        ops_jump_if(ops, A, STRING_SIZE, string);
        ops_place_label(ops, other);
        // The large header's unused words are zeros; past the small one lies another allocation.
        if (i == 0)
            ops_jump_unless(ops, TYPE, 0, done);
    }
    ops_jump(ops, done);

    ops_place_label(ops, text);
    ops_load(ops, TEXT, OBJECT, 0, WORD);
    ops_load(ops, B, OBJECT, WORD, WORD);
    struct op_label sized = ops_label(ops);
    ops_jump(ops, sized);

    // The order of a String's pointer and capacity is the compiler's choice.
    ops_place_label(ops, string);
    ops_load(ops, TEXT, OBJECT, 0, WORD);
    ops_load(ops, A, OBJECT, WORD, WORD);
    ops_load(ops, B, OBJECT, 2 * WORD, WORD);
    ops_branch(ops, READ_JUMP_BELOW, A, TEXT, ordered);
    ops_move(ops, TEXT, A, 0);
    ops_load(ops, A, OBJECT, 0, WORD);
    ops_place_label(ops, ordered);
    ops_branch(ops, READ_JUMP_BELOW, A, B, done);

    ops_place_label(ops, sized);
    send(ops, throw_capture, THROW_PART_RUST_TEXT, (struct read_op){READ_ARRAY, 0, TEXT, B, 1, 0});
}

void ops_read_exception(struct op_list *ops, const struct operand *exception,
                        struct throw_capture *throw_capture) {
    struct op_label cxx = ops_label(ops), rust = ops_label(ops), done = ops_label(ops);
    ops_operand(ops, EXCEPTION, exception);
    send(ops, throw_capture, THROW_PART_EXCEPTION,
         (struct read_op){.code = READ_BYTES, .a = EXCEPTION, .size = 3 * WORD});
    ops_load(ops, A, EXCEPTION, 0, WORD);
    ops_jump_if(ops, A, EXCEPTION_CLASS_RUST, rust);
    ops_jump_if(ops, A, EXCEPTION_CLASS_OLD_RUST, rust);
    ops_move(ops, OBJECT, EXCEPTION, THROWN_OBJECT);
    ops_jump_if(ops, A, EXCEPTION_CLASS_GNU, cxx);
    ops_jump_if(ops, A, EXCEPTION_CLASS_LLVM, cxx);
    ops_load(ops, OBJECT, EXCEPTION, THROWN_TYPE, WORD);
    ops_jump_if(ops, A, EXCEPTION_CLASS_GNU + 1, cxx);
    ops_load(ops, OBJECT, EXCEPTION, LLVM_PRIMARY_OBJECT, WORD);
    ops_jump_unless(ops, A, EXCEPTION_CLASS_LLVM + 1, done);

    ops_place_label(ops, cxx);
    read_cxx(ops, throw_capture, done);
    ops_place_label(ops, rust);
    read_rust(ops, throw_capture, done);
    ops_place_label(ops, done);
}
