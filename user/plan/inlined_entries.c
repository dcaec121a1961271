// Only gcc says where an inlined call begins. For the other compilers it is the first of the copy's
// instructions that control reaches. With all of them, that instruction may also head a loop of the
// inlined function, and be reached again within one call.
#include "plan/inlined_entries.h"

#include "code/cfg.h"
#include "plan/sites.h"

struct copy_graph {
    const struct cfg *cfg;
    const struct cfg_node *nodes;
    struct debug_info *info;
    const struct inlined_copy *copy;
};

void inlined_entries_deinit(struct inlined_entries *entries) {
    VEC_FOREACH (entry, &entries->all)
        vec_deinit(&entry->loops);
    vec_deinit(&entries->all);
}

static uint64_t address_of(const struct copy_graph *graph, int32_t index) {
    return graph->nodes[index].instruction.address;
}

static bool is_inside(const struct copy_graph *graph, int32_t index) {
    return inlined_copy_holds(graph->copy, address_of(graph, index));
}

// Padding before a loop counts as part of whatever comes first in it.
static bool is_padding(const struct copy_graph *graph, int32_t index) {
    return graph->nodes[index].instruction.operation == OPERATION_NOTHING &&
           cfg_next(graph->cfg, index) != NO_NODE && is_inside(graph, index + 1);
}

static void add_successors(const struct copy_graph *graph, int32_t index, node_list *pending) {
    const struct cfg_node *node = &graph->nodes[index];
    if (node->continues && cfg_next(graph->cfg, index) != NO_NODE)
        VEC_PUSH(pending, index + 1);
    if (node->jumps_to != NO_NODE)
        VEC_PUSH(pending, node->jumps_to);
    if (node->in_table)
        jump_table_targets(graph->cfg, index, pending);
}

// ---- Where a copy begins ----

// Appends the copy's instructions that control reaches from `start` before any other of them.
static void find_first_from(const struct copy_graph *graph, int32_t start, bool *visited,
                            node_list *firsts) {
    AUTO(vec_deinit) node_list pending = {0};
    VEC_PUSH(&pending, start);
    while (pending.count) {
        int32_t index = pending.items[--pending.count];
        if (visited[index])
            continue;
        visited[index] = true;
        if (is_inside(graph, index) && !is_padding(graph, index))
            VEC_PUSH(firsts, index);
        else
            add_successors(graph, index, &pending);
    }
}

static void find_firsts(const struct copy_graph *graph, node_list *firsts) {
    size_t count = graph->cfg->nodes.count;
    AUTO_FREE bool *visited = mem_zeroed(count, sizeof *visited);
    find_first_from(graph, 0, visited, firsts);
    // The copy may lie behind a computed jump, or in an exception's handler.
    for (int32_t index = 0; !firsts->count && (size_t)index < count; index++)
        if (graph->nodes[index].reached && is_inside(graph, index))
            VEC_PUSH(firsts, index);
}

// Whether control can go from one node to another without going round a loop.
static bool leads_to(const struct copy_graph *graph, int32_t from, int32_t to) {
    AUTO_FREE bool *reached = mem_zeroed(graph->cfg->nodes.count, sizeof *reached);
    AUTO(vec_deinit) node_list next = {0};
    reached[from] = true;
    for (int32_t index = from; index < to; index++) {
        next.count = 0;
        if (reached[index])
            add_successors(graph, index, &next);
        VEC_FOREACH (successor, &next)
            reached[*successor] = true;
    }
    return from < to && reached[to];
}

// The optimiser may have moved an instruction of the copy onto just one of the paths to the rest.
static bool is_prelude(const struct copy_graph *graph, int32_t first, const node_list *firsts) {
    VEC_FOREACH (other, firsts)
        if (leads_to(graph, first, *other))
            return true;
    return false;
}

// The head of a loop of the caller's that holds some of the copy and comes after `first`; or
// NO_NODE.
static int32_t find_later_loop(const struct copy_graph *graph, int32_t first) {
    for (int32_t end = first; (size_t)end < graph->cfg->nodes.count; end++) {
        int32_t head = graph->nodes[end].jumps_to;
        if (graph->nodes[end].instruction.flow != FLOW_BRANCH || head <= first || head > end ||
            is_inside(graph, end))
            continue;
        for (int32_t index = head; index < end; index++)
            if (is_inside(graph, index) && !is_padding(graph, index) &&
                (index == head || leads_to(graph, head, index)) && leads_to(graph, index, end) &&
                leads_to(graph, first, index))
                return head;
    }
    return NO_NODE;
}

// The optimiser moves what does not change out of the caller's loop, where it runs only once.
static void move_into_loop(const struct copy_graph *graph, node_list *firsts) {
    int32_t head = firsts->count == 1 ? find_later_loop(graph, firsts->items[0]) : NO_NODE;
    if (head == NO_NODE)
        return;
    AUTO_FREE bool *visited = mem_zeroed(graph->cfg->nodes.count, sizeof *visited);
    firsts->count = 0;
    find_first_from(graph, head, visited, firsts);
}

