// A `ret` is stepped. But each time that it runs, control came by exactly one of the ways that lead
// to it, so probes on all of those, followed back as far as is certain, can stand in for it.
#include <inttypes.h>

#include "code/probe_placement.h"
#include "code/stack_depth.h"

enum {
    MAX_MOVE = 48, // instructions on one way
    MAX_PROBES_PER_EXIT = 16,
    MAX_BRANCHES_PER_EXIT = 4, // a probed branch also traps when it goes the other way
    MAX_LOOP_SEARCH = 2048,    // instructions
};

// The state at the exit, in terms of the registers at some step before it.
struct way {
    struct register_view view;
    unsigned length;
};

struct mover {
    const struct cfg *cfg;
    int32_t entry;
    struct register_set wanted;
    enum exit_kind kind;
    exit_list *exits;
    size_t first;         // of those for this exit
    VEC(uint32_t) visits; // by step: the last search that came by
    uint32_t search;
    node_list pending;
};

static void mover_deinit(struct mover *mover) {
    vec_deinit(&mover->visits);
    vec_deinit(&mover->pending);
}

// ---- Registers ----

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

// Makes the way start one step earlier. False if that would lose something wanted.
static bool extend_way(const struct mover *mover, const struct cfg_node *node, struct way *way) {
    const struct instruction *instruction = &node->instruction;
    if (++way->length > MAX_MOVE || !can_pass_node(node, &mover->wanted) ||
        (instruction->stores && mover->wanted.memory) || !move_stack_back(&way->view, instruction))
        return false;
    for (unsigned reg = 0; reg < CPU_PC; reg++) {
        uint8_t *holder = &way->view.holder[reg];
        if (reg == CPU_SP || !(instruction->writes & register_bit(*holder)))
            continue;
        bool is_wanted = mover->wanted.general & register_bit(reg);
        *holder = is_wanted
                      ? earlier_holder(&mover->wanted, reg, instruction, &way->view.constant[reg])
                      : CPU_NO_REGISTER;
        if (is_wanted && *holder == CPU_NO_REGISTER)
            return false;
    }
    return true;
}

// ---- Ways ----

static void visit(struct mover *mover, int32_t index) {
    if (index != NO_NODE && mover->visits.items[index] != mover->search) {
        mover->visits.items[index] = mover->search;
        VEC_PUSH(&mover->pending, index);
    }
}

// A probe on a branch that closes a loop would trap in every round.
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
        if ((i && index == branch) || i == MAX_LOOP_SEARCH || node->in_table)
            return true;
        // Go's jump after morestack closes no loop that matters.
        if (node->jumps_to != 0 || cfg->function->language != LANGUAGE_GO)
            visit(mover, node->jumps_to);
        if (node->continues)
            visit(mover, index + 1);
    }
    return false;
}

static bool add_probe(struct mover *mover, int32_t index, uint8_t condition,
                      const struct way *way) {
    const struct instruction *instruction = &mover->cfg->nodes.items[index].instruction;
    if (instruction->probing == PROBING_REFUSED ||
        mover->exits->count - mover->first == MAX_PROBES_PER_EXIT)
        return false;
    struct code_exit exit = {.point = probe_point_on(instruction, condition), .kind = mover->kind};
    exit.point.view = way->view;
    VEC_PUSH(mover->exits, exit);
    return true;
}

static bool cover_jump(struct mover *mover, int32_t index, bool taken, const struct way *way) {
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
                     way);
}

static bool cover_node(struct mover *mover, int32_t index, const struct way *way);

static bool cover_fall(struct mover *mover, int32_t from, const struct way *way) {
    const struct cfg_node *node = &mover->cfg->nodes.items[from];
    if (node->instruction.flow == FLOW_BRANCH)
        return cover_jump(mover, from, false, way);
    struct way longer = *way;
    return extend_way(mover, node, &longer) && cover_node(mover, from, &longer);
}

static bool cover_arrivals(struct mover *mover, int32_t index, const struct way *way) {
    const struct cfg *cfg = mover->cfg;
    const struct cfg_node *node = &cfg->nodes.items[index];
    if (index <= mover->entry || node->entered || node->borrowed)
        return false;
    for (int32_t i = node->first_jump; i != NO_NODE; i = cfg->nodes.items[i].next_jump)
        if (cfg->nodes.items[i].reached && !cover_jump(mover, i, true, way))
            return false;
    return !node[-1].continues || cover_fall(mover, index - 1, way);
}

static bool has_emulated(const exit_list *exits, size_t from) {
    for (size_t i = from; i < exits->count; i++)
        if (!exits->items[i].point.stepped)
            return true;
    return false;
}

// Adds probes of which one counts whenever the step runs: before it if that is cheaper, else on it.
static bool cover_node(struct mover *mover, int32_t index, const struct way *way) {
    size_t before = mover->exits->count;
    if (mover->cfg->nodes.items[index].instruction.probing != PROBING_EMULATED &&
        cover_arrivals(mover, index, way) && has_emulated(mover->exits, before))
        return true;
    mover->exits->count = before;
    return add_probe(mover, index, CONDITION_ALWAYS, way);
}

// ---- Exits ----

static struct error *choose_exit_probe(struct mover *mover, const struct code_request *request,
                                       int32_t index, bool falls) {
    const struct cfg_node *node = &mover->cfg->nodes.items[index];
    const struct instruction *instruction = &node->instruction;
    bool returns = !falls && node->departure == DEPARTURE_RETURN;
    bool unknown = !falls && node->departure == DEPARTURE_UNKNOWN;
    mover->kind = returns ? EXIT_RETURN : unknown ? EXIT_INDIRECT_JUMP : EXIT_TAIL_CALL;
    mover->first = mover->exits->count;
    mover->wanted = returns ? request->result : (struct register_set){0};
    if (mover->cfg->function->language == LANGUAGE_GO)
        mover->wanted.general |= register_bit(GO_G_REGISTER);

    struct way way = {.view = register_view_unmoved()};
    if (instruction->flow != FLOW_RETURN && node->depths.stack != DEPTH_UNKNOWN)
        way.view.stack_offset = node->depths.stack;
    bool placed;
    if (instruction->flow == FLOW_BRANCH)
        placed = instruction->condition != CONDITION_ALWAYS &&
                 add_probe(mover, index, instruction->condition ^ falls, &way);
    else if (unknown || falls || request->unmoved || mover->cfg->opaque)
        placed = add_probe(mover, index, CONDITION_ALWAYS, &way);
    else
        placed = cover_node(mover, index, &way);
    uint64_t destination =
        falls ? cfg_fall_target(mover->cfg, node) : instruction_target(instruction);
    if (!placed)
        return error_create("the kernel can't probe its way out at %#" PRIx64,
                            instruction->address);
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
                                 const struct code_request *request, exit_list *exits) {
    AUTO(mover_deinit) struct mover mover = {.cfg = cfg, .entry = entry->node, .exits = exits};
    for (int32_t i = 0; (size_t)i < cfg->nodes.count; i++) {
        if (cfg->nodes.items[i].departure != DEPARTURE_NONE)
            TRY(choose_exit_probe(&mover, request, i, false));
        if (cfg->nodes.items[i].falls_out)
            TRY(choose_exit_probe(&mover, request, i, true));
    }
    return NULL;
}
