#include "code/definitions.h"

#include "base/map.h"
#include "code/helper_calls.h"
#include "code/register_mask.h"

enum {
    MAX_INSTRUCTIONS = 4096, // in one search
    MAX_CALLEE_DEPTH = 4,
};

struct path {
    uint64_t address;
    register_mask written, unread;
    bool after_call; // nothing but a call has written them since
};

struct search {
    struct object *object;
    const struct function *function;
    register_mask asked, written, unread;
    bool each, own, bare_return;
    unsigned budget;
    VEC(struct path) pending;
    struct map visited;
};

static register_mask writes_of(const struct instruction *instruction) {
    // Compilers pop into any free register just to align the stack.
    if (instruction->operation == OPERATION_POP)
        return 0;
    return mask_of((struct register_set){.general = instruction->writes,
                                         .vector = instruction->vector_writes,
                                         .float_stack = instruction->float_stack});
}

static bool leaves(const struct function *function, const struct instruction *instruction) {
    return instruction->flow == FLOW_JUMP_INDIRECT ||
           (instruction_is_direct_jump(instruction) &&
            !function_holds(function, instruction_target(instruction)));
}

// gcc keeps values across a call in registers that it knows the callee to leave alone.
static register_mask writes_of_callee(struct search *search, const struct instruction *call,
                                      unsigned depth) {
    struct object *object = search->object;
    const struct function *callee =
        search->each && call->operand.base == CPU_PC && !call->operand.memory
            ? object_function_entered_at(object, instruction_target(call))
            : NULL;
    if (!callee || !callee->symbols.count)
        return search->asked;
    register_mask written = 0;
    for (uint64_t address = callee->address; address < callee->ranges[0].end && search->budget &&
                                             written != search->asked && depth < MAX_CALLEE_DEPTH;
         search->budget--) {
        struct instruction instruction = instruction_at(search->object, address);
        written |= writes_of(&instruction) & search->asked;
        if ((instruction_is_call(&instruction) || leaves(callee, &instruction)) &&
            instruction_target(&instruction) != callee->address && !is_return(object, &instruction))
            written |= writes_of_callee(search, &instruction, depth + 1);
        address = instruction_end(&instruction);
    }
    return written;
}

static void branch_to(struct search *search, struct path path) {
    // A collision only leaves a path out.
    uint64_t key =
        (path.address * 31 + path.written) * 0x9e3779b1 + path.unread * 2 + path.after_call;
    if (!map_get(&search->visited, key)) {
        map_put(&search->visited, key, search);
        VEC_PUSH(&search->pending, path);
    }
}

static struct path after_call(struct search *search, const struct instruction *call,
                              struct path path) {
    path.unread = writes_of_callee(search, call, 0);
    path.written |= path.unread;
    path.after_call = true;
    search->written |= path.written;
    return path;
}

static void note_return(struct search *search, struct path path) {
    search->unread |= path.unread;
    search->bare_return |= !path.written;
}

static bool is_done(const struct search *search) {
    return !search->budget || (!search->each && search->written == search->asked);
}

static void follow_path(struct search *search, struct path path) {
    struct object *object = search->object;
    while (!is_done(search) && function_holds(search->function, path.address)) {
        search->budget--;
        struct instruction instruction = instruction_at(search->object, path.address);
        register_mask writes = writes_of(&instruction) & search->asked;
        // What a call left in one register is no result if another is then set anew.
        if (writes && path.after_call)
            path.unread = path.after_call = 0;
        path.unread &= ~mask_of((struct register_set){.general = instruction.reads,
                                                      .vector = instruction.vector_reads});
        path.unread |= writes;
        search->written |= path.written |= writes;

        struct path taken = path;
        taken.address = instruction_target(&instruction);
        if (instruction_is_call(&instruction) && !is_transparent_call(object, &instruction))
            path = after_call(search, &instruction, path);
        else if (instruction.flow == FLOW_RETURN || leaves(search->function, &instruction))
            note_return(search, search->own || is_return(object, &instruction)
                                    ? path
                                    : after_call(search, &instruction, path));
        else if (instruction_is_direct_jump(&instruction))
            branch_to(search, taken);
        if (!instruction_falls_through(&instruction))
            return;
        path.address = instruction_end(&instruction);
    }
}

struct definitions find_definitions(struct object *object, const struct function *function,
                                    struct register_set registers, enum definition_search kind) {
    struct search search = {object,
                            function,
                            mask_of(registers),
                            .each = kind == DEFINITIONS_EACH,
                            .own = kind == DEFINITIONS_OWN,
                            .budget = MAX_INSTRUCTIONS};
    follow_path(&search, (struct path){.address = function->address});
    while (search.pending.count && !is_done(&search))
        follow_path(&search, search.pending.items[--search.pending.count]);
    vec_deinit(&search.pending);
    map_deinit(&search.visited);
    return (struct definitions){set_of(search.written), set_of(search.unread), search.bare_return};
}

// Walks back from the node. False as soon as a path is found on which the register holds a value.
static bool is_always_clobbered(const struct cfg *cfg, int32_t start, struct search *search) {
    AUTO(vec_deinit) node_list pending = {0};
    AUTO_FREE bool *queued = mem_zeroed(cfg->nodes.count, sizeof *queued);
    VEC_PUSH(&pending, start);
    while (pending.count) {
        int32_t index = pending.items[--pending.count];
        const struct cfg_node *node = &cfg->nodes.items[index];
        if (!index || node->entered || cfg->opaque)
            return false;
        if (queued[index])
            continue;
        queued[index] = true;
        for (int32_t i = node->first_jump; i != NO_NODE; i = cfg->nodes.items[i].next_jump)
            VEC_PUSH(&pending, i);
        const struct instruction *before = &node[-1].instruction;
        if (!node[-1].continues)
            continue;
        if (mask_of(
                (struct register_set){.general = before->writes, .vector = before->vector_writes}) &
            search->asked)
            return false;
        if (!instruction_is_call(before) || is_transparent_call(cfg->object, before) ||
            !writes_of_callee(search, before, 0))
            VEC_PUSH(&pending, index - 1);
    }
    return true;
}

bool is_clobbered_at(const struct cfg *cfg, uint64_t address, struct register_set registers) {
    struct register_set kept = {
        .general = arch_callee_saved() | register_bit(CPU_SP) |
                   register_list_bits(arch_c_convention.results),
        .vector = (1U << arch_c_convention.vector_results) - 1,
        .float_stack = true,
    };
    struct search search = {cfg->object, cfg->function, mask_of(registers) & ~mask_of(kept),
                            .each = true, .budget = MAX_INSTRUCTIONS};
    int32_t start = cfg_node_at(cfg, address);
    return search.asked && start != NO_NODE && cfg->nodes.items[start].reached &&
           is_always_clobbered(cfg, start, &search);
}
