// Each range is decoded from start to end, and control is then followed from the entry.
// Instructions that this does not reach are called strays. They may be exception handlers or data,
// and are taken for code only on evidence, since a probe in data would change the data.
#include "code/cfg.h"

#include <inttypes.h>

#include "code/helper_calls.h"
#include "code/references.h"
#include "code/stack_depth.h"

enum {
    MAX_RANGES = 32,
    MAX_RANGE_BYTES = 16 << 20,
    MAX_PADDING = 64,
};

struct walk {
    struct cfg *cfg;
    node_list pending;
    node_list after_calls;       // calls that may not return; what follows them is visited last
    node_list jumps;             // indirect jumps whose tables are yet to be read
    struct address_range wanted; // code outside the ranges that turned out to be part of the graph
    bool wanted_is_borrowed;
};

static void walk_deinit(struct walk *walk) {
    vec_deinit(&walk->pending);
    vec_deinit(&walk->after_calls);
    vec_deinit(&walk->jumps);
}

void cfg_deinit(struct cfg *cfg) {
    vec_deinit(&cfg->nodes);
    vec_deinit(&cfg->ranges);
}

// ---- Decoding ----

static void add_range(struct cfg *cfg, struct address_range range, bool borrowed) {
    struct slice bytes = object_bytes(cfg->object, range.start);
    if (range.end - range.start < bytes.length)
        bytes.length = range.end - range.start;
    if (bytes.length > MAX_RANGE_BYTES)
        bytes.length = 0;
    int32_t first = (int32_t)cfg->nodes.count;
    for (size_t at = 0; at < bytes.length; at += VEC_LAST(&cfg->nodes).instruction.length) {
        VEC_RESERVE(&cfg->nodes, cfg->nodes.count + 1);
        struct cfg_node *node = &cfg->nodes.items[cfg->nodes.count++];
        node->borrowed = borrowed;
        instruction_decode((struct slice){bytes.data + at, bytes.length - at}, range.start + at,
                           &node->instruction);
    }
    VEC_PUSH(&cfg->ranges, (struct cfg_range){range.start, range.start + bytes.length, first,
                                              (int32_t)cfg->nodes.count - first});
}

void cfg_decode(struct cfg *cfg, struct address_range range) {
    cfg->nodes.count = cfg->ranges.count = 0;
    add_range(cfg, range, false);
}

static const struct cfg_range *range_at(const struct cfg *cfg, uint64_t address) {
    VEC_FOREACH (range, &cfg->ranges)
        if (address >= range->start && address < range->end)
            return range;
    return NULL;
}

bool cfg_holds(const struct cfg *cfg, uint64_t address) {
    return range_at(cfg, address);
}

// The node of which the address is any byte, or NO_NODE.
static int32_t node_around(const struct cfg *cfg, uint64_t address) {
    const struct cfg_range *range = range_at(cfg, address);
    if (!range)
        return NO_NODE;
    // A binary search, written so that it compiles to no branch that depends on the data.
    int32_t low = range->first;
    for (int32_t count = range->count; count > 1; count -= count / 2)
        low += cfg->nodes.items[low + count / 2].instruction.address <= address ? count / 2 : 0;
    return low;
}

int32_t cfg_node_at(const struct cfg *cfg, uint64_t address) {
    int32_t index = node_around(cfg, address);
    bool starts = index != NO_NODE && cfg->nodes.items[index].instruction.address == address;
    return starts ? index : NO_NODE;
}

static int32_t jump_destination(const struct cfg *cfg, uint64_t target) {
    int32_t index = node_around(cfg, target);
    if (index == NO_NODE)
        return NO_NODE;
    // glibc jumps over a lock prefix while the process has one thread.
    const struct instruction *found = &cfg->nodes.items[index].instruction;
    return target == found->address || (found->locked && target == found->address + 1) ? index
                                                                                       : NO_NODE;
}

static void link_jumps(struct cfg *cfg) {
    cfg->opaque = false;
    VEC_FOREACH (node, &cfg->nodes)
        *node = (struct cfg_node){.instruction = node->instruction,
                                  .depths = DEPTHS_UNKNOWN,
                                  .jumps_to = NO_NODE,
                                  .first_jump = NO_NODE,
                                  .next_jump = NO_NODE,
                                  .borrowed = node->borrowed};
    VEC_FOREACH (node, &cfg->nodes) {
        if (!instruction_is_direct_jump(&node->instruction))
            continue;
        node->jumps_to = jump_destination(cfg, instruction_target(&node->instruction));
        if (node->jumps_to == NO_NODE)
            continue;
        struct cfg_node *target = &cfg->nodes.items[node->jumps_to];
        node->next_jump = target->first_jump;
        target->first_jump = (int32_t)(node - cfg->nodes.items);
    }
}

