#include "record/threads/waits.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "record/threads/open_waits.h"
#include "target/blocked.h"
#include "target/procfs.h"

enum {
    // How long calls are held back, so that a wait is written before the end of its call.
    PATIENCE = 30 * MILLISECOND
};

// Where a thread's latest sum of one state was. What is left over at its end is put there too.
struct latest_sum {
    struct numbered_stack *stack;
    const char *syscall;
};

struct waiting_thread {
    struct latest_sum sums[WAIT_STATES];
    // The wait that began at `open_start` has been written, as open, up to `written_until`.
    uint64_t open_start, written_until;
};

struct waits {
    struct probes *probes;
    struct pipeline *pipeline;
    struct map threads;    // by id
    uint64_t since, until; // when the recording last started or resumed, and paused or stopped
    bool suspended;
    uint32_t own_pid;
    uint64_t part, part_seen;      // the latest part of the record that got open waits, and when
    VEC(struct open_waits *) open; // yet to be written, oldest first
};

static const char *const state_names[WAIT_STATES] = {
    [WAIT_SLEEP] = STATE_SLEEP, [WAIT_DISK] = STATE_DISK, [WAIT_QUEUED] = STATE_QUEUED};

static struct waiting_thread *thread_of(struct waits *waits, uint32_t tid) {
    struct waiting_thread *thread = map_get(&waits->threads, tid);
    if (!thread)
        map_put(&waits->threads, tid, thread = NEW(struct waiting_thread));
    return thread;
}

static void thread_destroy(struct waiting_thread *thread) {
    for (size_t i = 0; thread && i < WAIT_STATES; i++)
        free(thread->sums[i].stack);
    free(thread);
}

// Where to write from, of a wait that began at `start`.
static uint64_t unwritten_from(const struct waits *waits, uint32_t tid, uint64_t start) {
    const struct waiting_thread *thread = map_get(&waits->threads, tid);
    uint64_t written = thread && thread->open_start == start ? thread->written_until : 0;
    return MAX(written, waits->since);
}

// ---- Lines ----

// Writes the part of the event's time that is not before `since`.
static void add_line(struct waits *waits, struct event event, const struct call *open,
                     uint64_t since) {
    uint64_t end = event.time + event.spent.duration;
    if (!event.spent.duration || end <= since)
        return;
    event.kind = RECORD_WAIT;
    event.time = MAX(event.time, since);
    event.spent.duration = end - event.time;
    event.spent.count = event.spent.count > 1 ? event.spent.count : 0;
    pipeline_emit(waits->pipeline, event, open);
}

// One line for the time asleep, and one for the wait for a CPU that followed. `common` has what
// they share, and `open` is the call that they are in, if that is still open.
static void add_lines(struct waits *waits, const struct event *common, const struct call *open,
                      const struct wait_event *wait, uint64_t since) {
    struct event asleep = *common, queued = *common;
    asleep.time = wait->woken - wait->asleep;
    asleep.spent.duration = wait->asleep;
    asleep.spent.count = wait->asleep_count;
    asleep.spent.state = state_names[wait->state];
    asleep.spent.syscall = syscall_name(wait->syscall);
    asleep.spent.waker_pid = wait->waker_pid;
    asleep.spent.waker_tid = wait->waker_tid;
    asleep.spent.open &= !wait->queued;
    add_line(waits, asleep, open, since);

    queued.time = wait->queued_count > 1 ? common->time - wait->queued : wait->woken;
    queued.spent.duration = wait->queued;
    queued.spent.count = wait->queued_count;
    queued.spent.state = STATE_QUEUED;
    add_line(waits, queued, open, since);
}

static void add_rest_of_sum(struct waits *waits, uint32_t pid, uint32_t tid, enum wait_state state,
                            struct wait_sum rest, uint64_t time) {
    const struct waiting_thread *thread = map_get(&waits->threads, tid);
    struct latest_sum latest = thread ? thread->sums[state] : (struct latest_sum){0};
    struct event event = {RECORD_WAIT, time - rest.duration, pid, tid,
                          .spent = {.duration = rest.duration,
                                    .stack = latest.stack,
                                    .state = state_names[state],
                                    .syscall = latest.syscall,
                                    .count = rest.count}};
    if (rest.duration)
        pipeline_emit(waits->pipeline, event, NULL);
}

