#include "report/forest.h"

#include "base/units.h"
#include "query/describe.h"

enum {
    MAX_FUNCTIONS = 1 << 24
};

struct loader {
    struct forest *forest;
    struct forest_options options;
    uint32_t steps;
    struct buf blob;
};

static void loader_deinit(struct loader *loader) {
    buf_deinit(&loader->blob);
}

void forest_deinit(struct forest *forest) {
    vec_deinit(&forest->nodes);
    blob_file_destroy(forest->details);
    lanes_deinit(&forest->lanes);
    vec_deinit(&forest->roots);
    holes_deinit(&forest->holes);
    vec_deinit(&forest->marks);
    text_map_deinit(&forest->marks_by_name);
    arena_deinit(&forest->arena);
}

// A call's `user` holds the number of its node, not a pointer.
static uint32_t number_of(const struct traced_call *call) {
    return call ? (uint32_t)(uintptr_t)call->user : NO_NODE;
}

// Until its details are stored, that member holds the step of its entry.
static struct node *add_node(struct loader *loader, const struct traced_function *function,
                             const struct lane *lane) {
    struct forest *forest = loader->forest;
    VEC_PUSH(&forest->nodes, (struct node){
                                 .function = function->index,
                                 .lane = lane->index,
                                 .details = loader->steps,
                             });
    return &VEC_LAST(&forest->nodes);
}

static struct error *store_details(struct loader *loader, struct node *node,
                                   const struct traced_call *call) {
    AUTO(buf_deinit) struct buf future = {0};
    if (!loader->options.stable)
        describe_future(&future, call);
    const struct slice texts[NODE_TEXTS] = {call->id_json, call->args,  call->kwargs,
                                            call->value,   call->error, call->error_number,
                                            call->outputs, call->tag,   buf_slice(&future)};
    struct node_details details = {call->start, call->duration, node->details, loader->steps, {0}};
    struct buf *blob = &loader->blob;
    blob->length = 0;
    buf_add(blob, &details, offsetof(struct node_details, texts));
    for (int i = 0; i < NODE_TEXTS; i++) {
        size_t start = blob->length;
        if (loader->options.stable && i != NODE_ID && texts[i].length)
            stable_add_value(blob, call->function, texts[i],
                             i == NODE_VALUE || i == NODE_OUTPUTS ? call->value_literal
                                                                  : call->literal,
                             loader->options.ignored);
        else
            buf_add(blob, texts[i].data, texts[i].length);
        details.lengths[i] = blob->length - start;
    }
    memcpy(blob->data, &details, offsetof(struct node_details, texts));
    return blob_file_add(loader->forest->details, buf_slice(blob), &node->details);
}

static void add_entry(struct loader *loader, const struct walk_step *step) {
    struct traced_call *call = step->call;
    if (loader->options.only_tagged && !call->tag.length)
        return;
    call->user = (void *)(uintptr_t)loader->forest->nodes.count;
    add_node(loader, call->function, lanes_get_for_call(&loader->forest->lanes, call))->caller =
        number_of(call->parent);
}

static struct error *add_exit(struct loader *loader, const struct traced_call *call) {
    if (!number_of(call))
        return NULL;
    struct node *node = forest_node(loader->forest, number_of(call));
    node->outcome = call->outcome;
    node->shown = call->selected;
    node->failed = call->failed;
    node->has_duration = call->has_duration;
    return store_details(loader, node, call);
}

static const struct traced_function *mark_named(struct forest *forest, struct slice name) {
    AUTO(buf_deinit) struct buf text = {0};
    json_scan_add_text(&text, name);
    struct text_map *table = &forest->marks_by_name;
    struct traced_function *mark = text_map_get(table, buf_text(&text), text.length);
    if (!mark) {
        mark = ARENA_NEW(&forest->arena, struct traced_function);
        mark->index = forest->marks.count;
        mark->name = mark->label = text_map_put(table, text.data, text.length, mark);
        VEC_PUSH(&forest->marks, mark);
    }
    return mark;
}

