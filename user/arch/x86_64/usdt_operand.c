// The operands of USDT notes, in AT&T's syntax or, after -masm=intel, in Intel's.
#include "arch/usdt.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

// The whole register, its low 32, 16 and 8 bits, and the 8 bits above those.
enum {
    NAME_WHOLE = 0,
    NAME_HIGH_BYTE = 4,
    NAME_COUNT,
};

static const char *const register_names[CPU_REGISTER_COUNT][NAME_COUNT] = {
    [CPU_RAX] = {"rax", "eax", "ax", "al", "ah"},
    [CPU_RBX] = {"rbx", "ebx", "bx", "bl", "bh"},
    [CPU_RCX] = {"rcx", "ecx", "cx", "cl", "ch"},
    [CPU_RDX] = {"rdx", "edx", "dx", "dl", "dh"},
    [CPU_RSI] = {"rsi", "esi", "si", "sil"},
    [CPU_RDI] = {"rdi", "edi", "di", "dil"},
    [CPU_RBP] = {"rbp", "ebp", "bp", "bpl"},
    [CPU_RSP] = {"rsp", "esp", "sp", "spl"},
    [CPU_R8] = {"r8", "r8d", "r8w", "r8b"},
    [CPU_R9] = {"r9", "r9d", "r9w", "r9b"},
    [CPU_R10] = {"r10", "r10d", "r10w", "r10b"},
    [CPU_R11] = {"r11", "r11d", "r11w", "r11b"},
    [CPU_R12] = {"r12", "r12d", "r12w", "r12b"},
    [CPU_R13] = {"r13", "r13d", "r13w", "r13b"},
    [CPU_R14] = {"r14", "r14d", "r14w", "r14b"},
    [CPU_R15] = {"r15", "r15d", "r15w", "r15b"},
    [CPU_RIP] = {"rip"},
};

struct parser {
    const char *at;
    struct usdt_operand operand;
};

// ---- Words ----

static void skip_spaces(struct parser *parser) {
    parser->at += strspn(parser->at, " ");
}

static bool take(struct parser *parser, const char *text) {
    skip_spaces(parser);
    bool found = strncasecmp(parser->at, text, strlen(text)) == 0;
    parser->at += found ? strlen(text) : 0;
    return found;
}

static struct slice next_word(struct parser *parser) {
    skip_spaces(parser);
    return (struct slice){parser->at, strcspn(parser->at, " +-*,:@%()[]")};
}

static bool take_number(struct parser *parser, uint64_t *number) {
    struct slice word = next_word(parser);
    char *end;
    *number = strtoull(word.data, &end, 0);
    if (!isdigit((unsigned char)*word.data) || end != word.data + word.length)
        return false;
    parser->at = end;
    return true;
}

// CPU_NO_REGISTER unless one of the first `names` names of a register comes next.
static uint8_t take_register(struct parser *parser, unsigned names) {
    struct slice word = next_word(parser);
    for (unsigned reg = 0; reg < CPU_REGISTER_COUNT; reg++)
        for (unsigned i = 0; i < names && register_names[reg][i]; i++)
            if (strlen(register_names[reg][i]) == word.length &&
                memcmp(register_names[reg][i], word.data, word.length) == 0) {
                parser->at += word.length;
                parser->operand.first_bit = i == NAME_HIGH_BYTE ? 8 : 0;
                return reg;
            }
    return CPU_NO_REGISTER;
}

static uint8_t take_address_register(struct parser *parser) {
    return take_register(parser, NAME_WHOLE + 1);
}

// ---- Sums ----

static bool take_symbol(struct parser *parser) {
    struct usdt_operand *operand = &parser->operand;
    if (operand->symbol.length)
        return false;
    operand->symbol = next_word(parser);
    parser->at += operand->symbol.length;
    operand->symbol_use = take(parser, "@tpoff")    ? USDT_SYMBOL_THREAD_OFFSET
                          : take(parser, "@dtpoff") ? USDT_SYMBOL_BLOCK_OFFSET
                                                    : USDT_SYMBOL_ADDRESS;
    return operand->symbol.length;
}

static bool set_index(struct operand *sum, uint8_t reg, uint64_t scale) {
    if (sum->index != CPU_NO_REGISTER || reg >= CPU_PC || !scale || scale > 8)
        return false;
    sum->index = reg;
    sum->scale = scale;
    return true;
}

