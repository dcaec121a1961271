// A uretprobe replaces the function's return address until it returns. That is unsafe if the
// function reads the address, or if anything that runs meanwhile walks the stack. A function is
// called closed if all the code that it can reach is known and does neither, and open if some of it
// is not known.
#include "code/reach.h"

#include "code/code.h"
#include "code/references.h"
#include "code/stack_depth.h"
#include "runtimes/known_functions.h"

enum {
    // A function that reaches more than this is taken to reach anything.
    MAX_REACHED = 128,
    MAX_TAIL_CALLEES = 32,
    // Any function can be interrupted by a signal handler. When a handler on a higher stack sets a
    // uretprobe, the kernel forgets those pending below it, and their returns kill the process.
    UNSAFE_IF_CLOSED = HAZARD_FORBIDDEN | HAZARD_SIGNAL_STACK,
    UNSAFE_IF_OPEN =
        UNSAFE_IF_CLOSED | HAZARD_UNWINDS | HAZARD_WALKS | HAZARD_SWITCHES | HAZARD_HEAP_PROFILER,
    UNSAFE_ALWAYS = UNSAFE_IF_OPEN | HAZARD_ALWAYS,
};

// A call or a tail call.
struct edge {
    const struct function *callee; // NULL if its code is not in this file
    struct summary *summary;       // of `callee`, once needed
    const char *name;              // or NULL
    enum conduct conduct;
    bool tail;
};

typedef VEC(struct edge) edge_list;

// What one function's own code does.
struct summary {
    struct edge *edges;
    size_t edge_count;
    const char *misuse;  // how it depends on its return address, for people; or NULL
    const char *opening; // how it runs code that is not known, for people; or NULL
    const char *danger;  // why no caller of it is safe, for people; or NULL
    bool recursive;
    unsigned named_hazards; // all that `judge_names` can find in it
    uint32_t search;        // the number of the last search that visited it
};

void reach_deinit(struct reach *reach) {
    cfg_deinit(&reach->scratch);
    map_deinit(&reach->summaries);
    vec_deinit(&reach->queue);
}

// ---- One function ----

// A program may have a `log` or a `free` of its own, so a name never shows that a function in this
// file is harmless. It can show that it is dangerous, unless it is the program's own static
// function.
static enum conduct conduct_of_function(struct reach *reach, const struct function *function,
                                        const char **name) {
    const struct object *object = reach->scratch.object;
    if (!reach->knows_file)
        reach->holds_c_library = object_is_runtime(object) || !object_interpreter(object);
    reach->knows_file = true;
    for (size_t i = 0; i < function->symbols.count && (!function->local || reach->holds_c_library);
         i++) {
        enum conduct conduct = known_conduct(function->symbols.items[i]);
        if (conduct > CONDUCT_ORDINARY) {
            *name = function->symbols.items[i];
            return conduct;
        }
    }
    return CONDUCT_UNKNOWN;
}

static struct edge resolve_edge(struct reach *reach, uint64_t target, bool through_slot) {
    struct object *object = reach->scratch.object;
    struct edge edge = {.name = object_import_at(object, target)};
    if (edge.name) {
        edge.conduct = known_conduct(edge.name);
        if (edge.conduct == CONDUCT_UNKNOWN) // a library calls its own exports in this way too
            edge.callee = object_find_function(object, edge.name);
    } else {
        edge.callee = through_slot ? object_function_in_slot(object, target)
                                   : object_function_entered_at(object, target);
        if (edge.callee)
            edge.conduct = conduct_of_function(reach, edge.callee, &edge.name);
    }
    const struct function *resolver = edge.name ? NULL : object_resolver_at(object, target);
    if (resolver && resolver->symbols.count) // the C library's own string functions
        return (struct edge){.name = resolver->symbols.items[0],
                             .conduct = known_conduct(resolver->symbols.items[0])};
    if (edge.callee && edge.callee->resolver)
        edge.callee = NULL;
    return edge;
}

