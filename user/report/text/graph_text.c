// The call graph as text: under each caller, the functions that it calls.
#include "base/units.h"
#include "query/describe.h"
#include "query/graph.h"
#include "query/omissions.h"
#include "report/formats.h"

static void add_caller(struct output *out, const struct traced_function *caller) {
    output_style(out, STYLE_HEADING);
    describe_name(&out->buf, caller ? caller->label : "(no traced caller)", SIZE_MAX);
    output_style(out, STYLE_PLAIN);
    buf_add_char(&out->buf, '\n');
}

static void add_edge(struct output *out, const struct graph_edge *edge) {
    buf_add_text(&out->buf, "  -> ");
    describe_name(&out->buf, edge->callee->label, SIZE_MAX);
    buf_printf(&out->buf, "  %s, %s", describe_count(edge->count, "call").text,
               format_duration(edge->total).text);
    if (edge->failed)
        output_styled(out, STYLE_BAD, ", %s failed", format_count(edge->failed).text);
    if (edge->in_flight)
        output_styled(out, STYLE_WARNING, ", %s never returned",
                      format_count(edge->in_flight).text);
    buf_add_char(&out->buf, '\n');
}

struct error *report_graph(struct walk *walk, struct output *out) {
    AUTO(graph_deinit) struct graph graph = {0};
    for (const struct walk_step *step; (step = walk_next(walk));)
        if (step->kind == WALK_EXIT)
            graph_add(&graph, step->call);
    TRY(walk_take_error(walk));

    graph_sort(&graph);
    VEC_FOREACH (edge, &graph.edges) {
        if (edge == graph.edges.items || edge[-1]->caller != (*edge)->caller)
            add_caller(out, (*edge)->caller);
        add_edge(out, *edge);
        output_commit(out);
    }
    if (!graph.edges.count)
        buf_add_text(&out->buf, "no calls\n");
    omissions_describe(&out->buf, walk_facts(walk), "note: ");
    return NULL;
}
