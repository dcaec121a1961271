// The kernel single-steps a probed `ret`, which is slow. But control reaches a `ret` by exactly one
// of the jumps that lead to it, so probes on all those jumps can stand in for a probe on the `ret`.
// The search for them walks back from the exit through straight code, which is called its epilogue
// here, whatever it does. It stops at a call, and where the result can't be worked out in advance.
#include <inttypes.h>

#include "code/probe_placement.h"
#include "code/stack_depth.h"
#include "runtimes/known_functions.h"

enum {
    MAX_EPILOGUE = 48, // instructions
    MAX_PROBES_PER_EXIT = 16,
    MAX_BRANCHES_PER_EXIT = 4, // a probed branch also traps when it goes the other way
    MAX_LOOP_SEARCH = 2048,    // instructions
};

// The instructions from node `start` up to the exit, and how a probe before them sees past them.
struct epilogue {
    int32_t start;
    struct register_view view;
    // They do more than copy registers and set constants, so a read list must work out their
    // effect. Of `view`, only the stack pointer is then valid.
    bool replayed;
};

struct mover {
    const struct cfg *cfg;
    const struct code_request *request;
    const struct entry_probe *entry;
    exit_list *exits;
    read_op_list *ops;

    // The exit in hand.
    int32_t exit;
    enum exit_kind kind;
    struct register_set wanted;
    size_t first; // of its probes in `exits`

    // The search for loops.
    VEC(uint32_t) visits; // by node: the last search that came by
    uint32_t search;
    node_list pending;
};

static void mover_deinit(struct mover *mover) {
    vec_deinit(&mover->visits);
    vec_deinit(&mover->pending);
}

// ---- Epilogues ----

static bool move_stack_back(struct register_view *view, const struct instruction *instruction) {
    uint8_t holder = view->holder[CPU_SP];
    int64_t offset = view->stack_offset;
    if (!(instruction->writes & register_bit(holder)))
        return true;
    if (holder == CPU_SP && instruction->operation == OPERATION_POP && instruction->reg != CPU_SP) {
        offset += 8;
    } else if (holder == CPU_SP && instruction->operation == OPERATION_LEAVE) {
        holder = CPU_FP;
        offset += 8;
    } else if (instruction_offsets_register(instruction) && !instruction->narrow) {
        holder = instruction->operand.base;
        offset += instruction->operand.displacement;
    } else {
        return false;
    }
    view->holder[CPU_SP] = holder;
    view->stack_offset = (int32_t)offset;
    return offset == view->stack_offset;
}

// Where the value of `reg` at the exit is before an instruction that writes its present holder.
static uint8_t earlier_holder(const struct register_set *wanted, unsigned reg,
                              const struct instruction *instruction, int32_t *constant) {
    const struct operand *source = &instruction->operand;
    bool narrow = wanted->narrow & register_bit(reg);
    if (instruction_copies_register(instruction) && (narrow || !instruction->narrow))
        return source->base;
    if (!wanted->constants || instruction->operation != OPERATION_ASSIGN || source->memory ||
        source->base != CPU_NO_REGISTER || source->index != CPU_NO_REGISTER)
        return CPU_NO_REGISTER;
    *constant = (int32_t)source->displacement;
    return narrow || *constant == source->displacement ? HOLDER_CONSTANT : CPU_NO_REGISTER;
}

// False if, before the instruction, a wanted value is neither in a register nor a constant.
static bool move_registers_back(struct register_view *view, const struct register_set *wanted,
                                const struct instruction *instruction) {
    for (unsigned reg = 0; reg < CPU_PC; reg++) {
        uint8_t *holder = &view->holder[reg];
        if (reg == CPU_SP || !(instruction->writes & register_bit(*holder)))
            continue;
        bool is_wanted = wanted->general & register_bit(reg);
        *holder = is_wanted ? earlier_holder(wanted, reg, instruction, &view->constant[reg])
                            : CPU_NO_REGISTER;
        if (is_wanted && *holder == CPU_NO_REGISTER)
            return false;
    }
    return true;
}

