#include "record/threads/call_stacks.h"

#include "base/units.h"

// The call's line names its stack, so it has to wait for it.
#define PATIENCE (30 * SECOND)

static void keep_stack(void *pairing, struct stack_capture *capture, const struct call *open) {
    (void)open;
    pairing_set_next_stack(pairing, capture->event.pid, capture->event.tid, TAKE(capture->stack));
}

void call_stacks_listen(struct pairing *pairing, struct captures *captures) {
    captures_set_handler(
        captures, CAPTURE_CALLERS,
        &(struct capture_handler){.context = pairing, .arrived = keep_stack, .patience = PATIENCE});
}
