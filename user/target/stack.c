#include "target/stack.h"

#include <fcntl.h>

#include "base/arena.h"
#include "base/order.h"
#include "target/blocked.h"
#include "target/procfs.h"
#include "target/unwind/probed.h"

enum {
    MOST_TRIES = 8, // for a thread that keeps waking
};

struct unwinder {
    struct text_map names;
    struct stack_walk walk;
    struct thread_report pending;
    // Of the process whose threads are being walked.
    struct code_map code;
    int memory; // -1 if it is gone
    struct arena arena;
};

static bool read_live_word(void *context, uint64_t address, uint64_t *word) {
    const struct unwinder *unwinder = context;
    return pread(unwinder->memory, word, sizeof *word, (off_t)address) == sizeof *word;
}

struct unwinder *unwinder_create(void) {
    struct unwinder *unwinder = NEW(struct unwinder);
    unwinder->walk = (struct stack_walk){
        .modules = modules_create(&(struct debug_search){0}, &unwinder->names),
        .code = &unwinder->code,
        .memory = {.read = read_live_word, .context = unwinder},
        .thread = &unwinder->pending,
    };
    unwinder->memory = -1;
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder) {
    if (!unwinder)
        return;
    modules_destroy(unwinder->walk.modules);
    stack_walk_deinit(&unwinder->walk);
    code_map_deinit(&unwinder->code);
    closep(&unwinder->memory);
    text_map_deinit(&unwinder->names);
    arena_deinit(&unwinder->arena);
    free(unwinder);
}

// False if the process is gone.
static bool turn_to(struct unwinder *unwinder, pid_t pid, const struct thread_state *state) {
    struct thread_report *pending = &unwinder->pending;
    pending->return_count = state ? MIN(state->return_count, ARRAY_SIZE(pending->returns)) : 0;
    for (size_t i = 0; i < pending->return_count; i++) {
        pending->returns[i].frame = state->returns[i].frame;
        pending->returns[i].address = state->returns[i].address;
    }
    if (unwinder->code.pid != pid) {
        code_map_deinit(&unwinder->code);
        code_map_init(pid, &unwinder->names, &unwinder->code);
        closep(&unwinder->memory);
        // Unlike process_vm_readv, this does not wait for a page that userfaultfd has yet to
        // supply.
        AUTO_FREE char *memory = str_format("/proc/%d/mem", procfs_live_thread(pid));
        unwinder->memory = open(memory, O_RDONLY | O_CLOEXEC);
    }
    return unwinder->memory >= 0;
}

static const char *describe_syscall(struct unwinder *unwinder, long number) {
    const char *name = syscall_name(number);
    return name || number < 0 ? name : arena_format(&unwinder->arena, "system call %ld", number);
}

static struct thread_stack name_stack(struct unwinder *unwinder, long syscall) {
    struct stack_walk *walk = &unwinder->walk;
    walk->named.count = walk->slots.count = 0;
    VEC_FOREACH (frame, &walk->frames)
        stack_walk_name(walk, frame);
    return (struct thread_stack){
        .syscall = describe_syscall(unwinder, syscall),
        .frames = ARENA_ITEMS(&unwinder->arena, &walk->named),
        .frame_count = walk->named.count,
        .slots = ARENA_ITEMS(&unwinder->arena, &walk->slots),
        .cut = walk_end_describe(walk->end),
    };
}

static struct frame frame_of_blocked(const struct blocked_thread *thread,
                                     const struct thread_state *state) {
    // The thread may have moved on since the state was taken.
    bool is_current =
        state && state->registers[CPU_SP] == thread->sp && state->registers[CPU_PC] == thread->pc;
    struct frame frame =
        is_current ? frame_of_registers(state->registers) : frame_at(thread->sp, thread->pc);
    // The pc is then past the instruction that made the call, which may be its function's last.
    frame.interrupted = thread->syscall < 0;
    return frame;
}

bool unwinder_unwind(struct unwinder *unwinder, pid_t pid, pid_t tid,
                     const struct thread_state *state, struct thread_stack *stack) {
    for (unsigned tries = 0; tries < MOST_TRIES && turn_to(unwinder, pid, state); tries++) {
        struct blocked_thread thread;
        if (!blocked_thread_read(tid, &thread))
            continue;
        stack_walk_from(&unwinder->walk, frame_of_blocked(&thread, state));
        if (!blocked_thread_stayed(tid, &thread))
            continue;
        *stack = name_stack(unwinder, thread.syscall);
        return true;
    }
    return false;
}

bool unwinder_unwind_state(struct unwinder *unwinder, pid_t pid, const struct thread_state *state,
                           struct thread_stack *stack) {
    if (!turn_to(unwinder, pid, state))
        return false;
    stack_walk_interrupted(&unwinder->walk, frame_of_registers(state->registers));
    *stack = name_stack(unwinder, -1);
    return true;
}
