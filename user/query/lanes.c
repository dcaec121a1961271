#include "query/lanes.h"

#include <inttypes.h>

#include "query/describe.h"

void lanes_deinit(struct lanes *lanes) {
    VEC_FOREACH (lane, &lanes->all)
        free(*lane);
    vec_deinit(&lanes->all);
    map_deinit(&lanes->by_key);
}

static const struct lane *find_or_add(struct lanes *lanes, uint64_t key, struct lane identity) {
    struct lane *lane = map_get(&lanes->by_key, key);
    if (!lane) {
        lane = mem_copy(&identity, sizeof identity);
        lane->index = lanes->all.count;
        VEC_PUSH(&lanes->all, lane);
        map_put(&lanes->by_key, key, lane);
    }
    return lane;
}

static uint64_t key_in_process(const struct traced_thread *thread, uint64_t number) {
    return ((uint64_t)thread->process->index + 1) << 40 ^ number;
}

const struct lane *lanes_get(struct lanes *lanes, const struct traced_thread *thread,
                             uint64_t goroutine) {
    return find_or_add(lanes, goroutine ? key_in_process(thread, goroutine) : thread->index,
                       (struct lane){.thread = thread, .goroutine = goroutine});
}

const struct lane *lanes_get_for_call(struct lanes *lanes, const struct traced_call *call) {
    if (!call->task)
        return lanes_get(lanes, call->thread, call->goroutine);
    return find_or_add(lanes, ~key_in_process(call->thread, call->task),
                       (struct lane){.thread = call->thread, .task = call->task});
}

void lane_describe(struct buf *out, const struct lane *lane) {
    if (lane->goroutine)
        buf_printf(out, "goroutine %" PRIu64 " of process %" PRIu64, lane->goroutine,
                   lane->thread->pid);
    else if (lane->task)
        buf_printf(out, "future %" PRIu64 " of process %" PRIu64, lane->task, lane->thread->pid);
    else
        describe_thread(out, lane->thread);
}
