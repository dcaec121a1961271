// By a call's exit its arguments have been overwritten. So the entry's probe keeps the words that
// the exit's needs, and the decoder takes them from the entry's event.
#include "values/outputs/outputs.h"

#include "base/order.h"
#include "runtimes/go_runtime.h"

enum {
    MAX_KEPT_SIZE = 256, // of one argument
    NUMBER_SHIFT = 8,    // leaves each function room for its own numbers
};

// Go may have moved the goroutine's stack during the call, and with it what `address` points at.
static const struct term *follow_go_stack(struct arena *arena, const struct term *address) {
    const struct term *now = term_register(arena, CPU_SP, 0), *then = term_kept(arena, now);
    const struct term *top =
        term_load(arena, term_register(arena, GO_G_REGISTER, GO_STACK_TOP_OFFSET), 8);
    const struct term *on_stack =
        term_binary(arena, TERM_BELOW, term_binary(arena, TERM_SUBTRACT, address, then),
                    term_kept(arena, term_binary(arena, TERM_SUBTRACT, top, now)));
    const struct term *shift =
        term_binary(arena, TERM_MULTIPLY, on_stack, term_binary(arena, TERM_SUBTRACT, now, then));
    return term_make(arena, (struct term){TERM_ADD, .a = address, .b = shift, .size = 1});
}

static bool has_pointer_at(const struct type *type, uint64_t offset) {
    if (type->kind == TYPE_ARRAY && type_target(type)->size)
        return has_pointer_at(type_target(type), offset % type_target(type)->size);
    for (size_t i = 0; i < type->member_count; i++) {
        uint64_t within = offset - type->members[i].bit_offset / 8;
        if (within < type->members[i].type->size)
            return has_pointer_at(type->members[i].type, within);
    }
    return type->kind == TYPE_POINTER;
}

static void add_word(const struct output_draft *draft, const struct type *type, struct part word,
                     struct value_location *location) {
    struct arena *arena = draft->shaper->arena;
    word.term = term_kept(arena, word.term);
    if (draft->subject->function->language == LANGUAGE_GO && has_pointer_at(type, word.offset))
        word.term = follow_go_stack(arena, word.term);
    location_add(arena, location, word);
}

struct value_location location_as_at_entry(const struct output_draft *draft,
                                           const struct value_location *location,
                                           const struct type *type) {
    struct arena *arena = draft->shaper->arena;
    struct value_location kept = location_refused(location->why, location->doubt);
    for (size_t i = 0; i < location->count; i++) {
        struct part part = location->parts[i];
        uint64_t end = MIN(part.offset + part.size, type->size);
        if (part.kind == PART_VECTOR || (part.kind == PART_MEMORY && end > MAX_KEPT_SIZE))
            kept.why = WHY_NOT_CAPTURED;
        if (part.kind == PART_BYTES)
            location_add(arena, &kept, part);
        if (part.kind == PART_WORD)
            add_word(draft, type, part, &kept);
        // The function may write over an argument that is passed in memory.
        for (uint64_t at = part.offset; part.kind == PART_MEMORY && at < MIN(end, MAX_KEPT_SIZE);
             at += 8) {
            uint64_t size = MIN(end - at, 8);
            const struct term *word =
                term_load(arena, term_plus(arena, part.term, at - part.offset), size);
            add_word(draft, type, (struct part){PART_WORD, at, size, .term = word}, &kept);
        }
    }
    return kept;
}

typedef VEC(const struct term *) term_list;

static void collect(const struct term *term, term_list *kept) {
    if (!term)
        return;
    collect(term->a, kept);
    collect(term->b, kept);
    if (term->kind != TERM_KEPT)
        return;
    VEC_FOREACH (known, kept)
        if (term_equal(*known, term->entry))
            return;
    VEC_PUSH(kept, term->entry);
}

void kept_words_plan(struct arena *arena, const struct function *function, struct value_list *entry,
                     struct value_list *exit) {
    AUTO(vec_deinit) term_list terms = {0};
    for (size_t i = 0; i < value_list_sent_count(exit); i++) {
        const struct value *value = value_list_sent(exit, i);
        collect(value->condition, &terms);
        for (size_t k = 0; k < value->location.count; k++)
            collect(value->location.parts[k].term, &terms);
    }
    if (terms.count)
        entry->keeps = exit->recalls = (struct kept_words){
            ARENA_ITEMS(arena, &terms), terms.count, (uint32_t)(function->address << NUMBER_SHIFT)};
}
