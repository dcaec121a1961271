// Slides a function's entry probe forward to an instruction that the kernel emulates, as long as
// the arguments can still be read there and each call passes it exactly once.
#include "code/probe_placement.h"
#include "code/references.h"
#include "code/stack_depth.h"

enum {
    MAX_SLIDE = 48,          // instructions
    MAX_STACK_CHECK = 8,     // instructions of a Go function before its last branch to morestack
    MAX_MORESTACK_CALL = 64, // instructions that save the arguments, call, and restore them
    MAX_UNPROBED_STACK = 1 << 16, // an access further down may well be a stack overflow
};

static bool touches_safe_memory(const struct cfg_node *node, const struct register_set *wanted) {
    const struct instruction *instruction = &node->instruction;
    const struct operand *operand = &instruction->operand;
    if (operand->index != CPU_NO_REGISTER)
        return false;
    if (instruction->thread_local)
        return !instruction->stores && operand->base == CPU_NO_REGISTER &&
               operand->displacement >= -8 && operand->displacement < THREAD_HEADER_SIZE;
    if (operand->base == CPU_PC)
        return !instruction->stores;
    int32_t depth = depth_of_operand(node->depths, operand);
    if (depth == DEPTH_UNKNOWN || depth > MAX_UNPROBED_STACK)
        return false;
    return !instruction->stores || depth > 0 || (depth < 0 && !wanted->memory);
}

bool can_pass_node(const struct cfg_node *node, const struct register_set *wanted) {
    const struct instruction *instruction = &node->instruction;
    return is_passable(instruction, wanted) &&
           (!instruction->operand.memory || touches_safe_memory(node, wanted));
}

// ---- Go's stack check ----

// Whether the block at `index` makes one call and jumps back to the entry. That is how a Go
// function has runtime.morestack grow its stack.
static bool calls_and_restarts(const struct cfg *cfg, int32_t index) {
    unsigned calls = 0;
    for (int i = 0; i < MAX_MORESTACK_CALL && index != NO_NODE; i++) {
        const struct cfg_node *node = &cfg->nodes.items[index];
        if (node->instruction.flow == FLOW_JUMP)
            return calls == 1 && node->jumps_to == 0;
        if (node->instruction.flow != FLOW_NEXT && node->instruction.flow != FLOW_CALL)
            return false;
        calls += node->instruction.flow == FLOW_CALL;
        index = cfg_next(cfg, index);
    }
    return false;
}

// The last branch to the call of morestack, after which the function starts again; or NO_NODE.
static int32_t find_stack_check(const struct cfg *cfg) {
    if (cfg->function->language != LANGUAGE_GO)
        return NO_NODE;
    int32_t check = NO_NODE;
    for (int32_t i = 0; i < MAX_STACK_CHECK && i != NO_NODE; i = cfg_next(cfg, i)) {
        const struct cfg_node *node = &cfg->nodes.items[i];
        if (node->instruction.flow == FLOW_NEXT && node->depths.stack == 0)
            continue;
        if (node->instruction.flow != FLOW_BRANCH || node->depths.stack != 0 ||
            !calls_and_restarts(cfg, node->jumps_to))
            break;
        check = i;
    }
    return check;
}

// ---- Sliding ----

// Tracks where the values that the registers had at the entry have been copied to.
struct contents {
    struct register_list arguments;
    uint8_t original[CPU_PC]; // by register: whose entry value it holds, or CPU_NO_REGISTER
    uint32_t narrowed;        // the registers that hold only the low half of that value
    uint32_t read, written;   // by the function so far; `read` only if not yet written
};

static void run_forward(struct contents *contents, const struct instruction *instruction) {
    contents->read |= instruction->reads & ~contents->written;
    contents->written |= instruction->writes;
    uint8_t copied = CPU_NO_REGISTER;
    bool narrowed = instruction->narrow;
    if (instruction_copies_register(instruction)) {
        copied = contents->original[instruction->operand.base];
        narrowed |= contents->narrowed & register_bit(instruction->operand.base);
    }
    for (unsigned reg = 0; reg < CPU_PC; reg++) {
        if (instruction->writes & register_bit(reg)) {
            contents->original[reg] = copied;
            contents->narrowed &= ~register_bit(reg);
            contents->narrowed |= narrowed ? register_bit(reg) : 0;
        }
    }
}

// The registers whose entry values must not be lost. Without types, a register may be no argument
// at all. But one that the function reads is, and so is every argument register before it.
static uint32_t needed_registers(const struct contents *contents,
                                 const struct register_set *wanted) {
    uint32_t needed = wanted->general & (~wanted->spare | contents->read);
    uint32_t earlier = 0;
    for (unsigned i = 0; i < contents->arguments.count; i++) {
        uint32_t bit = register_bit(contents->arguments.items[i]);
        needed |= contents->read & bit ? wanted->general & earlier : 0;
        earlier |= bit;
    }
    return needed & ~(1U << CPU_PC);
}

