// Pairing against a simulated program, which knows what became of each of its calls. The program
// takes random steps and sends the events that its probes would. Each call has a serial number as
// its argument and its result, so a wrong pair shows. All seeds are fixed.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/order.h"
#include "base/text.h"
#include "events.h"

enum {
    SEEDS = 300,
    STEPS = 2000,
    THREADS = 3,
    FIBERS = 4,
    STACKS = 2 * THREADS + FIBERS, // each thread has its own and one for signals
    STACK_SIZE = 64 << 10,
    MAX_DEPTH = 10,
    FUNCTIONS = 4,
    LOCALS = 16, // from a call's return address down to its stack pointer
};

// What the program does besides calls, returns and tail calls.
enum behaviour {
    LONG_JUMPS = 1 << 0,
    SIGNALS = 1 << 1,        // handlers run on alternate stacks
    SWITCHES = 1 << 2,       // fibers, which move between threads
    DROPS_FIBERS = 1 << 3,   // a new fiber gets the stack of one that never finished
    LOSES_EVENTS = 1 << 4,   // the ring is full at times
    UNPROBED_JUMPS = 1 << 5, // long jumps that send no event
};

enum fate {
    RUNNING,
    RETURNED,
    TAIL_CALLED,
    JUMPED_OVER,
    JUMPED_OVER_UNSEEN,
    DROPPED,
};

struct true_call {
    const struct test_function *function;
    struct true_call *caller;
    uint64_t frame, end_time;
    enum fate fate;
    bool entry_sent, begun, ended; // the last two are what pairing has said
};

struct true_stack {
    uint64_t top;
    struct true_call *innermost;
    uint64_t resume_at; // the stack pointer that a switch to it loads
    int depth;
    struct true_thread *last_thread;
    bool in_use;
};

struct true_thread {
    uint32_t tid;
    struct true_stack *own, *current, *signal_stack;
    struct loss loss;
};

struct world {
    unsigned behaviour, seed, random;
    uint64_t time;
    bool ring_is_full, telling_of_loss, jumping;
    uint64_t events_lost, losses_told;
    struct test_function functions[FUNCTIONS];
    struct true_stack stacks[STACKS];
    struct true_thread threads[THREADS];
    struct true_call calls[STEPS];
    size_t call_count;
    struct pairing *pairing;
};

#define EXPECT(world, condition)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %u, step %lu: %s", (world)->seed, (world)->time, #condition);           \
    } while (0)

static unsigned pick(struct world *world, unsigned count) {
    return (unsigned)rand_r(&world->random) % count;
}

// ---- What pairing says, against the truth ----

static struct true_call *truth_of(struct world *world, const struct call *call) {
    return call ? &world->calls[call->arguments.registers[0]] : NULL;
}

static bool is_open(const struct true_call *call) {
    return call->begun && !call->ended;
}

static void began(void *context, const struct call *call) {
    struct world *world = context;
    struct true_call *truth = truth_of(world, call), *parent = truth_of(world, call->parent);
    EXPECT(world, !truth->begun && call->function == &truth->function->plan);
    EXPECT(world, call->time == world->time);
    truth->begun = true;
    struct true_call *expected = truth->caller;
    while (expected && !is_open(expected))
        expected = expected->caller;
    // No event tells a call that ended unseen from one that made this call.
    bool can_be_known = !parent || parent->fate != JUMPED_OVER_UNSEEN;
    EXPECT(world, parent == expected || !can_be_known);
}

static bool says(const struct call_end *end, const char *text) {
    return end->text.length == strlen(text) && !memcmp(end->text.data, text, end->text.length);
}

