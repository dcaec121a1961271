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

struct node_keys {
    uint64_t by[NODE_KEYS];
};

// A key for one thing followed by another.
static inline uint64_t keys_combine(uint64_t first, uint64_t second) {
    uint64_t mixed = (first ^ first >> 31) * 0x9e3779b97f4a7c15ULL + second;
    return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9ULL;
}

struct side {
    const struct run_facts *facts;
    struct forest forest;
    struct map ids;         // of its processes and threads
    struct node_keys *keys; // by node
    bool *moved;            // by node: the other run made this call on another thread
};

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

// All zeros is an empty one.
struct comparison {
    struct side sides[2];
    VEC(struct difference) differences; // the first divergence first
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
