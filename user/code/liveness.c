#include "code/liveness.h"

#include "code/cfg.h"
#include "code/helper_calls.h"
#include "code/register_mask.h"

enum {
    MAX_INSTRUCTIONS = 1024, // in one search
    MAX_CALLERS = 16,
    MAX_CALLER_DEPTH = 3,
};

struct path {
    uint64_t address;
    register_mask live; // not yet written on the way here
    bool in_callee;
};

struct search {
    struct object *object;
    VEC(struct path) pending;
    VEC(struct path) calls;  // followed last, since they may use up the budget
    VEC(struct path) labels; // with the registers that have been followed from each
    register_mask read, returned;
    register_mask lost; // they reach something that is not followed, and that may read them
    unsigned budget;
    bool may_enter_table; // one: a resumed coroutine begins with such a jump
};

static void branch_to(struct search *search, struct path path) {
    VEC_FOREACH (label, &search->labels) {
        if (label->address == path.address && label->in_callee == path.in_callee) {
            path.live &= ~label->live;
            label->live |= path.live;
            VEC_PUSH(&search->pending, path);
            return;
        }
    }
    VEC_PUSH(&search->labels, path);
    VEC_PUSH(&search->pending, path);
}

static register_mask reads_of(const struct instruction *instruction) {
    // Compilers push any register just to align the stack.
    if (instruction->operation == OPERATION_PUSH && !instruction->loads)
        return 0;
    return mask_of((struct register_set){.general = instruction->reads,
                                         .vector = instruction->vector_reads,
                                         .float_stack = instruction->float_stack});
}

static void follow_transfer(struct search *search, const struct instruction *instruction,
                            struct path path) {
    path.address = instruction_target(instruction);
    const struct function *callee = instruction->operand.memory
                                        ? object_function_in_slot(search->object, path.address)
                                        : object_function_entered_at(search->object, path.address);
    if (callee) {
        path.address = callee->address;
        path.in_callee = true;
        search->lost |= path.live;
        VEC_PUSH(&search->calls, path);
    } else if (instruction_is_direct_jump(instruction)) {
        branch_to(search, path);
    }
}

// Only the first case of a jump table is followed, since the table's length is not known.
static void follow_first_case(struct search *search, const struct instruction *jump,
                              struct path path) {
    search->may_enter_table = false;
    const struct function *function = object_function_at(search->object, jump->address);
    AUTO(cfg_deinit) struct cfg cfg = {.object = search->object};
    AUTO(error_destroyp) struct error *error = function ? cfg_read(&cfg, function) : NULL;
    int32_t index = function && !error ? cfg_node_at(&cfg, jump->address) : NO_NODE;
    AUTO(vec_deinit) node_list cases = {0};
    if (index == NO_NODE || !jump_table_targets(&cfg, index, &cases) || !cases.count)
        return;
    path.address = cfg.nodes.items[cases.items[0]].instruction.address;
    branch_to(search, path);
}

static void follow_path(struct search *search, struct path path) {
    for (; (path.live &= ~search->read) && search->budget; search->budget--) {
        struct instruction instruction = instruction_at(search->object, path.address);
        path.address = instruction_end(&instruction);
        if (is_transparent_call(search->object, &instruction))
            continue;
        // A variadic function saves every argument register, whether or not it was given.
        if (!path.in_callee || !instruction.stores ||
            (instruction.operand.base != CPU_SP && instruction.operand.base != CPU_FP))
            search->read |= reads_of(&instruction) & path.live;
        if (instruction.operation == OPERATION_PUSH)
            search->lost |= instruction.reads & path.live;
        if (instruction_is_call(&instruction) || instruction.flow == FLOW_JUMP_INDIRECT ||
            instruction.system_call)
            search->lost |= path.live;
        path.live &= ~mask_of((struct register_set){.general = instruction.writes,
                                                    .vector = instruction.vector_writes});
        if (is_return(search->object, &instruction))
            search->returned |= path.in_callee ? 0 : path.live;
        else if (instruction.flow != FLOW_NEXT && instruction.operand.base == CPU_PC)
            follow_transfer(search, &instruction, path);
        else if (instruction.flow == FLOW_JUMP_INDIRECT && search->may_enter_table &&
                 !path.in_callee)
            follow_first_case(search, &instruction, path);
        if (!instruction_falls_through(&instruction) || instruction_is_call(&instruction))
            return;
    }
    search->lost |= path.live;
}

// What becomes of the registers in `asked` before they are written, on the paths from the address.
// Only the masks of what it returns are left.
static struct search search_from(struct object *object, uint64_t address, register_mask asked,
                                 bool may_enter_table) {
    struct search search = {object, .budget = MAX_INSTRUCTIONS, .may_enter_table = may_enter_table};
    branch_to(&search, (struct path){.address = address, .live = asked});
    for (size_t call = 0; search.pending.count || call < search.calls.count;) {
        if (search.pending.count)
            follow_path(&search, search.pending.items[--search.pending.count]);
        else
            branch_to(&search, search.calls.items[call++]);
    }
    vec_deinit(&search.calls);
    vec_deinit(&search.pending);
    vec_deinit(&search.labels);
    return search;
}

struct entry_uses find_entry_uses(struct object *object, const struct function *function) {
    struct register_set arguments = {.general = register_list_bits(arch_c_convention.arguments),
                                     .vector = (1U << arch_c_convention.vector_arguments) - 1};
    arguments.vector |= 1U << MS_SAVED_VECTOR;
    struct register_set results = {.general = register_list_bits(arch_c_convention.results),
                                   .vector = (1U << arch_c_convention.vector_results) - 1};
    struct search search = search_from(object, function->address, mask_of(arguments), true);
    return (struct entry_uses){set_of(search.read),
                               set_of(search.lost | (search.returned & mask_of(results)))};
}

// Those of the registers that surely hold part of the function's result when it returns.
static register_mask used_results(struct references *references, const struct function *function,
                                  register_mask asked, unsigned depth) {
    size_t count;
    const struct reference *uses = references_to(references, function, &count);
    struct object *object = references->object;
    register_mask used = 0;
    for (size_t i = 0; i < count && i < MAX_CALLERS && used != asked; i++) {
        const struct function *caller = object_function_at(object, uses[i].source);
        if (uses[i].kind == REFERENCE_ADDRESS || !caller ||
            !instruction_starts_at(object, uses[i].source))
            continue;
        register_mask passed_on = asked;
        if (uses[i].kind == REFERENCE_CALL) {
            struct instruction call = instruction_at(object, uses[i].source);
            struct search search = search_from(object, instruction_end(&call), asked, false);
            used |= search.read;
            passed_on = search.returned;
        }
        // The caller may be void, so only its own callers' reading proves anything.
        register_mask open = passed_on & ~used;
        if (open && caller != function && depth < MAX_CALLER_DEPTH)
            used |= used_results(references, caller, open, depth + 1);
    }
    return used;
}

bool result_is_read(struct references *references, const struct function *function,
                    struct register_set result) {
    return used_results(references, function, mask_of(result), 0) == mask_of(result);
}
