#include "select/ranking.h"

#include <math.h>

#include "base/map.h"
#include "base/order.h"
#include "base/sort.h"
#include "base/text.h"
#include "select/call_graph.h"
#include "select/installed.h"
#include "select/name_parts.h"
#include "select/origin.h"

// A function's score is the logarithm of its weight (see `struct node`), less the penalties below.
// DOUBLING is the number of points that twice the weight earns.
enum {
    DOUBLING = 256,
    BASE_SCORE = 32 * DOUBLING, // keeps the worst above 0
    BEST_SCORE = UINT16_MAX,

    PER_DOUBLING_OF_CALL_SITES = DOUBLING / 2,
    PER_CALL_FROM_MAIN = DOUBLING / 4,
    PER_CALL_FROM_ROOT = 2 * DOUBLING, // with --under, what is far from its function may never show
    FOR_LEAF = DOUBLING,
    FOR_INSTANCE = 2 * DOUBLING,    // of a template or a generic
    FOR_BOILERPLATE = 2 * DOUBLING, // constructors, operators, initialisers and their like

    // Of a dependency's functions, those that the program calls itself tell the most.
    FOR_INTERNAL = 6 * DOUBLING,

    // How far from `main` a function is taken to be when only pointers lead to it, as they do to
    // handlers, virtual methods and the starts of threads.
    INDIRECT_DEPTH = 4,
    INDIRECT_DEPTH_FROM_ROOT = 2, // what --under names is often what calls the handlers
    DEEPEST = 16,
};

// ---- A function's place among the calls ----

struct node {
    // The function's own bytes of code, plus a share of the weight of each function that it calls.
    // A callee's weight is divided equally among its call sites. So code that only this function
    // leads to counts in full, and a common helper for next to nothing.
    float weight;
    uint8_t depth; // 1 for `main` or the roots of --under, 2 for their callees; 0 until known
    bool visited;
    bool internal; // it is a dependency's, and only dependencies are seen to call it
};

typedef VEC(uint32_t) index_list;

static void reach(struct node *nodes, uint32_t function, unsigned depth, index_list *queue) {
    if (nodes[function].depth)
        return;
    nodes[function].depth = MIN(depth, DEEPEST);
    VEC_PUSH(queue, function);
}

// Sets each depth by a breadth-first search from `starts`, which the functions with no known caller
// join at `indirect`. `queue` ends up with all functions, the nearest first.
static void find_depths(const struct call_graph *graph, const function_list *starts,
                        unsigned indirect, struct node *nodes, index_list *queue) {
    VEC_FOREACH (start, starts)
        reach(nodes, *start - graph->functions, 1, queue);
    bool roots_added = false;
    for (size_t next = 0; next < queue->count || !roots_added; next++) {
        if (!roots_added && (next == queue->count || nodes[queue->items[next]].depth >= indirect)) {
            roots_added = true;
            for (size_t i = 0; i < graph->count; i++)
                if (!graph->call_sites[i])
                    reach(nodes, i, indirect, queue);
        }
        if (next == queue->count)
            break;
        uint32_t caller = queue->items[next];
        for (uint32_t call = graph->first[caller]; call < graph->first[caller + 1]; call++)
            reach(nodes, graph->callees.items[call], nodes[caller].depth + 1, queue);
    }
    for (size_t i = 0; i < graph->count; i++)
        reach(nodes, i, DEEPEST, queue);
}

struct visit {
    uint32_t function, next_call;
};

// Weighs callees before their callers. A call that closes a cycle adds nothing.
static void weigh_from(const struct call_graph *graph, uint32_t root, struct node *nodes) {
    AUTO(vec_deinit) VEC(struct visit) path = {0};
    nodes[root].visited = true;
    VEC_PUSH(&path, (struct visit){root, graph->first[root]});
    while (path.count) {
        struct visit *visit = &VEC_LAST(&path);
        uint32_t function = visit->function, end = graph->first[function + 1];
        if (visit->next_call < end) {
            uint32_t callee = graph->callees.items[visit->next_call++];
            if (!nodes[callee].visited)
                VEC_PUSH(&path, (struct visit){callee, graph->first[callee]});
            nodes[callee].visited = true;
            continue;
        }
        const struct address_range *range = graph->functions[function].ranges;
        float weight = (float)(range->end - range->start);
        for (uint32_t call = graph->first[function]; call < end; call++) {
            uint32_t callee = graph->callees.items[call];
            weight += nodes[callee].weight / (float)graph->call_sites[callee];
        }
        nodes[function].weight = weight;
        path.count--;
    }
}

