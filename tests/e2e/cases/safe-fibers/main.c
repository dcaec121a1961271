// Two fibers on one thread switch inside traced calls, so returns come in another order than
// entries.
#include <stdio.h>
#include <ucontext.h>

static ucontext_t scheduler, fibers[2];
static char stacks[2][1 << 16];

__attribute__((noipa)) int pause_fiber(int id, int value) {
    swapcontext(&fibers[id], &scheduler);
    return value + 1;
}

__attribute__((noipa)) int job(int id) {
    int first = pause_fiber(id, id * 100 + 10);
    return first + pause_fiber(id, id * 100 + 20);
}

static void fiber_main(int id) {
    printf("fiber %d: %d\n", id, job(id));
}

int main(void) {
    for (int id = 0; id < 2; id++) {
        getcontext(&fibers[id]);
        fibers[id].uc_stack = (stack_t){.ss_sp = stacks[id], .ss_size = sizeof stacks[id]};
        fibers[id].uc_link = &scheduler;
        makecontext(&fibers[id], (void (*)(void))fiber_main, 1, id);
    }
    for (int turn = 0; turn < 6; turn++)
        swapcontext(&scheduler, &fibers[turn % 2]);
}