// Makes the epilogue start one instruction earlier. False if no probe can see past that one.
static bool extend_epilogue(const struct mover *mover, struct epilogue *epilogue) {
    const struct cfg_node *node = &mover->cfg->nodes.items[--epilogue->start];
    const struct instruction *instruction = &node->instruction;
    // No result lies in the function's own frame, which is gone once it returns.
    bool changes_result = instruction->stores && mover->wanted.memory &&
                          depth_of_operand(node->depths, &instruction->operand) <= 0;
    if (mover->exit - epilogue->start > MAX_EPILOGUE || changes_result ||
        !is_passable(instruction, &mover->wanted) || !move_stack_back(&epilogue->view, instruction))
        return false;
    epilogue->replayed = epilogue->replayed || !can_pass_node(node, &mover->wanted) ||
                         !move_registers_back(&epilogue->view, &mover->wanted, instruction);
    return true;
}

// Gives the exit's probe the operations that work out what the epilogue does.
static bool replay_epilogue(const struct mover *mover, const struct epilogue *epilogue,
                            struct code_exit *exit) {
    const struct cfg_node *first = &mover->cfg->nodes.items[epilogue->start];
    uint64_t start = first->instruction.address;
    struct replay replay = {
        .code = {object_bytes(mover->cfg->object, start).data,
                 mover->cfg->nodes.items[mover->exit].instruction.address - start},
        .address = start,
        .probe = exit->point.address,
        .wanted = mover->wanted.general & ~register_bit(CPU_SP),
        .frame_registers = register_bit(CPU_SP) |
                           (first->depths.frame == DEPTH_UNKNOWN ? 0 : register_bit(CPU_FP)),
        // A jump's target is needed only to tell whether it lies in the function.
        .likely_values = mover->kind == EXIT_INDIRECT_JUMP,
        .checks = !(mover->request->hazards & HAZARD_RESUMES_FAULTS),
    };
    struct register_view *view = &exit->point.view;
    for (unsigned reg = 0; reg < CPU_PC; reg++)
        if (reg != CPU_SP)
            view->holder[reg] = replay.wanted & register_bit(reg) ? reg : CPU_NO_REGISTER;
    exit->first_op = mover->ops->count;
    if ((replay.wanted & register_bit(view->holder[CPU_SP])) || !arch_replay(&replay, mover->ops))
        return false;
    exit->op_count = mover->ops->count - exit->first_op;
    return true;
}

// ---- Loops ----

static void visit(struct mover *mover, int32_t index) {
    if (index != NO_NODE && mover->visits.items[index] != mover->search) {
        mover->visits.items[index] = mover->search;
        VEC_PUSH(&mover->pending, index);
    }
}

static void visit_cases(struct mover *mover, int32_t jump) {
    AUTO(vec_deinit) node_list cases = {0};
    jump_table_targets(mover->cfg, jump, &cases);
    VEC_FOREACH (index, &cases)
        visit(mover, *index);
}

// Compilers put any block after a call that never returns, such as the stack protector's. The graph
// may then show a way from the call to that block, which would make a loop where there is none.
static bool is_last_call(const struct cfg *cfg, const struct instruction *instruction) {
    if (!instruction_is_call(instruction) || instruction->operand.base != CPU_PC)
        return false;
    const char *import = object_import_at(cfg->object, instruction_target(instruction));
    return import && known_never_returns(import);
}

// A probe on a branch in a loop would trap in every round.
static bool may_be_in_loop(struct mover *mover, int32_t branch) {
    const struct cfg *cfg = mover->cfg;
    while (mover->visits.count < cfg->nodes.count)
        VEC_PUSH(&mover->visits, 0);
    mover->search++;
    mover->pending.count = 0;
    VEC_PUSH(&mover->pending, branch);
    for (unsigned i = 0; mover->pending.count; i++) {
        int32_t index = mover->pending.items[--mover->pending.count];
        const struct cfg_node *node = &cfg->nodes.items[index];
        if ((i && index == branch) || i == MAX_LOOP_SEARCH)
            return true;
        if (node->in_table)
            visit_cases(mover, index);
        // Go's jump back to the entry after growing the stack is too rare to count.
        if (node->jumps_to != 0 || cfg->function->language != LANGUAGE_GO)
            visit(mover, node->jumps_to);
        if (node->continues && !is_last_call(cfg, &node->instruction))
            visit(mover, index + 1);
    }
    return false;
}

