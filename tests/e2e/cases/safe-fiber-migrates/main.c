// A fiber enters two traced calls on one thread and returns from them on another.
#include <pthread.h>
#include <stdio.h>
#include <ucontext.h>

static ucontext_t host, fiber;
static char stack[1 << 16];

__attribute__((noipa)) int await(int ticket) {
    swapcontext(&fiber, &host);
    return ticket * 2;
}

__attribute__((noipa)) int finish(int value) {
    return value + 1;
}
__attribute__((noipa)) int task(int ticket) {
    return finish(await(ticket)) + 100;
}

static void fiber_main(void) {
    printf("%d\n", task(21));
}

static void *resume(void *unused) {
    swapcontext(&host, &fiber);
    return unused;
}

int main(void) {
    pthread_t other;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &host;
    makecontext(&fiber, fiber_main, 0);
    resume(NULL);
    pthread_create(&other, NULL, resume, NULL);
    pthread_join(other, NULL);
    puts("done");
}
