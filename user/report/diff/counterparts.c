#include "report/diff/counterparts.h"

#include "base/order.h"

enum {
    SHARES = 4 // the calls of one depth are sorted in this many goes, to save memory
};

// From the strictest to the loosest; lanes are paired by each in turn.
enum lane_key {
    LANE_MAIN, // only a run's main thread has one
    LANE_WHOLE,
    LANE_CALLS,
    LANE_FIRST_8_CALLS,
    LANE_FIRST_2_CALLS,
    LANE_FIRST_CALL,
    LANE_FIRST_NAME,
    LANE_ANY,
    LANE_KEYS,
};

struct lane_summary {
    uint64_t keys[LANE_KEYS];
    uint64_t calls;
    bool paired;
};

// A lane or a call that waits for a counterpart.
struct entry {
    uint64_t key;
    uint32_t group : 31; // for a call, its pair of lanes
    uint32_t side : 1;
    uint32_t number;
};

struct entries {
    VEC(struct entry) all;
};

static void entries_deinit(struct entries *entries) {
    vec_deinit(&entries->all);
}

static int compare_entries(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return COMPARE(a->key, b->key)
               ?: COMPARE(a->group, b->group)
                      ?: COMPARE(a->side, b->side) ?: COMPARE(a->number, b->number);
}

// The sorted entries from `start` on that share its key and group: side 0 up to `middle`, then 1.
struct key_range {
    size_t start, middle, end;
};

static struct key_range key_range_at(const struct entries *entries, size_t start) {
    const struct entry *all = entries->all.items;
    struct key_range range = {start, start, start};
    for (; range.end < entries->all.count && all[range.end].key == all[start].key &&
           all[range.end].group == all[start].group;
         range.end++)
        range.middle += all[range.end].side == 0;
    return range;
}

static struct lane_summary *summarise_lanes(const struct side *side) {
    const struct forest *forest = &side->forest;
    struct lane_summary *lanes = mem_zeroed(forest->lanes.all.count + 1, sizeof *lanes);
    for (uint32_t number = 1; number < forest->nodes.count; number++) {
        if (!forest_node(forest, number)->shown)
            continue;
        struct lane_summary *lane = &lanes[forest_node(forest, number)->lane];
        uint64_t *keys = lane->keys;
        keys[LANE_CALLS] = keys_combine(keys[LANE_CALLS], side_key(side, number, BY_CALL));
        if (++lane->calls <= 8)
            keys[LANE_FIRST_8_CALLS] = keys[LANE_CALLS];
        if (lane->calls <= 2)
            keys[LANE_FIRST_2_CALLS] = keys[LANE_CALLS];
        if (lane->calls == 1) {
            keys[LANE_FIRST_CALL] = keys[LANE_CALLS];
            keys[LANE_FIRST_NAME] = side_key(side, number, BY_NAME);
        }
    }
    for (size_t i = 0; i < forest->lanes.all.count; i++) {
        uint64_t *keys = lanes[i].keys;
        for (uint32_t root = forest->roots.items[i]; root; root = forest_node(forest, root)->next)
            keys[LANE_WHOLE] = keys_combine(keys[LANE_WHOLE], side_key(side, root, BY_TREE));
        keys[LANE_MAIN] = lane_is_main(forest->lanes.all.items[i]);
        keys[LANE_ANY] = 1;
    }
    return lanes;
}

static void pair_lanes_by(const struct side sides[2], struct lane_summary *summaries[2],
                          enum lane_key key, struct pairs *lanes) {
    AUTO(entries_deinit) struct entries entries = {0};
    for (uint32_t side = 0; side < 2; side++)
        for (uint32_t i = 0; i < sides[side].forest.lanes.all.count; i++)
            if (summaries[side][i].calls && !summaries[side][i].paired &&
                summaries[side][i].keys[key])
                VEC_PUSH(&entries.all, (struct entry){summaries[side][i].keys[key], 0, side, i});
    VEC_SORT(&entries.all, compare_entries);
    for (struct key_range range = {0}; range.end < entries.all.count;) {
        range = key_range_at(&entries, range.end);
        for (size_t i = range.start, j = range.middle; i < range.middle && j < range.end;
             i++, j++) {
            uint32_t a = entries.all.items[i].number, b = entries.all.items[j].number;
            summaries[0][a].paired = summaries[1][b].paired = true;
            if (summaries[0][a].keys[LANE_WHOLE] != summaries[1][b].keys[LANE_WHOLE])
                VEC_PUSH(&lanes->all, (struct pair){{a, b}});
        }
    }
}