// ---- Following control ----

static void arrive(struct walk *walk, int32_t index, struct stack_depths depths) {
    struct cfg_node *node = &walk->cfg->nodes.items[index];
    if (node->reached) {
        if (depths.stack != node->depths.stack)
            depths.stack = DEPTH_UNKNOWN;
        if (depths.frame != node->depths.frame)
            depths.frame = DEPTH_UNKNOWN;
        if (depths.stack == node->depths.stack && depths.frame == node->depths.frame)
            return;
    } else if (node->instruction.flow == FLOW_JUMP_INDIRECT) {
        VEC_PUSH(&walk->jumps, index);
    }
    node->reached = true;
    node->depths = depths;
    VEC_PUSH(&walk->pending, index);
}

// The first node from this one on that is a label or does something.
static int32_t skip_padding(const struct cfg *cfg, int32_t index) {
    while (index != NO_NODE && !node_is_label(&cfg->nodes.items[index]) &&
           cfg->nodes.items[index].instruction.operation == OPERATION_NOTHING)
        index = cfg_next(cfg, index);
    return index;
}

static void run_on(struct walk *walk, int32_t index, struct stack_depths after) {
    walk->cfg->nodes.items[index].continues = true;
    arrive(walk, index + 1, after);
}

static void follow_pending(struct walk *walk) {
    struct cfg *cfg = walk->cfg;
    while (walk->pending.count) {
        int32_t index = walk->pending.items[--walk->pending.count];
        const struct cfg_node *node = &cfg->nodes.items[index];
        struct stack_depths after = stack_depths_after(node->depths, &node->instruction);
        if (node->jumps_to != NO_NODE)
            arrive(walk, node->jumps_to, after);
        int32_t next = cfg_next(cfg, index);
        if (next == NO_NODE || !instruction_falls_through(&node->instruction))
            continue;
        if (!instruction_is_call(&node->instruction)) {
            run_on(walk, index, after);
            continue;
        }
        // What follows a call that never returns is another block, with a depth of its own.
        int32_t block = skip_padding(cfg, next);
        if (block != NO_NODE && node_is_label(&cfg->nodes.items[block]))
            VEC_PUSH(&walk->after_calls, index);
        else if (block != NO_NODE)
            run_on(walk, index, after);
    }
}

static void enter(struct walk *walk, int32_t index, struct stack_depths likely) {
    struct cfg_node *node = &walk->cfg->nodes.items[index];
    node->entered = true;
    if (node->reached)
        return;
    struct stack_depths described = DEPTHS_UNKNOWN;
    frame_described_at(walk->cfg->cfi, node->instruction.address, &described);
    bool differs = described.stack != DEPTH_UNKNOWN
                       ? described.stack != likely.stack
                       : described.frame != DEPTH_UNKNOWN && described.frame != likely.frame;
    arrive(walk, index, differs ? described : likely);
}

// Follows control past a call, unless the next block has another stack depth. That shows that the
// call never returns, and that the block is reached in some other way.
static void pass_call(struct walk *walk, int32_t index) {
    const struct cfg *cfg = walk->cfg;
    const struct cfg_node *call = &cfg->nodes.items[index];
    int32_t block = skip_padding(cfg, index + 1);
    struct stack_depths after = stack_depths_after(call->depths, &call->instruction);
    struct stack_depths there = cfg->nodes.items[block].depths;
    if (!cfg->nodes.items[block].reached)
        frame_described_at(cfg->cfi, cfg->nodes.items[block].instruction.address, &there);
    if (there.stack == DEPTH_UNKNOWN || after.stack == DEPTH_UNKNOWN || there.stack == after.stack)
        run_on(walk, index, after);
    else
        enter(walk, block, there);
}

static void follow_table(struct walk *walk, int32_t index) {
    struct cfg_node *jump = &walk->cfg->nodes.items[index];
    AUTO(vec_deinit) node_list targets = {0};
    jump->in_table = jump_table_targets(walk->cfg, index, &targets);
    VEC_FOREACH (target, &targets)
        enter(walk, *target, jump->depths);
}

static void follow_all(struct walk *walk) {
    for (;;) {
        follow_pending(walk);
        if (walk->jumps.count)
            follow_table(walk, walk->jumps.items[--walk->jumps.count]);
        else if (walk->after_calls.count)
            pass_call(walk, walk->after_calls.items[--walk->after_calls.count]);
        else
            return;
    }
}