// ---- Probes ----

// An instruction that is stepped for the entry's probe is not stepped again for another.
static bool shares_step(const struct mover *mover, int32_t index) {
    return index == mover->entry->node && mover->entry->point.stepped;
}

static bool add_probe(struct mover *mover, int32_t index, uint8_t condition,
                      const struct epilogue *epilogue) {
    const struct instruction *instruction = &mover->cfg->nodes.items[index].instruction;
    if (instruction->probing == PROBING_REFUSED ||
        mover->exits->count - mover->first == MAX_PROBES_PER_EXIT)
        return false;
    struct code_exit exit = {.point = probe_point_on(instruction, condition), .kind = mover->kind};
    exit.point.view = epilogue->view;
    exit.point.stepped &= !shares_step(mover, index);
    if (epilogue->replayed && !replay_epilogue(mover, epilogue, &exit))
        return false;
    VEC_PUSH(mover->exits, exit);
    return true;
}

// Adds a probe that counts when the jump is taken, or else when it is not.
static bool cover_jump(struct mover *mover, int32_t index, bool taken,
                       const struct epilogue *epilogue) {
    const struct instruction *jump = &mover->cfg->nodes.items[index].instruction;
    if (jump->probing != PROBING_EMULATED)
        return false;
    if (jump->flow == FLOW_BRANCH) {
        unsigned branches = 0;
        for (size_t i = mover->first; i < mover->exits->count; i++)
            branches += mover->exits->items[i].point.condition != CONDITION_ALWAYS;
        if (branches == MAX_BRANCHES_PER_EXIT || may_be_in_loop(mover, index))
            return false;
    }
    return add_probe(mover, index, taken ? jump->condition : condition_negated(jump->condition),
                     epilogue);
}

static bool cover_cheaply(struct mover *mover, const struct epilogue *epilogue);

// Adds probes of which one counts whenever control comes to the epilogue from the instruction
// before it. A stepped probe is of use only if jumps with cheaper ones lead there too.
static bool cover_fall(struct mover *mover, const struct epilogue *epilogue, bool may_step) {
    int32_t from = epilogue->start - 1;
    if (mover->cfg->nodes.items[from].instruction.flow == FLOW_BRANCH)
        return cover_jump(mover, from, false, epilogue);
    struct epilogue longer = *epilogue;
    return extend_epilogue(mover, &longer) &&
           (cover_cheaply(mover, &longer) ||
            (may_step && add_probe(mover, from, CONDITION_ALWAYS, &longer)));
}

static bool cover_arrivals(struct mover *mover, const struct epilogue *epilogue) {
    const struct cfg *cfg = mover->cfg;
    const struct cfg_node *node = &cfg->nodes.items[epilogue->start];
    if (epilogue->start <= mover->entry->node || node->entered || node->borrowed)
        return false;
    size_t before = mover->exits->count;
    for (int32_t i = node->first_jump; i != NO_NODE; i = cfg->nodes.items[i].next_jump)
        if (cfg->nodes.items[i].reached && !cover_jump(mover, i, true, epilogue))
            return false;
    bool jumped_to = mover->exits->count > before;
    return node[-1].continues ? cover_fall(mover, epilogue, jumped_to) : jumped_to;
}

// Adds probes of which one counts whenever the epilogue begins, and at least one adds no step.
// False, with nothing added, if there are no such probes.
static bool cover_cheaply(struct mover *mover, const struct epilogue *epilogue) {
    if (mover->cfg->nodes.items[epilogue->start].instruction.probing == PROBING_EMULATED ||
        shares_step(mover, epilogue->start))
        return add_probe(mover, epilogue->start, CONDITION_ALWAYS, epilogue);
    size_t exits = mover->exits->count, ops = mover->ops->count;
    if (cover_arrivals(mover, epilogue))
        return true;
    mover->exits->count = exits;
    mover->ops->count = ops;
    return false;
}