static void ended(void *context, const struct call *call, const struct call_end *end) {
    struct world *world = context;
    struct true_call *truth = truth_of(world, call);
    EXPECT(world, is_open(truth));
    truth->ended = true;
    bool on_time = end->time == truth->end_time;
    if (end->ending == ENDING_RETURNED) {
        EXPECT(world, end->hit_data->registers[0] == call->arguments.registers[0]);
        EXPECT(world, truth->fate == RETURNED && on_time);
    } else if (end->ending == ENDING_RAISED) {
        EXPECT(world, says(end, "longjmp"));
        EXPECT(world, (truth->fate == JUMPED_OVER && on_time) || truth->fate == JUMPED_OVER_UNSEEN);
    } else if (says(end, "tail call")) {
        EXPECT(world, truth->fate == TAIL_CALLED && on_time);
    } else if (says(end, "lost")) {
        EXPECT(world, world->telling_of_loss || (world->jumping && world->events_lost) ||
                          truth->fate == DROPPED);
    } else {
        EXPECT(world, says(end, "unwound") || says(end, "abandoned"));
        EXPECT(world, truth->fate == JUMPED_OVER_UNSEEN || truth->fate == DROPPED);
    }
}

static void lost(void *context, uint32_t pid, uint32_t tid, uint64_t count, uint64_t time) {
    (void)pid, (void)tid, (void)time;
    ((struct world *)context)->losses_told += count;
}

// Once every loss has been told of, a call that is over must not look like a hang.
static void check_open_calls(struct world *world) {
    if (world->losses_told < world->events_lost)
        return;
    uint64_t count = 0;
    for (const struct call *call = NULL; (call = pairing_next_open(world->pairing, call));) {
        const struct true_call *truth = truth_of(world, call);
        EXPECT(world, is_open(truth));
        EXPECT(world, truth->fate == RUNNING || truth->fate == JUMPED_OVER_UNSEEN ||
                          truth->fate == DROPPED);
        count++;
    }
    EXPECT(world, count == pairing_in_flight(world->pairing));
}

// ---- The ring ----

static void tell_of_loss(struct world *world, struct true_thread *thread) {
    world->telling_of_loss = true;
    pairing_add_loss(world->pairing, thread->tid, &thread->loss);
    world->telling_of_loss = false;
}

static bool is_in_handler(const struct true_thread *thread) {
    return thread->signal_stack->in_use;
}

// Returns whether the event fitted in the ring.
static bool emit(struct world *world, struct true_thread *thread, const struct site *site,
                 struct call_event event, const struct true_call *call) {
    struct loss *loss = &thread->loss;
    if (world->ring_is_full) {
        // An event that moves the stack pointer can concern any frame.
        loss->lowest_frame = call ? MIN(loss->lowest_frame, event.frame) : 0;
        loss->highest_frame = call ? MAX(loss->highest_frame, event.frame) : UINT64_MAX;
        loss->time = world->time;
        loss->total++;
        world->events_lost++;
        return false;
    }
    tell_of_loss(world, thread);
    *loss = (struct loss){.total = loss->total, .lowest_frame = UINT64_MAX, .pid = PID};
    event.time = world->time;
    event.tid = thread->tid;
    event.flags |= is_in_handler(thread) ? EVENT_SIGNAL_STACK : 0;
    send_event(world->pairing, site, event, call ? call - world->calls : 0);
    return true;
}

// ---- The program ----

static struct true_stack *stack_of(const struct true_thread *thread) {
    return is_in_handler(thread) ? thread->signal_stack : thread->current;
}

static uint64_t stack_pointer(const struct true_stack *stack) {
    return (stack->innermost ? stack->innermost->frame : stack->top) - LOCALS;
}

// Few sizes, so that different calls often have the same frame.
static uint64_t next_frame(struct world *world, const struct true_stack *stack) {
    static const uint64_t sizes[] = {8, 8, 40, 264, 1032};
    return stack_pointer(stack) - sizes[pick(world, ARRAY_SIZE(sizes))];
}

static void enter(struct world *world, struct true_thread *thread, uint64_t frame) {
    struct true_stack *stack = stack_of(thread);
    struct true_call *call = &world->calls[world->call_count++];
    *call = (struct true_call){.function = &world->functions[pick(world, FUNCTIONS)],
                               .caller = stack->innermost,
                               .frame = frame};
    stack->innermost = call;
    stack->depth++;
    call->entry_sent = emit(world, thread, &call->function->sites[SITE_KIND_ENTRY],
                            (struct call_event){.frame = frame}, call);
}

