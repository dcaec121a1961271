// Each range is decoded from start to end, and control is then followed from the entry. What it
// does not reach is taken for code only on evidence, since a probe in data would change the data.
#include "code/cfg.h"

#include <inttypes.h>

#include "code/references.h"
#include "code/stack_depth.h"

enum {
    MAX_RANGES = 32,
    MAX_RANGE_BYTES = 16 << 20,
    MAX_PADDING = 64,
};

struct walk {
    struct body *body;
    step_list pending;
    step_list after_calls; // calls that may not return, to be passed when nothing else is left
    step_list jumps;       // indirect ones, yet to be looked at
    struct address_range wanted; // code outside the ranges that turned out to be part of the body
    bool wanted_is_borrowed;
};

static void walk_deinit(struct walk *walk) {
    vec_deinit(&walk->pending);
    vec_deinit(&walk->after_calls);
    vec_deinit(&walk->jumps);
}

void body_deinit(struct body *body) {
    vec_deinit(&body->steps);
    vec_deinit(&body->ranges);
}

// ---- Decoding ----

static void add_range(struct body *body, struct address_range range, bool borrowed) {
    struct slice bytes = object_bytes(body->object, range.start);
    if (range.end - range.start < bytes.length)
        bytes.length = range.end - range.start;
    if (bytes.length > MAX_RANGE_BYTES)
        bytes.length = 0;
    int32_t first = (int32_t)body->steps.count;
    for (size_t at = 0; at < bytes.length; at += VEC_LAST(&body->steps).instruction.length) {
        VEC_RESERVE(&body->steps, body->steps.count + 1);
        struct step *step = &body->steps.items[body->steps.count++];
        step->borrowed = borrowed;
        instruction_decode_cached(body->cache, (struct slice){bytes.data + at, bytes.length - at},
                                  range.start + at, &step->instruction);
    }
    VEC_PUSH(&body->ranges, (struct body_range){range.start, range.start + bytes.length, first,
                                                (int32_t)body->steps.count - first});
}

void body_decode(struct body *body, struct address_range range) {
    body->steps.count = body->ranges.count = 0;
    add_range(body, range, false);
}

static const struct body_range *range_at(const struct body *body, uint64_t address) {
    VEC_FOREACH (range, &body->ranges)
        if (address >= range->start && address < range->end)
            return range;
    return NULL;
}

bool body_holds(const struct body *body, uint64_t address) {
    return range_at(body, address);
}

// The step of which the address is any byte, or NO_STEP.
static int32_t step_around(const struct body *body, uint64_t address) {
    const struct body_range *range = range_at(body, address);
    if (!range)
        return NO_STEP;
    int32_t low = range->first, high = range->first + range->count;
    while (high - low > 1) {
        int32_t middle = low + (high - low) / 2;
        if (body->steps.items[middle].instruction.address <= address)
            low = middle;
        else
            high = middle;
    }
    return low;
}

int32_t body_step_at(const struct body *body, uint64_t address) {
    int32_t index = step_around(body, address);
    bool starts = index != NO_STEP && body->steps.items[index].instruction.address == address;
    return starts ? index : NO_STEP;
}

static int32_t jump_destination(const struct body *body, uint64_t target) {
    int32_t index = step_around(body, target);
    if (index == NO_STEP)
        return NO_STEP;
    // glibc jumps over a lock prefix while the process has one thread.
    const struct instruction *found = &body->steps.items[index].instruction;
    return target == found->address || (found->locked && target == found->address + 1) ? index
                                                                                       : NO_STEP;
}

static void link_jumps(struct body *body) {
    body->opaque = false;
    VEC_FOREACH (step, &body->steps)
        *step = (struct step){.instruction = step->instruction,
                              .depths = DEPTHS_UNKNOWN,
                              .jumps_to = NO_STEP,
                              .first_jump = NO_STEP,
                              .next_jump = NO_STEP,
                              .borrowed = step->borrowed};
    VEC_FOREACH (step, &body->steps) {
        if (!instruction_is_direct_jump(&step->instruction))
            continue;
        step->jumps_to = jump_destination(body, instruction_target(&step->instruction));
        if (step->jumps_to == NO_STEP)
            continue;
        struct step *target = &body->steps.items[step->jumps_to];
        step->next_jump = target->first_jump;
        target->first_jump = (int32_t)(step - body->steps.items);
    }
}

// ---- Following control ----