static void find_internals(const struct call_graph *graph, const uint8_t *origins,
                           struct node *nodes) {
    for (size_t i = 0; i < graph->count; i++)
        nodes[i].internal = origins[i] >= ORIGIN_DEPENDENCY;
    for (size_t i = 0; i < graph->count; i++)
        for (uint32_t call = graph->first[i];
             origins[i] < ORIGIN_DEPENDENCY && call < graph->first[i + 1]; call++)
            nodes[graph->callees.items[call]].internal = false;
}

// ---- Its name ----

static int penalty_for_go_name(const char *symbol) {
    const char *last = strrchr(symbol, '/') ?: symbol;
    bool initialises = text_ends_with(last, ".init") || strstr(last, ".init.");
    return (strchr(symbol, '[') ? FOR_INSTANCE : 0) + (initialises ? FOR_BOILERPLATE : 0);
}

static int penalty_for_name(struct object *object, const struct function *function) {
    const char *symbol = function->symbols.items[0];
    if (function->language == LANGUAGE_GO)
        return penalty_for_go_name(symbol);
    if (function->language == LANGUAGE_RUST) {
        const char *name = object_function_name(object, function, 0);
        struct slice trait = rust_trait_crate_of(name); // Clone, Debug, Iterator and so on
        return (strchr(name + 1, '<') ? FOR_INSTANCE : 0) +
               (trait.length && !rust_crate_is_own(trait) ? FOR_BOILERPLATE : 0);
    }
    struct cxx_outline outline = cxx_outline_of(symbol);
    return (outline.instance ? FOR_INSTANCE : 0) + (outline.special ? FOR_BOILERPLATE : 0);
}

// ---- Scores ----

static uint16_t score_of(struct object *object, const struct call_graph *graph, size_t index,
                         const struct node *node, int per_call) {
    float score = BASE_SCORE + DOUBLING * log2f(1 + node->weight);
    score -= PER_DOUBLING_OF_CALL_SITES * log2f((float)MAX(graph->call_sites[index], 1));
    int penalty = per_call * node->depth + (node->internal ? FOR_INTERNAL : 0);
    if (graph->first[index] == graph->first[index + 1])
        penalty += FOR_LEAF;
    if (graph->functions[index].symbols.count)
        penalty += penalty_for_name(object, &graph->functions[index]);
    return (uint16_t)fmaxf(0, fminf(score - (float)penalty, BEST_SCORE));
}

// ---- Choices ----

static uint64_t rank_for(enum origin origin, uint16_t score) {
    return RANK_NAMED + 1 + origin * (BEST_SCORE + 1) + (BEST_SCORE - score);
}

bool rank_is_of_dependency(uint64_t rank) {
    return rank >= rank_for(ORIGIN_DEPENDENCY, BEST_SCORE);
}

static uint8_t *find_origins(const struct file_selection *file, size_t count) {
    uint8_t *origins = mem_zeroed(count, sizeof *origins);
    if (file->holds_program)
        origins_find(file, origins);
    else if (object_is_runtime(file->object))
        memset(origins, ORIGIN_TOOLCHAIN, count);
    else
        memset(origins, object_is_installed(file->object) ? ORIGIN_DEPENDENCY : ORIGIN_WORKSPACE,
               count);
    return origins;
}

// Choices are taken by origin, the program's own first. Returns the origin at which `room` runs
// out.
static enum origin last_origin_taken(const struct file_selection *file, const uint8_t *origins,
                                     size_t room) {
    size_t count, choices[ORIGIN_COUNT] = {0}, so_far = 0;
    const struct function *functions = object_functions(file->object, &count);
    VEC_FOREACH (choice, &file->choices)
        choices[origins[choice->function - functions]]++;
    enum origin origin = ORIGIN_PROGRAM;
    while ((so_far += choices[origin]) < file->choices.count && (!room || so_far < room))
        origin++;
    return origin;
}

// The default went by names alone, which do not show the wrappers that Go's compiler makes.
static void drop_toolchain_from_default(struct file_selection *file, const uint8_t *origins) {
    size_t count, kept = 0;
    const struct function *functions = object_functions(file->object, &count);
    VEC_FOREACH (choice, &file->choices)
        if (choice->name || origins[choice->function - functions] != ORIGIN_TOOLCHAIN)
            file->choices.items[kept++] = *choice;
    file->choices.count = kept;
}

