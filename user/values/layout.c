#include "values/layout.h"

#include "base/order.h"

uint64_t term_cost(const struct term *term) {
    if (!term)
        return 0;
    uint64_t own = term->kind == TERM_LOAD ? term->size : term->kind == TERM_THREAD || term->lookup;
    return own + term_cost(term->a) + term_cost(term->b);
}

uint64_t part_size_within(const struct part *part, const struct shape *shape) {
    uint64_t left = part->offset < shape->size ? shape->size - part->offset : 0;
    return MIN(part->size, left);
}

bool value_reads_memory(const struct value *value) {
    bool follows = value->shape->follows || (value->error && value->error->follows);
    bool reads = follows && value->location.count;
    for (size_t i = 0; i < value->location.count; i++)
        reads |= value->location.parts[i].kind == PART_MEMORY ||
                 term_cost(value->location.parts[i].term);
    return reads && value->shape->size;
}

size_t value_list_sent_count(const struct value_list *list) {
    bool own = list->tag && (list->tag < list->values || list->tag >= list->values + list->count);
    return list->count + list->extra_count + own;
}

const struct value *value_list_sent(const struct value_list *list, size_t index) {
    if (index < list->count)
        return list->in_order[index];
    return index - list->count < list->extra_count ? list->extras[index - list->count] : list->tag;
}

static bool has_static_term(const struct term *term) {
    return term &&
           (term->kind == TERM_STATIC || has_static_term(term->a) || has_static_term(term->b));
}

// Whether the decoder must know where the file is loaded.
static bool needs_load_address(const struct value_list *list) {
    for (size_t i = 0; i < value_list_sent_count(list); i++)
        for (size_t k = 0; k < value_list_sent(list, i)->location.count; k++)
            if (has_static_term(value_list_sent(list, i)->location.parts[k].term))
                return true;
    for (size_t i = 0; i < list->keeps.count; i++)
        if (has_static_term(list->keeps.terms[i]))
            return true;
    return list->go;
}

static void add_registers_of(const struct term *term, struct register_set *registers) {
    registers->general |= part_registers(&(struct part){PART_WORD, .term = term});
    registers->memory |= term_cost(term) > 0;
}

struct register_set value_list_registers(const struct value_list *list) {
    struct register_set registers = {.constants = true}, narrow = {0}, spare = {0};
    for (size_t i = 0; i < list->keeps.count; i++)
        add_registers_of(list->keeps.terms[i], &registers);
    for (size_t i = 0; i < value_list_sent_count(list); i++) {
        const struct value *value = value_list_sent(list, i);
        for (size_t k = 0; k < value->location.count; k++) {
            const struct part *part = &value->location.parts[k];
            bool low_half = part->kind == PART_WORD && part->term->kind == TERM_REGISTER &&
                            part_size_within(part, value->shape) <= 4;
            location_add_registers(&(struct value_location){.parts = part, .count = 1},
                                   value->spare && value != list->tag ? &spare
                                   : low_half                         ? &narrow
                                                                      : &registers);
        }
        registers.memory |= value_reads_memory(value);
        add_registers_of(value->condition, &registers);
    }
    registers.narrow = narrow.general & ~registers.general & ~spare.general;
    registers.spare = spare.general & ~registers.general & ~narrow.general;
    registers.general |= narrow.general | spare.general;
    return registers;
}

unsigned layout_register_count(const struct capture_layout *layout, uint32_t wanted) {
    unsigned count = needs_load_address(layout->list) ? CPU_PC + 1 : 0;
    for (unsigned reg = 0; reg < CPU_REGISTER_COUNT; reg++) {
        unsigned holder = layout->view.holder[reg];
        if (wanted & 1U << reg && holder < CPU_REGISTER_COUNT && holder >= count)
            count = holder + 1;
    }
    return count;
}

uint32_t kept_words_number(const struct kept_words *kept, const struct term *entry) {
    uint32_t index = 0;
    while (index < kept->count && !term_equal(kept->terms[index], entry))
        index++;
    return kept->first_number + index;
}