// ---- Waits that have ended ----

static void end_thread(struct waits *waits, const struct capture_event *event,
                       const struct wait_event *rest) {
    add_rest_of_sum(waits, event->pid, event->tid, rest->state,
                    (struct wait_sum){rest->asleep, rest->asleep_count}, event->time);
    add_rest_of_sum(waits, event->pid, event->tid, WAIT_QUEUED,
                    (struct wait_sum){rest->queued, rest->queued_count}, event->time);
    if (rest->state == WAIT_SLEEP)
        thread_destroy(map_remove(&waits->threads, event->tid));
}

static void keep_sum(struct waits *waits, struct stack_capture *capture,
                     const struct wait_event *wait) {
    bool is_asleep = wait->asleep_count > 1;
    struct latest_sum *latest =
        &thread_of(waits, capture->event.tid)->sums[is_asleep ? wait->state : WAIT_QUEUED];
    free(latest->stack);
    *latest =
        (struct latest_sum){TAKE(capture->stack), is_asleep ? syscall_name(wait->syscall) : NULL};
}

// The tracer itself ended the wait, so it had held the thread: at a gate, for its probes to be set.
static void blame_tracer(struct stack_capture *capture, struct wait_event *wait) {
    const struct numbered_stack *held = capture->stack;
    AUTO(vec_deinit) VEC(struct stack_frame) frames = {0};
    VEC_PUSH(&frames, (struct stack_frame){.function = FRAME_TRACER});
    for (size_t i = 0; held && i < held->frame_count; i++)
        if (held->frames[i].file || !text_equal(held->frames[i].function ?: "", FRAME_TRACER))
            VEC_PUSH(&frames, held->frames[i]);
    struct numbered_stack stack = {
        .frames = frames.items, .frame_count = frames.count, .cut = held ? held->cut : NULL};
    numbered_stack_hash(&stack);
    free(capture->stack);
    capture->stack = numbered_stack_copy(&stack);
    wait->syscall = NO_SYSCALL;
    wait->waker_pid = wait->waker_tid = 0;
}

static void take_wait(void *context, struct stack_capture *capture, const struct call *open) {
    struct waits *waits = context;
    const struct capture_event *event = &capture->event;
    struct wait_event wait;
    memcpy(&wait, event->payload, sizeof wait);
    if (!wait.woken) {
        end_thread(waits, event, &wait);
        return;
    }
    if (wait.waker_pid == waits->own_pid)
        blame_tracer(capture, &wait);
    struct event common = {RECORD_WAIT, event->time, event->pid, event->tid,
                           .spent = {.parent = capture->parent,
                                     .goroutine = event->goroutine,
                                     .tag = capture->tag,
                                     .stack = capture->stack}};
    add_lines(waits, &common, open, &wait,
              unwritten_from(waits, event->tid, wait.woken - wait.asleep));
    if (wait.asleep_count > 1 || wait.queued_count > 1)
        keep_sum(waits, capture, &wait);
}

// ---- Waits that are in progress ----

static void note_open_waits(struct waits *waits, bool only_long) {
    struct open_waits *open = open_waits_create(waits->probes, only_long);
    VEC_FOREACH (wait, &open->all) {
        wait->since = unwritten_from(waits, wait->thread.tid, wait->thread.waits.left);
        if (waits->suspended)
            continue; // what follows a resume is written only from then
        struct waiting_thread *thread = thread_of(waits, wait->thread.tid);
        thread->open_start = wait->thread.waits.left;
        thread->written_until = open->time;
    }
    VEC_PUSH(&waits->open, open);
}