static void rank_groups(struct file_selection *file, size_t room) {
    size_t count;
    const struct function *functions = object_functions(file->object, &count);
    AUTO_FREE uint8_t *origins = find_origins(file, count);
    drop_toolchain_from_default(file, origins);
    enum origin last = last_origin_taken(file, origins, room);
    // A stripped file's functions with no names can't be chosen, but they link those that can.
    AUTO_FREE bool *searched = mem_zeroed(count, sizeof *searched);
    for (size_t i = 0; i < count; i++)
        searched[i] = origins[i] <= last || !functions[i].symbols.count;

    AUTO(call_graph_deinit) struct call_graph graph;
    call_graph_init(file->object, searched, &graph);
    AUTO_FREE struct node *nodes = mem_zeroed(count, sizeof *nodes);
    AUTO(vec_deinit) index_list order = {0};
    const struct function *main_function = object_find_function(file->object, "main.main")
                                               ?: object_find_function(file->object, "main");
    AUTO(vec_deinit) function_list mains = {0};
    if (main_function)
        VEC_PUSH(&mains, main_function);
    if (file->roots.count)
        find_depths(&graph, &file->roots, INDIRECT_DEPTH_FROM_ROOT, nodes, &order);
    else
        find_depths(&graph, &mains, INDIRECT_DEPTH, nodes, &order);
    int per_call = file->roots.count ? PER_CALL_FROM_ROOT : PER_CALL_FROM_MAIN;
    find_internals(&graph, origins, nodes);
    VEC_FOREACH (index, &order)
        if (!nodes[*index].visited)
            weigh_from(&graph, *index, nodes);

    VEC_FOREACH (choice, &file->choices) {
        size_t index = choice->function - functions;
        uint16_t score = choice->function == main_function ? BEST_SCORE
                         : searched[index]
                             ? score_of(file->object, &graph, index, &nodes[index], per_call)
                             : 0;
        if (choice->reason == CHOSEN_AS_GROUP)
            choice->rank = rank_for(origins[index], score);
    }
}

// Only the program's own calls of an import are recorded, so it ranks as the program's code. The
// library's calls are not searched for its sake: it goes by its size.
static uint64_t rank_of_import(const struct choice *choice) {
    const struct address_range *range = choice->function->ranges;
    float score = BASE_SCORE + DOUBLING * log2f((float)(1 + range->end - range->start));
    return rank_for(ORIGIN_PROGRAM,
                    name_is_outside_call(choice->name) ? BEST_SCORE - 1 : (uint16_t)score);
}

// A family is the functions whose symbols differ only in a suffix such as .isra.0 or .part.0.
// Returns where its best rank is kept, or NULL if the choice is in no family.
static uint64_t *rank_of_family(const struct text_map *families, const struct choice *choice) {
    uint64_t *best = NULL;
    struct strings symbols = choice->function->symbols;
    for (size_t i = 0; families->by_hash.count && !best && i < symbols.count; i++)
        best = text_map_get(families, symbols.items[i], strcspn(symbols.items[i], "."));
    return choice->reason == CHOSEN_BY_NAME ? NULL : best;
}

// A family's members are all recorded under one name, whose calls would be miscounted if only some
// of them were taken.
static void rank_clones_together(choice_list *choices) {
    AUTO(text_map_deinit) struct text_map families = {0};
    VEC_FOREACH (choice, choices) {
        if ((choice->function->partial || choice->function->clone) &&
            choice->function->symbols.count && choice->reason != CHOSEN_BY_NAME) {
            const char *symbol = choice->function->symbols.items[0];
            text_map_put(&families, symbol, strcspn(symbol, "."), &choice->rank);
        }
    }
    uint64_t *best;
    VEC_FOREACH (choice, choices)
        if ((best = rank_of_family(&families, choice)))
            *best = MIN(*best, choice->rank);
    VEC_FOREACH (choice, choices)
        if ((best = rank_of_family(&families, choice)))
            choice->rank = *best;
}

// A .part clone comes after the other functions of its rank, since its plan needs theirs.
static void sort_by_rank(choice_list *choices) {
    VEC_FOREACH (choice, choices)
        choice->rank = 2 * choice->rank + choice->function->partial;
    VEC_SORT_BY(choices, rank);
    VEC_FOREACH (choice, choices)
        choice->rank /= 2;
}

void ranking_apply(struct file_selection *file, size_t room) {
    bool has_groups = false;
    VEC_FOREACH (choice, &file->choices) {
        choice->rank = choice->reason == CHOSEN_AS_IMPORT ? rank_of_import(choice) : RANK_NAMED;
        has_groups |= choice->reason == CHOSEN_AS_GROUP;
    }
    if (has_groups)
        rank_groups(file, room);
    rank_clones_together(&file->choices);
    sort_by_rank(&file->choices);
}
