#include "query/paths.h"

// Recursion can make as many paths as calls, and each is written out in full.
enum {
    MAX_DEPTH = 1000,
    MAX_PATHS = 500 * 1000,
};

void paths_deinit(struct paths *paths) {
    vec_deinit(&paths->all);
    map_deinit(&paths->by_step);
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

struct error *paths_collect(struct paths *paths, struct walk *walk) {
    for (const struct walk_step *step; (step = walk_next(walk));)
        paths_add(paths, step);
    paths_finish(paths);
    return walk_take_error(walk);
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
