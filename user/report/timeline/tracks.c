#include "report/timeline/tracks.h"

#include <inttypes.h>

#include "base/units.h"

enum {
    // A server starts a goroutine or a future for each request, and no viewer takes a million
    // tracks.
    ROUTINES_WITH_OWN_TRACK = 200,
    IDLE_TRACKS_TRIED = 8,
};

// A call that seems to begin this long before the last one on its stack ended was timed by a coarse
// clock. More is a real overlap.
#define CLOCK_COARSENESS MILLISECOND

struct open_call {
    struct traced_call *call;
    uint64_t start;
};

// The goroutines, or the futures, of one process.
struct routines {
    struct map own;
    struct track_group *shared;
};

void tracks_deinit(struct tracks *tracks) {
    VEC_FOREACH (track, &tracks->all) {
        vec_deinit(&(*track)->open);
        free(*track);
    }
    VEC_FOREACH (group, &tracks->groups) {
        vec_deinit(&(*group)->idle);
        free(*group);
    }
    MAP_FOREACH (slot, &tracks->routines_by_process) {
        map_deinit(&((struct routines *)slot->value)->own);
        free(slot->value);
    }
    vec_deinit(&tracks->all);
    vec_deinit(&tracks->groups);
    map_deinit(&tracks->by_thread);
    map_deinit(&tracks->routines_by_process);
}

static struct track *add_track(struct tracks *tracks, struct track_group *group) {
    struct track *track = NEW(struct track);
    *track = (struct track){.index = tracks->all.count, .group = group, .place = group->count++};
    VEC_PUSH(&tracks->all, track);
    return track;
}

static struct track_group *add_group(struct tracks *tracks, struct track_group identity) {
    struct track_group *group = mem_copy(&identity, sizeof identity);
    group->first = add_track(tracks, group);
    VEC_PUSH(&tracks->groups, group);
    return group;
}

static struct track_group *routine_group(struct tracks *tracks, struct track_group identity) {
    uint64_t key = 2 * identity.process->index + identity.of_futures;
    struct routines *routines = map_get(&tracks->routines_by_process, key);
    if (!routines) {
        routines = NEW(struct routines);
        map_put(&tracks->routines_by_process, key, routines);
    }
    struct track_group *group = map_get(&routines->own, identity.number);
    if (group)
        return group;
    if (routines->own.count < ROUTINES_WITH_OWN_TRACK) {
        group = add_group(tracks, identity);
        map_put(&routines->own, identity.number, group);
        return group;
    }
    identity.number = 0;
    if (!routines->shared)
        routines->shared = add_group(tracks, identity);
    return routines->shared;
}

static struct track_group *group_of(struct tracks *tracks, const struct traced_thread *thread,
                                    uint64_t goroutine) {
    if (goroutine)
        return routine_group(tracks, (struct track_group){thread->process, .number = goroutine});
    struct track_group *group = map_get(&tracks->by_thread, thread->index);
    if (!group) {
        group = add_group(tracks, (struct track_group){thread->process, .thread = thread});
        map_put(&tracks->by_thread, thread->index, group);
    }
    return group;
}

// Finds or adds a track, other than the group's first, that is empty from `start` on.
static struct track *take_idle_track(struct tracks *tracks, struct track_group *group,
                                     uint64_t start) {
    for (size_t tried = 0; tried < group->idle.count && tried < IDLE_TRACKS_TRIED; tried++) {
        size_t at = group->idle.count - 1 - tried;
        struct track *track = group->idle.items[at];
        if (track->last_time < start) {
            VEC_SWAP_REMOVE(&group->idle, at);
            return track;
        }
    }
    return add_track(tracks, group);
}

static struct track *choose_track(struct tracks *tracks, const struct traced_call *call) {
    struct track *track = call->parent ? call->parent->user : NULL;
    if (track && VEC_LAST(&track->open).call == call->parent &&
        track->last_time < call->start + CLOCK_COARSENESS)
        return track;
    struct track_group *group =
        call->task
            ? routine_group(tracks, (struct track_group){call->thread->process,
                                                         .number = call->task, .of_futures = true})
            : group_of(tracks, call->thread, call->goroutine);
    uint64_t slack = group->thread || group->number ? CLOCK_COARSENESS : 0;
    if (!group->first->open.count && group->first->last_time < call->start + slack)
        return group->first;
    return take_idle_track(tracks, group, call->start);
}

static uint64_t advance(struct track *track, uint64_t time) {
    track->last_time = time > track->last_time ? time : track->last_time + 1;
    return track->last_time;
}

void tracks_enter(struct tracks *tracks, struct traced_call *call) {
    struct track *track = choose_track(tracks, call);
    VEC_PUSH(&track->open, (struct open_call){call, advance(track, call->start)});
    call->user = track;
}

// Moves the open calls from `level` up, which outlive their caller, to another track.
static void move_survivors(struct tracks *tracks, struct track *from, size_t level) {
    struct track *to = take_idle_track(tracks, from->group, from->open.items[level].start);
    for (size_t i = level; i < from->open.count; i++) {
        VEC_PUSH(&to->open, from->open.items[i]);
        from->open.items[i].call->user = to;
    }
    to->last_time = from->last_time;
}

struct placement tracks_exit(struct tracks *tracks, struct traced_call *call) {
    struct track *track = TAKE(call->user);
    size_t level = track->open.count - 1;
    while (track->open.items[level].call != call)
        level--;
    if (level + 1 < track->open.count)
        move_survivors(tracks, track, level + 1);
    uint64_t start = track->open.items[level].start;
    track->open.count = level;
    if (!level && track->place)
        VEC_PUSH(&track->group->idle, track);
    return (struct placement){track, level, start, advance(track, start + call->duration) - start};
}

struct placement tracks_place_line(struct tracks *tracks, const struct walk_step *step) {
    struct track *track = step->call ? step->call->user : NULL;
    if (track)
        return (struct placement){track, track->open.count, .start = step->record->time};
    track = group_of(tracks, step->thread, step->record->goroutine)->first;
    return (struct placement){track, .start = step->record->time};
}

void track_add_name(struct buf *out, const struct track *track) {
    const struct traced_thread *thread = track->group->thread;
    const char *kind = track->group->of_futures ? "future" : "goroutine";
    if (track->group->number)
        buf_printf(out, "%s %" PRIu64, kind, track->group->number);
    else if (!thread)
        buf_printf(out, "other %ss", kind);
    else if (thread->name || thread->process->name)
        buf_add_text(out, thread->name ?: thread->process->name);
    else
        buf_add_text(out, "thread");
    if (track->place)
        buf_printf(out, " (stack %zu)", track->place + 1);
}
