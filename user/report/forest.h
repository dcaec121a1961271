// A run's calls and checkpoints held in memory as trees, for reports that need them all at once.
#pragma once

#include "base/arena.h"
#include "query/holes.h"
#include "query/walk.h"
#include "report/output.h"

// Nodes are numbered from 1 in order of entry.
enum {
    NO_NODE = 0
};

enum node_text {
    NODE_ID,
    NODE_ARGS,
    NODE_KWARGS,
    NODE_VALUE,
    NODE_TAG,
    NODE_TEXTS,
};

struct node {
    const struct traced_function *function; // for a checkpoint, it has only a name and label
    uint64_t start, duration;
    uint64_t text; // where its texts begin
    uint32_t lengths[NODE_TEXTS];
    uint32_t lane;
    uint32_t caller;                // whether that is shown or not
    uint32_t first_child, next;     // among the nodes that are shown
    uint32_t entry_step, exit_step; // its place in the order of the record
    enum outcome outcome : 8;
    bool shown, is_mark, failed, has_duration;
};

// All zeros is empty. It refers to what its walk owns.
struct forest {
    VEC(struct node) nodes; // the first is not used
    struct lanes lanes;
    VEC(uint32_t) roots; // by lane: its first node that has no shown caller
    struct holes holes;
    struct buf texts;
    struct text_map marks;
    struct arena arena;
};

enum forest_flags {
    FOREST_STABLE = 1, // values as query/stable.h gives them
    FOREST_TAGGED = 2, // only what has a tag
};

void forest_deinit(struct forest *forest);
// Takes the walk to its end. A node is `shown` if it passes the filters.
MUST_USE struct error *forest_load(struct forest *forest, struct walk *walk, unsigned flags);
// Sets `first_child`, `next` and `roots`. A node goes beneath its nearest caller that is shown.
void forest_link(struct forest *forest);

static inline struct node *forest_node(const struct forest *forest, uint32_t number) {
    return &forest->nodes.items[number];
}

// A JSON value.
struct slice forest_text(const struct forest *forest, const struct node *node,
                         enum node_text which);

// open_db(path="a.db") = -2; or, for a checkpoint, * parsed(rows=3). `width` is for each value.
void forest_describe(struct buf *out, const struct forest *forest, const struct node *node,
                     size_t width);
// The same, coloured by its outcome and followed by its duration.
void forest_print(struct output *out, const struct forest *forest, const struct node *node,
                  size_t width);
