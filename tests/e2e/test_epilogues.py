"""An exit's probe lies some instructions before the `ret`, and works out what they will do."""

import json
import os
import random
import signal

import pytest

pytestmark = pytest.mark.bpf

THOROUGH = bool(os.environ.get("TRACER_TEST_THOROUGH"))
EVERY_CALL = ("--exits", "ret", "--max-overhead", "off", "--no-chrome")

# Each register by size, with the suffixes and the constants of those sizes.
REGISTERS = [("al", "ax", "eax", "rax"), ("dl", "dx", "edx", "rdx"), ("cl", "cx", "ecx", "rcx"),
             ("bl", "bx", "ebx", "rbx"), ("sil", "si", "esi", "rsi"), ("r9b", "r9w", "r9d", "r9")]
SUFFIXES = "bwlq"
LIMITS = [1 << 7, 1 << 15, 1 << 31, 1 << 31]
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()


def random_instructions(chance):
    """One instruction, or a comparison and its use. `%rdi` points at memory outside the frame."""
    def register(size):
        return "%" + chance.choice(REGISTERS[:2] * 2 + REGISTERS)[size]

    def memory():
        return f"{chance.choice([0, 0, 4, 8, 8, 9, 16])}({chance.choice(['%rsp'] * 4 + ['%rdi'])})"

    def source(size):
        constant = chance.choice([0, 1, -1, -16, chance.randrange(-LIMITS[size], LIMITS[size])])
        return chance.choice([register(size), register(size), f"${constant}", memory()])

    def binary(names):
        size = chance.randrange(4)
        return f"{chance.choice(names.split())}{SUFFIXES[size]} {source(size)}, {register(size)}"

    size, wide = chance.randrange(4), chance.randrange(1, 4)
    suffix, condition = SUFFIXES[size], chance.choice(CONDITIONS)
    narrow = chance.randrange(min(wide, 2))
    shift = f"{chance.choice(['shl', 'shr', 'sar'])}{suffix} ${chance.randrange(8 << size)}"
    unary = f"{chance.choice(['neg', 'not', 'inc', 'dec'])}{suffix} {register(size)}"
    compare = chance.choice([binary("cmp cmp cmp test sub and or xor add"), unary])
    return chance.choice([
        *[binary("mov add sub and or xor")] * 4, unary, f"{shift}, {register(size)}",
        *[f"{compare}; set{condition} {register(0)}"] * 2,
        *[f"{compare}; cmov{condition} {register(wide)}, {register(wide)}"] * 2,
        f"set{condition} {register(0)}",
        f"mov{chance.choice('sz')}{SUFFIXES[narrow]}{SUFFIXES[wide]} "
        f"{chance.choice([register(narrow), memory()])}, {register(wide)}",
        f"movslq {chance.choice([register(2), memory()])}, {register(3)}",
        f"lea -40({register(3)},{register(3)},{chance.choice('1248')}), {register(wide)}",
        f"imul {chance.choice(['', '$-77, '])}{register(wide)}, {register(wide)}",
        f"{chance.choice(['mov', 'mov', 'add'])}{suffix} {register(size)}, {memory()}",
        chance.choice(["cltq", "movzbl %ah, %edx", "lea 1f(%rip), %rax", "movabs $-1 << 40, %rdx",
                       "mov %rax, %rcx; mov %rdx, %rax; mov %rcx, %rdx", "movups %xmm0, 4(%rsp)"]),
        # These are not worked out, and must not be taken for ones that are.
        chance.choice([binary("adc sbb"), f"rol $3, {register(size)}", "cqto", "mov %dl, %ah",
                       f"xchg {register(size)}, {register(size)}", f"shl %cl, {register(size)}",
                       "mul %rcx", "imul %rcx", f"xadd {register(size)}, {memory()}"]),
    ])


def random_epilogues(count):
    chance = random.Random(count)
    functions = []
    for n in range(count):
        body = "; ".join(random_instructions(chance) for _ in range(chance.randint(1, 5)))
        functions.append(
            f"__attribute__((naked)) struct pair f{n}(long *p, long a, long b, long c) {{ __asm__("
            '"push %rbx; push %rsi; push %rdx; push %rcx; lea (%rsi,%rdx), %rax; mov %rdx, %rbx;'
            f'mov %rcx, %r9; jmp 1f; 1: {body}; add $24, %rsp; pop %rbx; ret"); }}')
    return "#include <stdio.h>\nstruct pair { int a, b, c, d; };\n" + "\n".join(functions) + r"""
struct pair (*const functions[])(long *, long, long, long) = {%s};
const long N[] = {0, 1, -1, 128, 0x7fffffff, 0x80008080, -0x7fffffffffffffff - 1, 0x123456789abcdef};
int main(void) {
    for (unsigned long f = 0, n = 1; f < sizeof functions / sizeof *functions; f++)
        for (int round = 0; round < 8; round++) {
            long memory[] = {5, -6, 7, 8};
            n = n * 6364136223846793005 + 1;
            struct pair r = functions[f](memory, N[n >> 61], N[n >> 58 & 7], N[n >> 55 & 7]);
            printf("{\"a\":%%d,\"b\":%%d,\"c\":%%d,\"d\":%%d}\n", r.a, r.b, r.c, r.d);
        }
}""" % ", ".join(f"f{n}" for n in range(count))


def stepped_exits(work, *words):
    listed = json.loads(work.tracer("list", "--json", "--exits", "ret", *words, "./prog").stdout)
    return {function["name"]: function["stepped_exits"] for function in listed["functions"]}


