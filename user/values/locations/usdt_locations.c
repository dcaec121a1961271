#include "values/locations/usdt_locations.h"

#include "base/text.h"
#include "elf/elf_file.h"

// Where several source files have a static variable of that name, DWARF tells which of them the
// probe's own file sees. gcc numbers the symbols of a function's statics: "count.0".
static bool find_static(const struct value_subject *subject, uint64_t address, const char *symbol,
                        uint64_t *value) {
    AUTO_FREE char *name = str_copy_n(symbol, strcspn(symbol, "."));
    const struct variable *variable = debug_info_variable(subject->debug_info, address, name);
    if (!variable || variable->piece_count != 1 || variable->pieces->kind != PIECE_STATIC)
        return false;
    *value = variable->pieces->offset;
    return object_has_symbol_at(subject->object, symbol, *value);
}

static bool find_symbol(const struct value_subject *subject, uint64_t address,
                        const struct usdt_operand *operand, uint64_t *value) {
    AUTO_FREE char *symbol = str_copy_n(operand->symbol.data, operand->symbol.length);
    // The assembler drops its local labels, so one that is in the file may be another source's.
    if (text_starts_with(symbol, ".L") ||
        !(object_find_only_symbol(subject->object, symbol, value) ||
          find_static(subject, address, symbol, value)))
        return false;
    if (operand->symbol_use == USDT_SYMBOL_ADDRESS)
        return true;
    const GElf_Phdr *tls = elf_file_segment(object_file(subject->object), PT_TLS);
    // The linker rewrites a main program's code to count from the thread pointer, but not its
    // notes.
    if (tls &&
        (operand->symbol_use == USDT_SYMBOL_THREAD_OFFSET || object_is_program(subject->object)))
        *value += arch_thread_block_offset(tls);
    return tls;
}

static const struct term *add_register(struct arena *arena, const struct term *sum, uint8_t reg,
                                       unsigned scale) {
    if (reg == CPU_NO_REGISTER)
        return sum;
    if (sum->kind == TERM_CONSTANT && scale == 1)
        return term_register(arena, reg, sum->addend);
    return term_make(
        arena, (struct term){TERM_ADD, .a = sum, .b = term_register(arena, reg, 0), .size = scale});
}

// NULL if its symbol can't be found.
static const struct term *term_of_sum(struct arena *arena, const struct value_subject *subject,
                                      uint64_t address, const struct usdt_operand *operand) {
    struct term start = {.kind = operand->thread_local ? TERM_THREAD : TERM_CONSTANT};
    if (operand->symbol.length) {
        if (!find_symbol(subject, address, operand, &start.addend))
            return NULL;
        if (operand->symbol_use == USDT_SYMBOL_ADDRESS && !operand->thread_local)
            start.kind = TERM_STATIC;
    }
    start.addend += operand->sum.displacement;
    const struct term *sum = add_register(arena, term_make(arena, start), operand->sum.base, 1);
    return add_register(arena, sum, operand->sum.index, operand->sum.scale);
}

struct value_location usdt_location(struct arena *arena, const struct value_subject *subject,
                                    uint64_t address, const struct usdt_argument *argument) {
    struct usdt_operand operand = arch_usdt_operand(argument->operand);
    struct value_location location = {.why = WHY_LOCATION};
    if (operand.kind == USDT_VECTOR) {
        location_add(arena, &location,
                     (struct part){PART_VECTOR, .size = CPU_VECTOR_SIZE,
                                   .at = vector_register_offset(operand.sum.base)});
        return location;
    }
    const struct term *term =
        operand.kind == USDT_UNKNOWN ? NULL : term_of_sum(arena, subject, address, &operand);
    if (!term)
        return location;
    if (operand.kind == USDT_MEMORY)
        return location_in_memory(arena, term);
    return location_of_word(
        arena, term_bits(arena, term, operand.first_bit, 64 - operand.first_bit, false));
}