void counterparts_of_lanes(const struct side sides[2], struct pairs *lanes) {
    struct lane_summary *summaries[2] = {summarise_lanes(&sides[0]), summarise_lanes(&sides[1])};
    for (enum lane_key key = 0; key < LANE_KEYS; key++)
        pair_lanes_by(sides, summaries, key, lanes);
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < sides[side].forest.lanes.all.count; i++)
            if (summaries[side][i].calls && !summaries[side][i].paired)
                VEC_PUSH(&lanes->all, (struct pair){{side ? NO_LANE : i, side ? i : NO_LANE}});
        free(summaries[side]);
    }
}

// The search for moved calls.
struct search {
    struct side *sides;
    // The first of each list of siblings at one depth. Its key is that of their caller's name.
    struct entries lists;
    VEC(uint32_t) surplus[2]; // the calls of one key that their lane's counterpart lacks
    struct pairs *calls;
    uint64_t moved;
};

// Pairs up the surplus as calls that moved between threads.
static void pair_surplus(struct search *search, enum node_key key) {
    for (size_t i = 0; i < search->surplus[0].count && i < search->surplus[1].count; i++) {
        struct pair pair = {{search->surplus[0].items[i], search->surplus[1].items[i]}};
        for (int side = 0; side < 2; side++)
            forest_node(&search->sides[side].forest, pair.of[side])->moved = true;
        if (key != BY_TREE)
            VEC_PUSH(&search->calls->all, pair);
        search->moved++;
    }
    search->surplus[0].count = search->surplus[1].count = 0;
}

// Finds the moved calls in one share of the keys.
static void find_moved_by(struct search *search, enum node_key key, uint64_t share) {
    AUTO(entries_deinit) struct entries keyed = {0};
    VEC_FOREACH (list, &search->lists.all) {
        const struct side *side = &search->sides[list->side];
        for (uint32_t at = list->number; at; at = forest_node(&side->forest, at)->next) {
            uint64_t own = keys_combine(list->key, side_key(side, at, key));
            if (!forest_node(&side->forest, at)->moved && (own >> 32) % SHARES == share)
                VEC_PUSH(&keyed.all, (struct entry){own, list->group, list->side, at});
        }
    }
    VEC_SORT(&keyed.all, compare_entries);

    for (struct key_range range = {0}; range.end < keyed.all.count;) {
        range = key_range_at(&keyed, range.end);
        size_t in_a = range.middle - range.start, in_b = range.end - range.middle;
        for (size_t i = in_b; i < in_a; i++)
            VEC_PUSH(&search->surplus[0], keyed.all.items[range.start + i].number);
        for (size_t i = in_a; i < in_b; i++)
            VEC_PUSH(&search->surplus[1], keyed.all.items[range.middle + i].number);
        if (range.end == keyed.all.count ||
            keyed.all.items[range.end].key != keyed.all.items[range.start].key)
            pair_surplus(search, key);
    }
}

// Replaces the lists with those beneath them. The calls beneath a moved call move with it.
static void descend(struct search *search) {
    struct entries deeper = {0};
    VEC_FOREACH (list, &search->lists.all) {
        const struct side *side = &search->sides[list->side];
        for (uint32_t at = list->number; at; at = forest_node(&side->forest, at)->next) {
            const struct node *node = forest_node(&side->forest, at);
            if (!node->moved && node->first_child)
                VEC_PUSH(&deeper.all, (struct entry){side_key(side, at, BY_NAME), list->group,
                                                     list->side, node->first_child});
        }
    }
    entries_deinit(&search->lists);
    search->lists = deeper;
}

uint64_t counterparts_of_moved_calls(struct side sides[2], const struct pairs *lanes,
                                     struct pairs *calls) {
    if (lanes->all.count < 2)
        return 0;
    struct search search = {.sides = sides, .calls = calls};
    for (uint32_t group = 0; group < lanes->all.count; group++) {
        for (uint32_t side = 0; side < 2; side++) {
            uint32_t lane = lanes->all.items[group].of[side];
            if (lane != NO_LANE)
                VEC_PUSH(&search.lists.all,
                         (struct entry){0, group, side, sides[side].forest.roots.items[lane]});
        }
    }
    for (; search.lists.all.count; descend(&search))
        for (enum node_key key = BY_TREE; key <= BY_CALL; key++)
            for (uint64_t share = 0; share < SHARES; share++)
                find_moved_by(&search, key, share);
    entries_deinit(&search.lists);
    vec_deinit(&search.surplus[0]);
    vec_deinit(&search.surplus[1]);
    return search.moved;
}
