#include "query/profile/waiting.h"

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/profile/frames.h"

enum {
    IDLE_PERCENT = 2,
    NAME_WIDTH = 40,
};

struct grouping {
    struct waiting *waiting;
    struct waiting_options options;
    struct map idle_threads;        // by the thread's index
    struct text_map causes, shares; // by their text; and by their cause, role and thread
    struct buf text;
};

static void grouping_deinit(struct grouping *grouping) {
    map_deinit(&grouping->idle_threads);
    text_map_deinit(&grouping->causes);
    text_map_deinit(&grouping->shares);
    buf_deinit(&grouping->text);
}

void waiting_deinit(struct waiting *waiting) {
    vec_deinit(&waiting->causes);
    vec_deinit(&waiting->idle);
    arena_deinit(&waiting->arena);
}

static bool is_for_lock(enum activity activity, const char *syscall,
                        const struct traced_stack *stack) {
    return activity == ACTIVITY_SLEEP &&
           ((syscall && text_equal(syscall, "flock")) || stack_takes_lock(stack));
}

void wait_describe_kind(struct buf *out, enum activity activity, const char *syscall,
                        const struct traced_stack *stack) {
    if (activity == ACTIVITY_QUEUED) {
        buf_add_text(out, "for a CPU");
        return;
    }
    const char *what = activity == ACTIVITY_DISK               ? "for the disk"
                       : is_for_lock(activity, syscall, stack) ? "for a lock"
                                                               : NULL;
    if (!syscall) {
        buf_add_text(out, what ?: "in the kernel");
        return;
    }
    buf_printf(out, "%s%sin ", what ?: "", what ? ", " : "");
    describe_name(out, syscall, NAME_WIDTH);
}

void wait_describe(struct buf *out, enum activity activity, const char *syscall,
                   const struct traced_stack *stack, bool with_source) {
    wait_describe_kind(out, activity, syscall, stack);
    // A thread is made to wait for a CPU wherever it happens to be.
    if (activity != ACTIVITY_QUEUED && stack_in_program(stack)) {
        buf_add_text(out, ": ");
        size_t start = out->length;
        stack_describe_place(out, stack, with_source);
        // The C library's function for a system call usually has its name.
        AUTO_FREE char *wrapper = str_format("%s < ", syscall ?: "");
        if (text_starts_with(buf_text(out) + start, wrapper)) {
            out->length -= strlen(wrapper);
            memmove(out->data + start, out->data + start + strlen(wrapper), out->length - start);
        }
    }
}

static void find_idle_threads(struct grouping *grouping, const struct profile *profile) {
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO(map_deinit) struct map working = {0}; // nanoseconds, by the thread's index
    VEC_FOREACH (each, &profile->threads) {
        const struct thread_time *thread = *each;
        uint64_t time =
            thread->time[ACTIVITY_RUNNING] + thread->time[ACTIVITY_DISK] + thread->tagged;
        map_put(&working, thread->thread->index, arena_copy(&arena, &time, sizeof time));
    }
    VEC_FOREACH (each, &profile->entries) {
        const struct profile_entry *entry = *each;
        if (entry->thread && is_for_lock(entry->activity, entry->syscall, entry->stack))
            *(uint64_t *)map_get(&working, entry->thread->index) += entry->time;
    }
    VEC_FOREACH (each, &profile->threads) {
        const struct thread_time *thread = *each;
        uint64_t whole = thread->time[ACTIVITY_RUNNING] + time_waiting(thread->time);
        const uint64_t *time = map_get(&working, thread->thread->index);
        if (thread->time[ACTIVITY_SLEEP] > whole / 2 && percent_of(*time, whole) < IDLE_PERCENT &&
            !thread->tagged)
            map_put(&grouping->idle_threads, thread->thread->index, *each);
    }
    if (grouping->idle_threads.count == profile->threads.count)
        map_deinit(&grouping->idle_threads);
    grouping->waiting->idle_threads = grouping->idle_threads.count;
}

static struct wait_cause *cause_of(struct grouping *grouping, const struct profile_entry *entry,
                                   bool idle) {
    struct waiting *waiting = grouping->waiting;
    struct buf *text = &grouping->text;
    text->length = 0;
    buf_add_char(text, idle ? 'i' : 'w');
    wait_describe(text, entry->activity, entry->syscall, entry->stack,
                  grouping->options.with_source);
    struct wait_cause *cause = text_map_get(&grouping->causes, text->data, text->length);
    if (!cause) {
        cause = ARENA_NEW(&waiting->arena, struct wait_cause);
        cause->text = arena_string(&waiting->arena, buf_text(text) + 1);
        cause->heaviest = entry;
        text_map_put(&grouping->causes, text->data, text->length, cause);
        VEC_PUSH(idle ? &waiting->idle : &waiting->causes, cause);
    }
    return cause;
}