def test_results_are_those_that_the_cpu_computes(work):
    count = 5000 if THOROUGH else 500
    program = work.build(random_epilogues(count), "gcc -O1 -g")
    stepped = stepped_exits(work, "-f", "prog:f[0-9]*")
    assert len(stepped) == count and sum(stepped.values()) < count / 2
    run = work.record(*EVERY_CALL, "-f", "prog:f[0-9]*", "--", program)
    printed = [json.loads(line) for line in run.stdout.splitlines()]
    assert len(printed) == len(run.calls) == 8 * count
    for call, result in zip(run.calls, printed):
        assert call["r"] == result, call


FAULTS = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#define FUNCTION(name, code) __attribute__((naked)) int name(char *p) { \
    __asm__("push %rbx; jmp 1f; 1:" code "; mov $7, %eax; pop %rbx; ret"); }
FUNCTION(stores, "movq $1, (%rdi); movb $1, 8(%rdi)")
FUNCTION(loads, "mov (%rdi), %rcx")
FUNCTION(aligned, "movaps %xmm0, (%rdi)")
static char *pages;
static void mend(int number) { MEND; }
int main(int count, char **words) {
    int (*function)(char *) = words[1][0] == 's' ? stores : words[1][0] == 'l' ? loads : aligned;
    pages = mmap(0, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mmap(pages + 4096, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    mmap(pages + 2 * 4096, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fileno(tmpfile()), 0);
    if (count > 3)
        signal(SIGSEGV, mend);
    function(pages);
    function(strcmp(words[2], "null") ? pages + atoi(words[2]) : NULL);
}
"""


@pytest.mark.parametrize("function, place, ending", [
    ("stores", "null", signal.SIGSEGV),
    ("stores", 4096, signal.SIGSEGV),  # read-only
    ("stores", 4088, signal.SIGSEGV),  # only the second store is
    ("stores", 4087, 0),
    ("stores", 8192, signal.SIGBUS),  # past the end of a file
    ("loads", "null", signal.SIGSEGV),
    ("loads", 4096, 0),
    ("loads", 8188, signal.SIGBUS),
    ("aligned", 8, signal.SIGSEGV),
])
def test_a_call_that_crashes_after_its_probe_has_not_returned(work, function, place, ending):
    program = work.build(FAULTS, "gcc -O1 -g -DMEND=")
    assert stepped_exits(work, "-f", function) == {function: int(function == "aligned")}
    run = work.record(*EVERY_CALL, "-f", function, "--", program, function, place)
    assert run.status in ((-ending, 128 + ending) if ending else (0,))
    assert [call.get("r") for call in run.calls] == [7, None if ending else 7]


def test_a_fault_that_is_mended_keeps_its_result(work):
    program = work.build(FAULTS, "gcc -O1 -g '-DMEND=mprotect(pages + 4096, 4096, PROT_WRITE)'")
    run = work.record(*EVERY_CALL, "-f", "stores", "--", program, "stores", 4096, "mend")
    assert [call.get("r") for call in run.calls] == [7, 7]


def test_a_result_from_memory_that_others_can_change_is_not_read_early(work):
    work.build("""
        __attribute__((naked)) long shared(long *p) { __asm__("jmp 1f; 1: mov (%rdi), %rax; ret"); }
        __attribute__((naked)) long own(long p) {
            __asm__("push %rdi; jmp 1f; 1: mov (%rsp), %rax; pop %rcx; ret"); }
        int main(void) { return 0; }""")
    assert stepped_exits(work, "-f", "shared", "-f", "own") == {"shared": 1, "own": 0}


def test_a_jump_through_a_pointer_ends_the_call_only_if_it_leaves(work):
    program = work.build("""
        int other(void) { return 2; }
        struct { long unused; int (*next)(void); } table = {0, other}, *tables[] = {&table};
        __attribute__((naked)) int leaves(void *p) {
            __asm__("push %rbx; mov %rdi, %rbx; jmp 1f; 1: mov (%rbx), %rax; pop %rbx; jmp *8(%rax)"); }
        __attribute__((naked)) int stays(long n) {
            __asm__("test %rdi, %rdi; je 1f; lea 1f(%rip), %rax; jmp *%rax; 1: mov $3, %eax; ret"); }
        int main(void) { return leaves(tables) + stays(1) + stays(0) - 8; }""", "gcc -O1 -g")
    assert stepped_exits(work, "-f", "leaves") == {"leaves": 0}
    run = work.record(*EVERY_CALL, "-f", "leaves", "-f", "stays", "--", program)
    assert run.status == 0
    assert [call.get("r", call.get("why")) for call in run.calls] == ["tail call", 3, 3]


@pytest.mark.parametrize("address, flags", [("lea 3f(%rip), %rax; mov %rax, (%rsp)", ""),
                                            ("movq $3f, (%rsp)", "-no-pie")])
def test_code_that_is_reached_only_by_its_address_passes_a_probe(work, address, flags):
    """`resume` goes on at label 3, which leads to the exit by a jump, by running on, or at once."""
    layouts = ["jmp 2f; 3: mov $5, %eax; jmp 2f; 2:", "jmp 2f; 3: mov $5, %eax; nopl (%rax); 2:",
               "mov $5, %eax; jmp 3f; 3:"]
    program = work.build(
        '__asm__("resume: pop %rax; mov $5, %eax; jmp *(%rsp)");' + "".join(
            f'__attribute__((naked)) int f{n}(void) {{ __asm__("push %rax; {address}; call resume;'
            f'{layout} pop %rcx; ret"); }}' for n, layout in enumerate(layouts))
        + "int main(void) { return f0() + f1() + f2() - 15; }", f"gcc -O1 -g {flags}")
    run = work.record(*EVERY_CALL, "-f", "prog:f[0-9]", "--", program)
    assert [call.get("r") for call in run.calls] == [5, 5, 5]