// ---- Exits ----

// What must be known at a jump through a pointer to tell where it leads.
static struct register_set registers_of_jump(const struct operand *target) {
    return (struct register_set){
        .general = register_bit(target->base) | register_bit(target->index),
        .memory = target->memory,
    };
}

static bool place_probes(struct mover *mover, bool falls) {
    const struct cfg_node *node = &mover->cfg->nodes.items[mover->exit];
    const struct instruction *instruction = &node->instruction;
    struct epilogue here = {.start = mover->exit, .view = register_view_unmoved()};
    if (instruction->flow != FLOW_RETURN && node->depths.stack != DEPTH_UNKNOWN)
        here.view.stack_offset = node->depths.stack;
    if (instruction->flow == FLOW_BRANCH)
        return instruction->condition != CONDITION_ALWAYS &&
               add_probe(mover, mover->exit, instruction->condition ^ falls, &here);

    // The site reads a jump's operand from the registers that it names, so those must be set.
    struct epilogue moved = here;
    moved.replayed = mover->kind == EXIT_INDIRECT_JUMP;
    bool pinned = falls || mover->request->unmoved || mover->cfg->opaque ||
                  (moved.replayed && (mover->wanted.general & register_bit(CPU_SP)));
    return (!pinned && cover_cheaply(mover, &moved)) ||
           add_probe(mover, mover->exit, CONDITION_ALWAYS, &here);
}

// `falls` means the exit by running on past the node into another function, and not by its jump.
static struct error *choose_exit_probe(struct mover *mover, int32_t index, bool falls) {
    const struct cfg_node *node = &mover->cfg->nodes.items[index];
    const struct instruction *instruction = &node->instruction;
    bool returns = !falls && node->departure == DEPARTURE_RETURN;
    bool unknown = !falls && node->departure == DEPARTURE_UNKNOWN;
    mover->exit = index;
    mover->kind = returns ? EXIT_RETURN : unknown ? EXIT_INDIRECT_JUMP : EXIT_TAIL_CALL;
    mover->first = mover->exits->count;
    mover->wanted = returns   ? mover->request->result
                    : unknown ? registers_of_jump(&instruction->operand)
                              : (struct register_set){0};
    if (mover->cfg->function->language == LANGUAGE_GO)
        mover->wanted.general |= register_bit(GO_G_REGISTER);
    if (!place_probes(mover, falls))
        return error_create("the kernel can't probe its way out at %#" PRIx64,
                            instruction->address);

    uint64_t destination =
        falls ? cfg_fall_target(mover->cfg, node) : instruction_target(instruction);
    for (size_t i = mover->first; i < mover->exits->count && !returns; i++) {
        struct code_exit *exit = &mover->exits->items[i];
        exit->target = instruction->operand;
        if (!unknown)
            exit->target =
                (struct operand){.base = CPU_PC,
                                 .index = CPU_NO_REGISTER,
                                 .memory = !falls && instruction->operand.memory,
                                 .displacement = (int64_t)(destination - exit->point.address)};
    }
    return NULL;
}

struct error *choose_exit_probes(const struct cfg *cfg, const struct entry_probe *entry,
                                 const struct code_request *request, exit_list *exits,
                                 read_op_list *ops) {
    AUTO(mover_deinit)
    struct mover mover = {cfg, request, entry, .exits = exits, .ops = ops};
    for (int32_t i = 0; (size_t)i < cfg->nodes.count; i++) {
        if (cfg->nodes.items[i].departure != DEPARTURE_NONE)
            TRY(choose_exit_probe(&mover, i, false));
        if (cfg->nodes.items[i].falls_out)
            TRY(choose_exit_probe(&mover, i, true));
    }
    return NULL;
}
