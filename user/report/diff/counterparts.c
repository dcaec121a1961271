#include "report/diff/counterparts.h"

#include "base/order.h"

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
    uint32_t group; // for a call, its pair of lanes
    uint32_t side;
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
        keys[LANE_CALLS] = keys_combine(keys[LANE_CALLS], side->keys[number].by[BY_CALL]);
        if (++lane->calls <= 8)
            keys[LANE_FIRST_8_CALLS] = keys[LANE_CALLS];
        if (lane->calls <= 2)
            keys[LANE_FIRST_2_CALLS] = keys[LANE_CALLS];
        if (lane->calls == 1) {
            keys[LANE_FIRST_CALL] = keys[LANE_CALLS];
            keys[LANE_FIRST_NAME] = side->keys[number].by[BY_NAME];
        }
    }
    for (size_t i = 0; i < forest->lanes.all.count; i++) {
        uint64_t *keys = lanes[i].keys;
        for (uint32_t root = forest->roots.items[i]; root; root = forest_node(forest, root)->next)
            keys[LANE_WHOLE] = keys_combine(keys[LANE_WHOLE], side->keys[root].by[BY_TREE]);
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

// `surplus` has, for each run, the calls of one key that their lane's counterpart lacks. Pairs them
// up as calls that moved between threads.
static void pair_surplus(struct side sides[2], struct entries surplus[2], struct pairs *calls) {
    for (size_t i = 0; i < surplus[0].all.count && i < surplus[1].all.count; i++) {
        uint32_t a = surplus[0].all.items[i].number, b = surplus[1].all.items[i].number;
        sides[0].moved[a] = sides[1].moved[b] = true;
        VEC_PUSH(&calls->all, (struct pair){{a, b}});
    }
    surplus[0].all.count = surplus[1].all.count = 0;
}

// Finds the moved calls, by `key`, among those in `level`, which are all at one depth.
static void find_moved_by(struct side sides[2], const struct entries *level, enum node_key key,
                          struct pairs *calls) {
    AUTO(entries_deinit) struct entries keyed = {0};
    VEC_FOREACH (entry, &level->all) {
        const struct side *side = &sides[entry->side];
        uint32_t caller = forest_node(&side->forest, entry->number)->caller;
        if (side->moved[entry->number])
            continue;
        VEC_PUSH(&keyed.all, *entry);
        VEC_LAST(&keyed.all).key =
            keys_combine(side->keys[caller].by[BY_NAME], side->keys[entry->number].by[key]);
    }
    VEC_SORT(&keyed.all, compare_entries);

    struct entries surplus[2] = {0};
    for (struct key_range range = {0}; range.end < keyed.all.count;) {
        range = key_range_at(&keyed, range.end);
        size_t in_a = range.middle - range.start, in_b = range.end - range.middle;
        for (size_t i = in_b; i < in_a; i++)
            VEC_PUSH(&surplus[0].all, keyed.all.items[range.start + i]);
        for (size_t i = in_a; i < in_b; i++)
            VEC_PUSH(&surplus[1].all, keyed.all.items[range.middle + i]);
        if (range.end == keyed.all.count ||
            keyed.all.items[range.end].key != keyed.all.items[range.start].key)
            pair_surplus(sides, surplus, calls);
    }
    entries_deinit(&surplus[0]);
    entries_deinit(&surplus[1]);
}

static void add_siblings(struct entries *level, const struct side sides[2], struct entry first) {
    for (; first.number; first.number = forest_node(&sides[first.side].forest, first.number)->next)
        VEC_PUSH(&level->all, first);
}

void counterparts_of_moved_calls(struct side sides[2], const struct pairs *lanes,
                                 struct pairs *calls) {
    if (lanes->all.count < 2)
        return;
    AUTO(entries_deinit) struct entries level = {0};
    for (uint32_t group = 0; group < lanes->all.count; group++) {
        for (uint32_t side = 0; side < 2; side++) {
            uint32_t lane = lanes->all.items[group].of[side];
            if (lane != NO_LANE)
                add_siblings(&level, sides,
                             (struct entry){0, group, side, sides[side].forest.roots.items[lane]});
        }
    }
    // One depth at a time, outermost first. The calls beneath a moved call move with it.
    while (level.all.count) {
        find_moved_by(sides, &level, BY_TREE, calls);
        find_moved_by(sides, &level, BY_CALL, calls);
        struct entries deeper = {0};
        VEC_FOREACH (entry, &level.all) {
            const struct side *side = &sides[entry->side];
            if (!side->moved[entry->number])
                add_siblings(
                    &deeper, sides,
                    (struct entry){0, entry->group, entry->side,
                                   forest_node(&side->forest, entry->number)->first_child});
        }
        entries_deinit(&level);
        level = deeper;
    }
}
