#include "code/probe_placement.h"
#include "code/references.h"
#include "code/stack_depth.h"

enum {
    MAX_SLIDE = 48,          // instructions
    MAX_STACK_CHECK = 8,     // instructions of a Go function before its last branch to morestack
    MAX_MORESTACK_CALL = 64, // instructions that save the arguments, call, and restore them
    MAX_UNPROBED_STACK = 1 << 16, // an access further down may well be a stack overflow
    THREAD_HEADER_SIZE = 0x38,    // holds the stack protector's canary, and is always mapped
};

static bool touches_safe_memory(const struct step *step, const struct register_set *wanted) {
    const struct instruction *instruction = &step->instruction;
    const struct operand *operand = &instruction->operand;
    if (operand->index != CPU_NO_REGISTER)
        return false;
    if (instruction->thread_local)
        return !instruction->stores && operand->base == CPU_NO_REGISTER &&
               operand->displacement >= -8 && operand->displacement < THREAD_HEADER_SIZE;
    if (operand->base == CPU_RIP)
        return !instruction->stores;
    int32_t depth = depth_of_operand(step->depths, operand);
    if (depth == DEPTH_UNKNOWN || depth > MAX_UNPROBED_STACK)
        return false;
    return !instruction->stores || depth > 0 || (depth < 0 && !wanted->memory);
}

bool can_pass_step(const struct step *step, const struct register_set *wanted) {
    const struct instruction *instruction = &step->instruction;
    return instruction->flow == FLOW_NEXT && instruction->plain && !instruction->x87 &&
           !(instruction->vector_writes & wanted->vector) &&
           (!instruction->operand.memory || touches_safe_memory(step, wanted));
}

// ---- Go's stack check ----

static bool calls_and_restarts(const struct body *body, int32_t index) {
    unsigned calls = 0;
    for (int i = 0; i < MAX_MORESTACK_CALL && index != NO_STEP; i++) {
        const struct step *step = &body->steps.items[index];
        if (step->instruction.flow == FLOW_JUMP)
            return calls == 1 && step->jumps_to == 0;
        if (step->instruction.flow != FLOW_NEXT && step->instruction.flow != FLOW_CALL)
            return false;
        calls += step->instruction.flow == FLOW_CALL;
        index = body_next(body, index);
    }
    return false;
}

// The last branch to the call of morestack, after which the function starts again; or NO_STEP.
static int32_t find_stack_check(const struct body *body) {
    if (body->function->language != LANGUAGE_GO)
        return NO_STEP;
    int32_t check = NO_STEP;
    for (int32_t i = 0; i < MAX_STACK_CHECK && i != NO_STEP; i = body_next(body, i)) {
        const struct step *step = &body->steps.items[i];
        if (step->instruction.flow == FLOW_NEXT && step->depths.stack == 0)
            continue;
        if (step->instruction.flow != FLOW_BRANCH || step->depths.stack != 0 ||
            !calls_and_restarts(body, step->jumps_to))
            break;
        check = i;
    }
    return check;
}

// ---- Sliding ----

// What each register holds of the values that the function was entered with.
struct contents {
    uint8_t original[CPU_RIP]; // or CPU_NO_REGISTER
    uint32_t narrowed;         // those that have only its low half
    uint32_t read, written;    // by the function so far; `read` only if not yet written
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
    for (unsigned reg = 0; reg < CPU_RIP; reg++) {
        if (instruction->writes & register_bit(reg)) {
            contents->original[reg] = copied;
            contents->narrowed &= ~register_bit(reg);
            contents->narrowed |= narrowed ? register_bit(reg) : 0;
        }
    }
}

// An argument that comes before one that the function reads was surely passed, even if unused.
static uint32_t needed_registers(const struct contents *contents,
                                 const struct register_set *wanted) {
    uint32_t needed = wanted->general & (~wanted->spare | contents->read);
    for (unsigned reg = CPU_RDI; reg <= CPU_R9; reg++)
        if (contents->read & register_bit(reg))
            needed |= wanted->general & (register_bit(reg) - 1);
    return needed & ~(1U << CPU_RIP);
}

