// The call graph for Graphviz.
#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/graph.h"
#include "query/omissions.h"
#include "query/paths.h"
#include "query/stats.h"
#include "report/formats.h"
#include "report/markup.h"
#include "report/notes.h"

enum {
    // Graphviz takes minutes to lay out more, and nobody could read the result.
    MAX_NODES = 300,
    LONGEST_NAME = 60,
    LONGEST_NOTE = 300,
};

struct node {
    const struct traced_function *function; // NULL if it is in no selected call
    uint64_t calls, failed, in_flight, self;
    uint64_t weight; // the time of its calls and of those that it makes
    bool drawn;
};

struct dot {
    struct graph graph;
    VEC(struct node) nodes; // by the function's index
    uint64_t total;         // all self time
    struct buf notes;
};

static void dot_deinit(struct dot *dot) {
    graph_deinit(&dot->graph);
    vec_deinit(&dot->nodes);
    buf_deinit(&dot->notes);
}

static struct node *node_of(struct dot *dot, const struct traced_function *function) {
    while (dot->nodes.count <= function->index)
        VEC_PUSH(&dot->nodes, (struct node){0});
    dot->nodes.items[function->index].function = function;
    return &dot->nodes.items[function->index];
}

static void add_call(struct dot *dot, const struct traced_call *call) {
    graph_add(&dot->graph, call);
    if (!call->selected)
        return;
    if (call->parent)
        node_of(dot, call->parent->function)->weight += call->duration;
    struct node *node = node_of(dot, call->function);
    uint64_t self = known_self_time(call);
    node->calls++;
    node->failed += call->failed;
    node->in_flight += call->outcome == OUTCOME_IN_FLIGHT;
    node->weight += self;
    node->self += self;
    dot->total += self;
}

// Where the record has only some of a function's calls, its node tells of all.
static void take_totals(struct dot *dot, const struct run_facts *facts) {
    VEC_FOREACH (function, &facts->functions) {
        const struct function_stats *totals = (*function)->totals;
        if (!totals)
            continue;
        struct node *node = node_of(dot, *function);
        node->calls = MAX(node->calls, totals->count + node->in_flight);
        node->failed = MAX(node->failed, totals->failed);
        node->weight = MAX(node->weight, totals->total);
        dot->total += totals->self - node->self;
        node->self = totals->self;
    }
}

// Functions in trouble first, then by time.
static int by_interest(const void *left, const void *right) {
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    int trouble = (b->failed || b->in_flight) - (a->failed || a->in_flight);
    return trouble ?: COMPARE(b->weight, a->weight);
}

static void choose_nodes(struct dot *dot) {
    AUTO(vec_deinit) VEC(struct node *) ranked = {0};
    VEC_FOREACH (node, &dot->nodes)
        if (node->function)
            VEC_PUSH(&ranked, node);
    VEC_SORT(&ranked, by_interest);
    for (size_t i = 0; i < ranked.count && i < MAX_NODES; i++)
        ranked.items[i]->drawn = true;
    if (ranked.count > MAX_NODES)
        buf_printf(&dot->notes,
                   "only the %d functions with the most time, of %s, are drawn; "
                   "--format graph lists them all\n",
                   MAX_NODES, format_count(ranked.count).text);
}

static double share_of(const struct dot *dot, uint64_t time) {
    return time < dot->total ? (double)time / (double)dot->total : time != 0;
}

static void write_node(struct buf *out, const struct dot *dot, const struct node *node) {
    buf_printf(out, "  f%zu [label=\"", node->function->index);
    AUTO(buf_deinit) struct buf name = {0};
    describe_function_name(&name, node->function->label, LONGEST_NAME);
    markup_add_dot(out, buf_slice(&name), SIZE_MAX);
    if (node->calls)
        buf_printf(out, "\\n%s, %s self", describe_count(node->calls, "call").text,
                   format_duration(node->self).text);
    if (node->failed)
        buf_printf(out, "\\n%s failed", format_count(node->failed).text);
    if (node->in_flight)
        buf_printf(out, "\\n%s never returned", format_count(node->in_flight).text);
    buf_printf(out, "\", fillcolor=\"0.62 %.3f 1\"", 0.04 + 0.5 * share_of(dot, node->self));
    if (node->failed || node->in_flight)
        buf_printf(out, ", color=\"%s\", penwidth=2", node->failed ? "#d12f3f" : "#e08a00");
    buf_add_text(out, "];\n");
}

static void write_edge(struct buf *out, const struct dot *dot, const struct graph_edge *edge) {
    if (!edge->caller || !dot->nodes.items[edge->caller->index].drawn ||
        !dot->nodes.items[edge->callee->index].drawn)
        return;
    buf_printf(out, "  f%zu -> f%zu [label=\" %s×\\n %s\", penwidth=%.1f];\n", edge->caller->index,
               edge->callee->index, format_count(edge->count).text,
               format_duration(edge->total).text, 1 + 3 * share_of(dot, edge->total));
}

struct error *report_dot(struct walk *walk, struct output *out) {
    AUTO(dot_deinit) struct dot dot = {0};
    for (const struct walk_step *step; (step = walk_next(walk));)
        if (step->kind == WALK_EXIT)
            add_call(&dot, step->call);
    TRY(walk_take_error(walk));
    graph_sort(&dot.graph);
    omissions_describe(&dot.notes, walk_facts(walk), "");
    take_totals(&dot, walk_facts(walk));
    choose_nodes(&dot);

    buf_add_text(&out->buf,
                 "digraph calls {\n"
                 "  node [shape=box, style=\"rounded,filled\", color=\"#8892a6\","
                 " fontname=Helvetica, fontsize=11];\n"
                 "  edge [color=\"#8892a6\", fontcolor=\"#4a5468\", fontname=Helvetica,"
                 " fontsize=9];\n"
                 "  graph [fontname=Helvetica, fontsize=10, fontcolor=\"#b25e00\", label=\"");
    for (struct slice rest = buf_slice(&dot.notes), note; notes_next(&rest, &note);) {
        markup_add_dot(&out->buf, note, LONGEST_NOTE);
        buf_add_text(&out->buf, "\\l");
    }
    buf_add_text(&out->buf, "\"];\n");
    VEC_FOREACH (node, &dot.nodes)
        if (node->drawn)
            write_node(&out->buf, &dot, node);
    VEC_FOREACH (edge, &dot.graph.edges)
        write_edge(&out->buf, &dot, *edge);
    buf_add_text(&out->buf, "}\n");
    return NULL;
}