static struct true_call *pop(struct world *world, struct true_stack *stack, enum fate fate) {
    struct true_call *call = stack->innermost;
    call->fate = fate;
    call->end_time = world->time;
    stack->innermost = call->caller;
    stack->depth--;
    return call;
}

// Calls that made a tail call under a uretprobe return with their callee.
static void leave(struct world *world, struct true_thread *thread) {
    struct true_stack *stack = stack_of(thread);
    uint64_t frame = stack->innermost->frame;
    while (stack->innermost && stack->innermost->frame == frame) {
        struct true_call *call = stack->innermost;
        call->fate = RETURNED;
        call->end_time = world->time;
        emit(world, thread, exit_of(call->function), (struct call_event){.frame = frame}, call);
        pop(world, stack, RETURNED);
    }
}

static void tail_call(struct world *world, struct true_thread *thread) {
    struct true_call *call = stack_of(thread)->innermost;
    if (!call->function->plan.uretprobe)
        emit(world, thread, &call->function->sites[SITE_KIND_TAIL_CALL],
             (struct call_event){.frame = call->frame}, pop(world, stack_of(thread), TAIL_CALLED));
    enter(world, thread, call->frame);
}

static void pop_below(struct world *world, struct true_stack *stack, uint64_t limit,
                      enum fate fate) {
    while (stack->innermost && stack->innermost->frame < limit)
        pop(world, stack, fate);
}

static void long_jump(struct world *world, struct true_thread *thread, bool seen) {
    struct true_stack *from = stack_of(thread);
    struct true_stack *to = pick(world, 2) ? from : thread->current;
    struct call_event event = {.frame = next_frame(world, from)};
    const struct true_call *catcher = to->innermost;
    for (unsigned skipped = pick(world, 4); catcher && skipped; skipped--)
        catcher = catcher->caller;
    event.target = (catcher ? catcher->frame : to->top) - LOCALS;
    event.flags = to == thread->signal_stack ? EVENT_TARGET_ON_SIGNAL_STACK : 0;
    enum fate fate = seen ? JUMPED_OVER : JUMPED_OVER_UNSEEN;
    if (from != to)
        pop_below(world, from, UINT64_MAX, fate);
    pop_below(world, to, event.target, fate);
    world->jumping = true;
    if (seen)
        emit(world, thread, &LONGJMP_HOOK, event, NULL);
    world->jumping = false;
    from->in_use = from == to;
}

static struct true_stack *pick_fiber(struct world *world) {
    return &world->stacks[2 * THREADS + pick(world, FIBERS)];
}

static void switch_stack(struct world *world, struct true_thread *thread) {
    struct true_stack *from = thread->current;
    struct true_stack *to = pick(world, 3) ? pick_fiber(world) : thread->own;
    if (to->in_use || is_in_handler(thread))
        return;
    // Pairing is right only if it hears of a fiber's lost events before another thread runs it.
    if (to->last_thread && to->last_thread != thread)
        tell_of_loss(world, to->last_thread);
    uint64_t frame = next_frame(world, from);
    emit(world, thread, &SWITCH_HOOK, (struct call_event){.frame = frame, .target = to->resume_at},
         NULL);
    from->resume_at = frame + sizeof frame;
    from->in_use = false;
    to->in_use = true;
    to->last_thread = thread;
    thread->current = to;
}

static void drop_fiber(struct world *world) {
    struct true_stack *fiber = pick_fiber(world);
    if (fiber->in_use)
        return;
    pop_below(world, fiber, UINT64_MAX, DROPPED);
    fiber->resume_at = fiber->top;
}

