#include "record/threads/open_waits.h"

#include "base/clock.h"
#include "base/order.h"
#include "probe/thread_reader.h"

// The unwinder reads a process's mappings anew whenever it comes from another.
static int by_process(const void *left, const void *right) {
    const struct scheduled_thread *a = left, *b = right;
    return COMPARE(a->waits.pid, b->waits.pid) ?: COMPARE(a->tid, b->tid);
}

struct open_waits *open_waits_create(struct probes *probes, bool only_long) {
    struct open_waits *waits = NEW(struct open_waits);
    waits->probes = probes;
    waits->time = clock_monotonic();
    AUTO(vec_deinit) scheduled_threads threads = {0};
    scheduler_list(probes, &threads);
    VEC_SORT(&threads, by_process);
    VEC_FOREACH (thread, &threads) {
        const struct thread_waits *state = &thread->waits;
        bool is_long = state->woken < state->left && waits->time - state->left >= NEVER_SUMMED_NS;
        if (state->left && state->left < waits->time && (is_long || !only_long))
            VEC_PUSH(&waits->all, (struct open_wait){.thread = *thread});
    }
    return waits;
}

void open_waits_destroy(struct open_waits *waits) {
    if (!waits)
        return;
    task_finish(&waits->task);
    VEC_FOREACH (wait, &waits->all)
        buf_deinit(&wait->tag);
    vec_deinit(&waits->all);
    unwinder_destroy(waits->unwinder);
    free(waits);
}

static bool still_waits(const struct open_waits *waits, const struct open_wait *wait) {
    return scheduler_wait_start(waits->probes, (pid_t)wait->thread.tid) == wait->thread.waits.left;
}

static void unwind_all(void *context) {
    struct open_waits *waits = context;
    AUTO(thread_reader_destroyp)
    struct thread_reader *reader = thread_reader_create(probes_features(waits->probes));
    waits->unwinder = unwinder_create();
    VEC_FOREACH (wait, &waits->all) {
        pid_t pid = (pid_t)wait->thread.waits.pid, tid = (pid_t)wait->thread.tid;
        struct thread_stack found;
        if (!still_waits(waits, wait) ||
            !unwinder_unwind(waits->unwinder, pid, tid, thread_reader_read(reader, tid), &found) ||
            !still_waits(waits, wait))
            continue;
        wait->stack = (struct numbered_stack){
            .frames = found.frames, .frame_count = found.frame_count, .cut = found.cut};
        numbered_stack_hash(&wait->stack);
    }
}

void open_waits_begin(struct open_waits *waits, struct pairing *pairing) {
    if (waits->begun)
        return;
    waits->begun = true;
    bool any_left = false;
    VEC_FOREACH (wait, &waits->all) {
        uint32_t tid = wait->thread.tid;
        const struct call *call = pairing_innermost(pairing, wait->thread.waits.pid, &tid);
        while (call && call->time > wait->thread.waits.left)
            call = call->parent;
        if (call) {
            wait->parent = call->id;
            buf_add(&wait->tag, call->tag.data, call->tag.length);
        }
        any_left |= still_waits(waits, wait);
    }
    if (any_left)
        task_start(&waits->task, unwind_all, waits);
}

bool open_waits_are_ready(const struct open_waits *waits) {
    return waits->begun && !task_is_working(&waits->task);
}

void open_waits_finish(struct open_waits *waits) {
    task_finish(&waits->task);
}
