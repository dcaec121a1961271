#include "profile/stack_capture.h"

void stack_copy_destroy(struct stack_copy *copy) {
    if (!copy)
        return;
    vec_deinit(&copy->spans);
    buf_deinit(&copy->bytes);
    free(copy);
}

void stack_copy_add(struct stack_copy *copy, const struct stack_piece *piece) {
    if (!piece->size)
        return;
    if (!copy->spans.count ||
        VEC_LAST(&copy->spans).address + VEC_LAST(&copy->spans).size != piece->address)
        VEC_PUSH(&copy->spans, (struct copied_span){piece->address, 0, copy->bytes.length});
    VEC_LAST(&copy->spans).size += piece->size;
    buf_add(&copy->bytes, piece->bytes, piece->size);
}

bool stack_copy_read(void *context, uint64_t address, uint64_t *word) {
    const struct stack_copy *copy = context;
    VEC_FOREACH (span, &copy->spans) {
        if (span->size >= sizeof *word && address - span->address <= span->size - sizeof *word) {
            memcpy(word, copy->bytes.data + span->at + (address - span->address), sizeof *word);
            return true;
        }
    }
    return false;
}
