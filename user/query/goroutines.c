#include "query/goroutines.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "query/describe.h"

enum {
    FRAMES_SHOWN = 5,
    NAME_WIDTH = 100,
    TAG_WIDTH = 40,
};

void goroutine_groups_deinit(struct goroutine_groups *groups) {
    VEC_FOREACH (listing, &groups->listings) {
        vec_deinit(&(*listing)->groups);
        map_deinit(&(*listing)->by_hash);
    }
    vec_deinit(&groups->listings);
    map_deinit(&groups->by_pid);
    arena_deinit(&groups->arena);
}

// ---- Grouping ----

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, seed);
}

static uint64_t hash_frame(const struct stack_frame *frame, uint64_t seed) {
    return hash_text(frame->function, hash_text(frame->source, seed + frame->line));
}

static uint64_t hash_of(const struct goroutine_stack *goroutine) {
    uint64_t hash = hash_frame(&goroutine->creator, hash_text(goroutine->state, 0));
    for (size_t i = 0; i < goroutine->frame_count; i++)
        hash = hash_frame(&goroutine->frames[i], hash);
    return hash_text(goroutine->cut, hash);
}

static const char *copy_text(struct arena *arena, const char *text) {
    return text ? arena_string(arena, text) : NULL;
}

static struct stack_frame copy_frame(struct arena *arena, const struct stack_frame *frame) {
    return (struct stack_frame){.function = copy_text(arena, frame->function),
                                .source = copy_text(arena, frame->source),
                                .line = frame->line};
}

static bool is_runtime_frame(const struct stack_frame *frame) {
    return frame->function && text_starts_with(frame->function, "runtime.");
}

// Finalizers and timers' functions are the program's, although the runtime starts their goroutines.
static bool is_of_runtime(const struct goroutine_stack *goroutine) {
    bool only_runtime = is_runtime_frame(&goroutine->creator);
    for (size_t i = 0; i < goroutine->frame_count; i++)
        only_runtime &= is_runtime_frame(&goroutine->frames[i]);
    return only_runtime;
}

static struct goroutine_group *make_group(struct arena *arena,
                                          const struct goroutine_stack *goroutine) {
    struct stack_frame *frames = arena_alloc(arena, goroutine->frame_count * sizeof *frames);
    for (size_t i = 0; i < goroutine->frame_count; i++)
        frames[i] = copy_frame(arena, &goroutine->frames[i]);
    struct goroutine_group *group = ARENA_NEW(arena, struct goroutine_group);
    group->first = (struct goroutine_stack){
        .state = copy_text(arena, goroutine->state),
        .frames = frames,
        .frame_count = goroutine->frame_count,
        .cut = copy_text(arena, goroutine->cut),
        .creator = copy_frame(arena, &goroutine->creator),
    };
    group->of_runtime = is_of_runtime(goroutine);
    return group;
}

static struct goroutine_listing *listing_at(struct goroutine_groups *groups, uint64_t pid,
                                            uint64_t time) {
    struct goroutine_listing *listing = map_get(&groups->by_pid, pid);
    if (!listing) {
        listing = ARENA_NEW(&groups->arena, struct goroutine_listing);
        *listing = (struct goroutine_listing){.pid = pid, .time = time, .first_time = time};
        map_put(&groups->by_pid, pid, listing);
        VEC_PUSH(&groups->listings, listing);
    }
    if (listing->time == time)
        return listing;
    listing->time = time;
    listing->count = 0;
    VEC_FOREACH (item, &listing->groups) {
        struct goroutine_group *group = *item;
        *group = (struct goroutine_group){group->first, .first_count = group->first_count,
                                          .of_runtime = group->of_runtime, .index = group->index};
    }
    return listing;
}

static void add_tag(struct arena *arena, struct goroutine_group *group, struct slice tag) {
    for (size_t i = 0; i < GROUP_EXAMPLES; i++) {
        if (!group->tags[i])
            group->tags[i] = arena_string_n(arena, tag.data, tag.length);
        if (json_scan_same(slice_of(group->tags[i]), tag))
            return;
    }
    group->more_tags = true;
}

void goroutine_groups_add(struct goroutine_groups *groups, uint64_t pid, uint64_t time,
                          const struct goroutine_stack *goroutine) {
    struct goroutine_listing *listing = listing_at(groups, pid, time);
    uint64_t hash = hash_of(goroutine);
    struct goroutine_group *group = map_get(&listing->by_hash, hash);
    if (!group) {
        group = make_group(&groups->arena, goroutine);
        group->index = listing->groups.count;
        map_put(&listing->by_hash, hash, group);
        VEC_PUSH(&listing->groups, group);
    }
    if (group->count < GROUP_EXAMPLES)
        group->ids[group->count] = goroutine->id;
    if (goroutine->tag.length)
        add_tag(&groups->arena, group, goroutine->tag);
    listing->count++;
    group->count++;
    group->first_count += time == listing->first_time;
    group->in_calls += goroutine->call != 0;
}

// ---- Reading lines ----

static const char *text_member(struct arena *arena, struct slice object, const char *key) {
    struct slice value = json_scan_member(object, key);
    if (!value.length)
        return NULL;
    AUTO(buf_deinit) struct buf text = {0};
    json_scan_add_text(&text, value);
    return arena_string(arena, buf_text(&text));
}

static struct stack_frame read_frame(struct arena *arena, struct slice object,
                                     const char *function_key) {
    uint64_t line = 0;
    json_scan_u64(json_scan_member(object, KEY_LINE), &line);
    return (struct stack_frame){.function = text_member(arena, object, function_key),
                                .source = text_member(arena, object, KEY_SRC),
                                .line = line};
}

