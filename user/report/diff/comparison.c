#include "report/diff/comparison.h"

#include <xxhash.h>

#include "base/order.h"
#include "report/diff/align.h"
#include "report/diff/counterparts.h"

// The calls directly beneath a call, or at the top of a lane, less those that moved.
struct siblings {
    VEC(uint32_t) nodes;
    const struct lane *lane;   // NULL if this run has no such lane
    const struct node *parent; // or NULL
    bool some_moved;
    struct map trees; // their BY_TREE keys; filled on first use
};

// Two lists of siblings that are being compared.
struct lists {
    struct comparison *comparison;
    struct pairs *pending; // matched calls that are still to be compared
    struct siblings of[2];
};

// A part of each list, between calls that are matched.
struct stretch {
    size_t start[2], end[2];
};

void comparison_deinit(struct comparison *comparison) {
    for (int i = 0; i < 2; i++) {
        struct side *side = &comparison->sides[i];
        forest_deinit(&side->forest);
        map_deinit(&side->ids);
        free(side->keys);
        free(side->moved);
    }
    vec_deinit(&comparison->differences);
}

static void pairs_deinit(struct pairs *pairs) {
    vec_deinit(&pairs->all);
}

static void lists_deinit(struct lists *lists) {
    for (int i = 0; i < 2; i++) {
        vec_deinit(&lists->of[i].nodes);
        map_deinit(&lists->of[i].trees);
    }
}

// Only some of a muted function's calls are in the record, and how many is a matter of timing.
static void hide_muted(struct side sides[2]) {
    AUTO(text_map_deinit) struct text_map names = {0};
    for (int i = 0; i < 2; i++)
        VEC_FOREACH (muted, &sides[i].facts->muted)
            text_map_put(&names, muted->function->name, strlen(muted->function->name), &names);
    for (int i = 0; i < 2 && names.by_hash.count; i++) {
        for (uint32_t number = 1; number < sides[i].forest.nodes.count; number++) {
            struct node *node = forest_node(&sides[i].forest, number);
            const char *name = node->function->name;
            node->shown &= node->is_mark || !text_map_get(&names, name, strlen(name));
        }
    }
}

static uint64_t hash_text(const struct side *side, const struct node *node, enum node_text which,
                          uint64_t seed) {
    struct slice text = forest_text(&side->forest, node, which);
    return XXH3_64bits_withSeed(text.data, text.length, seed);
}

static void prepare(struct side *side) {
    const struct forest *forest = &side->forest;
    forest_link(&side->forest);
    side->keys = mem_zeroed(forest->nodes.count, sizeof *side->keys);
    side->moved = mem_zeroed(forest->nodes.count, sizeof *side->moved);
    for (uint32_t number = forest->nodes.count - 1; number; number--) {
        const struct node *node = forest_node(forest, number);
        const char *name = node->function->name;
        uint64_t *keys = side->keys[number].by;
        keys[BY_NAME] = XXH3_64bits_withSeed(name, strlen(name), node->is_mark);
        keys[BY_CALL] =
            hash_text(side, node, NODE_KWARGS, hash_text(side, node, NODE_ARGS, keys[BY_NAME]));
        keys[BY_TREE] = hash_text(side, node, NODE_VALUE, keys[BY_CALL] + node->outcome);
        for (uint32_t child = node->first_child; child; child = forest_node(forest, child)->next)
            keys[BY_TREE] = keys_combine(keys[BY_TREE], side->keys[child].by[BY_TREE]);
    }
    VEC_FOREACH (process, &side->facts->processes)
        map_put(&side->ids, (*process)->pid, side);
    VEC_FOREACH (thread, &side->facts->threads)
        map_put(&side->ids, (*thread)->tid, side);
    map_remove(&side->ids, 0);
}

static const struct node *node_in(const struct lists *lists, int side, size_t place) {
    return forest_node(&lists->comparison->sides[side].forest, lists->of[side].nodes.items[place]);
}

static uint64_t key_in(const struct lists *lists, int side, size_t place, enum node_key key) {
    return lists->comparison->sides[side].keys[lists->of[side].nodes.items[place]].by[key];
}

// Whether this run's record has a hole between the call before `start` and the call at `end`, so
// that calls may be missing there.
static bool has_hole(const struct lists *lists, int side, size_t start, size_t end) {
    const struct siblings *list = &lists->of[side];
    const struct node *before = start ? node_in(lists, side, start - 1) : NULL;
    uint64_t from = list->parent ? list->parent->start : 0, to = UINT64_MAX;
    if (before)
        from = before->start + (before->has_duration ? before->duration : 0);
    if (end < list->nodes.count)
        to = node_in(lists, side, end)->start;
    else if (list->parent && list->parent->has_duration)
        to = list->parent->start + list->parent->duration;
    return holes_overlap(&lists->comparison->sides[side].forest.holes, list->lane, from, to);
}

