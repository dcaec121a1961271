#include "target/unwind/walk.h"

#include "code/prologue.h"

#define MOST_FRAMES 512
#define TEXT_OF(number) #number
#define DEEPER_THAN(number) "it is deeper than " TEXT_OF(number) " frames"

enum {
    // A loader's entry has no unwind rules, and calls on from this near the first stack pointer.
    ENTRY_FRAME_SIZE = 32
};

void stack_walk_deinit(struct stack_walk *walk) {
    vec_deinit(&walk->frames);
    vec_deinit(&walk->named);
    vec_deinit(&walk->slots);
}

// A pending uretprobe has put the address of the kernel's trampoline, which is in no file, there.
static void undo_uretprobe(const struct stack_walk *walk, struct frame *frame) {
    for (size_t i = 0; walk->thread && i < walk->thread->return_count; i++) {
        if (walk->thread->returns[i].frame != frame->return_slot)
            continue;
        const struct code_range *range = code_map_find(walk->code, frame_pc(frame));
        if (!range || range->kind == CODE_ANONYMOUS)
            frame_set(frame, DWARF_PC, walk->thread->returns[i].address);
        return;
    }
}

// False if the frame is in no code. A return address may lie past the end of the function that made
// the call, so this looks just before it.
static bool find_frame(struct stack_walk *walk, const struct frame *frame,
                       struct walked_frame *found) {
    *found = (struct walked_frame){.pc = frame_pc(frame)};
    found->place = found->pc - !frame->interrupted;
    const struct code_range *range = code_map_seek(walk->code, found->place);
    if (!range)
        return false;
    found->file = range->path;
    found->point = modules_point(walk->modules, walk->code->pid, range, found->place);
    // No call leads to a signal's trampoline, so the pc itself is what names it.
    if (found->point && found->point->rule.signal && found->pc < range->end)
        found->point = modules_point(walk->modules, walk->code->pid, range, found->pc);
    return true;
}

// /proc gives no frame pointer, and a system call's wrapper seldom saves it.
static void complete_frame_pointer(const struct code_point *point, struct frame *frame) {
    uint64_t size;
    if (!(frame->known & 1U << DWARF_FP) && point->rule.kind == RULE_OFFSETS &&
        point->rule.base == DWARF_FP &&
        prologue_frame_size(code_point_object(point), point->address, &size))
        frame_set(frame, DWARF_FP, frame_sp(frame) + size);
}

static bool step(struct stack_walk *walk, const struct frame *frame, const struct unwind_rule *rule,
                 struct frame *caller) {
    walk->memory.missed = false;
    if (!frame_unwind(frame, rule, &walk->memory, caller))
        return false;
    undo_uretprobe(walk, caller);
    return true;
}

// A call through a bad pointer, and the few instructions of a file that have no rules, such as the
// end of clone(), have the return address on top of the stack.
static bool step_as_leaf(struct stack_walk *walk, const struct frame *frame, struct frame *caller) {
    struct unwind_rule leaf = unwind_rule_of_leaf();
    return (frame->interrupted || !walk->frames.count) && step(walk, frame, &leaf, caller) &&
           code_map_find(walk->code, frame_pc(caller));
}

// Returns false, and sets how the walk ends, if the frame has no caller that can be told.
static bool find_caller(struct stack_walk *walk, const struct walked_frame *found, bool in_code,
                        struct frame *frame, struct frame *caller) {
    static const struct unwind_rule no_rule;
    const struct unwind_rule *rule = found->point ? &found->point->rule : &no_rule;
    bool is_bare = rule->kind == RULE_NONE;
    walk->end = WALK_WHOLE;
    // A copy knows the thread's goroutine, so without one the scheduler has taken over.
    bool is_scheduler =
        rule->kind == RULE_GO_GROW && walk->first_sp && !walk->memory.goroutine.stack.end;
    if (rule->kind == RULE_OUTERMOST || is_scheduler ||
        (is_bare && walk->first_sp - frame_sp(frame) <= ENTRY_FRAME_SIZE))
        return false;
    if (found->point)
        complete_frame_pointer(found->point, frame);
    if (is_bare && (found->point || !in_code) && step_as_leaf(walk, frame, caller))
        return true;
    // Most files' code has no frame pointer, so the one in the register would skip frames.
    if (found->file && !found->point)
        walk->end = WALK_NO_FILE;
    else if (!step(walk, frame, rule, caller))
        walk->end = walk->memory.missed && !is_bare ? WALK_NO_MEMORY : WALK_NO_RULE;
    else if (frame_pc(caller) || caller->interrupted)
        return true;
    else if (is_bare)
        walk->end = WALK_NO_RULE;
    return false;
}

void stack_walk_from(struct stack_walk *walk, struct frame frame) {
    walk->frames.count = 0;
    for (struct frame caller; walk->frames.count < MOST_FRAMES; frame = caller) {
        struct walked_frame found;
        bool in_code = find_frame(walk, &frame, &found);
        if (!in_code && !frame.interrupted && walk->frames.count) {
            walk->end = WALK_NO_CODE;
            return;
        }
        bool has_caller = find_caller(walk, &found, in_code, &frame, &caller);
        found.slot = has_caller ? caller.return_slot : 0;
        VEC_PUSH(&walk->frames, found);
        if (!has_caller)
            return;
    }
    walk->end = WALK_TOO_DEEP;
}

void stack_walk_add_name(struct stack_walk *walk, struct stack_frame frame, uint64_t slot) {
    VEC_PUSH(&walk->named, frame);
    VEC_PUSH(&walk->slots, slot);
}

void stack_walk_name(struct stack_walk *walk, const struct walked_frame *frame) {
    struct stack_frame named = {.pc = frame->pc, .file = frame->file};
    struct code_point *point = frame->point;
    if (!point) {
        stack_walk_add_name(walk, named, frame->slot);
        return;
    }
    modules_name_point(walk->modules, point);
    for (size_t i = 0; i < point->place_count; i++) {
        named.function = point->places[i].function;
        named.source = point->places[i].position.file;
        named.line = point->places[i].position.line;
        named.inlined = i + 1 < point->place_count;
        stack_walk_add_name(walk, named, frame->slot);
    }
}

const char *walk_end_describe(enum walk_end end) {
    static const char *const causes[] = {
        [WALK_TOO_DEEP] = (DEEPER_THAN(MOST_FRAMES)),
        [WALK_NO_MEMORY] = "the rest of the stack could not be read",
        [WALK_NO_FILE] = "the file of the outermost frame is gone or can't be read",
        [WALK_NO_RULE] = "the outermost frame has no unwind table and no frame pointer",
        [WALK_NO_CODE] = "the next return address is in no code",
    };
    return causes[end];
}