static void arrive(struct walk *walk, int32_t index, struct depths depths) {
    struct step *step = &walk->body->steps.items[index];
    if (step->reached) {
        if (depths.stack != step->depths.stack)
            depths.stack = DEPTH_UNKNOWN;
        if (depths.frame != step->depths.frame)
            depths.frame = DEPTH_UNKNOWN;
        if (depths.stack == step->depths.stack && depths.frame == step->depths.frame)
            return;
    } else if (step->instruction.flow == FLOW_JUMP_INDIRECT) {
        VEC_PUSH(&walk->jumps, index);
    }
    step->reached = true;
    step->depths = depths;
    VEC_PUSH(&walk->pending, index);
}

// The first step from this one on that is a label or does something.
static int32_t skip_padding(const struct body *body, int32_t index) {
    while (index != NO_STEP && !step_is_label(&body->steps.items[index]) &&
           body->steps.items[index].instruction.operation == OPERATION_NOTHING)
        index = body_next(body, index);
    return index;
}

static void run_on(struct walk *walk, int32_t index, struct depths after) {
    walk->body->steps.items[index].continues = true;
    arrive(walk, index + 1, after);
}

static void follow_pending(struct walk *walk) {
    struct body *body = walk->body;
    while (walk->pending.count) {
        int32_t index = walk->pending.items[--walk->pending.count];
        const struct step *step = &body->steps.items[index];
        struct depths after = depths_after(step->depths, &step->instruction);
        if (step->jumps_to != NO_STEP)
            arrive(walk, step->jumps_to, after);
        int32_t next = body_next(body, index);
        if (next == NO_STEP || !instruction_falls_through(&step->instruction))
            continue;
        if (!instruction_is_call(&step->instruction)) {
            run_on(walk, index, after);
            continue;
        }
        // What follows a call that never returns is another block, with a depth of its own.
        int32_t block = skip_padding(body, next);
        if (block != NO_STEP && step_is_label(&body->steps.items[block]))
            VEC_PUSH(&walk->after_calls, index);
        else if (block != NO_STEP)
            run_on(walk, index, after);
    }
}

static void enter(struct walk *walk, int32_t index, struct depths likely) {
    struct step *step = &walk->body->steps.items[index];
    step->entered = true;
    if (step->reached)
        return;
    struct depths described = DEPTHS_UNKNOWN;
    frame_described_at(walk->body->cfi, step->instruction.address, &described);
    bool differs = described.stack != DEPTH_UNKNOWN
                       ? described.stack != likely.stack
                       : described.frame != DEPTH_UNKNOWN && described.frame != likely.frame;
    arrive(walk, index, differs ? described : likely);
}

// Goes on after a call unless the stack is known to be otherwise there.
static void pass_call(struct walk *walk, int32_t index) {
    const struct body *body = walk->body;
    const struct step *call = &body->steps.items[index];
    int32_t block = skip_padding(body, index + 1);
    struct depths after = depths_after(call->depths, &call->instruction);
    struct depths there = body->steps.items[block].depths;
    if (!body->steps.items[block].reached)
        frame_described_at(body->cfi, body->steps.items[block].instruction.address, &there);
    if (there.stack == DEPTH_UNKNOWN || after.stack == DEPTH_UNKNOWN || there.stack == after.stack)
        run_on(walk, index, after);
    else
        enter(walk, block, there);
}