// Adds to the time that a thread has in the cause, and returns the sum. `count` is of the threads
// in that role, which it also stands for.
static uint64_t add_share(struct grouping *grouping, size_t *count,
                          const struct traced_thread *thread, uint64_t time) {
    const uintptr_t key[] = {(uintptr_t)count, (uintptr_t)thread};
    uint64_t *share = text_map_get(&grouping->shares, key, sizeof key);
    if (!share) {
        share = ARENA_NEW(&grouping->waiting->arena, uint64_t);
        text_map_put(&grouping->shares, key, sizeof key, share);
        ++*count;
    }
    return *share += time;
}

static void add_threads(struct grouping *grouping, struct wait_cause *cause,
                        const struct profile_entry *entry) {
    uint64_t time =
        entry->thread ? add_share(grouping, &cause->thread_count, entry->thread, entry->time) : 0;
    if (time > cause->thread_time) {
        cause->thread_time = time;
        cause->thread = entry->thread;
    }
    time = entry->waker ? add_share(grouping, &cause->waker_count, entry->waker, entry->time) : 0;
    if (time > cause->waker_time) {
        cause->waker_time = time;
        cause->waker = entry->waker;
    }
}

static void add_entry(struct grouping *grouping, const struct profile_entry *entry) {
    bool idle = entry->thread && map_get(&grouping->idle_threads, entry->thread->index);
    struct wait_cause *cause = cause_of(grouping, entry, idle);
    if (entry->time > cause->heaviest->time)
        cause->heaviest = entry;
    cause->time += entry->time;
    cause->count += entry->count;
    cause->open += entry->open;
    cause->longest = MAX(cause->longest, entry->longest);
    add_threads(grouping, cause, entry);
    grouping->waiting->time += idle ? 0 : entry->time;
}

static int by_time(const void *left, const void *right) {
    const struct wait_cause *a = *(struct wait_cause *const *)left;
    const struct wait_cause *b = *(struct wait_cause *const *)right;
    return COMPARE(b->time, a->time) ?: strcmp(a->text, b->text);
}

void waiting_find(struct waiting *waiting, const struct profile *profile,
                  struct waiting_options options) {
    AUTO(grouping_deinit) struct grouping grouping = {.waiting = waiting, .options = options};
    if (options.set_idle_apart)
        find_idle_threads(&grouping, profile);
    VEC_FOREACH (entry, &profile->entries)
        if ((*entry)->activity != ACTIVITY_RUNNING && (*entry)->time)
            add_entry(&grouping, *entry);
    VEC_SORT(&waiting->causes, by_time);
    VEC_SORT(&waiting->idle, by_time);
}

void cause_describe_threads(struct buf *out, const struct wait_cause *cause) {
    if (!cause->thread) {
        buf_add_text(out, "many threads");
        return;
    }
    describe_thread(out, cause->thread);
    if (cause->thread_count > 1)
        buf_printf(out, " and %s more", format_count(cause->thread_count - 1).text);
}

void cause_describe_details(struct buf *out, const struct wait_cause *cause) {
    buf_printf(out, "%s of ", describe_count(cause->count, "wait").text);
    cause_describe_threads(out, cause);
    if (cause->count > 1 && cause->longest)
        buf_printf(out, ", the longest %s", format_duration(cause->longest).text);
    if (cause->open == cause->time)
        buf_add_text(out, "; still waiting");
    cause_describe_waker(out, cause);
}

void cause_describe_waker(struct buf *out, const struct wait_cause *cause) {
    if (!cause->waker)
        return;
    buf_add_text(out, "; ");
    if (cause->waker_time < cause->time)
        buf_printf(out, "%.0f%% ", percent_of(cause->waker_time, cause->time));
    buf_add_text(out, "woken by ");
    describe_thread(out, cause->waker);
}

const struct traced_stack *entry_frames(const struct profile_entry *entry) {
    return entry->activity == ACTIVITY_RUNNING ? entry->stack : stack_in_program(entry->stack);
}

bool entry_describe_leaf(struct buf *out, const struct profile_entry *entry) {
    if (entry->activity == ACTIVITY_RUNNING) {
        buf_add_text(out, entry->stack ? "" : "[no stack]");
        return !entry->stack;
    }
    buf_add_text(out, "[waiting ");
    wait_describe_kind(out, entry->activity, entry->syscall, entry->stack);
    buf_add_char(out, ']');
    return true;
}
