#include "report/forest.h"

#include "base/units.h"
#include "query/describe.h"
#include "query/stable.h"

struct loader {
    struct forest *forest;
    unsigned flags;
    uint32_t steps;
};

void forest_deinit(struct forest *forest) {
    vec_deinit(&forest->nodes);
    lanes_deinit(&forest->lanes);
    vec_deinit(&forest->roots);
    holes_deinit(&forest->holes);
    buf_deinit(&forest->texts);
    text_map_deinit(&forest->marks);
    arena_deinit(&forest->arena);
}

// A call's `user` holds the number of its node, not a pointer.
static uint32_t number_of(const struct traced_call *call) {
    return call ? (uint32_t)(uintptr_t)call->user : NO_NODE;
}

static struct node *add_node(struct loader *loader, const struct traced_function *function,
                             const struct traced_thread *thread, uint64_t goroutine) {
    struct forest *forest = loader->forest;
    VEC_PUSH(&forest->nodes, (struct node){
                                 .function = function,
                                 .lane = lanes_get(&forest->lanes, thread, goroutine)->index,
                                 .entry_step = loader->steps,
                                 .exit_step = loader->steps,
                             });
    return &VEC_LAST(&forest->nodes);
}

static void keep_texts(struct loader *loader, struct node *node,
                       const struct slice values[NODE_TEXTS], struct slice literal,
                       struct slice value_literal) {
    struct buf *texts = &loader->forest->texts;
    enum number_kind numbers = stable_number_kind(node->function);
    node->text = texts->length;
    for (int i = 0; i < NODE_TEXTS; i++) {
        size_t start = texts->length;
        if (loader->flags & FOREST_STABLE && i != NODE_ID && values[i].length)
            stable_add_value(texts, values[i], i == NODE_VALUE ? value_literal : literal, numbers);
        else
            buf_add(texts, values[i].data, values[i].length);
        node->lengths[i] = texts->length - start;
    }
}

static void add_entry(struct loader *loader, struct traced_call *call) {
    if (loader->flags & FOREST_TAGGED && !call->tag.length)
        return;
    call->user = (void *)(uintptr_t)loader->forest->nodes.count;
    struct node *node = add_node(loader, call->function, call->thread, call->goroutine);
    node->start = call->start;
    node->caller = number_of(call->parent);
}

static void add_exit(struct loader *loader, const struct traced_call *call) {
    if (!number_of(call))
        return;
    struct node *node = forest_node(loader->forest, number_of(call));
    node->duration = call->duration;
    node->exit_step = loader->steps;
    node->outcome = call->outcome;
    node->shown = call->selected;
    node->failed = call->failed;
    node->has_duration = call->has_duration;
    keep_texts(loader, node,
               (struct slice[]){call->id_json, call->args, call->kwargs, call->value, call->tag},
               call->literal, call->value_literal);
}

static const struct traced_function *mark_named(struct forest *forest, struct slice name) {
    AUTO(buf_deinit) struct buf text = {0};
    json_scan_add_text(&text, name);
    struct traced_function *mark = text_map_get(&forest->marks, buf_text(&text), text.length);
    if (!mark) {
        mark = ARENA_NEW(&forest->arena, struct traced_function);
        mark->name = mark->label = text_map_put(&forest->marks, text.data, text.length, mark);
    }
    return mark;
}

static void add_mark(struct loader *loader, const struct walk_step *step) {
    const struct record *record = step->record;
    if (!step->thread || (loader->flags & FOREST_TAGGED && !record->tag.length))
        return;
    struct node *node =
        add_node(loader, mark_named(loader->forest, json_scan_member(record->line, KEY_NAME)),
                 step->thread, record->goroutine);
    node->start = record->time;
    node->caller = number_of(step->call);
    node->outcome = OUTCOME_RESULT;
    node->shown = step->selected;
    node->is_mark = true;
    keep_texts(loader, node, (struct slice[]){{0}, record->args, record->kwargs, {0}, record->tag},
               record->literal, record->literal);
}

struct error *forest_load(struct forest *forest, struct walk *walk, unsigned flags) {
    const struct run_facts *facts = walk_facts(walk);
    struct loader loader = {.forest = forest, .flags = flags};
    VEC_PUSH(&forest->nodes, (struct node){0});
    buf_reserve(&forest->texts, 1);
    for (const struct walk_step *step; (step = walk_next(walk));) {
        if (++loader.steps == UINT32_MAX)
            return error_create("%s has too many calls to hold in memory", facts->path);
        holes_add(&forest->holes, step, facts);
        if (step->kind == WALK_ENTRY)
            add_entry(&loader, step->call);
        else if (step->kind == WALK_EXIT)
            add_exit(&loader, step->call);
        else if (step->record->kind == RECORD_MARK)
            add_mark(&loader, step);
    }
    holes_finish(&forest->holes);
    return walk_take_error(walk);
}

void forest_link(struct forest *forest) {
    // A caller has a lower number than its callees, so one pass each way does it.
    AUTO_FREE uint32_t *parents = mem_zeroed(forest->nodes.count, sizeof *parents);
    for (uint32_t number = 1; number < forest->nodes.count; number++) {
        uint32_t caller = forest_node(forest, number)->caller;
        parents[number] = forest_node(forest, caller)->shown ? caller : parents[caller];
    }
    while (forest->roots.count < forest->lanes.all.count)
        VEC_PUSH(&forest->roots, NO_NODE);
    for (uint32_t number = forest->nodes.count - 1; number; number--) {
        struct node *node = forest_node(forest, number);
        if (!node->shown)
            continue;
        uint32_t *first = parents[number] ? &forest_node(forest, parents[number])->first_child
                                          : &forest->roots.items[node->lane];
        node->next = *first;
        *first = number;
    }
}

struct slice forest_text(const struct forest *forest, const struct node *node,
                         enum node_text which) {
    uint64_t start = node->text;
    for (enum node_text i = 0; i < which; i++)
        start += node->lengths[i];
    return (struct slice){forest->texts.data + start, node->lengths[which]};
}

void forest_describe(struct buf *out, const struct forest *forest, const struct node *node,
                     size_t width) {
    if (node->is_mark)
        buf_add_text(out, "* ");
    describe_name(out, node->function->label, width);
    buf_add_char(out, '(');
    describe_arguments(out, forest_text(forest, node, NODE_ARGS),
                       forest_text(forest, node, NODE_KWARGS), width);
    buf_add_char(out, ')');
    if (node->is_mark)
        return;
    buf_add_char(out, ' ');
    describe_outcome(out, node->outcome, forest_text(forest, node, NODE_VALUE), width);
    if (node->failed && node->outcome != OUTCOME_RAISED)
        buf_add_text(out, " (failed)");
    if (function_shows_registers(node->function))
        buf_add_text(out, RAW_REGISTERS_NOTE);
}

void forest_print(struct output *out, const struct forest *forest, const struct node *node,
                  size_t width) {
    output_style(out, node->failed                      ? STYLE_BAD
                      : node->outcome != OUTCOME_RESULT ? STYLE_WARNING
                                                        : STYLE_PLAIN);
    forest_describe(&out->buf, forest, node, width);
    output_style(out, STYLE_FAINT);
    if (node->has_duration || node->outcome == OUTCOME_IN_FLIGHT) {
        buf_add_text(&out->buf, node->has_duration ? "  " : "  open for ");
        buf_add_text(&out->buf, format_duration(node->duration).text);
    }
    output_style(out, STYLE_PLAIN);
}
