#include "sinks/line.h"

struct header {
    struct line_facts facts;
    uint32_t text_length, frames_length;
    uint64_t snapshots_length;
};

struct line_facts line_facts_of(const struct event *event) {
    struct line_facts facts = {
        .pid = event->pid,
        .tid = event->tid,
        .function = event->function ? event->function->index + 1 : 0,
        .kind = event->kind,
    };
    switch (event->kind) {
    case RECORD_IN:
        facts.call = event->entry.id;
        break;
    case RECORD_OUT:
        facts.call = event->exit.id;
        facts.failed = exit_is_failure(&event->exit);
        break;
    case RECORD_HANG:
        facts.call = event->hang.id;
        break;
    case RECORD_PROC:
        facts.change = event->proc.change;
        break;
    default:
        break;
    }
    return facts;
}

static const struct numbered_stack *stack_of(const struct event *event) {
    if (event->kind == RECORD_IN)
        return event->entry.stack;
    return event->kind == RECORD_SAMPLE || event->kind == RECORD_WAIT ? event->spent.stack : NULL;
}

static size_t add_line(struct buf *out, const struct event *event) {
    size_t start = out->length;
    event_add_line(out, event);
    return out->length - start;
}

// Each line has its own copy of its stack, so that the two are dropped together.
void line_pack(struct buf *out, const struct event *event) {
    struct header header = {.facts = line_facts_of(event)};
    size_t start = out->length;
    buf_reserve(out, sizeof header);
    out->length += sizeof header;
    header.text_length = add_line(out, event);
    const struct numbered_stack *stack = stack_of(event);
    if (stack) {
        header.facts.stack = stack->id;
        header.frames_length = add_line(out, &(struct event){RECORD_FRAMES, .frames = stack});
    }
    if (event->kind == RECORD_IN) {
        header.snapshots_length = event->entry.held_snapshots.length;
        buf_add(out, event->entry.held_snapshots.data, header.snapshots_length);
    }
    memcpy(out->data + start, &header, sizeof header);
}

struct line line_unpack(const char *packed) {
    struct header header;
    memcpy(&header, packed, sizeof header);
    const char *text = packed + sizeof header, *frames = text + header.text_length;
    const char *snapshots = frames + header.frames_length;
    return (struct line){header.facts,
                         {text, header.text_length},
                         {frames, header.frames_length},
                         {snapshots, header.snapshots_length},
                         {packed, snapshots + header.snapshots_length - packed}};
}