static void add_open_wait(struct waits *waits, struct open_wait *open, uint64_t time) {
    const struct thread_waits *state = &open->thread.waits;
    uint64_t woken = state->woken >= state->left && state->woken < time ? state->woken : time;
    struct wait_event wait = {
        .woken = woken,
        .asleep = woken - state->left,
        .queued = time - woken,
        .state = state->state,
        .syscall = state->syscall,
        .waker_pid = woken < time ? state->waker_pid : 0,
        .waker_tid = woken < time ? state->waker_tid : 0,
    };
    struct event common = {RECORD_WAIT, time, state->pid, open->thread.tid,
                           .spent = {.parent = open->parent,
                                     .tag = buf_slice(&open->tag),
                                     .stack = open->stack.frame_count ? &open->stack : NULL,
                                     .open = true}};
    add_lines(waits, &common, NULL, &wait, open->since);
}

static void add_open_waits(struct waits *waits, struct open_waits *open) {
    open_waits_finish(open);
    VEC_FOREACH (wait, &open->all)
        add_open_wait(waits, wait, open->time);
}

// ---- The recording ----

struct waits *waits_create(struct probes *probes, struct captures *captures,
                           struct pipeline *pipeline) {
    if (!scheduler_is_attached(probes))
        return NULL;
    struct waits *waits = NEW(struct waits);
    *waits = (struct waits){probes, pipeline, .suspended = true, .own_pid = getpid(),
                            .part = writer_part(pipeline_writer(pipeline))};
    captures_set_handler(
        captures, CAPTURE_WAIT,
        &(struct capture_handler){.context = waits, .unwound = take_wait, .patience = PATIENCE});
    return waits;
}

void waits_destroy(struct waits *waits) {
    if (!waits)
        return;
    VEC_FOREACH (open, &waits->open)
        open_waits_destroy(*open);
    vec_deinit(&waits->open);
    MAP_FOREACH (slot, &waits->threads)
        thread_destroy(slot->value);
    map_deinit(&waits->threads);
    free(waits);
}

void waits_adopt(struct waits *waits, pid_t pid) {
    AUTO(vec_deinit) pid_list threads = {0};
    if (waits)
        procfs_threads(pid, &threads);
    VEC_FOREACH (tid, &threads)
        scheduler_add_sleeper(waits->probes, pid, *tid);
}

void waits_resume(struct waits *waits) {
    if (!waits)
        return;
    waits->since = clock_monotonic();
    waits->suspended = false;
}

void waits_suspend(struct waits *waits) {
    if (!waits || waits->suspended)
        return;
    waits->suspended = true;
    waits->until = clock_monotonic();
    note_open_waits(waits, false);
}

void waits_update(struct waits *waits) {
    if (!waits)
        return;
    size_t written = 0;
    VEC_FOREACH (open, &waits->open)
        open_waits_begin(*open, pipeline_pairing(waits->pipeline));
    for (; written < waits->open.count && open_waits_are_ready(waits->open.items[written]);
         written++) {
        add_open_waits(waits, waits->open.items[written]);
        open_waits_destroy(waits->open.items[written]);
    }
    if (written) {
        waits->open.count -= written;
        memmove(waits->open.items, waits->open.items + written,
                waits->open.count * sizeof(struct open_waits *));
    }
    // A part that is read alone should have the threads that sleep through it. Small parts can
    // follow each other quickly, and these lines may fill them.
    uint64_t part = writer_part(pipeline_writer(waits->pipeline));
    if (part != waits->part && !waits->suspended && !waits->open.count &&
        clock_monotonic() - waits->part_seen >= NEVER_SUMMED_NS) {
        waits->part = part;
        waits->part_seen = clock_monotonic();
        note_open_waits(waits, true);
    }
}

void waits_finish(struct waits *waits) {
    if (!waits)
        return;
    VEC_FOREACH (open, &waits->open) {
        open_waits_begin(*open, pipeline_pairing(waits->pipeline));
        add_open_waits(waits, *open);
    }
    AUTO(vec_deinit) scheduled_threads threads = {0};
    scheduler_list(waits->probes, &threads);
    VEC_FOREACH (thread, &threads)
        for (enum wait_state state = 0; state < WAIT_STATES; state++)
            add_rest_of_sum(waits, thread->waits.pid, thread->tid, state,
                            thread->waits.unsent[state], waits->until);
}
