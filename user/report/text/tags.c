// For each tag, its calls and checkpoints in order across threads; and before that, how long each
// stage took over all tags.
#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/durations.h"
#include "query/omissions.h"
#include "report/forest.h"
#include "report/formats.h"

enum {
    VALUE_WIDTH = 120,
    MAX_INDENT = 20,
};

struct tag {
    struct slice value;
    VEC(uint32_t) nodes; // by time
    uint64_t start, end;
    bool unfinished;
};

struct stage {
    const char *name;
    struct durations durations;
};

struct tagged_run {
    struct forest forest;
    VEC(struct tag *) tags;
    VEC(struct stage *) stages;
    struct text_map tags_by_value, stages_by_name;
    struct buf scratch;
};

static void tagged_run_deinit(struct tagged_run *run) {
    VEC_FOREACH (tag, &run->tags) {
        vec_deinit(&(*tag)->nodes);
        free(*tag);
    }
    VEC_FOREACH (stage, &run->stages) {
        durations_deinit(&(*stage)->durations);
        free(*stage);
    }
    vec_deinit(&run->tags);
    vec_deinit(&run->stages);
    text_map_deinit(&run->tags_by_value);
    text_map_deinit(&run->stages_by_name);
    buf_deinit(&run->scratch);
    forest_deinit(&run->forest);
}

static uint64_t start_of(const struct forest *forest, const struct node *node) {
    return forest_details(forest, node)->start;
}

static const char *label_of(const struct forest *forest, const struct node *node) {
    return forest_function(forest, node)->label;
}

static struct tag *tag_of(struct tagged_run *run, const struct node *node) {
    struct buf *key = &run->scratch;
    key->length = 0;
    json_scan_add_compact(key, forest_text(&run->forest, node, NODE_TAG));
    struct tag *tag = text_map_get(&run->tags_by_value, key->data, key->length);
    if (!tag) {
        tag = NEW(struct tag);
        tag->value = slice_of(text_map_put(&run->tags_by_value, key->data, key->length, tag));
        tag->start = UINT64_MAX;
        VEC_PUSH(&run->tags, tag);
    }
    return tag;
}

static int compare_nodes(const void *left, const void *right, void *forest) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(start_of(forest, forest_node(forest, a)),
                   start_of(forest, forest_node(forest, b)))
               ?: COMPARE(a, b);
}

static void group_by_tag(struct tagged_run *run) {
    for (uint32_t number = 1; number < run->forest.nodes.count; number++) {
        const struct node *node = forest_node(&run->forest, number);
        if (!node->shown)
            continue;
        struct tag *tag = tag_of(run, node);
        VEC_PUSH(&tag->nodes, number);
        const struct node_details *details = forest_details(&run->forest, node);
        tag->start = MIN(tag->start, details->start);
        tag->end = MAX(tag->end, details->start + details->duration);
        tag->unfinished |= node->outcome == OUTCOME_IN_FLIGHT;
    }
    VEC_FOREACH (tag, &run->tags)
        qsort_r((*tag)->nodes.items, (*tag)->nodes.count, sizeof(uint32_t), compare_nodes,
                &run->forest);
}

// The stage's name is the three texts joined.
static void add_to_stage(struct tagged_run *run, const char *from, const char *link, const char *to,
                         uint64_t duration) {
    struct buf *name = &run->scratch;
    name->length = 0;
    describe_function_name(name, from, VALUE_WIDTH);
    buf_add_text(name, link);
    describe_function_name(name, to, VALUE_WIDTH);
    struct stage *stage = text_map_get(&run->stages_by_name, name->data, name->length);
    if (!stage) {
        stage = NEW(struct stage);
        stage->name = text_map_put(&run->stages_by_name, name->data, name->length, stage);
        VEC_PUSH(&run->stages, stage);
    }
    durations_add(&stage->durations, duration);
}

// The node's caller, if that belongs to the same tag.
static const struct node *caller_in_tag(const struct forest *forest, const struct node *node) {
    const struct node *caller = forest_node(forest, node->caller);
    bool same = node->caller && json_scan_same(forest_text(forest, node, NODE_TAG),
                                               forest_text(forest, caller, NODE_TAG));
    return same ? caller : NULL;
}

