#include "query/profile/profile.h"

#include "base/order.h"
#include "base/text.h"
#include "query/profile/stack_table.h"

enum {
    // Past this many entries a new kind of wait is not told apart by its waker, and past twice as
    // many not by its thread either.
    MOST_WAITS = 100 * 1000
};

void profile_deinit(struct profile *profile) {
    vec_deinit(&profile->entries);
    vec_deinit(&profile->threads);
    map_deinit(&profile->running);
    map_deinit(&profile->by_thread);
    text_map_deinit(&profile->waits);
    arena_deinit(&profile->arena);
    *profile = (struct profile){0};
}

static struct profile_entry *add_entry(struct profile *profile, struct profile_entry entry) {
    VEC_PUSH(&profile->entries, arena_copy(&profile->arena, &entry, sizeof entry));
    return VEC_LAST(&profile->entries);
}

static bool is_cut(const struct traced_stack *stack) {
    while (stack && stack->caller)
        stack = stack->caller;
    return !stack || text_equal(stack->frame->function->name, FRAME_CUT);
}

static struct profile_entry *running_entry(struct profile *profile,
                                           const struct traced_stack *stack) {
    uint64_t key = stack ? stack->index + 1 : 0;
    struct profile_entry *entry = map_get(&profile->running, key);
    if (!entry) {
        entry = add_entry(profile, (struct profile_entry){ACTIVITY_RUNNING, .stack = stack,
                                                          .cut = is_cut(stack)});
        map_put(&profile->running, key, entry);
    }
    return entry;
}

static struct profile_entry *wait_entry(struct profile *profile, const struct sample *sample,
                                        const struct traced_thread *thread,
                                        const struct traced_thread *waker) {
    const uintptr_t key[] = {sample->activity, (uintptr_t)sample->stack, (uintptr_t)sample->syscall,
                             (uintptr_t)thread, (uintptr_t)waker};
    struct profile_entry *entry = text_map_get(&profile->waits, key, sizeof key);
    size_t count = profile->waits.by_hash.count;
    if (entry)
        return entry;
    if (waker && count >= MOST_WAITS)
        return wait_entry(profile, sample, thread, NULL);
    if (thread && count >= 2 * MOST_WAITS)
        return wait_entry(profile, sample, NULL, NULL);
    entry = add_entry(profile, (struct profile_entry){sample->activity, sample->stack,
                                                      .syscall = sample->syscall, thread, waker});
    text_map_put(&profile->waits, key, sizeof key, entry);
    return entry;
}

static struct thread_time *time_of_thread(struct profile *profile,
                                          const struct traced_thread *thread) {
    struct thread_time *time = map_get(&profile->by_thread, thread->index);
    if (!time) {
        time = ARENA_NEW(&profile->arena, struct thread_time);
        time->thread = thread;
        map_put(&profile->by_thread, thread->index, time);
        VEC_PUSH(&profile->threads, time);
    }
    return time;
}

void profile_add_sample(struct profile *profile, const struct walk_step *step) {
    const struct sample *sample = step->sample;
    bool running = sample->activity == ACTIVITY_RUNNING;
    struct profile_entry *entry = running
                                      ? running_entry(profile, sample->stack)
                                      : wait_entry(profile, sample, step->thread, sample->waker);
    entry->time += sample->duration;
    entry->count += sample->count;
    if (sample->count == 1)
        entry->longest = MAX(entry->longest, sample->duration);
    if (sample->open)
        entry->open += sample->duration;
    profile->time[sample->activity] += sample->duration;
    profile->samples += running;
    profile->cut_samples += entry->cut;

    struct thread_time *thread = time_of_thread(profile, step->thread);
    thread->time[sample->activity] += sample->duration;
    if (sample->tag.length)
        thread->tagged += sample->duration;
}

struct error *profile_begin(struct walk *walk) {
    return walk_judges_calls(walk) ? walk_allow_rewind(walk) : NULL;
}

void profile_add(struct profile *profile, const struct walk_step *step) {
    if (!step->sample || !step->selected)
        return;
    if (step->follows_call)
        profile->undecided = true;
    else
        profile_add_sample(profile, step);
}

struct error *profile_finish(struct profile *profile, struct walk *walk) {
    return profile->undecided ? profile_read_again(profile, walk) : NULL;
}

struct error *profile_read_again(struct profile *profile, struct walk *walk) {
    profile_deinit(profile);
    TRY(walk_rewind(walk));
    for (const struct walk_step *step; (step = walk_next(walk));)
        profile_add(profile, step);
    return walk_take_error(walk);
}
