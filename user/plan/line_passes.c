// gcc gives every statement of a macro the line and column of the macro's use, so in the line table
// they look like the copies of one statement in an unrolled loop. Control flow tells them apart:
// between two passes of a line, another line of its function begins.
#include "plan/line_passes.h"

#include <limits.h>

#include "code/cfg.h"

// Appends the nodes from which control comes. Returns false if it also comes from elsewhere.
static bool add_predecessors(const struct cfg *cfg, int32_t index, node_list *pending) {
    const struct cfg_node *nodes = cfg->nodes.items;
    int32_t previous = cfg_previous(cfg, index);
    if (previous != NO_NODE && nodes[previous].reached && nodes[previous].continues)
        VEC_PUSH(pending, previous);
    for (int32_t jump = nodes[index].first_jump; jump != NO_NODE; jump = nodes[jump].next_jump)
        VEC_PUSH(pending, jump);
    return index && !nodes[index].entered;
}

// Whether, on every path to the start, the last statement to begin was one of the same line.
static bool is_continuation(const struct cfg *cfg, struct debug_info *info,
                            const struct line_start *start) {
    int32_t first = cfg_node_at(cfg, start->address);
    if (first == NO_NODE)
        return false;
    AUTO_FREE bool *visited = mem_zeroed(cfg->nodes.count, sizeof *visited);
    AUTO(vec_deinit) node_list pending = {0};
    VEC_PUSH(&pending, first);
    bool found = false;
    for (unsigned views = start->view; pending.count; views = UINT_MAX) {
        int32_t index = pending.items[--pending.count];
        if (visited[index])
            continue;
        visited[index] = true;
        uint64_t address = cfg->nodes.items[index].instruction.address;
        unsigned line = debug_info_last_statement(info, start, address, views);
        if (line ? line != start->position.line : !add_predecessors(cfg, index, &pending))
            return false;
        found |= line != 0;
    }
    return found;
}

void line_starts_drop_continuations(struct object *object, struct debug_info *info,
                                    line_start_list *starts) {
    AUTO(cfg_deinit) struct cfg cfg = {.object = object};
    const struct function *read = NULL;
    bool understood = false;
    size_t kept = 0;
    VEC_FOREACH (start, starts) {
        const struct function *function =
            start->may_continue ? object_function_at(object, start->address) : NULL;
        if (function && function != read) {
            AUTO(error_destroyp) struct error *error = cfg_read(&cfg, read = function);
            understood = !error;
        }
        if (!function || !understood || !is_continuation(&cfg, info, start))
            starts->items[kept++] = *start;
    }
    starts->count = kept;
}

// Whether the line already has instructions before the node, on the path that runs on into it.
static bool has_begun_before(const struct cfg *cfg, struct debug_info *info, int32_t index,
                             unsigned line) {
    const struct cfg_node *nodes = cfg->nodes.items;
    while ((index = cfg_previous(cfg, index)) != NO_NODE && nodes[index].continues &&
           nodes[index].instruction.flow == FLOW_NEXT) {
        if (nodes[index].instruction.operation != OPERATION_NOTHING &&
            debug_info_line_at(info, nodes[index].instruction.address) == line)
            return true;
        if (node_is_label(&nodes[index]))
            break;
    }
    return false;
}

// The optimiser makes one of the ends of two branches, if they have the same instructions. The
// other branch then jumps into the middle of this line.
static bool is_shared_end(const struct cfg *cfg, struct debug_info *info, int32_t index,
                          unsigned line) {
    const struct cfg_node *nodes = cfg->nodes.items;
    for (int32_t jump = nodes[index].first_jump; jump != NO_NODE; jump = nodes[jump].next_jump)
        if (nodes[jump].instruction.flow == FLOW_JUMP &&
            debug_info_line_at(info, nodes[jump].instruction.address) != line)
            return has_begun_before(cfg, info, index, line);
    return false;
}

enum line_doubt line_start_doubt(struct code *code, struct object *object, struct debug_info *info,
                                 const struct line_start *start) {
    const struct function *function = object_function_at(object, start->address);
    const struct cfg *cfg = function && start->marked ? code_cfg(code, function) : NULL;
    int32_t index = cfg ? cfg_node_at(cfg, start->address) : NO_NODE;
    int32_t previous = index == NO_NODE ? NO_NODE : cfg_previous(cfg, index);
    if (previous == NO_NODE || !cfg->nodes.items[previous].reached ||
        !cfg->nodes.items[previous].continues || !node_is_label(&cfg->nodes.items[index]))
        return LINE_CERTAIN;
    if (is_shared_end(cfg, info, index, start->position.line))
        return LINE_SHARED;
    return start->displaced ? LINE_AT_JOIN : LINE_CERTAIN;
}
