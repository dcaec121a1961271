#include "target/unwind/probed.h"

enum {
    WORD = 8,
    // A trap returns with interrupts off, so its last part is seen at the next instruction.
    LONGEST_PUSH = 2,
};

// How far before the pc the process has a breakpoint that its file lacks, or -1.
static int find_breakpoint(struct stack_walk *walk, const struct register_copy *copy, int nearest,
                           int farthest) {
    for (int back = nearest; back <= farthest; back++) {
        if (copy->code[sizeof copy->code - 1 - back] != arch_breakpoint)
            continue;
        uint64_t address = copy->thread.registers[CPU_PC] - back;
        const struct code_range *range = code_map_seek(walk->code, address);
        const struct code_point *point =
            range ? modules_point(walk->modules, walk->code->pid, range, address) : NULL;
        struct slice bytes =
            point ? object_bytes(code_point_object(point), point->address) : (struct slice){0};
        if (bytes.length && (uint8_t)bytes.data[0] != arch_breakpoint)
            return back;
    }
    return -1;
}

static bool is_whole_from(struct stack_walk *walk, struct frame frame) {
    stack_walk_from(walk, frame);
    return walk->end == WALK_WHOLE;
}

static struct frame returned_to(struct frame frame, uint64_t slot, uint64_t pc) {
    frame_set(&frame, DWARF_SP, slot + RETURN_ADDRESS_SIZE);
    frame_set(&frame, DWARF_PC, pc);
    frame.interrupted = false;
    return frame;
}

// The trampoline has pushed a few registers, and the real return address is either still with the
// kernel or has been put above those.
static bool walk_from_trampoline(struct stack_walk *walk, struct frame frame) {
    const struct thread_report *thread = walk->thread;
    uint64_t sp = frame_sp(&frame), pc;
    for (size_t i = 0; i < thread->return_count; i++) {
        uint64_t slot = thread->returns[i].frame;
        if (slot + WORD - sp <= (uint64_t)TRAMPOLINE_WORDS * WORD) {
            stack_walk_from(walk, returned_to(frame, slot, thread->returns[i].address));
            return true;
        }
    }
    for (uint64_t slot = sp; slot <= sp + (uint64_t)TRAMPOLINE_WORDS * WORD; slot += WORD)
        if (stack_memory_read(&walk->memory, slot, &pc) && code_map_find(walk->code, pc) &&
            is_whole_from(walk, returned_to(frame, slot, pc)))
            return true;
    return false;
}

void stack_walk_interrupted(struct stack_walk *walk, struct frame frame) {
    if (is_whole_from(walk, frame) || !walk->thread->return_count || walk->frames.items[0].file)
        return;
    if (!walk_from_trampoline(walk, frame))
        stack_walk_from(walk, frame);
}

bool stack_walk_copy(struct stack_walk *walk, const struct register_copy *copy, bool in_kernel) {
    walk->thread = &copy->thread;
    walk->first_sp = copy->first_sp;
    walk->memory.goroutine = copy->goroutine;
    struct frame frame = frame_of_registers((const uint64_t *)copy->thread.registers);
    uint64_t pc = frame_pc(&frame);
    bool in_probe_page = copy->probe_page && pc - copy->probe_page < CPU_PAGE_SIZE;
    // The page's first slot is the trampoline, to which a stepped return may have led.
    if (in_probe_page && copy->stepped && pc - copy->probe_page >= STEP_SLOT_SIZE) {
        frame_set(&frame, DWARF_PC, copy->stepped + pc % STEP_SLOT_SIZE);
        stack_walk_from(walk, frame);
        return true;
    }
    if (in_probe_page || copy->flags & COPY_IN_PROBE_CALL) {
        // While the handlers run, the registers are already those of the program.
        if ((in_probe_page || !is_whole_from(walk, frame)) && !walk_from_trampoline(walk, frame))
            stack_walk_from(walk, frame);
        return true;
    }
    if (copy->flags & COPY_IN_SYSCALL) {
        // The pc is past the instruction that made the call, which may be its function's last.
        frame.interrupted = false;
        stack_walk_from(walk, frame);
        return false;
    }
    int back = in_kernel ? find_breakpoint(walk, copy, 0, sizeof copy->code - 1)
                         : find_breakpoint(walk, copy, 1, LONGEST_PUSH);
    // Just after the trap, the pc is past the breakpoint although the instruction has not run.
    if (!is_whole_from(walk, frame) && back == 1) {
        frame_set(&frame, DWARF_PC, pc - 1);
        stack_walk_from(walk, frame);
    }
    return back >= 0 || copy->stepped;
}