// ---- Strays ----

static bool is_stray(const struct cfg_node *node) {
    const struct instruction *instruction = &node->instruction;
    bool traps = instruction->flow == FLOW_STOP && !instruction->implausible;
    return !node->reached && !node->borrowed && instruction->operation != OPERATION_NOTHING &&
           !traps;
}

static bool goes_through_slot(const struct instruction *instruction) {
    return instruction->operand.memory && instruction->operand.base == CPU_PC;
}

static bool is_unexplained_jump(const struct cfg_node *node) {
    return node->reached && node->instruction.flow == FLOW_JUMP_INDIRECT && !node->in_table &&
           !goes_through_slot(&node->instruction);
}

bool cfg_computes_jump_at(const struct cfg *cfg, int32_t depth) {
    VEC_FOREACH (node, &cfg->nodes)
        if ((node->in_table || is_unexplained_jump(node)) &&
            (node->depths.stack == depth || node->depths.stack == DEPTH_UNKNOWN))
            return true;
    return false;
}

// Whether it jumps into the middle of one of the function's instructions.
static bool jumps_astray(const struct cfg *cfg, const struct cfg_node *node) {
    return instruction_is_direct_jump(&node->instruction) && node->jumps_to == NO_NODE &&
           cfg_holds(cfg, instruction_target(&node->instruction));
}

// Data is most unlikely to decode as a call, or a long jump, that leads to a function.
static bool proves_code(const struct cfg *cfg, const struct instruction *instruction) {
    if (instruction->flow == FLOW_NEXT || instruction->operand.base != CPU_PC ||
        instruction->length < LONG_JUMP_SIZE)
        return false;
    uint64_t target = instruction_target(instruction);
    return instruction->operand.memory || object_function_at(cfg->object, target) ||
           object_import_at(cfg->object, target);
}

struct strays {
    bool any;
    bool implausible;             // one is no instruction that a program uses
    bool proven;                  // see `proves_code`
    bool returns;                 // one is a `ret`
    bool read, pointed_at;        // the reached code loads from one, or takes its address
    bool table, unexplained_jump; // the reached code has an indirect jump with a table, or without
};

static struct strays survey_strays(const struct cfg *cfg) {
    struct strays strays = {0};
    VEC_FOREACH (node, &cfg->nodes) {
        const struct instruction *instruction = &node->instruction;
        strays.table |= node->in_table;
        strays.unexplained_jump |= is_unexplained_jump(node);
        if (is_stray(node)) {
            strays.any = true;
            strays.implausible |= instruction->implausible || jumps_astray(cfg, node);
            strays.proven = strays.proven || proves_code(cfg, instruction);
            strays.returns |= instruction->flow == FLOW_RETURN;
        } else if (node->reached && instruction->flow == FLOW_NEXT) {
            int32_t named = node_around(cfg, instruction_target(instruction));
            if (named != NO_NODE && !cfg->nodes.items[named].reached) {
                strays.read |= instruction->operand.memory;
                strays.pointed_at |= instruction->operand.base == CPU_PC;
            }
        }
    }
    return strays;
}

// Adds the strays to the graph if they are code: exception handlers, the targets of computed jumps,
// and the place where Go resumes after a recovered panic.
static struct error *follow_strays(struct walk *walk) {
    struct cfg *cfg = walk->cfg;
    struct strays strays = survey_strays(cfg);
    if (!strays.any)
        return NULL;
    bool data = strays.implausible || strays.read;
    if (data && strays.unexplained_jump)
        return error_create("it holds data among its code, and jumps to computed addresses");
    bool computed = strays.unexplained_jump || strays.table;
    if (!data && !strays.proven && !computed && strays.pointed_at && strays.returns)
        return error_create("it holds bytes that may be either code or data");
    if (data || !(strays.proven || computed))
        return NULL;
    // Code that no known table leads to may be a case of one that was misread.
    cfg->opaque = computed;
    VEC_FOREACH (node, &cfg->nodes) {
        if (is_stray(node)) {
            enter(walk, (int32_t)(node - cfg->nodes.items), DEPTHS_UNKNOWN);
            follow_all(walk);
        }
    }
    return NULL;
}

static void mark_entered(struct cfg *cfg, int32_t index) {
    if (index > 0)
        cfg->nodes.items[index].entered = true;
}