static void add_edge(edge_list *edges, struct edge edge, bool tail) {
    edge.tail = tail;
    VEC_FOREACH (known, edges)
        if (known->callee == edge.callee && known->name == edge.name && known->tail == tail)
            return;
    VEC_PUSH(edges, edge);
}

static void note_edges(struct reach *reach, const struct cfg *cfg, const struct cfg_node *node,
                       edge_list *edges) {
    const struct instruction *instruction = &node->instruction;
    bool tail = node->departure == DEPARTURE_JUMP || node->departure == DEPARTURE_UNKNOWN;
    if (tail || instruction_is_call(instruction)) {
        struct edge edge = {0};
        if (instruction->operand.base == CPU_PC)
            edge =
                resolve_edge(reach, instruction_target(instruction), instruction->operand.memory);
        add_edge(edges, edge, tail);
    }
    if (node->falls_out)
        add_edge(edges, resolve_edge(reach, cfg_fall_target(cfg, node), false), true);
}

static void note_node(const struct cfg *cfg, const struct cfg_node *node, struct summary *summary) {
    switch (return_address_use(cfg, node)) {
    case USES_OWN_RETURN_ADDRESS:
        summary->misuse = "reads its return address";
        break;
    case USES_CALLERS_FRAME:
        summary->misuse = summary->danger = "walks its callers' frames";
        break;
    case USES_OTHER_STACK:
        summary->misuse = summary->opening =
            "moves the stack pointer in ways that can't be followed";
        break;
    case USES_NOTHING:
        break;
    }
    if (node->instruction.system_call)
        summary->opening = "makes system calls";
}

static bool needs_reading(const struct edge *edge) {
    return edge->conduct == CONDUCT_UNKNOWN && edge->callee;
}

// The hazards with which a callee is unsafe, as far as that can be said without reading its code.
static unsigned hazards_by_name(const struct edge *edge) {
    if (edge->conduct == CONDUCT_ALLOCATES)
        return HAZARD_HEAP_PROFILER;
    if (edge->conduct >= CONDUCT_UNWINDS && edge->conduct <= CONDUCT_LOADS)
        return UNSAFE_ALWAYS;
    return edge->conduct != CONDUCT_HARMLESS && !needs_reading(edge) ? UNSAFE_IF_OPEN : 0;
}

static struct summary *summarise(struct reach *reach, const struct cfg *cfg) {
    struct summary *summary = ARENA_NEW(reach->arena, struct summary);
    map_put(&reach->summaries, cfg->function->address, summary);
    AUTO(vec_deinit) edge_list edges = {0};
    VEC_FOREACH (node, &cfg->nodes) {
        if (node->reached) {
            note_node(cfg, node, summary);
            note_edges(reach, cfg, node, &edges);
        }
    }
    VEC_FOREACH (edge, &edges) {
        summary->named_hazards |= hazards_by_name(edge);
        summary->recursive |= edge->callee == cfg->function;
        if (edge->conduct == CONDUCT_READS_CALLERS)
            summary->misuse = "calls a profiling hook, which reads its return address";
    }
    summary->edges = ARENA_ITEMS(reach->arena, &edges);
    summary->edge_count = edges.count;
    return summary;
}

static struct summary *summary_of(struct reach *reach, struct edge *edge) {
    if (!edge->summary)
        edge->summary = map_get(&reach->summaries, edge->callee->address);
    if (edge->summary)
        return edge->summary;
    AUTO(error_destroyp) struct error *error = cfg_read(&reach->scratch, edge->callee);
    if (!error)
        return edge->summary = summarise(reach, &reach->scratch);
    edge->summary = ARENA_NEW(reach->arena, struct summary);
    edge->summary->misuse = edge->summary->opening = "can't be understood";
    map_put(&reach->summaries, edge->callee->address, edge->summary);
    return edge->summary;
}