// Whether the call equals one in the other run's list, and that list has a hole anywhere. Identical
// calls can be aligned in any way, so the one left over may stand for a lost one far from here.
static bool may_repeat_a_lost_call(struct lists *lists, int side, size_t place) {
    struct siblings *other = &lists->of[!side];
    if (!has_hole(lists, !side, 0, other->nodes.count))
        return false;
    if (!other->trees.count)
        for (size_t i = 0; i < other->nodes.count; i++)
            map_put(&other->trees, key_in(lists, !side, i, BY_TREE), other);
    return map_get(&other->trees, key_in(lists, side, place, BY_TREE));
}

// The step of this run's record that corresponds to `place` in its list, for ordering the
// differences. Returns `otherwise` if the run has no such lane.
static uint32_t step_at(const struct lists *lists, int side, size_t place, uint32_t otherwise) {
    const struct siblings *list = &lists->of[side];
    if (place < list->nodes.count)
        return node_in(lists, side, place)->entry_step;
    if (list->parent)
        return list->parent->exit_step;
    return place ? node_in(lists, side, place - 1)->exit_step : otherwise;
}

static void report_unmatched(struct lists *lists, struct stretch stretch) {
    for (int side = 0; side < 2; side++) {
        for (size_t place = stretch.start[side]; place < stretch.end[side]; place++) {
            if (may_repeat_a_lost_call(lists, side, place)) {
                lists->comparison->uncompared++;
                continue;
            }
            struct difference difference = {0};
            difference.nodes.of[side] = lists->of[side].nodes.items[place];
            difference.steps[side] = node_in(lists, side, place)->entry_step;
            difference.steps[!side] =
                step_at(lists, !side, stretch.end[!side], difference.steps[side]);
            VEC_PUSH(&lists->comparison->differences, difference);
        }
    }
}

static void match_by(const struct lists *lists, struct stretch stretch, enum node_key key,
                     struct matches *matches) {
    size_t counts[2] = {stretch.end[0] - stretch.start[0], stretch.end[1] - stretch.start[1]};
    if (!counts[0] || !counts[1])
        return;
    AUTO_FREE uint64_t *keys = mem_alloc((counts[0] + counts[1]) * sizeof *keys);
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < counts[side]; i++)
            keys[side * counts[0] + i] = key_in(lists, side, stretch.start[side] + i, key);
    align((struct sequence){keys, counts[0]}, (struct sequence){keys + counts[0], counts[1]},
          matches);
}

// Aligns the two stretches by `key`, and then what is left between the matches by each looser key.
static void compare_stretch(struct lists *lists, struct stretch stretch, enum node_key key) {
    size_t calls = stretch.end[0] - stretch.start[0] + stretch.end[1] - stretch.start[1];
    if (!calls)
        return;
    if (key >= BY_NAME && (has_hole(lists, 0, stretch.start[0], stretch.end[0]) ||
                           has_hole(lists, 1, stretch.start[1], stretch.end[1]))) {
        lists->comparison->uncompared += calls;
        return;
    }
    if (key == NODE_KEYS) {
        report_unmatched(lists, stretch);
        return;
    }
    struct matches matches = {0};
    match_by(lists, stretch, key, &matches);
    struct stretch rest = stretch;
    VEC_FOREACH (match, &matches.all) {
        size_t a = stretch.start[0] + match->a, b = stretch.start[1] + match->b;
        compare_stretch(lists, (struct stretch){{rest.start[0], rest.start[1]}, {a, b}}, key + 1);
        if (key != BY_TREE)
            VEC_PUSH(&lists->pending->all,
                     (struct pair){{lists->of[0].nodes.items[a], lists->of[1].nodes.items[b]}});
        rest.start[0] = a + 1;
        rest.start[1] = b + 1;
    }
    vec_deinit(&matches.all);
    compare_stretch(lists, rest, key + 1);
}

static void collect_siblings(struct lists *lists, int index, uint32_t first) {
    const struct side *side = &lists->comparison->sides[index];
    struct siblings *list = &lists->of[index];
    for (uint32_t number = first; number; number = forest_node(&side->forest, number)->next) {
        list->some_moved |= side->moved[number];
        if (!side->moved[number])
            VEC_PUSH(&list->nodes, number);
    }
}

// Where work was shared among threads, its order within one thread is arbitrary. So this drops the
// calls that both lists have, wherever they are.
static void drop_common(struct lists *lists) {
    struct tally {
        size_t unclaimed[2];
    };
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO(map_deinit) struct map tallies = {0};
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < lists->of[side].nodes.count; i++) {
            uint64_t key = key_in(lists, side, i, BY_TREE);
            struct tally *tally = map_get(&tallies, key) ?: ARENA_NEW(&arena, struct tally);
            map_put(&tallies, key, tally);
            tally->unclaimed[side]++;
        }
    }
    for (int side = 0; side < 2; side++) {
        struct siblings *list = &lists->of[side];
        size_t kept = 0;
        for (size_t i = 0; i < list->nodes.count; i++) {
            struct tally *tally = map_get(&tallies, key_in(lists, side, i, BY_TREE));
            if (tally->unclaimed[!side])
                tally->unclaimed[!side]--;
            else
                list->nodes.items[kept++] = list->nodes.items[i];
        }
        list->nodes.count = kept;
    }
}

