#include "report/html/html_samples.h"

#include "base/json.h"
#include "query/describe.h"
#include "query/profile/frames.h"
#include "query/profile/waiting.h"

enum {
    NAME_WIDTH = 300,
    NONE = -1,
};

void html_samples_deinit(struct html_samples *samples) {
    buf_deinit(&samples->numbers);
    buf_deinit(&samples->kinds);
    buf_deinit(&samples->stacks);
    buf_deinit(&samples->texts);
    buf_deinit(&samples->text);
    text_map_deinit(&samples->kind_indexes);
    text_map_deinit(&samples->text_indexes);
    map_deinit(&samples->stack_indexes);
    arena_deinit(&samples->arena);
}

static void add_numbers(struct buf *out, const int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        json_add_comma(out);
        buf_add_i64(out, numbers[i]);
    }
}

// The next index of a table that has `*count` items.
static int64_t *take_index(struct html_samples *samples, uint64_t *count) {
    int64_t *index = ARENA_NEW(&samples->arena, int64_t);
    *index = (int64_t)(*count)++;
    return index;
}

// Gives the index of `samples->text`, and empties that.
static int64_t take_text(struct html_samples *samples) {
    const char *text = buf_text(&samples->text);
    int64_t *index = text_map_get(&samples->text_indexes, text, samples->text.length);
    if (!index) {
        index = take_index(samples, &samples->text_count);
        text_map_put(&samples->text_indexes, text, samples->text.length, index);
        json_add_comma(&samples->texts);
        json_add_string(&samples->texts, text);
    }
    samples->text.length = 0;
    return *index;
}

int64_t html_samples_stack(struct html_samples *samples, const struct traced_stack *stack) {
    if (!stack)
        return NONE;
    int64_t *index = map_get(&samples->stack_indexes, stack->index);
    if (index)
        return *index;
    int64_t caller = html_samples_stack(samples, stack->caller);
    describe_frame(&samples->text, stack->frame, NAME_WIDTH);
    buf_add_text(&samples->text, stack->frame->inlined ? ", inlined" : "");
    add_numbers(&samples->stacks, (const int64_t[]){caller, take_text(samples)}, 2);
    index = take_index(samples, &samples->stack_count);
    map_put(&samples->stack_indexes, stack->index, index);
    return *index;
}

static void describe_running(struct buf *out, const struct traced_stack *stack) {
    const struct traced_stack *program = stack_in_program(stack);
    describe_function_name(out, stack ? stack->frame->function->label : "[no stack]", NAME_WIDTH);
    if (program && program != stack) {
        buf_add_text(out, " under ");
        describe_function_name(out, program->frame->function->label, NAME_WIDTH);
    }
}

// Samples of one kind have the same activity, title and stack.
static int64_t kind_of(struct html_samples *samples, const struct sample *sample) {
    const uintptr_t key[] = {sample->activity, (uintptr_t)sample->syscall,
                             (uintptr_t)sample->stack};
    int64_t *index = text_map_get(&samples->kind_indexes, key, sizeof key);
    if (index)
        return *index;
    int64_t stack = html_samples_stack(samples, sample->stack);
    if (sample->activity == ACTIVITY_RUNNING)
        describe_running(&samples->text, sample->stack);
    else
        wait_describe(&samples->text, sample->activity, sample->syscall, sample->stack, true);
    add_numbers(&samples->kinds, (const int64_t[]){sample->activity, take_text(samples), stack}, 3);
    index = take_index(samples, &samples->kind_count);
    text_map_put(&samples->kind_indexes, key, sizeof key, index);
    return *index;
}

void html_samples_add(struct html_samples *samples, const struct walk_step *step,
                      struct tracks *tracks, uint64_t origin) {
    const struct sample *sample = step->sample;
    int64_t kind = kind_of(samples, sample), waker = NONE;
    if (sample->waker) {
        describe_thread(&samples->text, sample->waker);
        waker = take_text(samples);
    }
    const int64_t columns[] = {
        (int64_t)(sample->start - (samples->count++ ? samples->previous_start : origin)),
        (int64_t)sample->duration,
        kind,
        (int64_t)tracks_place_line(tracks, step).track->index,
        waker,
        sample->open ? 0 : (int64_t)sample->count,
    };
    samples->previous_start = sample->start;
    add_numbers(&samples->numbers, columns, ARRAY_SIZE(columns));
}

static void put_array(struct buf *out, const char *key, const struct buf *items) {
    json_add_key(out, key);
    buf_add_char(out, '[');
    buf_add(out, items->data, items->length);
    buf_add_char(out, ']');
}

void html_samples_write(struct buf *out, const struct html_samples *samples) {
    buf_add_char(out, '{');
    put_array(out, "numbers", &samples->numbers);
    put_array(out, "kinds", &samples->kinds);
    put_array(out, "stacks", &samples->stacks);
    put_array(out, "texts", &samples->texts);
    buf_add_char(out, '}');
}
