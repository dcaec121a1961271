// The operands of USDT notes, which are in AT&T syntax.
#include "arch/abi.h"

#include <ctype.h>

#include "base/text.h"

// The whole register, and its low 32, 16 and 8 bits.
static const char *const register_names[CPU_PC][4] = {
    [CPU_RAX] = {"rax", "eax", "ax", "al"},      [CPU_RBX] = {"rbx", "ebx", "bx", "bl"},
    [CPU_RCX] = {"rcx", "ecx", "cx", "cl"},      [CPU_RDX] = {"rdx", "edx", "dx", "dl"},
    [CPU_RSI] = {"rsi", "esi", "si", "sil"},     [CPU_RDI] = {"rdi", "edi", "di", "dil"},
    [CPU_RBP] = {"rbp", "ebp", "bp", "bpl"},     [CPU_RSP] = {"rsp", "esp", "sp", "spl"},
    [CPU_R8] = {"r8", "r8d", "r8w", "r8b"},      [CPU_R9] = {"r9", "r9d", "r9w", "r9b"},
    [CPU_R10] = {"r10", "r10d", "r10w", "r10b"}, [CPU_R11] = {"r11", "r11d", "r11w", "r11b"},
    [CPU_R12] = {"r12", "r12d", "r12w", "r12b"}, [CPU_R13] = {"r13", "r13d", "r13w", "r13b"},
    [CPU_R14] = {"r14", "r14d", "r14w", "r14b"}, [CPU_R15] = {"r15", "r15d", "r15w", "r15b"},
};

static const struct piece missing = {.kind = PIECE_MISSING};

static struct piece parse_register(const char *name) {
    for (unsigned number = 0; number < DWARF_PC; number++)
        for (size_t width = 0; width < ARRAY_SIZE(register_names[0]); width++)
            if (text_equal(name, register_names[arch_register_of_dwarf(number)][width]))
                return (struct piece){.kind = PIECE_REGISTER, .reg = number};
    if (!text_starts_with(name, "xmm") || !isdigit((unsigned char)name[3]))
        return missing;
    char *end;
    unsigned long number = strtoul(name + 3, &end, 10);
    if (*end || number >= CPU_VECTOR_COUNT)
        return missing;
    return (struct piece){.kind = PIECE_REGISTER, .reg = DWARF_FIRST_VECTOR + number};
}

// Numbers and at most one symbol, added up: "-20", "16+table", "table+16".
struct sum {
    uint64_t value;
    bool has_symbol;
};

// Reads up to a bracket or the end.
static bool parse_sum(const struct symbol_finder *symbols, const char **text, struct sum *sum) {
    *sum = (struct sum){0};
    while (**text && **text != '(') {
        bool negative = **text == '-';
        *text += negative || **text == '+';
        size_t length = strcspn(*text, "+-(");
        AUTO_FREE char *term = str_copy_n(*text, length);
        *text += length;
        uint64_t value;
        if (isdigit((unsigned char)*term)) {
            char *end;
            value = strtoull(term, &end, 0);
            if (*end)
                return false;
        } else if (negative || sum->has_symbol || !symbols->find(symbols->context, term, &value)) {
            return false;
        } else {
            sum->has_symbol = true;
        }
        sum->value += negative ? -value : value;
    }
    return true;
}

// Only code that runs where it was linked has a symbol's address as a constant.
static struct piece parse_constant(const struct symbol_finder *symbols, const char *text,
                                   struct arena *arena) {
    struct sum sum;
    if (!*text || !parse_sum(symbols, &text, &sum) || *text)
        return missing;
    return (struct piece){.kind = PIECE_CONSTANT,
                          .bytes = arena_copy(arena, &sum.value, sizeof sum.value)};
}

static struct piece parse_memory(const struct symbol_finder *symbols, const char *text) {
    struct sum sum;
    if (!parse_sum(symbols, &text, &sum))
        return missing;
    if (!*text || text_equal(text, "(%rip)"))
        return sum.has_symbol ? (struct piece){.kind = PIECE_STATIC, .offset = (int64_t)sum.value}
                              : missing;
    if (!text_starts_with(text, "(%r") || !text_ends_with(text, ")"))
        return missing;
    AUTO_FREE char *name = str_copy_n(text + 2, strlen(text) - 3);
    struct piece base = parse_register(name);
    if (base.kind == PIECE_MISSING)
        return missing;
    return (struct piece){.kind = PIECE_MEMORY, .reg = base.reg, .offset = (int64_t)sum.value};
}

struct piece arch_usdt_operand(const struct symbol_finder *symbols, const char *text,
                               struct arena *arena) {
    if (*text == '%')
        return parse_register(text + 1);
    if (*text == '$')
        return parse_constant(symbols, text + 1, arena);
    return parse_memory(symbols, text);
}