// False if a wanted register's value is gone.
static bool make_view(const struct contents *contents, const struct register_set *wanted,
                      int32_t depth, struct register_view *view) {
    *view = (struct register_view){.stack_offset = depth};
    memset(view->holder, CPU_NO_REGISTER, sizeof view->holder);
    uint32_t held = register_bit(CPU_RSP);
    for (unsigned reg = 0; reg < CPU_RIP; reg++) {
        uint8_t original = contents->original[reg];
        uint32_t bit = register_bit(original);
        if (!bit || ((contents->narrowed & register_bit(reg)) && !(wanted->narrow & bit)))
            continue;
        if (!(held & bit) || original == reg)
            view->holder[original] = (uint8_t)reg;
        held |= bit;
    }
    view->holder[CPU_RSP] = CPU_RSP;
    view->holder[CPU_RIP] = CPU_RIP;
    return !(needed_registers(contents, wanted) & ~held);
}

// An instruction that takes no probe must be passed, even at the risk that it faults first.
static bool must_pass_step(const struct step *step, const struct register_set *wanted) {
    const struct instruction *instruction = &step->instruction;
    return instruction->flow == FLOW_NEXT && instruction->plain &&
           !(instruction->vector_writes & wanted->vector) &&
           !(instruction->stores && wanted->memory);
}

// The first emulated instruction that will do, or else the first that takes a probe at all.
static bool slide(const struct body *body, const struct entry_rules *rules,
                  struct entry_placement *entry) {
    struct contents contents = {.narrowed = 0};
    for (unsigned reg = 0; reg < CPU_RIP; reg++)
        contents.original[reg] = reg == CPU_RSP ? CPU_NO_REGISTER : (uint8_t)reg;
    bool found = false;
    for (int32_t i = 0; i < MAX_SLIDE && i != NO_STEP; i = body_next(body, i)) {
        const struct step *step = &body->steps.items[i];
        int32_t depth = i ? step->depths.stack : 0;
        // A computed jump can land only where the stack is as deep as at the jump.
        bool may_be_label =
            step_is_label(step) || (body->opaque && body_computes_jump_at(body, depth));
        struct entry_placement here = {probe_point_on(&step->instruction, CONDITION_ALWAYS), i};
        if ((i && may_be_label) || depth == DEPTH_UNKNOWN || (depth && rules->keep_stack) ||
            !make_view(&contents, &rules->wanted, depth, &here.point.view))
            break;
        if (step->instruction.probing == PROBING_EMULATED ||
            (step->instruction.probing == PROBING_STEPPED && !found)) {
            *entry = here;
            found = true;
            if (!here.point.stepped || rules->unmoved)
                break;
        }
        if (!(found ? can_pass_step(step, &rules->wanted) : must_pass_step(step, &rules->wanted)))
            break;
        run_forward(&contents, &step->instruction);
    }
    return found;
}

bool place_entry(const struct body *body, const struct entry_rules *rules,
                 struct entry_placement *entry) {
    int32_t check = find_stack_check(body);
    if (check != NO_STEP) {
        // The check leaves every argument alone, since the function must be able to start again.
        const struct instruction *branch = &body->steps.items[check].instruction;
        *entry = (struct entry_placement){
            probe_point_on(branch, condition_negated(branch->condition)), check};
        return branch->probing == PROBING_EMULATED;
    }
    if (!slide(body, rules, entry))
        return false;
    if (entry->step == 0 || rules->unmoved || !is_entered_from_outside(body, entry->point.address))
        return true;
    struct entry_rules in_place = *rules;
    in_place.unmoved = true;
    return slide(body, &in_place, entry);
}

// ---- Loops ----

// After morestack the function starts again, but its entry's probe has not counted yet.
static bool restarts_after_morestack(const struct body *body, const struct entry_placement *entry,
                                     int32_t jump) {
    if (entry->point.condition == CONDITION_ALWAYS)
        return false;
    int32_t index = body->steps.items[entry->step].jumps_to;
    while (body->steps.items[index].instruction.flow != FLOW_JUMP)
        index++;
    return index == jump;
}

struct error *place_loops(const struct body *body, const struct entry_placement *entry,
                          point_list *loops) {
    const struct step *first = &body->steps.items[0];
    if (first->entered)
        return error_create("a jump table leads back to its entry, which would look like a call");
    for (int32_t i = first->first_jump; i != NO_STEP; i = body->steps.items[i].next_jump) {
        const struct instruction *jump = &body->steps.items[i].instruction;
        if (!body->steps.items[i].reached || restarts_after_morestack(body, entry, i))
            continue;
        if (jump->probing != PROBING_EMULATED)
            return error_create("it loops back to its entry by a branch that takes no probe");
        VEC_PUSH(loops, probe_point_on(jump, jump->condition));
    }
    return NULL;
}