// ---- Copies in an unrolled loop ----

// Whether both do the same kind of thing, for the same place in the source.
static bool are_twins(const struct copy_graph *graph, int32_t a, int32_t b) {
    const struct instruction *x = &graph->nodes[a].instruction, *y = &graph->nodes[b].instruction;
    return x->flow == y->flow && x->operation == y->operation && x->loads == y->loads &&
           x->stores == y->stores && (x->stores || x->reg == y->reg) &&
           debug_info_same_origin(graph->info, x->address, y->address);
}

static void find_twins(const struct copy_graph *graph, const node_list *inside, int32_t index,
                       node_list *twins) {
    twins->count = 0;
    VEC_FOREACH (other, inside)
        if (are_twins(graph, index, *other))
            VEC_PUSH(twins, *other);
}

static bool has_effect(const struct instruction *instruction) {
    return instruction->stores || instruction_is_call(instruction);
}

// LLVM keeps one entry for all the copies of a call in an unrolled loop. They are told by their
// repeating: the first instruction comes several times, and so does all that has an effect. That
// could also be a loop of the function itself, so it must show no sign of having one.
static bool add_unrolled(const struct copy_graph *graph, node_list *firsts) {
    enum {
        MOST_COMPARED = 400 // instructions; larger code is not unrolled
    };
    AUTO(vec_deinit) node_list inside = {0}, repeats = {0}, twins = {0};
    bool may_loop = graph->copy->has_blocks;
    for (int32_t index = 0; (size_t)index < graph->cfg->nodes.count; index++) {
        if (!graph->nodes[index].reached || !is_inside(graph, index))
            continue;
        VEC_PUSH(&inside, index);
        int32_t target = graph->nodes[index].jumps_to;
        may_loop |= target != NO_NODE && target <= index && is_inside(graph, target) &&
                    leads_to(graph, target, index);
    }
    if (inside.count > MOST_COMPARED || !firsts->count)
        return true;
    find_twins(graph, &inside, firsts->items[0], &repeats);
    if (repeats.count <= firsts->count)
        return true;
    bool any_effect = false;
    VEC_FOREACH (index, &inside)
        any_effect |= has_effect(&graph->nodes[*index].instruction);
    VEC_FOREACH (index, &inside) {
        if (any_effect && !has_effect(&graph->nodes[*index].instruction))
            continue;
        find_twins(graph, &inside, *index, &twins);
        if (twins.count < repeats.count)
            return true;
    }
    if (may_loop)
        return false;
    VEC_FOREACH (repeat, &repeats) {
        bool known = false;
        VEC_FOREACH (first, firsts)
            known |= *first == *repeat;
        if (!known)
            VEC_PUSH(firsts, *repeat);
    }
    return true;
}

// ---- The copy's own loops ----

static bool add_loop(const struct copy_graph *graph, int32_t from, uint8_t condition,
                     struct inlined_entry *entry) {
    const struct instruction *instruction = &graph->nodes[from].instruction;
    // The two probes tell that they are in the same call by the stack pointer.
    if (instruction->probing == PROBING_REFUSED || instruction->writes & register_bit(CPU_SP) ||
        (instruction->flow == FLOW_BRANCH && instruction->condition == CONDITION_ALWAYS))
        return false;
    struct probe_point point = site_point_unmoved(instruction->address);
    point.condition = condition;
    point.stepped = instruction->probing != PROBING_EMULATED;
    VEC_PUSH(&entry->loops, point);
    return true;
}

// Whether control can get from the entry to the node by the copy's own code. A loop of the caller's
// has code of its own, if only to test for its end, whereas little but padding, spills and jumps
// gets into a loop of the copy's.
static bool is_reached_within(const struct copy_graph *graph, int32_t entry, int32_t wanted) {
    AUTO_FREE bool *visited = mem_zeroed(graph->cfg->nodes.count, sizeof *visited);
    AUTO(vec_deinit) node_list pending = {0};
    VEC_PUSH(&pending, entry);
    while (pending.count) {
        int32_t index = pending.items[--pending.count];
        const struct instruction *instruction = &graph->nodes[index].instruction;
        bool callers = !is_inside(graph, index) &&
                       (instruction->flow == FLOW_BRANCH || instruction_is_call(instruction));
        if (visited[index] || callers)
            continue;
        if (index == wanted)
            return true;
        visited[index] = true;
        add_successors(graph, index, &pending);
    }
    return false;
}

static bool loops_from(const struct copy_graph *graph, int32_t from, int32_t entry) {
    return graph->nodes[from].reached && is_inside(graph, from) &&
           is_reached_within(graph, entry, from);
}

// A way to reach a node from another.
struct edge {
    int32_t from;
    uint8_t condition;
    bool falls;
};

typedef VEC(struct edge) edge_list;

