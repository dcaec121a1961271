#include "record/held_event.h"

static struct held_event *allocate(const struct event *event, size_t more) {
    struct held_event *held = mem_alloc(sizeof *held + more);
    *held = (struct held_event){NULL, sizeof *held + more, *event};
    return held;
}

static struct held_event *copy_mark(const struct event *mark) {
    struct event event = *mark;
    struct slice name = {event.entry.mark_name, strlen(event.entry.mark_name) + 1};
    struct event_values *values = &event.entry.values;
    struct slice *slices[] = {&name,          &values->args,    &values->kwargs,
                              &values->lossy, &values->literal, &event.entry.tag};
    size_t size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(slices); i++)
        size += slices[i]->length;
    struct held_event *held = allocate(mark, size);
    char *next = (char *)held->bytes;
    for (size_t i = 0; i < ARRAY_SIZE(slices); i++) {
        if (slices[i]->length)
            memcpy(next, slices[i]->data, slices[i]->length);
        slices[i]->data = next;
        next += slices[i]->length;
    }
    event.entry.mark_name = name.data;
    held->event = event;
    return held;
}

// The strings of a stack's frames last as long as the recording.
static struct held_event *copy_time_spent(const struct event *event) {
    const struct numbered_stack *stack = event->spent.stack;
    size_t frames_size = stack ? stack->frame_count * sizeof *stack->frames : 0;
    struct held_event *held = allocate(event, stack ? sizeof *stack + frames_size : 0);
    held->event.spent.tag = (struct slice){0};
    if (!stack)
        return held;
    struct numbered_stack *copy = (struct numbered_stack *)held->bytes;
    *copy = *stack;
    copy->frames = (struct stack_frame *)(copy + 1);
    copy->slots = NULL;
    if (frames_size)
        memcpy(copy + 1, stack->frames, frames_size);
    held->event.spent.stack = copy;
    return held;
}

struct held_event *held_event_create(const struct event *event) {
    return event->kind == RECORD_MARK ? copy_mark(event) : copy_time_spent(event);
}