// False if a wanted register's value is gone.
static bool make_view(const struct contents *contents, const struct register_set *wanted,
                      int32_t depth, struct register_view *view) {
    *view = (struct register_view){.stack_offset = depth};
    memset(view->holder, CPU_NO_REGISTER, sizeof view->holder);
    uint32_t held = register_bit(CPU_SP);
    for (unsigned reg = 0; reg < CPU_PC; reg++) {
        uint8_t original = contents->original[reg];
        uint32_t bit = register_bit(original);
        if (!bit || ((contents->narrowed & register_bit(reg)) && !(wanted->narrow & bit)))
            continue;
        if (!(held & bit) || original == reg)
            view->holder[original] = (uint8_t)reg;
        held |= bit;
    }
    view->holder[CPU_SP] = CPU_SP;
    view->holder[CPU_PC] = CPU_PC;
    return !(needed_registers(contents, wanted) & ~held);
}

// An instruction that takes no probe must be passed, even at the risk that it faults first.
static bool must_pass_node(const struct cfg_node *node, const struct register_set *wanted) {
    const struct instruction *instruction = &node->instruction;
    return instruction->flow == FLOW_NEXT && instruction->plain &&
           !(instruction->vector_writes & wanted->vector) &&
           !(instruction->stores && wanted->memory);
}

// Finds the first emulated instruction at which the rules hold, or else the first stepped one.
static bool slide(const struct cfg *cfg, const struct entry_rules *rules,
                  struct entry_probe *entry) {
    bool go = cfg->function->language == LANGUAGE_GO;
    struct contents contents = {.arguments = go ? arch_go_convention.arguments
                                                : arch_c_convention.arguments};
    for (unsigned reg = 0; reg < CPU_PC; reg++)
        contents.original[reg] = reg == CPU_SP ? CPU_NO_REGISTER : (uint8_t)reg;
    bool found = false;
    for (int32_t i = 0; i < MAX_SLIDE && i != NO_NODE; i = cfg_next(cfg, i)) {
        const struct cfg_node *node = &cfg->nodes.items[i];
        int32_t depth = i ? node->depths.stack : 0;
        // A computed jump can land only where the stack is as deep as at the jump.
        bool may_be_label =
            node_is_label(node) || (cfg->opaque && cfg_computes_jump_at(cfg, depth));
        struct entry_probe here = {probe_point_on(&node->instruction, CONDITION_ALWAYS), i};
        if ((i && may_be_label) || depth == DEPTH_UNKNOWN || (depth && rules->keep_stack) ||
            !make_view(&contents, &rules->wanted, depth, &here.point.view))
            break;
        if (node->instruction.probing == PROBING_EMULATED ||
            (node->instruction.probing == PROBING_STEPPED && !found)) {
            *entry = here;
            found = true;
            if (!here.point.stepped || rules->unmoved)
                break;
        }
        if (!(found ? can_pass_node(node, &rules->wanted) : must_pass_node(node, &rules->wanted)))
            break;
        run_forward(&contents, &node->instruction);
    }
    return found;
}

bool choose_entry_probe(const struct cfg *cfg, const struct entry_rules *rules,
                        struct entry_probe *entry) {
    int32_t check = find_stack_check(cfg);
    if (check != NO_NODE) {
        // The check leaves every argument alone, since the function must be able to start again.
        const struct instruction *branch = &cfg->nodes.items[check].instruction;
        *entry = (struct entry_probe){probe_point_on(branch, condition_negated(branch->condition)),
                                      check};
        return branch->probing == PROBING_EMULATED;
    }
    if (!slide(cfg, rules, entry))
        return false;
    if (entry->node == 0 || rules->unmoved || !is_entered_from_outside(cfg, entry->point.address))
        return true;
    struct entry_rules in_place = *rules;
    in_place.unmoved = true;
    return slide(cfg, &in_place, entry);
}

// ---- Loops ----

// After morestack the function starts again, but its entry's probe has not counted yet.
static bool restarts_after_morestack(const struct cfg *cfg, const struct entry_probe *entry,
                                     int32_t jump) {
    if (entry->point.condition == CONDITION_ALWAYS)
        return false;
    int32_t index = cfg->nodes.items[entry->node].jumps_to;
    while (cfg->nodes.items[index].instruction.flow != FLOW_JUMP)
        index++;
    return index == jump;
}

struct error *choose_loop_probes(const struct cfg *cfg, const struct entry_probe *entry,
                                 point_list *loops) {
    const struct cfg_node *first = &cfg->nodes.items[0];
    if (first->entered)
        return error_create("a jump table leads back to its entry, which would look like a call");
    for (int32_t i = first->first_jump; i != NO_NODE; i = cfg->nodes.items[i].next_jump) {
        const struct instruction *jump = &cfg->nodes.items[i].instruction;
        if (!cfg->nodes.items[i].reached || restarts_after_morestack(cfg, entry, i))
            continue;
        if (jump->probing != PROBING_EMULATED)
            return error_create("it loops back to its entry by a branch that takes no probe");
        VEC_PUSH(loops, probe_point_on(jump, jump->condition));
    }
    return NULL;
}