static void follow_table(struct walk *walk, int32_t index) {
    struct step *jump = &walk->body->steps.items[index];
    AUTO(vec_deinit) step_list targets = {0};
    jump->in_table = jump_table_targets(walk->body, index, &targets);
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

// ---- What was not reached ----

static bool is_stray(const struct step *step) {
    return !step->reached && !step->borrowed && step->instruction.operation != OPERATION_NOTHING;
}

static bool goes_through_slot(const struct instruction *instruction) {
    return instruction->operand.memory && instruction->operand.base == CPU_PC;
}

static bool is_unexplained_jump(const struct step *step) {
    return step->reached && step->instruction.flow == FLOW_JUMP_INDIRECT && !step->in_table &&
           !goes_through_slot(&step->instruction);
}

bool body_computes_jump_at(const struct body *body, int32_t depth) {
    VEC_FOREACH (step, &body->steps)
        if ((step->in_table || is_unexplained_jump(step)) &&
            (step->depths.stack == depth || step->depths.stack == DEPTH_UNKNOWN))
            return true;
    return false;
}

static bool jumps_astray(const struct body *body, const struct step *step) {
    return instruction_is_direct_jump(&step->instruction) && step->jumps_to == NO_STEP &&
           body_holds(body, instruction_target(&step->instruction));
}

// Data is most unlikely to decode as a call, or a long jump, that leads to a function.
static bool proves_code(const struct body *body, const struct instruction *instruction) {
    if (instruction->flow == FLOW_NEXT || instruction->operand.base != CPU_PC ||
        instruction->length < 5)
        return false;
    uint64_t target = instruction_target(instruction);
    return instruction->operand.memory || object_function_at(body->object, target) ||
           object_import_at(body->object, target);
}

struct strays {
    bool any, implausible, proven, returns;
    bool read, pointed_at; // by the function's own code
    bool table, unexplained_jump;
};

static struct strays survey_strays(const struct body *body) {
    struct strays strays = {0};
    VEC_FOREACH (step, &body->steps) {
        const struct instruction *instruction = &step->instruction;
        strays.table |= step->in_table;
        strays.unexplained_jump |= is_unexplained_jump(step);
        if (is_stray(step)) {
            strays.any = true;
            strays.implausible |= instruction->implausible || jumps_astray(body, step);
            strays.proven = strays.proven || proves_code(body, instruction);
            strays.returns |= instruction->flow == FLOW_RETURN;
        } else if (step->reached && instruction->flow == FLOW_NEXT) {
            int32_t named = step_around(body, instruction_target(instruction));
            if (named != NO_STEP && !body->steps.items[named].reached) {
                strays.read |= instruction->operand.memory;
                strays.pointed_at |= instruction->operand.base == CPU_PC;
            }
        }
    }
    return strays;
}

// Landing pads, the targets of computed jumps, and where Go resumes after a recovered panic.
static struct error *follow_strays(struct walk *walk) {
    struct body *body = walk->body;
    struct strays strays = survey_strays(body);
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
    // With code left over, a table may have been mistaken for another.
    body->opaque = computed;
    VEC_FOREACH (step, &body->steps) {
        if (is_stray(step)) {
            enter(walk, (int32_t)(step - body->steps.items), DEPTHS_UNKNOWN);
            follow_all(walk);
        }
    }
    return NULL;
}

// ---- The ways out ----

uint64_t body_fall_target(const struct body *body, const struct step *step) {
    uint64_t start = instruction_end(&step->instruction), address = start;
    while (address - start < MAX_PADDING) {
        const struct function *owner = object_function_at(body->object, address);
        struct instruction padding = instruction_at(body->object, address);
        if ((owner && !body_holds(body, address)) || padding.operation != OPERATION_NOTHING)
            break;
        address += padding.length;
    }
    return address;
}

static bool jumps_back(const struct body *body, struct address_range range) {
    for (uint64_t address = range.start; address < range.end;) {
        struct instruction instruction = instruction_at(body->object, address);
        uint64_t target = instruction_target(&instruction);
        if (instruction_is_direct_jump(&instruction) && target != body->function->address &&
            body_holds(body, target))
            return true;
        address += instruction.length;
    }
    return false;
}

// Whether a jump to `owner` goes on with this call, as to a cold part that has lost its name.
static bool continues_in(const struct body *body, const struct step *step,
                         const struct function *owner, uint64_t target) {
    if (owner->language == LANGUAGE_GO)
        return false;
    if (target != owner->address)
        return true;
    if (owner->symbols.count && step->depths.stack == 0)
        return false;
    enum frame_kind frame = frame_described_at(body->cfi, target, NULL);
    if (frame == FRAME_BUILT)
        return true;
    if (step->depths.stack != 0)
        return frame == FRAME_UNDESCRIBED && step->depths.stack != DEPTH_UNKNOWN;
    // gcc makes no conditional tail calls.
    return step->instruction.flow == FLOW_BRANCH && jumps_back(body, owner->ranges[0]);
}

static struct error *classify_jump_out(struct walk *walk, struct step *step) {
    struct body *body = walk->body;
    uint64_t target = instruction_target(&step->instruction);
    const struct function *owner = object_function_at(body->object, target);
    if (!owner && body_holds(body, target - 1))
        return NULL; // clang jumps to the function's end where control can't arrive
    step->departure = DEPARTURE_JUMP;
    if (object_import_at(body->object, target))
        return NULL;
    if (!owner && step->depths.stack > 0)
        return error_create("it goes on at %#" PRIx64 ", in code of unknown extent", target);
    if (owner && continues_in(body, step, owner, target)) {
        walk->wanted = object_function_range_at(body->object, target);
        walk->wanted_is_borrowed = owner->symbols.count > 0;
    }
    return NULL;
}

static void classify_indirect_jump(struct body *body, struct step *step) {
    if (step->in_table)
        return;
    struct depths depths = step->depths;
    bool framed = depths.stack > 0 || (depths.stack == DEPTH_UNKNOWN && depths.frame > 0);
    if (goes_through_slot(&step->instruction) && !framed)
        step->departure = DEPARTURE_JUMP;
    else if (framed || step->instruction.untracked)
        body->opaque = true;
    else if (depths.stack == -(int32_t)sizeof(uint64_t))
        step->departure = DEPARTURE_RETURN; // to the address that it has popped
    else
        step->departure = DEPARTURE_UNKNOWN;
}

// `last` has no step after it, yet control may pass it.
static struct error *classify_fall(struct body *body, int32_t last) {
    while (body->steps.items[last].instruction.operation == OPERATION_NOTHING &&
           !step_is_label(&body->steps.items[last]) && body_previous(body, last) != NO_STEP) {
        if (!body->steps.items[last].instruction.plain)
            return NULL; // a breakpoint, which compilers put where control can't arrive
        last--;
    }
    struct step *step = &body->steps.items[last];
    if (instruction_is_call(&step->instruction) || step->instruction.system_call ||
        (step->instruction.operation == OPERATION_NOTHING && !step->instruction.plain))
        return NULL;
    int32_t depth = depths_after(step->depths, &step->instruction).stack;
    uint64_t target = body_fall_target(body, step);
    if (depth == 0 && body_holds(body, target))
        return error_create("its parts run on into one another");
    step->falls_out = depth == 0;
    if (depth == 0 || depth == DEPTH_UNKNOWN)
        return NULL;
    // A compiler ends a function, or its cold part, so where it knows that control can't arrive.
    bool cold = last >= body->ranges.items[0].count && !step->borrowed;
    bool compiled = frame_described_at(body->cfi, step->instruction.address, NULL) == FRAME_BUILT &&
                    (cold || frame_described_at(body->cfi, target, NULL) != FRAME_BUILT);
    return compiled ? NULL : error_create("it runs on into other code with its frame still open");
}

static struct error *check_step(const struct body *body, const struct step *step) {
    const struct instruction *instruction = &step->instruction;
    uint64_t target = instruction_target(instruction);
    if (instruction->implausible)
        return error_create("the bytes at %#" PRIx64 " are not an instruction that a program uses",
                            instruction->address);
    if (jumps_astray(body, step))
        return error_create("it jumps into the middle of an instruction, at %#" PRIx64, target);
    if (instruction->flow == FLOW_CALL && !step->borrowed && target != body->function->address &&
        target != instruction_end(instruction) &&
        object_function_at(body->object, target) == body->function)
        return error_create("it calls into its own middle, so not each `ret` is a way out");
    if (instruction->operand.memory && instruction->operand.base == CPU_PC) {
        int32_t read = step_around(body, target);
        if (read != NO_STEP && body->steps.items[read].reached)
            return error_create("it reads its own code, which a probe would change");
    }
    return NULL;
}

static struct error *classify_steps(struct walk *walk) {
    struct body *body = walk->body;
    VEC_FOREACH (step, &body->steps) {
        if (!step->reached)
            continue;
        TRY(check_step(body, step));
        int32_t index = (int32_t)(step - body->steps.items);
        if (step->instruction.flow == FLOW_RETURN)
            step->departure = DEPARTURE_RETURN;
        else if (step->instruction.flow == FLOW_JUMP_INDIRECT)
            classify_indirect_jump(body, step);
        else if (instruction_is_direct_jump(&step->instruction) && step->jumps_to == NO_STEP)
            TRY(classify_jump_out(walk, step));
        if (instruction_falls_through(&step->instruction) && body_next(body, index) == NO_STEP)
            TRY(classify_fall(body, index));
    }
    return NULL;
}

struct error *body_read(struct body *body, const struct function *function) {
    body->function = function;
    body->steps.count = body->ranges.count = 0;
    if (function->range_count > MAX_RANGES)
        return error_create("its code is in too many pieces");
    for (size_t i = 0; i < function->range_count; i++)
        add_range(body, function->ranges[i], false);
    if (body_step_at(body, function->address) != 0)
        return error_create("the file does not say where its code ends");

    while (body->ranges.count <= MAX_RANGES) {
        AUTO(walk_deinit) struct walk walk = {.body = body};
        link_jumps(body);
        arrive(&walk, 0, DEPTHS_AT_ENTRY);
        follow_all(&walk);
        TRY(follow_strays(&walk));
        TRY(classify_steps(&walk));
        if (walk.wanted.start == walk.wanted.end)
            return NULL;
        add_range(body, walk.wanted, walk.wanted_is_borrowed);
    }
    return error_create("its code is in too many pieces");
}
