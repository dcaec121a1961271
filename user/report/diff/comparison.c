#include "report/diff/comparison.h"

#include <xxhash.h>

#include "base/order.h"
#include "report/diff/align.h"
#include "report/diff/counterparts.h"
#include "report/diff/unrecorded.h"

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
        free(side->name_keys[0]);
        free(side->name_keys[1]);
        free(side->argument_hashes);
        free(side->tree_keys);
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

static uint64_t hash_text(const struct side *side, const struct node *node, enum node_text which,
                          uint64_t seed) {
    struct slice text = forest_text(&side->forest, node, which);
    return XXH3_64bits_withSeed(text.data, text.length, seed);
}

static uint64_t *hash_names(struct traced_function *const *functions, size_t count, bool marks) {
    uint64_t *keys = mem_zeroed(count + 1, sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = XXH3_64bits_withSeed(functions[i]->name, strlen(functions[i]->name), marks);
    return keys;
}

static void prepare(struct side *side) {
    const struct forest *forest = &side->forest;
    const struct run_facts *facts = forest->facts;
    forest_link(&side->forest);
    side->name_keys[0] = hash_names(facts->functions.items, facts->functions.count, false);
    side->name_keys[1] = hash_names(forest->marks.items, forest->marks.count, true);
    side->argument_hashes = mem_zeroed(forest->nodes.count, sizeof *side->argument_hashes);
    side->tree_keys = mem_zeroed(forest->nodes.count, sizeof *side->tree_keys);
    for (uint32_t number = forest->nodes.count - 1; number; number--) {
        const struct node *node = forest_node(forest, number);
        uint64_t name = side_key(side, number, BY_NAME);
        uint64_t call = hash_text(side, node, NODE_KWARGS, hash_text(side, node, NODE_ARGS, name));
        uint64_t tree = hash_text(side, node, NODE_VALUE, call + node->outcome);
        tree =
            hash_text(side, node, NODE_OUTPUTS,
                      hash_text(side, node, NODE_ERRNO, hash_text(side, node, NODE_ERROR, tree)));
        for (uint32_t child = node->first_child; child; child = forest_node(forest, child)->next)
            tree = keys_combine(tree, side->tree_keys[child]);
        side->argument_hashes[number] = call;
        side->tree_keys[number] = tree;
    }
    VEC_FOREACH (process, &facts->processes)
        map_put(&side->ids, (*process)->pid, side);
    VEC_FOREACH (thread, &facts->threads)
        map_put(&side->ids, (*thread)->tid, side);
    map_remove(&side->ids, 0);
}

static const struct node *node_in(const struct lists *lists, int side, size_t place) {
    return forest_node(&lists->comparison->sides[side].forest, lists->of[side].nodes.items[place]);
}

static uint64_t key_in(const struct lists *lists, int side, size_t place, enum node_key key) {
    return side_key(&lists->comparison->sides[side], lists->of[side].nodes.items[place], key);
}

static const struct node_details *details_of(const struct lists *lists, int side,
                                             const struct node *node) {
    return forest_details(&lists->comparison->sides[side].forest, node);
}

// When it ended; if that was not seen, when it began.
static uint64_t end_of(const struct lists *lists, int side, const struct node *node) {
    const struct node_details *details = details_of(lists, side, node);
    return details->start + (node->has_duration ? details->duration : 0);
}

// Whether this run's record has a hole between the call before `start` and the call at `end`, so
// that calls may be missing there.
static bool has_hole(const struct lists *lists, int side, size_t start, size_t end) {
    const struct holes *holes = &lists->comparison->sides[side].forest.holes;
    const struct siblings *list = &lists->of[side];
    if (!holes_overlap(holes, NULL, 0, UINT64_MAX))
        return false;
    uint64_t from = 0, to = UINT64_MAX;
    if (start)
        from = end_of(lists, side, node_in(lists, side, start - 1));
    else if (list->parent)
        from = details_of(lists, side, list->parent)->start;
    if (end < list->nodes.count)
        to = details_of(lists, side, node_in(lists, side, end))->start;
    else if (list->parent && list->parent->has_duration)
        to = end_of(lists, side, list->parent);
    return holes_overlap(holes, list->lane, from, to);
}

// Whether this run's record breaks off before the list's end.
static bool is_cut(const struct lists *lists, int side) {
    const struct node *parent = lists->of[side].parent;
    return side_is_cut(&lists->comparison->sides[side]) &&
           (!parent || parent->outcome == OUTCOME_IN_FLIGHT);
}

// Whether the call equals one in the other run's list, and that list has a hole anywhere. Identical
// calls can be aligned in any way, so the one left over may stand for a lost one far from here.
static bool may_repeat_a_lost_call(struct lists *lists, int side, size_t place) {
    struct siblings *other = &lists->of[!side];
    if (!is_cut(lists, !side) && !has_hole(lists, !side, 0, other->nodes.count))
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
        return details_of(lists, side, node_in(lists, side, place))->entry_step;
    const struct node *before = list->parent ?: place ? node_in(lists, side, place - 1) : NULL;
    return before ? details_of(lists, side, before)->exit_step : otherwise;
}

static int compare_differences(const void *left, const void *right) {
    const struct difference *a = left, *b = right;
    return COMPARE(a->steps[0], b->steps[0]) ?: COMPARE(a->steps[1], b->steps[1]);
}

static void keep_first_differences(struct comparison *comparison) {
    VEC_SORT(&comparison->differences, compare_differences);
    if (comparison->limit)
        comparison->differences.count = MIN(comparison->differences.count, comparison->limit);
}

static void add_difference(struct comparison *comparison, struct difference difference) {
    comparison->total++;
    VEC_PUSH(&comparison->differences, difference);
    if (comparison->limit && comparison->differences.count / 2 > comparison->limit)
        keep_first_differences(comparison);
}

static void report_unmatched(struct lists *lists, struct stretch stretch) {
    for (int side = 0; side < 2; side++) {
        // Work that is shared among threads has no order, so any of it may have been yet to come.
        bool past_cut =
            is_cut(lists, !side) && (lists->of[0].some_moved || lists->of[1].some_moved ||
                                     stretch.end[!side] == lists->of[!side].nodes.count);
        for (size_t place = stretch.start[side]; place < stretch.end[side]; place++) {
            if (past_cut || may_repeat_a_lost_call(lists, side, place)) {
                lists->comparison->uncompared++;
                continue;
            }
            struct difference difference = {0};
            difference.nodes.of[side] = lists->of[side].nodes.items[place];
            difference.steps[side] = step_at(lists, side, place, 0);
            difference.steps[!side] =
                step_at(lists, !side, stretch.end[!side], difference.steps[side]);
            add_difference(lists->comparison, difference);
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
        bool moved = forest_node(&side->forest, number)->moved;
        list->some_moved |= moved;
        if (!moved)
            VEC_PUSH(&list->nodes, number);
    }
}

static int compare_by_tree(const void *left, const void *right, void *tree_keys) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const uint64_t *keys = tree_keys;
    return COMPARE(keys[a], keys[b]) ?: COMPARE(a, b);
}

static int compare_numbers(const void *left, const void *right) {
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

// Where work was shared among threads, its order within one thread is arbitrary. So this drops the
// calls that both lists have, wherever they are.
static void drop_common(struct lists *lists) {
    size_t counts[2] = {lists->of[0].nodes.count, lists->of[1].nodes.count};
    if (!counts[0] || !counts[1])
        return;
    for (int side = 0; side < 2; side++)
        qsort_r(lists->of[side].nodes.items, counts[side], sizeof(uint32_t), compare_by_tree,
                lists->comparison->sides[side].tree_keys);
    size_t at[2] = {0}, kept[2] = {0};
    while (at[0] < counts[0] || at[1] < counts[1]) {
        int order = at[0] == counts[0]   ? 1
                    : at[1] == counts[1] ? -1
                                         : COMPARE(key_in(lists, 0, at[0], BY_TREE),
                                                   key_in(lists, 1, at[1], BY_TREE));
        int side = order > 0;
        uint32_t *nodes = lists->of[side].nodes.items;
        if (order)
            nodes[kept[side]++] = nodes[at[side]];
        at[0] += order <= 0;
        at[1] += order >= 0;
    }
    for (int side = 0; side < 2; side++) {
        lists->of[side].nodes.count = kept[side];
        VEC_SORT(&lists->of[side].nodes, compare_numbers);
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
        compare->numbers = stable_number_kind(forest_function(&side->forest, node));
    }
    return values_alike(compare, texts[0], texts[1]);
}

static bool texts_alike(const struct comparison *comparison, struct pair nodes,
                        enum node_text which) {
    struct value_compare compare = {0};
    return comparison_texts_alike(comparison, nodes, which, &compare);
}

static bool outcome_is_unknown(const struct side *side, const struct node *node) {
    return node->outcome == OUTCOME_UNKNOWN ||
           (node->outcome == OUTCOME_IN_FLIGHT && side_is_cut(side));
}

static bool outcomes_alike(const struct comparison *comparison, struct pair nodes,
                           const struct node *a, const struct node *b) {
    if (outcome_is_unknown(&comparison->sides[0], a) ||
        outcome_is_unknown(&comparison->sides[1], b))
        return true;
    return a->outcome == b->outcome && texts_alike(comparison, nodes, NODE_VALUE) &&
           texts_alike(comparison, nodes, NODE_ERROR) &&
           texts_alike(comparison, nodes, NODE_ERRNO) &&
           texts_alike(comparison, nodes, NODE_OUTPUTS);
}

static void compare_calls(struct comparison *comparison, struct pair nodes, struct pairs *pending) {
    const struct side *sides = comparison->sides;
    if (sides[0].tree_keys[nodes.of[0]] == sides[1].tree_keys[nodes.of[1]])
        return;
    AUTO(lists_deinit) struct lists lists = {.comparison = comparison, .pending = pending};
    struct difference difference = {.nodes = nodes};
    difference.arguments =
        !texts_alike(comparison, nodes, NODE_ARGS) || !texts_alike(comparison, nodes, NODE_KWARGS);
    for (int side = 0; side < 2; side++) {
        const struct node *node = forest_node(&sides[side].forest, nodes.of[side]);
        // A difference in the result is placed at the call's exit, so a callee's is reported before
        // the ones that it caused in its callers.
        const struct node_details *details = forest_details(&sides[side].forest, node);
        difference.steps[side] = difference.arguments ? details->entry_step : details->exit_step;
        lists.of[side].parent = node;
        lists.of[side].lane = sides[side].forest.lanes.all.items[node->lane];
        collect_siblings(&lists, side, node->first_child);
    }
    difference.outcome = !outcomes_alike(comparison, nodes, lists.of[0].parent, lists.of[1].parent);
    if (difference.arguments || difference.outcome)
        add_difference(comparison, difference);
    compare_lists(&lists);
}

struct error *comparison_run(struct comparison *comparison, struct walk *a, struct walk *b) {
    struct side *sides = comparison->sides;
    struct forest_options options = {.stable = true, .ignored = &comparison->ignored};
    TRY(forest_load(&sides[0].forest, a, options));
    TRY(forest_load(&sides[1].forest, b, options));
    hide_unrecorded(&sides[0].forest, &sides[1].forest);
    prepare(&sides[0]);
    prepare(&sides[1]);

    AUTO(pairs_deinit) struct pairs lanes = {0}, pending = {0};
    counterparts_of_lanes(sides, &lanes);
    comparison->moved = counterparts_of_moved_calls(sides, &lanes, &pending);
    VEC_FOREACH (pair, &lanes.all)
        compare_lanes(comparison, *pair, &pending);
    while (pending.all.count)
        compare_calls(comparison, pending.all.items[--pending.all.count], &pending);
    keep_first_differences(comparison);
    return NULL;
}