// Control may also arrive at a label whose address is taken, as by __builtin_setjmp, and wherever
// the strays lead that were not shown to be code. No probe goes in those, but they may still run.
static void mark_hidden_arrivals(struct cfg *cfg) {
    bool after_stray = false;
    VEC_FOREACH (node, &cfg->nodes) {
        const struct instruction *instruction = &node->instruction;
        if (node->reached && after_stray)
            mark_entered(cfg, (int32_t)(node - cfg->nodes.items));
        if (is_stray(node))
            mark_entered(cfg, node->jumps_to);
        else if (node->reached && instruction->flow == FLOW_NEXT)
            mark_entered(cfg, cfg_node_at(cfg, address_named_in(cfg->object, instruction)));
        after_stray = !node->reached && (after_stray || is_stray(node)) &&
                      instruction_falls_through(instruction);
    }
}

// ---- The ways out ----

uint64_t cfg_fall_target(const struct cfg *cfg, const struct cfg_node *node) {
    uint64_t start = instruction_end(&node->instruction), address = start;
    while (address - start < MAX_PADDING) {
        const struct function *owner = object_function_at(cfg->object, address);
        struct instruction padding = instruction_at(cfg->object, address);
        if ((owner && !cfg_holds(cfg, address)) || padding.operation != OPERATION_NOTHING)
            break;
        address += padding.length;
    }
    return address;
}

static bool jumps_back(const struct cfg *cfg, struct address_range range) {
    for (uint64_t address = range.start; address < range.end;) {
        struct instruction instruction = instruction_at(cfg->object, address);
        uint64_t target = instruction_target(&instruction);
        if (instruction_is_direct_jump(&instruction) && target != cfg->function->address &&
            cfg_holds(cfg, target))
            return true;
        address += instruction.length;
    }
    return false;
}

// Whether a jump to `owner` is no tail call, but leads to more of this function. In a stripped file
// a function's cold part looks like another function.
static bool continues_in(const struct cfg *cfg, const struct cfg_node *node,
                         const struct function *owner, uint64_t target) {
    if (owner->language == LANGUAGE_GO)
        return false;
    if (target != owner->address)
        return true;
    if (owner->symbols.count && node->depths.stack == 0)
        return false;
    enum frame_kind frame = frame_described_at(cfg->cfi, target, NULL);
    if (frame == FRAME_BUILT)
        return true;
    if (node->depths.stack != 0)
        return frame == FRAME_UNDESCRIBED && node->depths.stack != DEPTH_UNKNOWN;
    // gcc makes no conditional tail calls.
    return node->instruction.flow == FLOW_BRANCH && jumps_back(cfg, owner->ranges[0]);
}

static struct error *classify_jump_out(struct walk *walk, struct cfg_node *node) {
    struct cfg *cfg = walk->cfg;
    uint64_t target = instruction_target(&node->instruction);
    const struct function *owner = object_function_at(cfg->object, target);
    if (!owner && cfg_holds(cfg, target - 1))
        return NULL; // clang jumps to the function's end where control can't arrive
    node->departure = DEPARTURE_JUMP;
    if (object_import_at(cfg->object, target))
        return NULL;
    if (!owner && node->depths.stack > 0)
        return error_create("it goes on at %#" PRIx64 ", in code of unknown extent", target);
    if (owner && continues_in(cfg, node, owner, target)) {
        walk->wanted = object_function_range_at(cfg->object, target);
        walk->wanted_is_borrowed = owner->symbols.count > 0;
    }
    return NULL;
}

// Whether the function takes the address of one of its own labels, as for a computed goto.
static bool names_own_label(const struct cfg *cfg) {
    VEC_FOREACH (node, &cfg->nodes) {
        const struct instruction *instruction = &node->instruction;
        if (instruction->operation == OPERATION_ASSIGN && !instruction->operand.memory &&
            cfg_node_at(cfg, instruction_target(instruction)) > 0)
            return true;
    }
    return false;
}

static void classify_indirect_jump(struct cfg *cfg, struct cfg_node *node) {
    if (node->in_table)
        return;
    struct stack_depths depths = node->depths;
    bool framed = depths.stack > 0 || (depths.stack == DEPTH_UNKNOWN && depths.frame > 0);
    if (goes_through_slot(&node->instruction) && !framed)
        node->departure = DEPARTURE_JUMP;
    else if (framed || node->instruction.untracked)
        cfg->opaque = true;
    else if (depths.stack == -RETURN_ADDRESS_SIZE)
        node->departure = DEPARTURE_RETURN; // to the address that it has popped
    else
        node->departure = DEPARTURE_UNKNOWN;
    if (node->departure == DEPARTURE_UNKNOWN && !cfg->opaque)
        cfg->opaque =
            jump_uses_array(cfg, (int32_t)(node - cfg->nodes.items)) || names_own_label(cfg);
}