static struct error *add_mark(struct loader *loader, const struct walk_step *step) {
    const struct record *record = step->record;
    if (!step->thread || (loader->options.only_tagged && !record->tag.length))
        return NULL;
    struct traced_call mark = {
        .function = mark_named(loader->forest, json_scan_member(record->line, KEY_NAME)),
        .start = record->time,
        .args = record->args,
        .kwargs = record->kwargs,
        .tag = record->tag,
        .literal = record->literal,
    };
    struct lanes *lanes = &loader->forest->lanes;
    struct node *node = add_node(loader, mark.function,
                                 step->call && step->call->task
                                     ? lanes_get_for_call(lanes, step->call)
                                     : lanes_get(lanes, step->thread, record->goroutine));
    node->caller = number_of(step->call);
    node->outcome = OUTCOME_RESULT;
    node->shown = step->selected;
    node->follows_call = step->follows_call;
    node->is_mark = true;
    return store_details(loader, node, &mark);
}

struct error *forest_load(struct forest *forest, struct walk *walk, struct forest_options options) {
    const struct run_facts *facts = forest->facts = walk_facts(walk);
    AUTO(loader_deinit) struct loader loader = {.forest = forest, .options = options};
    forest->details = blob_file_create();
    VEC_PUSH(&forest->nodes, (struct node){0});
    for (const struct walk_step *step; (step = walk_next(walk));) {
        if (++loader.steps == UINT32_MAX || facts->functions.count >= MAX_FUNCTIONS ||
            forest->marks.count >= MAX_FUNCTIONS)
            return error_create("%s has too many calls to hold at once", facts->path);
        holes_add(&forest->holes, step, facts);
        if (step->kind == WALK_ENTRY)
            add_entry(&loader, step);
        else if (step->kind == WALK_EXIT)
            TRY(add_exit(&loader, step->call));
        else if (step->record->kind == RECORD_MARK)
            TRY(add_mark(&loader, step));
    }
    TRY(walk_take_error(walk));
    holes_finish(&forest->holes);
    VEC_FOREACH (node, &forest->nodes)
        if (node->follows_call)
            node->shown = forest_node(forest, node->caller)->shown;
    return blob_file_finish(forest->details);
}

void forest_link(struct forest *forest) {
    // A caller has a lower number than its callees, so one pass each way does it. Between them,
    // `next` holds the nearest caller that is shown.
    for (uint32_t number = 1; number < forest->nodes.count; number++) {
        struct node *node = forest_node(forest, number);
        const struct node *caller = forest_node(forest, node->caller);
        node->next = caller->shown ? node->caller : caller->next;
    }
    while (forest->roots.count < forest->lanes.all.count)
        VEC_PUSH(&forest->roots, NO_NODE);
    for (uint32_t number = forest->nodes.count - 1; number; number--) {
        struct node *node = forest_node(forest, number);
        uint32_t *first = node->next ? &forest_node(forest, node->next)->first_child
                                     : &forest->roots.items[node->lane];
        node->next = node->shown ? *first : NO_NODE;
        if (node->shown)
            *first = number;
    }
}

struct slice forest_text(const struct forest *forest, const struct node *node,
                         enum node_text which) {
    const struct node_details *details = forest_details(forest, node);
    const char *text = details->texts;
    for (enum node_text i = 0; i < which; i++)
        text += details->lengths[i];
    return (struct slice){text, details->lengths[which]};
}

struct invocation forest_invocation(const struct forest *forest, const struct node *node) {
    return (struct invocation){forest_function(forest, node), forest_text(forest, node, NODE_ARGS),
                               forest_text(forest, node, NODE_KWARGS),
                               forest_text(forest, node, NODE_TAG)};
}

void forest_describe(struct buf *out, const struct forest *forest, const struct node *node,
                     size_t width) {
    struct invocation invocation = forest_invocation(forest, node);
    if (node->is_mark)
        buf_add_text(out, "* ");
    describe_function_name(out, invocation.function->label, width / 2);
    buf_add_char(out, '(');
    describe_arguments(out, &invocation, width);
    buf_add_char(out, ')');
    if (node->is_mark)
        return;
    buf_add_char(out, ' ');
    describe_outcome(out, invocation.function, node->outcome, forest_text(forest, node, NODE_VALUE),
                     forest_text(forest, node, NODE_ERROR), width);
    describe_outputs(out, forest_text(forest, node, NODE_ERRNO),
                     forest_text(forest, node, NODE_OUTPUTS), width);
    if (node->failed && node->outcome != OUTCOME_RAISED)
        buf_add_text(out, " (failed)");
    if (function_shows_registers(invocation.function))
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
        buf_add_text(&out->buf, format_duration(forest_details(forest, node)->duration).text);
    }
    struct slice future = forest_text(forest, node, NODE_FUTURE);
    buf_add(&out->buf, future.data, future.length);
    output_style(out, STYLE_PLAIN);
}
