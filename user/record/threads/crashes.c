#include "record/threads/crashes.h"

#include "base/units.h"
#include "bpf/crashes.h"
#include "sinks/stack_text.h"

// Reading the lines of a large program takes seconds, and the stack is worth them.
#define PATIENCE (30 * SECOND)

void crash_destroy(struct crash *crash) {
    if (!crash)
        return;
    free(crash->storage);
    arena_deinit(&crash->arena);
    free(crash);
}

void crash_describe(struct crash *crash, const struct call *innermost,
                    struct process_event *signal) {
    stack_match_calls(&crash->stack, innermost, &crash->arena);
    signal->stack = &crash->stack;
    signal->fault_address = crash->has_address ? &crash->address : NULL;
    signal->stack_overflow = crash->is_overflow;
}

void crashes_deinit(struct crashes *crashes) {
    MAP_FOREACH (slot, &crashes->by_pid)
        crash_destroy(slot->value);
    map_deinit(&crashes->by_pid);
}

static void keep_crash(void *context, struct stack_capture *capture, const struct call *open) {
    (void)open;
    struct crashes *crashes = context;
    if (map_get(&crashes->by_pid, capture->event.pid))
        return;
    struct fault fault;
    memcpy(&fault, capture->event.payload, sizeof fault);
    struct crash *crash = NEW(struct crash);
    *crash = (struct crash){.stack.cut = CUT_NOT_TAKEN,
                            .has_address = fault.has_address,
                            .is_overflow = fault.is_overflow,
                            .tid = capture->event.tid,
                            .address = fault.address};
    if (capture->stack)
        crash->stack = (struct thread_stack){.frames = capture->stack->frames,
                                             .frame_count = capture->stack->frame_count,
                                             .cut = capture->stack->cut,
                                             .slots = capture->stack->slots};
    crash->storage = TAKE(capture->stack);
    map_put(&crashes->by_pid, capture->event.pid, crash);
}

void crashes_listen(struct crashes *crashes, struct captures *captures) {
    captures_set_handler(
        captures, CAPTURE_CRASH,
        &(struct capture_handler){
            .context = crashes, .arrived = keep_crash, .patience = PATIENCE, .insists = true});
}

struct crash *crashes_take(struct crashes *crashes, uint32_t pid, uint32_t tid) {
    struct crash *crash = map_remove(&crashes->by_pid, pid);
    if (crash && crash->tid != tid)
        crash_destroy(TAKE(crash));
    return crash;
}
