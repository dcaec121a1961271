#include "query/profile/hotspots.h"

#include "base/order.h"
#include "base/text.h"
#include "query/describe.h"
#include "query/profile/frames.h"

enum {
    NAME_WIDTH = 60,
    CALLER_WIDTH = 40,
    MOST_CALLERS = 4,
};

void hotspots_deinit(struct hotspots *hotspots) {
    VEC_FOREACH (hotspot, &hotspots->all)
        vec_deinit(&(*hotspot)->entries);
    vec_deinit(&hotspots->all);
    map_deinit(&hotspots->by_key);
    arena_deinit(&hotspots->arena);
}

static uint64_t key_of(const struct traced_function *function, const struct traced_function *from) {
    return (uint64_t)(from ? from->index + 1 : 0) << 32 | (function ? function->index + 1 : 0);
}

static const struct traced_stack *first_named(const struct traced_stack *stack) {
    while (stack && function_is_placeholder(stack->frame->function))
        stack = stack->caller;
    return stack;
}

static void add_self(struct hotspots *hotspots, const struct profile_entry *entry) {
    const struct traced_stack *stack = entry->stack;
    const struct traced_function *function = stack ? stack->frame->function : NULL, *from = NULL;
    if (stack && function_is_placeholder(function) && !text_equal(function->name, FRAME_TRACER))
        from = first_named(stack) ? first_named(stack)->frame->function : NULL;
    struct hotspot *hotspot = map_get(&hotspots->by_key, key_of(function, from));
    if (!hotspot) {
        hotspot = ARENA_NEW(&hotspots->arena, struct hotspot);
        *hotspot = (struct hotspot){function, .entered_from = from};
        map_put(&hotspots->by_key, key_of(function, from), hotspot);
        VEC_PUSH(&hotspots->all, hotspot);
    }
    hotspot->self += entry->time;
    hotspot->samples += entry->count;
    VEC_PUSH(&hotspot->entries, entry);
}

// A recursive function is counted once.
static void add_totals(struct hotspots *hotspots, const struct profile_entry *entry, size_t mark) {
    for (const struct traced_stack *stack = entry->stack; stack; stack = stack->caller) {
        struct hotspot *hotspot = map_get(&hotspots->by_key, key_of(stack->frame->function, NULL));
        // A bare "[kernel]" has only the time that no named caller accounts for.
        if (hotspot && hotspot->counted != mark && !function_is_placeholder(hotspot->function)) {
            hotspot->counted = mark;
            hotspot->total += entry->time;
        }
    }
}

static const char *name_of(const struct traced_function *function) {
    return function ? function->name : "";
}

static int by_self_time(const void *left, const void *right) {
    const struct hotspot *a = *(struct hotspot *const *)left, *b = *(struct hotspot *const *)right;
    return COMPARE(b->self, a->self)
               ?: strcmp(name_of(a->function), name_of(b->function))
               ?: strcmp(name_of(a->entered_from), name_of(b->entered_from));
}

void hotspots_find(struct hotspots *hotspots, const struct profile *profile) {
    VEC_FOREACH (entry, &profile->entries)
        if ((*entry)->activity == ACTIVITY_RUNNING && (*entry)->time)
            add_self(hotspots, *entry);
    for (size_t i = 0; i < profile->entries.count; i++)
        if (profile->entries.items[i]->activity == ACTIVITY_RUNNING)
            add_totals(hotspots, profile->entries.items[i], i + 1);
    VEC_FOREACH (hotspot, &hotspots->all)
        (*hotspot)->total = MAX((*hotspot)->total, (*hotspot)->self);
    VEC_SORT(&hotspots->all, by_self_time);
}

void hotspot_describe_name(struct buf *out, const struct hotspot *hotspot, size_t width) {
    describe_function_name(out, hotspot->function ? hotspot->function->label : "[no stack]", width);
    if (hotspot->entered_from) {
        buf_add_text(out, " under ");
        describe_function_name(out, hotspot->entered_from->label, width);
    }
}

// One of a hotspot's stacks, followed outwards.
struct trail {
    const struct traced_stack *stack;
    uint64_t time;
};

typedef VEC(struct trail) trail_list;

// The frame at which most of the trails' time is, and that time. Without `by_line`, the frames of
// one function are taken together.
static const struct traced_frame *find_busiest(const trail_list *trails, bool by_line,
                                               uint64_t *most) {
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO(map_deinit) struct map sums = {0};
    const struct traced_frame *busiest = NULL;
    *most = 0;
    VEC_FOREACH (trail, trails) {
        const struct traced_frame *frame = trail->stack->frame;
        uint64_t key = by_line ? frame->index : frame->function->index, *sum = map_get(&sums, key);
        if (!sum)
            map_put(&sums, key, sum = ARENA_NEW(&arena, uint64_t));
        *sum += trail->time;
        if (*sum > *most) {
            *most = *sum;
            busiest = frame;
        }
    }
    return busiest;
}

// Keeps the trails that are at this function, and moves them on to its next named caller.
static void follow(trail_list *trails, const struct traced_function *function) {
    size_t kept = 0;
    VEC_FOREACH (trail, trails) {
        const struct traced_stack *stack = trail->stack;
        while (stack && stack->frame->function == function)
            stack = first_named(stack->caller);
        if (stack && stack != trail->stack)
            trails->items[kept++] = (struct trail){stack, trail->time};
    }
    trails->count = kept;
}

// Such as the thread's first frames, which every stack has.
static bool only_runtime_is_left(const trail_list *trails) {
    VEC_FOREACH (trail, trails)
        if (stack_suspect(trail->stack))
            return false;
    return true;
}

void hotspot_describe(struct buf *out, const struct hotspot *hotspot, size_t width) {
    AUTO(vec_deinit) trail_list trails = {0};
    VEC_FOREACH (entry, &hotspot->entries)
        if ((*entry)->stack)
            VEC_PUSH(&trails, (struct trail){(*entry)->stack, (*entry)->time});
    size_t start = out->length;
    uint64_t time;
    const struct traced_frame *frame = find_busiest(&trails, true, &time);
    if (frame && !hotspot->entered_from)
        describe_frame(out, frame, NAME_WIDTH);
    else
        hotspot_describe_name(out, hotspot, NAME_WIDTH);
    follow(&trails, hotspot->function);
    if (hotspot->entered_from)
        follow(&trails, hotspot->entered_from);
    for (int shown = 0; shown < MOST_CALLERS && !only_runtime_is_left(&trails); shown++) {
        frame = find_busiest(&trails, false, &time);
        size_t before = out->length;
        if (time <= hotspot->self / 2)
            return;
        buf_add_text(out, " < ");
        describe_function_name(out, frame->function->label, CALLER_WIDTH);
        if (describe_width(out, start) > width) {
            out->length = before;
            return;
        }
        follow(&trails, frame->function);
    }
}

const struct traced_stack *hotspot_heaviest_stack(const struct hotspot *hotspot) {
    const struct profile_entry *heaviest = hotspot->entries.items[0];
    VEC_FOREACH (entry, &hotspot->entries)
        if ((*entry)->time > heaviest->time)
            heaviest = *entry;
    return heaviest->stack;
}
