// Two runs, and the calls in which they differ. Index 0 is run A, and 1 is run B.
#pragma once

#include "report/diff/value_compare.h"
#include "report/forest.h"

// From the strictest to the loosest; calls are matched by each in turn.
enum node_key {
    BY_TREE, // its name, arguments and outcome, and the same of all beneath it
    BY_CALL, // its name and arguments
    BY_NAME,
    NODE_KEYS,
};

// A key for one thing followed by another.
static inline uint64_t keys_combine(uint64_t first, uint64_t second) {
    uint64_t mixed = (first ^ first >> 31) * 0x9e3779b97f4a7c15ULL + second;
    return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9ULL;
}

struct side {
    struct forest forest;
    struct map ids;            // of its processes and threads
    uint64_t *name_keys[2];    // by function, and by mark
    uint32_t *argument_hashes; // by node. Calls that it matches are still compared in full
    uint64_t *tree_keys;       // by node
};

// 0 for NO_NODE.
static inline uint64_t side_key(const struct side *side, uint32_t number, enum node_key key) {
    if (!number || key == BY_TREE)
        return side->tree_keys[number];
    const struct node *node = forest_node(&side->forest, number);
    uint64_t name = side->name_keys[node->is_mark][node->function];
    return key == BY_NAME ? name : keys_combine(name, side->argument_hashes[number]);
}

// Whether its record stops before its run did, so that whatever would come next is unknown.
static inline bool side_is_cut(const struct side *side) {
    const struct run_facts *facts = side->forest.facts;
    return facts->cut_runs || facts->recording || facts->empty;
}

// Two calls, or two lanes, that stand for each other. One may be NO_NODE or NO_LANE.
struct pair {
    uint32_t of[2];
};

#define NO_LANE UINT32_MAX

struct pairs {
    VEC(struct pair) all;
};

struct difference {
    struct pair nodes;
    uint32_t steps[2]; // when it first shows, in each run
    bool arguments, outcome;
};

// To begin, set the first two members and leave the rest zero.
struct comparison {
    uint64_t limit; // of the differences kept; 0 keeps all
    struct ignored_members ignored;
    struct side sides[2];
    VEC(struct difference) differences; // the first divergence first
    uint64_t total;                     // differences, kept or not
    uint64_t moved;                     // calls that only changed thread
    uint64_t uncompared;                // calls near a hole in either record
};

void comparison_deinit(struct comparison *comparison);
// Takes both walks to their end. They outlive the comparison.
MUST_USE struct error *comparison_run(struct comparison *comparison, struct walk *a,
                                      struct walk *b);

// Whether one text of two calls is alike. If not, and `compare->path` is set, it says where.
bool comparison_texts_alike(const struct comparison *comparison, struct pair nodes,
                            enum node_text which, struct value_compare *compare);