// A number or a symbol, and within Intel's brackets also "rax", "rdi*4" or "4*rdi".
static bool take_term(struct parser *parser, bool negative, bool bracketed) {
    struct operand *sum = &parser->operand.sum;
    uint64_t number = 1;
    if (take_number(parser, &number)) {
        if (take(parser, "*"))
            return !negative && set_index(sum, take_address_register(parser), number);
        sum->displacement = (int64_t)((uint64_t)sum->displacement + (negative ? -number : number));
        return true;
    }
    uint8_t reg = bracketed ? take_address_register(parser) : CPU_NO_REGISTER;
    if (negative || reg == CPU_NO_REGISTER)
        return !negative && take_symbol(parser);
    if (take(parser, "*"))
        return take_number(parser, &number) && set_index(sum, reg, number);
    if (sum->base != CPU_NO_REGISTER)
        return set_index(sum, reg, 1);
    sum->base = reg;
    return true;
}

// Such as "-20", "16+table" or "table+16".
static bool take_sum(struct parser *parser, bool bracketed) {
    bool negative = take(parser, "-");
    do {
        if (!take_term(parser, negative, bracketed))
            return false;
    } while ((negative = take(parser, "-")) || take(parser, "+"));
    return true;
}

// ---- Operands ----

// What follows the "(" of AT&T's "(%base,%index,scale)".
static bool take_parenthesised(struct parser *parser) {
    struct operand *sum = &parser->operand.sum;
    if (take(parser, "%") && (sum->base = take_address_register(parser)) == CPU_NO_REGISTER)
        return false;
    if (take(parser, ",")) {
        uint8_t index = take(parser, "%") ? take_address_register(parser) : CPU_NO_REGISTER;
        uint64_t scale = 1;
        if ((take(parser, ",") && !take_number(parser, &scale)) || !set_index(sum, index, scale))
            return false;
    }
    return take(parser, ")");
}

static bool take_memory(struct parser *parser) {
    struct usdt_operand *operand = &parser->operand;
    operand->kind = USDT_MEMORY;
    operand->thread_local = take(parser, "%fs:") || take(parser, "fs:");
    if (next_word(parser).length || *parser->at == '-')
        if (!take_sum(parser, false))
            return false;
    if (take(parser, "(") ? !take_parenthesised(parser)
                          : take(parser, "[") && !(take_sum(parser, true) && take(parser, "]")))
        return false;
    // "counter(%rip)" is the counter's own address. With no symbol, there is nothing to count from.
    if (operand->sum.base != CPU_PC)
        return true;
    operand->sum.base = CPU_NO_REGISTER;
    return operand->symbol.length;
}

static bool take_whole_register(struct parser *parser) {
    struct usdt_operand *operand = &parser->operand;
    uint64_t number;
    take(parser, "%");
    if (take(parser, "xmm")) {
        operand->kind = USDT_VECTOR;
        bool known = take_number(parser, &number) && number < CPU_VECTOR_COUNT;
        operand->sum.base = number;
        return known;
    }
    operand->kind = USDT_REGISTER;
    operand->sum.base = take_register(parser, NAME_COUNT);
    return operand->sum.base < CPU_PC;
}

static bool take_constant(struct parser *parser) {
    parser->operand.kind = USDT_CONSTANT;
    if (take(parser, "$") || take(parser, "offset flat:") || take(parser, "offset "))
        return take_sum(parser, false);
    // A bare number is a constant to Intel and an address to AT&T, unless it can be no address.
    return take_sum(parser, false) && !parser->operand.symbol.length &&
           parser->operand.sum.displacement < CPU_PAGE_SIZE;
}

static bool take_sized_memory(struct parser *parser) {
    const char *pointer = strcasestr(parser->at, " ptr "); // Intel's "DWORD PTR [rax]"
    if (pointer)
        parser->at = pointer + strlen(" ptr ");
    const struct usdt_operand *operand = &parser->operand;
    return take_memory(parser) &&
           (operand->symbol.length || operand->thread_local ||
            operand->sum.base != CPU_NO_REGISTER || operand->sum.index != CPU_NO_REGISTER);
}

struct usdt_operand arch_usdt_operand(const char *text) {
    static bool (*const forms[])(struct parser *) = {take_whole_register, take_constant,
                                                     take_sized_memory};
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        struct parser parser = {text, {.sum = {CPU_NO_REGISTER, CPU_NO_REGISTER}}};
        if (forms[i](&parser) && !*parser.at)
            return parser.operand;
    }
    return (struct usdt_operand){USDT_UNKNOWN};
}

// The block ends at the thread pointer, less what keeps its start aligned as it was in the file.
int64_t arch_thread_block_offset(const Elf64_Phdr *tls) {
    uint64_t padding = -(tls->p_vaddr + tls->p_memsz) & ((tls->p_align ?: 1) - 1);
    return (int64_t) - (tls->p_memsz + padding);
}