static const char *conduct_phrase(enum conduct conduct) {
    switch (conduct) {
    case CONDUCT_UNWINDS:
        return "unwinds the stack";
    case CONDUCT_WALKS:
        return "walks the stack";
    case CONDUCT_SWITCHES:
        return "switches stacks";
    case CONDUCT_LOADS:
        return "reads its caller's address and loads unknown code";
    case CONDUCT_READS_CALLER:
    case CONDUCT_READS_CALLERS:
        return "reads its caller's address";
    case CONDUCT_RETURNS_TWICE:
        return "returns twice";
    default:
        return NULL;
    }
}

static const char *edge_name(struct reach *reach, const struct edge *edge) {
    if (edge->name)
        return edge->name;
    if (edge->callee && edge->callee->symbols.count)
        return object_function_name(reach->scratch.object, edge->callee, 0);
    return edge->callee ? "a function with no name" : "code that it finds by a pointer";
}

// ---- Tail calls ----

// The file that an import comes from, and its function there; NULL if there is none.
static struct reach *find_provider(const struct neighbours *neighbours, struct edge *edge) {
    for (size_t i = 0; edge->name && i < neighbours->count; i++) {
        struct reach *reach = neighbours->at(neighbours->files, i);
        const struct function *function = object_find_function(reach->scratch.object, edge->name);
        if (function && function->exported) {
            edge->callee = function->resolver ? NULL : function;
            return edge->callee ? reach : NULL;
        }
    }
    return NULL;
}

// A function that is reached by tail calls has the same return address as the one with the
// uretprobe. This is a search for such a function that may read it.
struct tail_search {
    const struct neighbours *neighbours;
    const struct summary *seen[MAX_TAIL_CALLEES];
    size_t seen_count;
    const char *name, *phrase; // of what was found
};

static bool has_unsafe_tail(struct reach *reach, const struct summary *summary,
                            struct tail_search *search);

static bool is_unsafe_tail(struct reach *reach, struct edge edge, struct tail_search *search) {
    if (edge.conduct != CONDUCT_UNKNOWN && edge.conduct <= CONDUCT_ORDINARY)
        return false;
    search->name = edge_name(reach, &edge);
    search->phrase = conduct_phrase(edge.conduct);
    if (search->phrase || search->seen_count == MAX_TAIL_CALLEES ||
        (!edge.callee && !(reach = find_provider(search->neighbours, &edge))))
        return true;
    const struct summary *next = summary_of(reach, &edge);
    for (size_t i = 0; i < search->seen_count; i++)
        if (search->seen[i] == next)
            return false;
    search->seen[search->seen_count++] = next;
    search->phrase = next->misuse;
    return next->misuse || has_unsafe_tail(reach, next, search);
}

static bool has_unsafe_tail(struct reach *reach, const struct summary *summary,
                            struct tail_search *search) {
    for (size_t i = 0; i < summary->edge_count; i++)
        if (summary->edges[i].tail && is_unsafe_tail(reach, summary->edges[i], search))
            return true;
    return false;
}

// ---- All that it reaches ----

// The hazards with which the code seen so far is unsafe, and the callee that last added to them.
struct finding {
    unsigned unsafe_with;
    const struct edge *edge; // NULL for the judged function itself
    const char *phrase;      // what that does; or NULL
};

static void note_finding(struct finding *worst, unsigned unsafe_with, const struct edge *edge,
                         const char *phrase) {
    if (unsafe_with & ~worst->unsafe_with)
        *worst = (struct finding){unsafe_with | worst->unsafe_with, edge, phrase};
}

// Notes the callees that are known by name, and those whose code is not to be had.
static void judge_names(const struct summary *summary, struct finding *worst) {
    for (size_t i = 0; summary->named_hazards & ~worst->unsafe_with; i++) {
        const struct edge *edge = &summary->edges[i];
        unsigned hazards = hazards_by_name(edge);
        note_finding(worst, hazards, edge,
                     hazards == UNSAFE_ALWAYS ? conduct_phrase(edge->conduct) : NULL);
    }
}

