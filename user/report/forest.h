// A run's calls and checkpoints as trees, for reports that need them all at once. Only the shape of
// the trees is in memory; times and values are in a temporary file.
#pragma once

#include "base/arena.h"
#include "query/blob_file.h"
#include "query/holes.h"
#include "query/invocation.h"
#include "query/stable.h"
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
    NODE_ERROR,
    NODE_ERRNO,
    NODE_OUTPUTS,
    NODE_TAG,
    NODE_FUTURE, // not JSON, but what describe_future() gives
    NODE_TEXTS,
};

// There are millions of these, so every byte counts.
struct node {
    uint32_t function : 24; // its place in the run's functions, or for a checkpoint in `marks`
    enum outcome outcome : 2;
    bool shown : 1, is_mark : 1, failed : 1, has_duration : 1;
    bool follows_call : 1; // a checkpoint that is shown only if its caller is
    bool moved : 1;        // for diff: the other run made this call on another thread
    uint32_t lane;
    uint32_t caller;            // whether that is shown or not
    uint32_t first_child, next; // among the nodes that are shown
    uint32_t details;           // a handle in `forest.details`
};

struct node_details {
    uint64_t start, duration;
    uint32_t entry_step, exit_step; // its place in the order of the record
    uint32_t lengths[NODE_TEXTS];
    char texts[];
};

// All zeros is empty. It refers to what its walk owns.
struct forest {
    const struct run_facts *facts;
    VEC(struct node) nodes; // the first is not used
    struct blob_file *details;
    struct lanes lanes;
    VEC(uint32_t) roots; // by lane: its first node that has no shown caller
    struct holes holes;
    VEC(struct traced_function *) marks; // they have only an index, a name and a label
    struct text_map marks_by_name;
    struct arena arena;
};

struct forest_options {
    bool stable;                     // values as query/stable.h gives them
    struct ignored_members *ignored; // with `stable`; or NULL
    bool only_tagged;
};

void forest_deinit(struct forest *forest);
// Takes the walk to its end. A node is `shown` if it passes the filters.
MUST_USE struct error *forest_load(struct forest *forest, struct walk *walk,
                                   struct forest_options options);
// Sets `first_child`, `next` and `roots`. A node goes beneath its nearest caller that is shown.
void forest_link(struct forest *forest);

static inline struct node *forest_node(const struct forest *forest, uint32_t number) {
    return &forest->nodes.items[number];
}

static inline const struct traced_function *forest_function(const struct forest *forest,
                                                            const struct node *node) {
    return (node->is_mark ? forest->marks.items : forest->facts->functions.items)[node->function];
}

static inline const struct node_details *forest_details(const struct forest *forest,
                                                        const struct node *node) {
    return blob_file_get(forest->details, node->details);
}

// A JSON value.
struct slice forest_text(const struct forest *forest, const struct node *node,
                         enum node_text which);
struct invocation forest_invocation(const struct forest *forest, const struct node *node);

// open_db(path="a.db") = -2; or, for a checkpoint, * parsed(rows=3). `width` is for the
// arguments and for the outcome, and half of it for the name.
void forest_describe(struct buf *out, const struct forest *forest, const struct node *node,
                     size_t width);
// The same, coloured by its outcome and followed by its duration.
void forest_print(struct output *out, const struct forest *forest, const struct node *node,
                  size_t width);
