#include "arch/patterns.h"

#include <emmintrin.h>
#include <string.h>

enum {
    BLOCK = sizeof(__m128i),
    LONGEST_PATTERN = 6,

    OPCODE_ESCAPE = 0x0f,
    OPCODE_SHORT_BRANCH = 0x70, // plus the condition
    OPCODE_BRANCH = 0x80,       // the same, after the escape
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_INDIRECT = 0xff,
    CALL_BY_SLOT = 0x15, // the byte after that
    JUMP_BY_SLOT = 0x25,
};

static __m128i load_block(const unsigned char *at) {
    return _mm_loadu_si128((const __m128i *)at);
}

static __m128i matches(__m128i bytes, unsigned char mask, unsigned char value) {
    return _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8((char)mask)),
                          _mm_set1_epi8((char)value));
}

static int32_t read_int32(const unsigned char *bytes) {
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

// ---- Instructions that name an address ----

// The pattern that starts at `at`, where LONGEST_PATTERN bytes can be read. Returns its length.
static size_t read_pattern(const unsigned char *at, uint64_t source, struct code_pattern *found) {
    enum pattern_kind kind;
    size_t length = 6;
    if (at[0] == OPCODE_CALL || at[0] == OPCODE_JUMP) {
        kind = at[0] == OPCODE_CALL ? PATTERN_CALL : PATTERN_JUMP;
        length = 5;
    } else if (at[0] == OPCODE_SHORT_JUMP || (at[0] & 0xf0) == OPCODE_SHORT_BRANCH) {
        kind = at[0] == OPCODE_SHORT_JUMP ? PATTERN_SHORT_JUMP : PATTERN_SHORT_BRANCH;
        *found = (struct code_pattern){kind, source, source + 2 + (uint64_t)(int8_t)at[1]};
        return 2;
    } else if (at[0] == OPCODE_ESCAPE && (at[1] & 0xf0) == OPCODE_BRANCH) {
        kind = PATTERN_BRANCH;
    } else if (at[0] == OPCODE_LEA && (at[1] & 0xc7) == 0x05) { // relative to rip
        kind = PATTERN_ADDRESS;
    } else if (at[0] == OPCODE_LOAD && (at[1] & 0xc7) == 0x05) {
        kind = PATTERN_LOAD;
    } else if (at[0] == OPCODE_INDIRECT && (at[1] == CALL_BY_SLOT || at[1] == JUMP_BY_SLOT)) {
        kind = PATTERN_THROUGH_SLOT;
    } else {
        return 0;
    }
    *found = (struct code_pattern){kind, source,
                                   source + length + (uint64_t)read_int32(at + length - 4)};
    return length;
}

// A bit for each of a block's bytes at which one of these kinds may start.
static unsigned sift_patterns(const unsigned char *at, unsigned kinds) {
    if (kinds & PATTERN_ABSOLUTE)
        return (1U << BLOCK) - 1;
    __m128i first = load_block(at), second = load_block(at + 1), any = _mm_setzero_si128();
    if (kinds & PATTERN_CALL)
        any |= matches(first, 0xff, OPCODE_CALL);
    if (kinds & PATTERN_JUMP)
        any |= matches(first, 0xff, OPCODE_JUMP);
    if (kinds & PATTERN_BRANCH)
        any |= matches(first, 0xff, OPCODE_ESCAPE) & matches(second, 0xf0, OPCODE_BRANCH);
    if (kinds & PATTERN_SHORT_JUMP)
        any |= matches(first, 0xff, OPCODE_SHORT_JUMP);
    if (kinds & PATTERN_SHORT_BRANCH)
        any |= matches(first, 0xf0, OPCODE_SHORT_BRANCH);
    if (kinds & PATTERN_THROUGH_SLOT)
        any |= matches(first, 0xff, OPCODE_INDIRECT) & matches(second, 0xcf, 0x05);
    if (kinds & PATTERN_LOAD)
        any |= matches(first, 0xff, OPCODE_LOAD) & matches(second, 0xc7, 0x05);
    if (kinds & PATTERN_ADDRESS)
        any |= matches(first, 0xff, OPCODE_LEA) & matches(second, 0xc7, 0x05);
    return (unsigned)_mm_movemask_epi8(any);
}

static bool report(const struct pattern_search *search, const struct code_pattern *found) {
    return (found->kind & search->kinds) && found->target >= search->start &&
           found->target < search->end && search->found(search->context, found);
}

// Searches one block. The first `left` bytes are code, and BLOCK + LONGEST_PATTERN can be read.
static bool search_block(const unsigned char *bytes, size_t left, uint64_t address,
                         const struct pattern_search *search) {
    for (unsigned starts = sift_patterns(bytes, search->kinds); starts; starts &= starts - 1) {
        size_t at = (size_t)__builtin_ctz(starts);
        struct code_pattern found;
        size_t length = read_pattern(bytes + at, address + at, &found);
        if (length && at + length <= left && report(search, &found))
            return true;
        if (!(search->kinds & PATTERN_ABSOLUTE))
            continue;
        found =
            (struct code_pattern){PATTERN_ABSOLUTE, address + at, (uint32_t)read_int32(bytes + at)};
        if (at + sizeof(uint32_t) <= left && report(search, &found))
            return true;
    }
    return false;
}

bool arch_find_patterns(struct slice code, uint64_t address, const struct pattern_search *search) {
    unsigned char padded[BLOCK + LONGEST_PATTERN] = {0};
    for (size_t block = 0; block < code.length; block += BLOCK) {
        const unsigned char *bytes = (const unsigned char *)code.data + block;
        size_t left = code.length - block;
        if (left < sizeof padded)
            bytes = memcpy(padded, bytes, left);
        if (search_block(bytes, left, address + block, search))
            return true;
    }
    return false;
}

bool arch_is_return_thunk(struct slice code) {
    // call 1f; 0: pause; lfence; jmp 0b; 1: lea 8(%rsp), %rsp; ret
    static const char thunk[] =
        "\xe8\x07\0\0\0\xf3\x90\x0f\xae\xe8\xeb\xf9\x48\x8d\x64\x24\x08\xc3";
    return code.length >= sizeof thunk - 1 && memcmp(code.data, thunk, sizeof thunk - 1) == 0;
}

// An immediate is always the last part of an instruction.
uint64_t arch_stored_address(struct slice instruction) {
    const unsigned char *end = (const unsigned char *)instruction.data + instruction.length;
    return instruction.length > sizeof(int32_t) ? (uint32_t)read_int32(end - sizeof(int32_t)) : 0;
}

// ---- Instructions that load the stack pointer ----

// Whether the bytes may be an instruction that loads rsp; four of them can be read.
static bool may_load_stack_pointer(const unsigned char *at) {
    unsigned char modrm = at[2], base = modrm & 7;
    bool stack_is_reg = !(at[0] & 4) && (modrm & 0x38) == 0x20;
    bool stack_is_rm = !(at[0] & 1) && (modrm & 0xc7) == 0xc4;
    bool extended_base = at[0] & 1;
    switch (at[1]) {
    case 0x89: // mov
        return stack_is_rm && !(modrm == 0xec && !(at[0] & 4));
    case 0x8b:
        return stack_is_reg;
    case 0x87: // xchg
        return stack_is_reg || stack_is_rm;
    case 0x8d: // lea, unless from rbp or rsp
        return stack_is_reg && (extended_base || (base == 5 && modrm < 0x40) ||
                                (base != 5 && (base != 4 || at[3] != 0x24)));
    default:
        return false;
    }
}

static bool is_pop(unsigned char byte) {
    return (byte & 0xf8) == 0x58;
}

// `pop %rsp` is one common byte, so what follows must be the rest of a switch: pops, and a return.
static bool may_pop_stack_pointer(const unsigned char *at, const unsigned char *end) {
    if (at[-1] == 0x41)
        return false;
    for (at++; at + 1 < end && (is_pop(at[0]) || (at[0] == 0x41 && is_pop(at[1])));)
        at += at[0] == 0x41 ? 2 : 1;
    return at < end && at[0] == 0xc3;
}

// A bit for each of a block's bytes that may start a 64-bit move that names rsp, or be `pop %rsp`.
static unsigned sift_stack_loads(const unsigned char *at) {
    __m128i first = load_block(at), second = load_block(at + 1), third = load_block(at + 2);
    __m128i names_stack = _mm_or_si128(matches(third, 0x38, 0x20), matches(third, 0xc7, 0xc4));
    __m128i wide_move = _mm_and_si128(matches(first, 0xf8, 0x48), matches(second, 0xf1, 0x81));
    return (unsigned)_mm_movemask_epi8(
        _mm_or_si128(_mm_and_si128(wide_move, names_stack), matches(first, 0xff, 0x5c)));
}

size_t arch_find_stack_pointer_load(struct slice code, size_t from) {
    const unsigned char *start = (const unsigned char *)code.data;
    for (size_t block = from; block + 4 <= code.length; block += BLOCK) {
        size_t left = code.length - block;
        unsigned starts =
            left >= BLOCK + 3 ? sift_stack_loads(start + block) : (1U << (left - 3)) - 1;
        for (; starts; starts &= starts - 1) {
            size_t offset = block + (size_t)__builtin_ctz(starts);
            const unsigned char *at = start + offset;
            if (at[0] == 0x5c ? offset && may_pop_stack_pointer(at, start + code.length)
                              : (at[0] & 0xf8) == 0x48 && may_load_stack_pointer(at))
                return offset;
        }
    }
    return code.length;
}

// ---- Accessors ----

static const char *const accessor_prologue[] = {
    "\xf3\x0f\x1e\xfa", // endbr64
    "\x55\x48\x89\xe5", // push rbp; mov rbp, rsp
    "\x48\x89\x7d\xf8", // mov [rbp-8], rdi
    NULL,
};

static const struct accessor_instruction accessor_results[] = {
    {"\x48\x8b\x47", 1, true, ACCESSOR_OBJECT},                 // mov rax, [rdi+N]
    {"\x48\x8d\x47", 1, false, ACCESSOR_OBJECT},                // lea rax, [rdi+N]
    {"\x48\x8d\x05", 4, false, ACCESSOR_CODE},                  // lea rax, [rip+N]
    {"\x48\x8b\x45\xf8\x48\x8b\x40", 1, true, ACCESSOR_OBJECT}, // the first, at -O0
    {NULL},
};

static const char *const accessor_epilogues[] = {
    "\xc3",     // ret
    "\x5d\xc3", // pop rbp; ret
    NULL,
};

const uint8_t arch_breakpoint = 0xcc;

const struct accessor_patterns arch_accessor_patterns = {
    .prologue = accessor_prologue,
    .results = accessor_results,
    .constant = "\xb8",                                   // mov eax, N
    .member = {"\x48\x8b\x40", 1, true, ACCESSOR_RESULT}, // mov rax, [rax+N]
    .epilogues = accessor_epilogues,
};
