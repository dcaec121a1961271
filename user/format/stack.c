#include "format/stack.h"

#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, seed);
}

void numbered_stack_hash(struct numbered_stack *stack) {
    uint64_t hash = hash_text(stack->cut, 0);
    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct stack_frame *frame = &stack->frames[i];
        hash = hash_text(frame->file, hash_text(frame->function, hash));
        const uint64_t place[] = {frame->pc, frame->line};
        hash = XXH3_64bits_withSeed(place, sizeof place, hash);
    }
    stack->hash = hash;
}

struct numbered_stack *numbered_stack_copy(const struct numbered_stack *stack) {
    size_t frames_size = stack->frame_count * sizeof *stack->frames;
    size_t slots_size = stack->slots ? stack->frame_count * sizeof *stack->slots : 0;
    struct numbered_stack *copy = mem_alloc(sizeof *copy + frames_size + slots_size);
    char *room = (char *)(copy + 1);
    *copy = *stack;
    copy->frames = frames_size ? memcpy(room, stack->frames, frames_size) : NULL;
    copy->slots = slots_size ? memcpy(room + frames_size, stack->slots, slots_size) : NULL;
    return copy;
}
