// Unwinding blocked threads with only what /proc shows.
#include "tests/unit/scratch.h"

#include <sys/wait.h>

#include "base/text.h"
#include "target/blocked.h"
#include "target/stack.h"

// It exits with 0 only if the wait was never interrupted.
static const char program[] = //
    "#include <signal.h>\n"
    "#include <sys/epoll.h>\n"
    "static volatile int ready;\n"
    "static inline __attribute__((always_inline)) void await(int poll) {\n"
    "    struct epoll_event event = {EPOLLIN};\n"
    "    epoll_ctl(poll, EPOLL_CTL_ADD, 0, &event);\n"
    "    ready = epoll_wait(poll, &event, 1, -1);\n" // line 7
    "}\n"
    "static void handler(int signal) { await(epoll_create(signal)); }\n"
    "int main(void) {\n"
    "    signal(SIGUSR1, handler);\n"
    "    raise(SIGUSR1);\n" // line 12
    "    return ready != 1;\n"
    "}\n";

struct child {
    pid_t pid;
    int input;
};

static struct child start_blocked(const char *syscall) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    struct child child = {fork(), ends[1]};
    if (child.pid == 0) {
        dup2(ends[0], 0);
        execl("./prog", "prog", NULL);
        _exit(127);
    }
    close(ends[0]);
    for (struct blocked_thread thread;; usleep(1000)) {
        assert_int_equal(waitpid(child.pid, NULL, WNOHANG), 0);
        const char *name =
            blocked_thread_read(child.pid, &thread) ? syscall_name(thread.syscall) : NULL;
        if (name && text_equal(name, syscall))
            return child;
    }
}

static void expect_clean_exit(struct child child) {
    int status;
    close(child.input);
    assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
    assert_int_equal(status, 0);
}

static const struct stack_frame *frame_of(const struct thread_stack *stack, const char *function) {
    for (size_t i = 0; i < stack->frame_count; i++)
        if (stack->frames[i].function && text_equal(stack->frames[i].function, function))
            return &stack->frames[i];
    fail_msg("none of %zu frames is in %s", stack->frame_count, function);
    abort();
}

static void stacks_pass_signal_frames_and_inlined_calls(void **state) {
    (void)state;
    static const char *const compilers[] = {
        "gcc -O0",
        "gcc -O2 -static",
        "gcc -O2 -fno-asynchronous-unwind-tables",
        "clang -O0 -fuse-ld=lld",
        "clang -O2 -fno-omit-frame-pointer",
    };
    write_file("a.c", program);
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        shell("%s -g -o prog a.c", compilers[i]);
        struct child child = start_blocked("epoll_wait");
        shell("rm prog");
        struct unwinder *unwinder = unwinder_create();
        struct thread_stack stack;
        assert_true(unwinder_unwind(unwinder, child.pid, child.pid, NULL, &stack));
        assert_string_equal(stack.syscall, "epoll_wait");

        const struct stack_frame *await = frame_of(&stack, "await");
        assert_true(await > frame_of(&stack, "epoll_wait"));
        assert_true(await->inlined && await->line == 7 && text_ends_with(await->source, "a.c"));
        assert_ptr_equal(frame_of(&stack, "handler"), await + 1);
        assert_true(!await[1].inlined && await[1].line == 9);
        assert_int_equal(frame_of(&stack, "main")->line, 12);
        assert_ptr_equal(frame_of(&stack, "_start"), &stack.frames[stack.frame_count - 1]);
        expect_clean_exit(child);

        assert_false(unwinder_unwind(unwinder, child.pid, child.pid, NULL, &stack));
        unwinder_destroy(unwinder);
    }
}

static void stripped_go_is_unwound_by_its_own_table(void **state) {
    (void)state;
    write_file("a.go", "package main\nimport \"syscall\"\n"
                       "func init() { syscall.Select(1, &syscall.FdSet{Bits: [16]int64{1}}, nil, "
                       "nil, nil) }\n"
                       "func main() {}\n");
    shell("go build -ldflags='-s -w' -o prog a.go");
    struct child child = start_blocked("select");
    struct unwinder *unwinder = unwinder_create();
    struct thread_stack stack;
    assert_true(unwinder_unwind(unwinder, child.pid, child.pid, NULL, &stack));
    assert_int_equal(frame_of(&stack, "main.init.0")->line, 3);
    assert_ptr_equal(frame_of(&stack, "runtime.goexit"), &stack.frames[stack.frame_count - 1]);
    unwinder_destroy(unwinder);
    expect_clean_exit(child);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(stacks_pass_signal_frames_and_inlined_calls),
        SCRATCH_TEST(stripped_go_is_unwound_by_its_own_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
