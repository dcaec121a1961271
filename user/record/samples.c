#include "record/samples.h"

#include "base/units.h"

enum {
    // Two of the drain's ticks and a bit, which is enough unless a file is being read.
    PATIENCE = 30 * MILLISECOND
};

static void emit_sample(void *pipeline, struct stack_capture *capture, const struct call *open) {
    const struct capture_event *event = &capture->event;
    pipeline_emit(pipeline,
                  (struct event){RECORD_SAMPLE, event->time, event->pid, event->tid,
                                 .spent = {.duration = event->payload[0],
                                           .parent = capture->parent,
                                           .goroutine = event->goroutine,
                                           .tag = capture->tag,
                                           .stack = capture->stack}},
                  open);
}

void samples_begin(struct captures *captures, struct pipeline *pipeline) {
    captures_set_handler(captures, CAPTURE_SAMPLE,
                         &(struct capture_handler){
                             .context = pipeline, .unwound = emit_sample, .patience = PATIENCE});
}