void goroutine_groups_add_step(struct goroutine_groups *groups, const struct walk_step *step) {
    const struct record *record = step->record;
    if (step->kind != WALK_LINE || record->kind != RECORD_STACK || !record->goroutine ||
        !step->selected)
        return;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO(vec_deinit) VEC(struct stack_frame) frames = {0};
    for (struct json_scan_items frame = json_scan_items(json_scan_member(record->line, KEY_FRAMES));
         json_scan_next(&frame);)
        VEC_PUSH(&frames, read_frame(&arena, frame.value, KEY_FN));
    struct goroutine_stack goroutine = {
        .id = record->goroutine,
        .state = text_member(&arena, record->line, KEY_STATE) ?: "unknown",
        .frames = frames.items,
        .frame_count = frames.count,
        .cut = text_member(&arena, record->line, KEY_CUT),
        .creator = read_frame(&arena, record->line, KEY_CREATED_BY),
        .call = record->parent,
        .tag = record->tag,
    };
    goroutine_groups_add(groups, record_number(record, KEY_PID), record->time, &goroutine);
}

static int compare_groups(const void *left, const void *right) {
    const struct goroutine_group *a = *(struct goroutine_group *const *)left;
    const struct goroutine_group *b = *(struct goroutine_group *const *)right;
    return COMPARE(!a->count, !b->count) ?: COMPARE(a->of_runtime, b->of_runtime)
                                         ?: COMPARE(!a->in_calls, !b->in_calls)
                                         ?: COMPARE(b->count, a->count)
                                         ?: COMPARE(a->index, b->index);
}

void goroutine_groups_finish(struct goroutine_groups *groups) {
    VEC_FOREACH (listing, &groups->listings) {
        VEC_SORT(&(*listing)->groups, compare_groups);
        while (!VEC_LAST(&(*listing)->groups)->count)
            (*listing)->groups.count--;
    }
}

// ---- Text ----

static void describe_frame(struct buf *out, const struct stack_frame *frame) {
    describe_name(out, frame->function ?: "?", NAME_WIDTH);
    if (frame->source) {
        buf_add_text(out, " (");
        describe_source(out, frame->source, frame->line);
        buf_add_char(out, ')');
    }
}

static void describe_members(struct buf *out, const struct goroutine_listing *listing,
                             const struct goroutine_group *group) {
    buf_printf(out, "  %s [", describe_count(group->count, "goroutine").text);
    describe_name(out, group->first.state, NAME_WIDTH);
    buf_add_text(out, "]: ");
    for (size_t i = 0; i < MIN(group->count, GROUP_EXAMPLES); i++)
        buf_printf(out, "%s%" PRIu64, i ? ", " : "", group->ids[i]);
    buf_add_text(out, group->count > GROUP_EXAMPLES ? ", …" : "");
    if (listing->time != listing->first_time && group->count > group->first_count)
        buf_printf(out, "; up by %s in %s", format_count(group->count - group->first_count).text,
                   format_duration(listing->time - listing->first_time).text);
    for (size_t i = 0; i < GROUP_EXAMPLES && group->tags[i]; i++) {
        buf_add_text(out, i ? ", " : "; tag ");
        describe_value(out, slice_of(group->tags[i]), TAG_WIDTH);
    }
    buf_add_text(out, group->more_tags ? ", …\n" : "\n");
}

// Returns whether any was left out. The state already says what the runtime's innermost frames do.
static bool describe_frames(struct buf *out, const struct goroutine_stack *stack, bool whole) {
    size_t first = 0, end = stack->frame_count;
    while (!whole && first + 1 < end && is_runtime_frame(&stack->frames[first]))
        first++;
    while (!whole && first + 1 < end && is_runtime_frame(&stack->frames[end - 1]))
        end--;
    // A long stack loses its middle, since its start tells what the goroutine is for.
    size_t skipped =
        whole || end - first <= 2 * FRAMES_SHOWN ? 0 : end - first - 2 * FRAMES_SHOWN + 1;
    for (size_t i = first; i < end; i++) {
        if (skipped && i == first + FRAMES_SHOWN) {
            buf_printf(out, "      … %zu more\n", skipped);
            i += skipped;
        }
        buf_add_text(out, "      ");
        describe_frame(out, &stack->frames[i]);
        buf_add_char(out, '\n');
    }
    if (stack->cut) {
        buf_add_text(out, stack->frame_count ? "      … cut: " : "      no stack: ");
        describe_name(out, stack->cut, NAME_WIDTH);
        buf_add_char(out, '\n');
    }
    if (stack->creator.function) {
        buf_add_text(out, "      created by ");
        describe_frame(out, &stack->creator);
        buf_add_char(out, '\n');
    }
    return skipped;
}

bool goroutine_listing_describe(struct buf *out, const struct goroutine_listing *listing,
                                size_t most_groups) {
    bool whole = most_groups == SIZE_MAX, left_out = false;
    uint64_t others = 0, of_runtime = 0;
    for (size_t i = 0; i < listing->groups.count; i++) {
        const struct goroutine_group *group = listing->groups.items[i];
        if (group->of_runtime && !whole) {
            of_runtime += group->count;
        } else if (i >= most_groups) {
            others += group->count;
        } else {
            describe_members(out, listing, group);
            left_out |= describe_frames(out, &group->first, whole);
        }
    }
    if (others)
        buf_printf(out, "  … and %s more in other places\n", format_count(others).text);
    if (of_runtime)
        buf_printf(out, "  … and %s of the runtime's own\n", format_count(of_runtime).text);
    return left_out || others;
}