static void measure_stages(struct tagged_run *run, const struct tag *tag) {
    const struct forest *forest = &run->forest;
    const struct node *previous = NULL;
    if (!tag->unfinished)
        add_to_stage(run, "", "first to last", "", tag->end - tag->start);
    VEC_FOREACH (number, &tag->nodes) {
        const struct node *node = forest_node(&run->forest, *number);
        if (node->is_mark && previous)
            add_to_stage(run, label_of(forest, previous), " -> ", label_of(forest, node),
                         start_of(forest, node) - start_of(forest, previous));
        if (node->is_mark)
            previous = node;
        else if (node->has_duration && !caller_in_tag(&run->forest, node))
            add_to_stage(run, "", "in ", label_of(forest, node),
                         forest_details(forest, node)->duration);
    }
}

static void print_stages(const struct tagged_run *run, struct output *out) {
    output_styled(out, STYLE_HEADING, "Stages over %s",
                  describe_count(run->tags.count, "tag").text);
    buf_add_char(&out->buf, '\n');
    output_styled(out, STYLE_FAINT, "%9s %8s %8s %8s %8s %8s  %s", "count", "min", "p50", "p90",
                  "p99", "max", "stage");
    buf_add_char(&out->buf, '\n');
    VEC_FOREACH (stage, &run->stages) {
        const struct durations *durations = &(*stage)->durations;
        buf_printf(&out->buf, "%9s %8s %8s %8s %8s %8s  %s\n", format_count(durations->count).text,
                   format_duration(durations->min).text,
                   format_duration(durations_percentile(durations, 50)).text,
                   format_duration(durations_percentile(durations, 90)).text,
                   format_duration(durations_percentile(durations, 99)).text,
                   format_duration(durations->max).text, (*stage)->name);
        output_commit(out);
    }
}

static void print_place(const struct forest *forest, const struct node *node, uint64_t offset,
                        struct output *out) {
    AUTO_FREE char *time = str_format("+%s", format_duration(offset).text);
    output_style(out, STYLE_FAINT);
    buf_printf(&out->buf, "%9s  ", time);
    describe_name(&out->buf, forest->lanes.all.items[node->lane]->thread->label, VALUE_WIDTH);
    output_style(out, STYLE_PLAIN);
    for (int depth = 0; node && depth < MAX_INDENT; depth++, node = caller_in_tag(forest, node))
        buf_add_text(&out->buf, "  ");
}

static void print_tag(const struct forest *forest, const struct tag *tag, struct output *out) {
    buf_add_char(&out->buf, '\n');
    output_style(out, STYLE_HEADING);
    buf_add_text(&out->buf, "tag ");
    describe_value(&out->buf, tag->value, VALUE_WIDTH);
    output_style(out, STYLE_PLAIN);
    buf_printf(&out->buf, "  %s%s\n", format_duration(tag->end - tag->start).text,
               tag->unfinished ? ", unfinished" : "");
    const struct node *previous = NULL;
    VEC_FOREACH (number, &tag->nodes) {
        const struct node *node = forest_node(forest, *number);
        print_place(forest, node, start_of(forest, node) - tag->start, out);
        forest_print(out, forest, node, VALUE_WIDTH);
        if (node->is_mark && previous) {
            buf_printf(&out->buf, "  %s after ",
                       format_duration(start_of(forest, node) - start_of(forest, previous)).text);
            describe_name(&out->buf, label_of(forest, previous), VALUE_WIDTH);
        }
        if (node->is_mark)
            previous = node;
        buf_add_char(&out->buf, '\n');
        output_commit(out);
    }
}

struct error *report_tags(struct walk *walk, struct output *out) {
    AUTO(tagged_run_deinit) struct tagged_run run = {0};
    TRY(forest_load(&run.forest, walk, (struct forest_options){.only_tagged = true}));
    group_by_tag(&run);
    VEC_FOREACH (tag, &run.tags)
        measure_stages(&run, *tag);
    if (run.tags.count)
        print_stages(&run, out);
    else
        buf_add_text(&out->buf, "no tagged calls: record with --tag FUNC:PARAM\n");
    omissions_describe(&out->buf, walk_facts(walk), "note: ");
    VEC_FOREACH (tag, &run.tags)
        print_tag(&run.forest, *tag, out);
    return NULL;
}