static void find_edges(const struct copy_graph *graph, int32_t index, edge_list *edges) {
    const struct cfg_node *nodes = graph->nodes;
    int32_t previous = cfg_previous(graph->cfg, index);
    if (previous != NO_NODE && nodes[previous].continues && nodes[previous].reached)
        VEC_PUSH(edges,
                 (struct edge){previous, condition_negated(nodes[previous].instruction.condition),
                               true});
    for (int32_t jump = nodes[index].first_jump; jump != NO_NODE; jump = nodes[jump].next_jump)
        if (nodes[jump].reached)
            VEC_PUSH(edges, (struct edge){jump, nodes[jump].instruction.condition, false});
}

// Whether a probe before it sees all as it is after it, and is hit only on the way there.
static bool can_stand_in(const struct copy_graph *graph, const struct edge *edge) {
    const struct instruction *instruction = &graph->nodes[edge->from].instruction;
    return instruction->probing != PROBING_REFUSED &&
           (instruction->operation == OPERATION_NOTHING || instruction->flow == FLOW_JUMP ||
            (instruction->flow == FLOW_BRANCH && instruction->condition != CONDITION_ALWAYS));
}

// If the copy's own loop comes back to its start, the probes go on the ways in from outside. Where
// one of those can't be probed, they go on the start and on the ways back.
static void add_entry(const struct copy_graph *graph, int32_t index,
                      struct inlined_entries *entries) {
    AUTO(vec_deinit) edge_list all = {0}, in = {0}, back = {0};
    find_edges(graph, index, &all);
    // Whatever runs on into gcc's mark passes it.
    VEC_FOREACH (edge, &all) {
        bool loops = !(edge->falls && graph->copy->entry) && loops_from(graph, edge->from, index);
        VEC_PUSH(loops ? &back : &in, *edge);
    }
    bool other_ways = !index || graph->nodes[index].entered;
    if (!in.count && !other_ways)
        back.count = 0; // it only follows another copy of an unrolled loop
    bool moves = back.count && !other_ways;
    VEC_FOREACH (edge, &in)
        moves &= can_stand_in(graph, edge);
    uint64_t start = address_of(graph, index);
    if (moves) {
        VEC_FOREACH (edge, &in)
            VEC_PUSH(&entries->all, (struct inlined_entry){address_of(graph, edge->from),
                                                           edge->condition, .start = start});
        return;
    }
    struct inlined_entry entry = {start, CONDITION_ALWAYS, .start = start};
    VEC_FOREACH (edge, &back)
        entries->uncertain |= !add_loop(graph, edge->from, edge->condition, &entry);
    VEC_PUSH(&entries->all, entry);
}

// gcc's mark may be on padding that the kernel won't probe. The probe then goes after it, and any
// jump that leads there has not come by the mark.
static void add_marked_entry(const struct copy_graph *graph, int32_t index,
                             struct inlined_entries *entries) {
    const struct cfg_node *nodes = graph->nodes;
    int32_t after = index;
    while (nodes[after].instruction.operation == OPERATION_NOTHING &&
           nodes[after].instruction.probing == PROBING_REFUSED &&
           cfg_next(graph->cfg, after) != NO_NODE &&
           (after == index || !node_is_label(&nodes[after])))
        after++;
    if (after == index) {
        add_entry(graph, index, entries);
        return;
    }
    struct inlined_entry entry = {address_of(graph, after), CONDITION_ALWAYS,
                                  .start = address_of(graph, index)};
    entries->uncertain = nodes[after].entered;
    for (int32_t jump = nodes[after].first_jump; jump != NO_NODE; jump = nodes[jump].next_jump)
        entries->uncertain |= !add_loop(graph, jump, nodes[jump].instruction.condition, &entry);
    VEC_PUSH(&entries->all, entry);
}

void inlined_entries_find(struct code *code, struct object *object, struct debug_info *info,
                          const struct inlined_copy *copy, struct inlined_entries *entries) {
    const struct function *around =
        copy->entry || copy->range_count
            ? object_function_at(object, copy->entry ?: copy->ranges->start)
            : NULL;
    const struct cfg *cfg = around ? code_cfg(code, around) : NULL;
    if (!cfg)
        return;
    struct copy_graph graph = {cfg, cfg->nodes.items, info, copy};
    if (copy->entry) {
        int32_t index = cfg_node_at(cfg, copy->entry);
        if (index != NO_NODE)
            add_marked_entry(&graph, index, entries);
        return;
    }
    AUTO(vec_deinit) node_list firsts = {0}, kept = {0};
    find_firsts(&graph, &firsts);
    move_into_loop(&graph, &firsts);
    VEC_FOREACH (first, &firsts)
        if (!is_prelude(&graph, *first, &firsts))
            VEC_PUSH(&kept, *first);
    entries->uncertain = kept.count < firsts.count;
    entries->uncertain |= !add_unrolled(&graph, &kept);
    VEC_FOREACH (first, &kept)
        add_entry(&graph, *first, entries);
}