static void compare_lists(struct lists *lists) {
    if (lists->of[0].some_moved || lists->of[1].some_moved)
        drop_common(lists);
    compare_stretch(lists,
                    (struct stretch){.end = {lists->of[0].nodes.count, lists->of[1].nodes.count}},
                    BY_TREE);
}

static void compare_lanes(struct comparison *comparison, struct pair lanes, struct pairs *pending) {
    AUTO(lists_deinit) struct lists lists = {.comparison = comparison, .pending = pending};
    for (int side = 0; side < 2; side++) {
        const struct forest *forest = &comparison->sides[side].forest;
        if (lanes.of[side] == NO_LANE)
            continue;
        lists.of[side].lane = forest->lanes.all.items[lanes.of[side]];
        collect_siblings(&lists, side, forest->roots.items[lanes.of[side]]);
    }
    compare_lists(&lists);
}

bool comparison_texts_alike(const struct comparison *comparison, struct pair nodes,
                            enum node_text which, struct value_compare *compare) {
    struct slice texts[2];
    for (int i = 0; i < 2; i++) {
        const struct side *side = &comparison->sides[i];
        const struct node *node = forest_node(&side->forest, nodes.of[i]);
        texts[i] = forest_text(&side->forest, node, which);
        compare->ids[i] = &side->ids;
        compare->numbers = stable_number_kind(node->function);
    }
    return values_alike(compare, texts[0], texts[1]);
}

static bool texts_alike(const struct comparison *comparison, struct pair nodes,
                        enum node_text which) {
    struct value_compare compare = {0};
    return comparison_texts_alike(comparison, nodes, which, &compare);
}

static bool outcomes_alike(const struct comparison *comparison, struct pair nodes,
                           const struct node *a, const struct node *b) {
    if (a->outcome == OUTCOME_UNKNOWN || b->outcome == OUTCOME_UNKNOWN)
        return true;
    return a->outcome == b->outcome && texts_alike(comparison, nodes, NODE_VALUE);
}

static void compare_calls(struct comparison *comparison, struct pair nodes, struct pairs *pending) {
    const struct side *sides = comparison->sides;
    if (sides[0].keys[nodes.of[0]].by[BY_TREE] == sides[1].keys[nodes.of[1]].by[BY_TREE])
        return;
    AUTO(lists_deinit) struct lists lists = {.comparison = comparison, .pending = pending};
    struct difference difference = {.nodes = nodes};
    difference.arguments =
        !texts_alike(comparison, nodes, NODE_ARGS) || !texts_alike(comparison, nodes, NODE_KWARGS);
    for (int side = 0; side < 2; side++) {
        const struct node *node = forest_node(&sides[side].forest, nodes.of[side]);
        // A difference in the result is placed at the call's exit, so a callee's is reported before
        // the ones that it caused in its callers.
        difference.steps[side] = difference.arguments ? node->entry_step : node->exit_step;
        lists.of[side].parent = node;
        lists.of[side].lane = sides[side].forest.lanes.all.items[node->lane];
        collect_siblings(&lists, side, node->first_child);
    }
    difference.outcome = !outcomes_alike(comparison, nodes, lists.of[0].parent, lists.of[1].parent);
    if (difference.arguments || difference.outcome)
        VEC_PUSH(&comparison->differences, difference);
    compare_lists(&lists);
}

static int compare_differences(const void *left, const void *right) {
    const struct difference *a = left, *b = right;
    return COMPARE(a->steps[0], b->steps[0]) ?: COMPARE(a->steps[1], b->steps[1]);
}

struct error *comparison_run(struct comparison *comparison, struct walk *a, struct walk *b) {
    struct side *sides = comparison->sides;
    sides[0].facts = walk_facts(a);
    sides[1].facts = walk_facts(b);
    TRY(forest_load(&sides[0].forest, a, FOREST_STABLE));
    TRY(forest_load(&sides[1].forest, b, FOREST_STABLE));
    hide_muted(sides);
    prepare(&sides[0]);
    prepare(&sides[1]);

    AUTO(pairs_deinit) struct pairs lanes = {0}, pending = {0};
    counterparts_of_lanes(sides, &lanes);
    counterparts_of_moved_calls(sides, &lanes, &pending);
    comparison->moved = pending.all.count;
    VEC_FOREACH (pair, &lanes.all)
        compare_lanes(comparison, *pair, &pending);
    while (pending.all.count)
        compare_calls(comparison, pending.all.items[--pending.all.count], &pending);
    VEC_SORT(&comparison->differences, compare_differences);
    return NULL;
}