// `last` ends a range and is no jump or return. Decides whether control really runs on from it into
// the next function.
static struct error *classify_fall(struct cfg *cfg, int32_t last) {
    while (cfg->nodes.items[last].instruction.operation == OPERATION_NOTHING &&
           !node_is_label(&cfg->nodes.items[last]) && cfg_previous(cfg, last) != NO_NODE) {
        if (!cfg->nodes.items[last].instruction.plain)
            return NULL; // a breakpoint, which compilers put where control can't arrive
        last--;
    }
    struct cfg_node *node = &cfg->nodes.items[last];
    if (instruction_is_call(&node->instruction) || node->instruction.system_call ||
        (node->instruction.operation == OPERATION_NOTHING && !node->instruction.plain))
        return NULL;
    int32_t depth = stack_depths_after(node->depths, &node->instruction).stack;
    uint64_t target = cfg_fall_target(cfg, node);
    if (depth == 0 && cfg_holds(cfg, target))
        return error_create("its parts run on into one another");
    node->falls_out = depth == 0;
    if (depth == 0 || depth == DEPTH_UNKNOWN)
        return NULL;
    // A compiler ends a function or its cold part with the frame still open only at a point that
    // control never reaches. Hand-written code may really run on.
    bool cold = last >= cfg->ranges.items[0].count && !node->borrowed;
    bool compiled = frame_described_at(cfg->cfi, node->instruction.address, NULL) == FRAME_BUILT &&
                    (cold || frame_described_at(cfg->cfi, target, NULL) != FRAME_BUILT);
    return compiled ? NULL : error_create("it runs on into other code with its frame still open");
}

static struct error *check_node(const struct cfg *cfg, const struct cfg_node *node) {
    const struct instruction *instruction = &node->instruction;
    uint64_t target = instruction_target(instruction);
    if (instruction->implausible)
        return error_create("the bytes at %#" PRIx64 " are not an instruction that a program uses",
                            instruction->address);
    if (jumps_astray(cfg, node))
        return error_create("it jumps into the middle of an instruction, at %#" PRIx64, target);
    if (instruction->flow == FLOW_CALL && !node->borrowed && target != cfg->function->address &&
        target != instruction_end(instruction) &&
        object_function_at(cfg->object, target) == cfg->function)
        return error_create("it calls into its own middle, so not each `ret` is a way out");
    if (instruction->operand.memory && instruction->operand.base == CPU_PC) {
        int32_t read = node_around(cfg, target);
        if (read != NO_NODE && cfg->nodes.items[read].reached)
            return error_create("it reads its own code, which a probe would change");
    }
    return NULL;
}

static struct error *classify_nodes(struct walk *walk) {
    struct cfg *cfg = walk->cfg;
    VEC_FOREACH (node, &cfg->nodes) {
        if (!node->reached)
            continue;
        TRY(check_node(cfg, node));
        int32_t index = (int32_t)(node - cfg->nodes.items);
        if (node->jumps_to == NO_NODE && is_return(cfg->object, &node->instruction))
            node->departure = DEPARTURE_RETURN;
        else if (node->instruction.flow == FLOW_JUMP_INDIRECT)
            classify_indirect_jump(cfg, node);
        else if (instruction_is_direct_jump(&node->instruction) && node->jumps_to == NO_NODE)
            TRY(classify_jump_out(walk, node));
        if (instruction_falls_through(&node->instruction) && cfg_next(cfg, index) == NO_NODE)
            TRY(classify_fall(cfg, index));
    }
    return NULL;
}

struct error *cfg_read(struct cfg *cfg, const struct function *function) {
    cfg->function = function;
    cfg->nodes.count = cfg->ranges.count = 0;
    if (function->range_count > MAX_RANGES)
        return error_create("its code is in too many pieces");
    for (size_t i = 0; i < function->range_count; i++)
        add_range(cfg, function->ranges[i], false);
    if (cfg_node_at(cfg, function->address) != 0)
        return error_create("the file does not say where its code ends");

    while (cfg->ranges.count <= MAX_RANGES) {
        AUTO(walk_deinit) struct walk walk = {.cfg = cfg};
        link_jumps(cfg);
        arrive(&walk, 0, DEPTHS_AT_ENTRY);
        follow_all(&walk);
        TRY(follow_strays(&walk));
        mark_hidden_arrivals(cfg);
        TRY(classify_nodes(&walk));
        if (walk.wanted.start == walk.wanted.end)
            return NULL;
        add_range(cfg, walk.wanted, walk.wanted_is_borrowed);
    }
    return error_create("its code is in too many pieces");
}
