#include "code/liveness.h"

enum {
    MAX_INSTRUCTIONS = 1024, // in one search
    MAX_CALLERS = 16,
    MAX_CALLER_DEPTH = 3,
    VECTOR_SHIFT = 16,
    FLOAT_STACK_SHIFT = 32,
};

// All kinds of register, as the bits of one number.
typedef uint64_t register_mask;

static register_mask mask_of(struct register_set set) {
    return (uint16_t)set.general | (register_mask)set.vector << VECTOR_SHIFT |
           (register_mask)set.float_stack << FLOAT_STACK_SHIFT;
}

static struct register_set set_of(register_mask mask) {
    return (struct register_set){.general = (uint16_t)mask,
                                 .vector = (uint16_t)(mask >> VECTOR_SHIFT),
                                 .float_stack = mask >> FLOAT_STACK_SHIFT};
}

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
    unsigned budget;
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
        VEC_PUSH(&search->calls, path);
    } else if (instruction_is_direct_jump(instruction)) {
        branch_to(search, path);
    }
}

static void follow_path(struct search *search, struct path path) {
    for (; (path.live &= ~search->read) && search->budget; search->budget--) {
        struct instruction instruction = instruction_at(search->object, path.address);
        // A variadic function saves every argument register, whether or not it was given.
        if (!path.in_callee || !instruction.stores ||
            (instruction.operand.base != CPU_SP && instruction.operand.base != CPU_FP))
            search->read |= reads_of(&instruction) & path.live;
        path.live &= ~mask_of((struct register_set){.general = instruction.writes,
                                                    .vector = instruction.vector_writes});
        if (instruction.flow == FLOW_RETURN && !path.in_callee)
            search->returned |= path.live;
        if (instruction.flow != FLOW_NEXT && instruction.operand.base == CPU_PC)
            follow_transfer(search, &instruction, path);
        if (!instruction_falls_through(&instruction) || instruction_is_call(&instruction))
            return;
        path.address = instruction_end(&instruction);
    }
}

// Of the registers in `asked`, those that are read before they are written on some path from the
// address. `passed_on` gets those that reach a return untouched.
static struct register_set registers_read_from(struct object *object, uint64_t address,
                                               struct register_set asked,
                                               struct register_set *passed_on) {
    struct search search = {.object = object, .budget = MAX_INSTRUCTIONS};
    branch_to(&search, (struct path){.address = address, .live = mask_of(asked)});
    for (size_t call = 0; search.pending.count || call < search.calls.count;) {
        if (search.pending.count)
            follow_path(&search, search.pending.items[--search.pending.count]);
        else
            branch_to(&search, search.calls.items[call++]);
    }
    vec_deinit(&search.calls);
    vec_deinit(&search.pending);
    vec_deinit(&search.labels);
    if (passed_on)
        *passed_on = set_of(search.returned);
    return set_of(search.read);
}

struct register_set arguments_read_by(struct object *object, const struct function *function) {
    struct register_set arguments = {.general = register_list_bits(arch_c_convention.arguments),
                                     .vector = (1U << arch_c_convention.vector_arguments) - 1};
    return registers_read_from(object, function->address, arguments, NULL);
}

// Those of the registers that surely hold part of the function's result when it returns.
static register_mask used_results(struct references *references, const struct function *function,
                                  register_mask asked, unsigned depth) {
    if (depth == 0 && (function->exported || (function->symbols.count && !function->local)))
        return asked;
    size_t count;
    const struct reference *uses = references_to(references, function, &count);
    for (size_t i = 0; i < count; i++)
        if (depth == 0 && uses[i].kind == REFERENCE_ADDRESS)
            return asked;

    struct object *object = references->object;
    register_mask used = 0;
    for (size_t i = 0; i < count && i < MAX_CALLERS && used != asked; i++) {
        const struct function *caller = object_function_at(object, uses[i].source);
        if (uses[i].kind == REFERENCE_ADDRESS || !caller ||
            !instruction_starts_at(object, uses[i].source))
            continue;
        struct register_set passed_on = set_of(asked);
        if (uses[i].kind == REFERENCE_CALL) {
            struct instruction call = instruction_at(object, uses[i].source);
            used |= mask_of(
                registers_read_from(object, instruction_end(&call), set_of(asked), &passed_on));
        }
        // The caller may be void, so only its own callers' reading proves anything.
        register_mask open = mask_of(passed_on) & ~used;
        if (open && caller != function && depth < MAX_CALLER_DEPTH)
            used |= used_results(references, caller, open, depth + 1);
    }
    return used;
}

bool result_is_used(struct references *references, const struct function *function,
                    struct register_set result) {
    return used_results(references, function, mask_of(result), 0) == mask_of(result);
}