// Returns whether the search can go on.
static bool follow_edge(struct reach *reach, struct edge *edge, struct finding *worst) {
    if (reach->queue.count == MAX_REACHED) {
        note_finding(worst, UNSAFE_IF_OPEN, NULL, "reaches too much code to check");
        return false;
    }
    struct summary *next = summary_of(reach, edge);
    if (next->search == reach->search)
        return true;
    next->search = reach->search;
    VEC_PUSH(&reach->queue, next);
    if (next->danger)
        note_finding(worst, UNSAFE_ALWAYS, edge, next->danger);
    else if (next->opening)
        note_finding(worst, UNSAFE_IF_OPEN, edge, next->opening);
    judge_names(next, worst);
    return true;
}

static struct finding search_reach(struct reach *reach, struct summary *root, unsigned present) {
    struct finding worst = {UNSAFE_IF_CLOSED, NULL, "reaches only known code"};
    if (root->opening)
        note_finding(&worst, UNSAFE_IF_OPEN, NULL, root->opening);
    root->search = ++reach->search;
    reach->queue.count = 0;
    VEC_PUSH(&reach->queue, root);
    unsigned decisive = (present & UNSAFE_IF_OPEN & ~UNSAFE_IF_CLOSED) | HAZARD_ALWAYS;
    // Reading a function's code is the costly part, so names are judged first, and no function is
    // read once the answer is known.
    judge_names(root, &worst);
    bool goes_on = !(worst.unsafe_with & decisive);
    for (size_t i = 0; i < reach->queue.count && goes_on; i++) {
        struct summary *summary = reach->queue.items[i];
        for (size_t j = 0; j < summary->edge_count && goes_on; j++)
            if (needs_reading(&summary->edges[j]))
                goes_on = follow_edge(reach, &summary->edges[j], &worst) &&
                          !(worst.unsafe_with & decisive);
    }
    if (worst.unsafe_with & decisive)
        worst.unsafe_with = UNSAFE_ALWAYS;
    return worst;
}

static const char *describe(struct reach *reach, const char *verb, const char *name,
                            const char *phrase) {
    return arena_format(reach->arena, "%s %s%s%s", verb, name, phrase ? ", which " : "",
                        phrase ? phrase : "");
}

static const char *find_own_objection(struct reach *reach, const struct cfg *cfg,
                                      const struct summary *summary,
                                      const struct neighbours *neighbours, unsigned present) {
    const char *name;
    const char *phrase = conduct_phrase(conduct_of_function(reach, cfg->function, &name));
    if (phrase || summary->misuse)
        return phrase ? phrase : summary->misuse;
    if (summary->recursive)
        return "calls itself";
    if (summary->edge_count && (present & UNSAFE_IF_CLOSED))
        return present & HAZARD_FORBIDDEN ? "uretprobes are off"
                                          : "may be interrupted by a risky signal handler";
    struct tail_search search = {.neighbours = neighbours};
    if (!has_unsafe_tail(reach, summary, &search))
        return NULL;
    return describe(reach, "jumps to", search.name,
                    search.phrase ? search.phrase : "may read the return address");
}

struct verdict reach_judge(struct reach *reach, const struct cfg *cfg,
                           const struct neighbours *neighbours, unsigned present) {
    struct summary *summary = map_get(&reach->summaries, cfg->function->address);
    if (!summary)
        summary = summarise(reach, cfg);
    const char *objection = find_own_objection(reach, cfg, summary, neighbours, present);
    if (objection)
        return (struct verdict){UNSAFE_ALWAYS, objection};
    if (summary->edge_count == 0 && !summary->opening)
        return (struct verdict){UNSAFE_IF_CLOSED, "calls nothing"};
    struct finding worst = search_reach(reach, summary, present);
    return (struct verdict){
        worst.unsafe_with,
        worst.edge ? describe(reach, "reaches", edge_name(reach, worst.edge), worst.phrase)
                   : worst.phrase};
}