static void step(struct world *world) {
    struct true_thread *thread = &world->threads[pick(world, THREADS)];
    struct true_stack *stack = stack_of(thread);
    unsigned choice = pick(world, 100), allowed = world->behaviour;
    bool has_room = stack->depth < MAX_DEPTH;
    if (choice < 38 && has_room)
        enter(world, thread, next_frame(world, stack));
    else if (choice < 44 && has_room && stack->innermost)
        tail_call(world, thread);
    else if (choice < 72 && stack->innermost)
        leave(world, thread);
    else if (choice < 72)
        thread->signal_stack->in_use = false;
    else if (choice < 76 && allowed & (LONG_JUMPS | UNPROBED_JUMPS))
        long_jump(world, thread, !(allowed & UNPROBED_JUMPS) || pick(world, 2));
    else if (choice >= 76 && choice < 78 && allowed & SIGNALS)
        thread->signal_stack->in_use = true;
    else if (choice >= 78 && choice < 90 && allowed & SWITCHES)
        switch_stack(world, thread);
    else if (choice >= 90 && choice < 92 && allowed & DROPS_FIBERS)
        drop_fiber(world);
    else if (choice == 92 && allowed & LOSES_EVENTS)
        world->ring_is_full = true;
    else if (choice > 92)
        world->ring_is_full = false;
    if (!pick(world, 30)) // as the recorder does for a thread that has gone quiet
        tell_of_loss(world, thread);
}

static void world_init(struct world *world) {
    for (int i = 0; i < FUNCTIONS; i++)
        test_function_init(&world->functions[i], "f", i % 2);
    // The stacks lie side by side, and any kind can be above any other.
    unsigned first = pick(world, STACKS);
    for (unsigned i = 0; i < STACKS; i++) {
        uint64_t place = world->seed % 2 ? (first + i) % STACKS : (first + STACKS - i) % STACKS;
        world->stacks[i].top = world->stacks[i].resume_at = (place + 100) * STACK_SIZE;
    }
    for (size_t i = 0; i < THREADS; i++) {
        struct true_stack *own = &world->stacks[2 * i];
        own->in_use = true;
        world->threads[i] = (struct true_thread){
            PID + i, own, own, own + 1, {.lowest_frame = UINT64_MAX, .pid = PID}};
    }
    struct pairing_sink sink = {.context = world, .began = began, .ended = ended, .lost = lost};
    world->pairing = pairing_create(&sink, NULL);
    pairing_set_process(world->pairing, PID, (struct process_facts){0}, 0);
}

static void run_programs(void **behaviour) {
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        AUTO_FREE struct world *world = NEW(struct world);
        world->behaviour = (unsigned)(uintptr_t)*behaviour;
        world->seed = world->random = seed;
        world_init(world);
        while (++world->time < STEPS) {
            step(world);
            check_open_calls(world);
        }
        for (int i = 0; i < THREADS; i++)
            tell_of_loss(world, &world->threads[i]);
        EXPECT(world, world->losses_told == world->events_lost);
        check_open_calls(world);
        uint64_t sent = 0;
        for (size_t i = 0; i < world->call_count; i++) {
            EXPECT(world, world->calls[i].begun == world->calls[i].entry_sent);
            sent += world->calls[i].entry_sent;
        }
        EXPECT(world, sent > STEPS / 10 && sent == pairing_call_count(world->pairing));
        pairing_destroy(world->pairing);
    }
}

#define PROGRAMS(behaviour)                                                                        \
    { #behaviour, run_programs, NULL, NULL, (void *)(uintptr_t)(behaviour) }

int main(void) {
    const struct CMUnitTest tests[] = {
        PROGRAMS(LONG_JUMPS | SIGNALS),
        PROGRAMS(LONG_JUMPS | SIGNALS | LOSES_EVENTS),
        PROGRAMS(LONG_JUMPS | SIGNALS | SWITCHES),
        PROGRAMS(SWITCHES | LOSES_EVENTS),
        PROGRAMS(LONG_JUMPS | SIGNALS | SWITCHES | LOSES_EVENTS),
        PROGRAMS(LONG_JUMPS | SWITCHES | DROPS_FIBERS),
        PROGRAMS(LONG_JUMPS | SIGNALS | SWITCHES | DROPS_FIBERS | LOSES_EVENTS),
        PROGRAMS(UNPROBED_JUMPS),
        PROGRAMS(UNPROBED_JUMPS | SWITCHES | LOSES_EVENTS),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
