#include "query/lanes.h"

#include <inttypes.h>

#include "query/describe.h"

void lanes_deinit(struct lanes *lanes) {
    VEC_FOREACH (lane, &lanes->all)
        free(*lane);
    vec_deinit(&lanes->all);
    map_deinit(&lanes->by_key);
}

const struct lane *lanes_get(struct lanes *lanes, const struct traced_thread *thread,
                             uint64_t goroutine) {
    uint64_t key =
        goroutine ? ((uint64_t)thread->process->index + 1) << 40 ^ goroutine : thread->index;
    struct lane *lane = map_get(&lanes->by_key, key);
    if (!lane) {
        lane = NEW(struct lane);
        *lane = (struct lane){lanes->all.count, thread, goroutine};
        VEC_PUSH(&lanes->all, lane);
        map_put(&lanes->by_key, key, lane);
    }
    return lane;
}

void lane_describe(struct buf *out, const struct lane *lane) {
    if (lane->goroutine)
        buf_printf(out, "goroutine %" PRIu64 " of process %" PRIu64, lane->goroutine,
                   lane->thread->pid);
    else
        describe_thread(out, lane->thread);
}
