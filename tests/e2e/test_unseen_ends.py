"""A call whose end no probe saw gets a `why`, and the calls around it keep their results."""

import os
import signal

import pytest
from harness import Recording, Workspace

pytestmark = pytest.mark.bpf


def outcomes(run: Recording) -> list[tuple[str, str | int]]:
    assert run.status == 0, run.stderr
    return [(call["fn"], call.get("why", call.get("r"))) for call in run.calls]


GENERATED_JUMP = r"""
    #include <string.h>
    #include <sys/mman.h>
    // What __builtin_longjmp does: mov (%rdi),%rbp; mov 16(%rdi),%rsp; jmp *8(%rdi)
    static char code[] = "\x48\x8b\x2f\x48\x8b\x67\x10\xff\x67\x08";
    static void *saved[5], (*jump)(void **);
    __attribute__((noipa)) int inner(int leave) { if (leave) jump(saved); return 1; }
    __attribute__((noipa)) int outer(int leave) {
        return __builtin_setjmp(saved) ? -1 : inner(leave) + 1;
    }
    int main(void) {
        jump = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(jump, code, sizeof code);
        return outer(1) != -1 || outer(0) != 2;
    }
    """


@pytest.mark.parametrize("exits", ["auto", "ret"])
def test_unwound(work: Workspace, exits: str) -> None:
    program = work.build(GENERATED_JUMP, "gcc -O1 -g -fcf-protection=none")
    run = work.record("--exits", exits, "-f", "inner", "-f", "outer", "--", program)
    assert outcomes(run) == [("outer", -1), ("inner", "unwound"), ("outer", 2), ("inner", 1)]


REUSED_STACK = r"""
    #include <ucontext.h>
    static ucontext_t scheduler, fiber;
    static char stack[1 << 16];
    __attribute__((noipa)) int job(int n) { swapcontext(&fiber, &scheduler); return n; }
    static void body(int n) {
        volatile char locals[LOCALS];
        locals[0] = job(n);
        swapcontext(&fiber, &scheduler);
    }
    int main(void) {
        for (int n = 1; n <= 2; n++) {
            getcontext(&fiber);
            fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
            makecontext(&fiber, (void (*)(void))body, 1, n);
            swapcontext(&scheduler, &fiber);
        }
        return swapcontext(&scheduler, &fiber);
    }
    """


@pytest.mark.parametrize("size, why", [(4096, "abandoned"), (8, "unwound")])
def test_abandoned(work: Workspace, size: int, why: str) -> None:
    """A fiber that was left near the top of its stack seems to be resumed by the next one."""
    run = work.record("-f", "job", "--", work.build(REUSED_STACK, f"gcc -O2 -g -DLOCALS={size}"))
    assert outcomes(run) == [("job", why), ("job", 2)]


CHAIN_LENGTH = 66
CHAIN = "\n".join([
    "#include <unistd.h>",
    "volatile int one = 1;",
    "__attribute__((noipa)) int step0(void) { return 0; }",
    *(f"__attribute__((noipa)) int step{n}(void) {{ return step{n - 1}() + one; }}"
      for n in range(1, CHAIN_LENGTH)),
    f'int main(void) {{ char c; write(1, "\\n", 1); read(0, &c, 1); step{CHAIN_LENGTH - 1}();'
    ' write(1, "\\n", 1); read(0, &c, 1); }'])


def test_too_deep(work: Workspace) -> None:
    """A stopped tracer can't exchange the uretprobes as the thread nears the kernel's limit."""
    program = work.start(work.build(CHAIN))
    assert program.stdin and program.stdout and program.stdout.readline()
    live = work.attach(program.pid, "-f", "step*")
    live.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, live.process.pid, os.WSTOPPED)
    print(file=program.stdin, flush=True)
    assert program.stdout.readline()
    live.process.send_signal(signal.SIGCONT)
    program.communicate("")
    assert outcomes(live.finish()) == [
        (f"step{n}", n if n >= CHAIN_LENGTH - 64 else "too deep")
        for n in reversed(range(CHAIN_LENGTH))]


LATE_UNWINDER = r"""
    #include <dlfcn.h>
    __attribute__((noipa)) int load(int n) { return dlopen("./thrower.so", RTLD_NOW) ? n : 0; }
    __attribute__((noipa)) int same(int n) { return n; }
    __attribute__((noipa)) int apply(int (*to)(int), int n) { return -to(-n); }
    __attribute__((noipa)) int relay(int (*to)(int), int n) { return n ? apply(to, n) : 0; }
    int main(void) { return relay(same, 1) != 1 || relay(load, 2) != 2 || relay(same, 0); }
    """


def test_unprobed(work: Workspace) -> None:
    """C++ arrives and takes the uretprobe of a call that is past its tail jump."""
    work.write("thrower.cc", "void thrower() { throw 1; }")
    work.shell("g++ -shared -fPIC -o thrower.so thrower.cc")
    run = work.record("-f", "relay", "--", work.build(LATE_UNWINDER))
    assert outcomes(run) == [("relay", 1), ("relay", "unprobed"), ("relay", 0)]
