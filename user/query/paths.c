#include "query/paths.h"

#include "query/profile/waiting.h"

// Recursion can make as many paths as calls, and each is written out in full.
enum {
    MAX_DEPTH = 1000,
    MAX_PATHS = 500 * 1000,
};

void paths_deinit(struct paths *paths) {
    vec_deinit(&paths->all);
    map_deinit(&paths->by_step);
    text_map_deinit(&paths->wait_frames);
    arena_deinit(&paths->arena);
}

static uint64_t step_key(const struct path *parent, const struct traced_function *function) {
    return (uint64_t)parent->index << 32 | (function ? function->index + 1 : 0);
}

static struct path *extend(struct paths *paths, struct path *parent,
                           const struct traced_function *function) {
    if (parent->depth && !parent->function)
        return parent;
    struct path *path = map_get(&paths->by_step, step_key(parent, function));
    if (!path && (parent->depth >= MAX_DEPTH || paths->all.count >= MAX_PATHS)) {
        function = NULL;
        path = map_get(&paths->by_step, step_key(parent, function));
    }
    if (path)
        return path;
    path = ARENA_NEW(&paths->arena, struct path);
    *path =
        (struct path){function, parent, .index = paths->all.count + 1, .depth = parent->depth + 1};
    VEC_PUSH(&paths->all, path);
    map_put(&paths->by_step, step_key(parent, function), path);
    return path;
}

uint64_t known_self_time(const struct traced_call *call) {
    return call->has_duration || call->outcome == OUTCOME_IN_FLIGHT ? call->self : 0;
}

void paths_add(struct paths *paths, const struct walk_step *step) {
    struct traced_call *call = step->call;
    if (step->kind == WALK_ENTRY) {
        call->user =
            extend(paths, call->parent ? call->parent->user : &paths->root, call->function);
    } else if (step->kind == WALK_EXIT && step->selected) {
        struct path *path = call->user;
        path->calls++;
        path->self += known_self_time(call);
    }
}

// A frame's function has an index from 0 up, and these have one from the top down.
static const struct traced_function *made_up_function(struct paths *paths, struct buf *name) {
    struct traced_function *function = text_map_get(&paths->wait_frames, name->data, name->length);
    if (!function) {
        function = ARENA_NEW(&paths->arena, struct traced_function);
        function->index = INT32_MAX - paths->wait_frames.by_hash.count;
        function->name = function->label =
            text_map_put(&paths->wait_frames, name->data, name->length, function);
    }
    return function;
}

static struct path *extend_by_stack(struct paths *paths, struct path *path,
                                    const struct traced_stack *stack) {
    // The stack table limits the depth.
    return stack
               ? extend(paths, extend_by_stack(paths, path, stack->caller), stack->frame->function)
               : path;
}

void paths_add_profile(struct paths *paths, const struct profile *profile,
                       enum time_source source) {
    AUTO(buf_deinit) struct buf name = {0};
    VEC_FOREACH (each, &profile->entries) {
        const struct profile_entry *entry = *each;
        if (!entry_counts_in(entry, source))
            continue;
        struct path *path = extend_by_stack(paths, &paths->root, entry_frames(entry));
        name.length = 0;
        if (entry_describe_leaf(&name, entry))
            path = extend(paths, path, made_up_function(paths, &name));
        path->self += entry->time;
    }
}

static int by_label_descending(const void *a, const void *b) {
    return strcmp(path_label(*(struct path *const *)b), path_label(*(struct path *const *)a));
}

void paths_finish(struct paths *paths) {
    // A path was made after its parent.
    for (size_t i = paths->all.count; i--;) {
        struct path *path = paths->all.items[i];
        path->total += path->self;
        path->parent->total += path->total;
    }
    VEC_SORT(&paths->all, by_label_descending);
    VEC_FOREACH (path, &paths->all) {
        (*path)->sibling = (*path)->parent->child;
        (*path)->parent->child = *path;
    }
}

static const struct path *first_of_at_least(const struct path *sibling, uint64_t least) {
    while (sibling && sibling->total < least)
        sibling = sibling->sibling;
    return sibling;
}

const struct path *path_next(const struct path *path, uint64_t least) {
    const struct path *next = first_of_at_least(path->child, least);
    for (; !next && path; path = path->parent)
        next = first_of_at_least(path->sibling, least);
    return next;
}

const char *path_label(const struct path *path) {
    return path->function ? path->function->label : path->depth ? "[further calls]" : "all";
}
