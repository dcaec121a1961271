"""`tracer repro`: its script, run by the real gdb, makes the recorded call again."""

import json
import re

import pytest
from harness import Recording, Workspace

pytestmark = pytest.mark.bpf

ONE_IN_A_THOUSAND = r"""
#include <stdio.h>
#include <string.h>
struct order { int id; double price; char code[8]; const char *customer; };
__attribute__((noinline)) int share(const struct order *order, float rate) {
    int parts = (int)(order->price * rate) - 1234;
    return strcmp(order->code, "c617") || strcmp(order->customer, "ann") ? 0 : order->id / parts;
}
int main(void) {
    volatile float rate = 4;
    volatile int total = 0;
    for (int i = 0; i < 1000; i++) {
        struct order order = {i, i / 2.0, "", "ann"};
        snprintf(order.code, sizeof order.code, "c%d", i);
        total += share(&order, rate);
    }
}
"""

# Each function prints what it was given, so the two calls can be compared.
PLAIN_DATA = r"""
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KEEP __attribute__((noinline))
enum mode { READ = 1, BACK = -4 };
struct mixed { float x, y; long n; };
struct big {
    short grid[2][3]; unsigned flag : 1; int delta : 7; union { int i; float f; }; char *s;
};
volatile int one = 1;

KEEP double scalars(__int128 k, signed char a, uint64_t b, bool c, enum mode d, float e, double f,
                    long double g, int h, int i, short j) {
    printf("got %d %lu %d %d %a %a %La %d %d %d %ld %ld\n", a, b, c, d, e, f, g, h, i, j,
           (long)(k >> 64), (long)k);
    return e + f;
}
KEEP struct big structs(struct mixed m, struct big b, struct big *p, struct big *same) {
    printf("got %a %a %ld %d %d %d %d %s %d %d\n", m.x, m.y, m.n, b.grid[1][2], b.flag, b.delta,
           b.i, b.s, p->delta, p == same);
    return b;
}
KEEP int buffers(const unsigned char *bytes, size_t size, const int *numbers, int count,
                 char *owned) {
    unsigned sum = 0;
    for (size_t i = 0; i < size; i++) sum = sum * 31 + bytes[i];
    printf("got %u %d %s\n", sum, numbers[count - 1], owned);
    free(owned);
    return count;
}
static KEEP void moved(int unused, int constant, double f, long n) {
    printf("got %d %a %ld\n", constant, f, n);
}
int main(void) {
    struct big big = {{{1, 2, 3}, {4, 5, -6}}, 1, -9, {77}, "it's \"\\\n\xc3\xa9"};
    unsigned char bytes[3000];
    for (int i = 0; i < 3000; i++) bytes[i] = i * 7;
    memcpy(bytes, "\\xff", 4);
    scalars((__int128)-3 << 70, -5 * one, UINT64_MAX, true, BACK, 0.1f, -1e300, 1.0L / 3, 7, 8, -9);
    structs((struct mixed){1.5, -0.0, 3}, big, &big, &big);
    buffers(bytes, sizeof bytes, (int[]){1, 2, -3}, 3, strdup("mine"));
    moved(1, 42, one / 4.0, one + 6);
}
"""

CLASSES = r"""
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>
namespace shop {
struct Base { int id; };
struct Cart : Base {
    std::string owner;
    __attribute__((noinline)) std::string add(const std::string &item, std::string note,
                                              std::string_view unit, std::vector<double> &prices) {
        note += " and then enough to make it grow";
        std::printf("got %d %s %s %s %.*s %a\n", id, owner.c_str(), item.c_str(), note.c_str(),
                    (int)unit.size(), unit.data(), prices.back());
        std::fflush(stdout);
        throw std::invalid_argument(item);
    }
};
}
int main() {
    std::vector<double> prices{1.5, 2.25};
    shop::Cart{{4}, "ann"}.add("tea", "hot", "cups", prices);
}
"""


def replay(work: Workspace, *words: str | int) -> tuple[str, str]:
    """What `tracer repro` says, and what gdb prints for its script."""
    done = work.tracer("repro", *words, "-o", "again.gdb")
    assert done.returncode == 0, done.stderr
    gdb = work.run("gdb", "-nx", "-batch", "-x", "again.gdb")
    assert "Traceback" not in gdb.stderr, gdb.stderr
    return done.stderr, gdb.stdout + gdb.stderr


def replay_call(work: Workspace, run: Recording, function: str) -> tuple[str, str]:
    return replay(work, "--call", run.calls_of(function)[0]["id"])


def printed(output: str) -> list[str]:
    return re.findall(r"^got .*", output, re.MULTILINE)


@pytest.mark.parametrize("compiler", ["gcc -O0 -g", "clang -O2 -g"])
def test_the_script_crashes_the_same_way(work: Workspace, compiler: str) -> None:
    run = work.record("-f", "share", "--", work.build(ONE_IN_A_THOUSAND, compiler))
    assert "SIGFPE" in run.stderr
    assert run.calls[-1]["k"]["order"]["id"] == 617

    said, output = replay(work)
    assert "global state is not restored" in said
    assert "can't be rebuilt" not in said + output
    assert "Program received signal SIGFPE" in output
    assert re.search(r"^#0 .*share \(.*main\.c:7", output, re.MULTILINE)
    assert "share returned 0" in replay(work, "--call", run.calls[616]["id"])[1]


def test_the_failure_is_found_in_a_run_named_by_a_link(work: Workspace) -> None:
    run = work.record("-f", "share", "--", work.build(ONE_IN_A_THOUSAND, "gcc -O0 -g"))
    (work.path / "latest").symlink_to(run.directory)
    assert "Program received signal SIGFPE" in replay(work, "latest")[1]


@pytest.mark.parametrize("compiler", ["gcc -O2 -g", "clang -O2 -g", "clang -O0 -g -static"])
def test_plain_data_arrives_as_it_was(work: Workspace, compiler: str) -> None:
    run = work.record("--source", "main.c", "--snapshot", "all", "--buffer", "buffers:bytes[size]",
                      "--buffer", "buffers:numbers[count]", "--", work.build(PLAIN_DATA, compiler))
    results = {"scalars": r"-1\.0+1e\+300", "structs": "delta = -9", "buffers": "3", "moved": ""}
    for (function, result), expected in zip(results.items(), printed(run.stdout), strict=True):
        said, output = replay_call(work, run, function)
        assert printed(output) == [expected], output
        assert re.search(f"{function} returned.*{result}", output), output
        assert function == "moved" or "can't be rebuilt" not in said + output


@pytest.mark.parametrize("compiler", ["g++ -O2", "clang++ -O0"])
def test_a_method_throws_again(work: Workspace, compiler: str) -> None:
    program = work.build(CLASSES, f"{compiler} -std=c++17 -g", "main.cc")
    run = work.record("-f", "shop::Cart::add", "--", program)
    output = replay_call(work, run, "shop::Cart::add")[1]
    assert printed(output) == printed(run.stdout) != [], output
    assert "what():  tea" in output
    assert "SIGABRT" in output


def test_a_stripped_plug_in_is_called_by_its_signature(work: Workspace) -> None:
    work.write("plug.c", '#include <stdio.h>\n'
               'float scale(const char *s, float f, short n) { printf("got %s %a %d\\n", s, f, n);'
               ' return f * n; }')
    work.shell("gcc -O2 -s -shared -fPIC -o plug.so plug.c")
    program = work.build("""
        #include <dlfcn.h>
        int main(void) {
            float (*scale)(const char *, float, short) = dlsym(dlopen("./plug.so", 2), "scale");
            scale("0x12345678", 2, -3);
        }""", "gcc -O2 -s")
    run = work.record("--signature", "float scale(const char *, float f, int16_t)", "--", program)
    said, output = replay_call(work, run, "scale")
    assert printed(output) == printed(run.stdout) == ["got 0x12345678 0x1p+1 -3"], output
    assert "scale returned -6" in output
    assert "can't be rebuilt" not in said


def test_what_cannot_be_rebuilt_is_named(work: Workspace) -> None:
    program = work.build("""
        #include <string.h>
        struct node { int value; struct node *next; };
        int visit(struct node *list, const char *secret, const char *text, int *out) {
            return *out = list->value + strlen(text);
        }
        int main(void) {
            char text[500] = {0};
            memset(text, 'x', 499);
            visit(&(struct node){1, &(struct node){2}}, "hunter2", text, &(int){0});
        }""", "gcc -g")
    run = work.record("-f", "visit", "--redact", "secret", "--", program)
    said, output = replay_call(work, run, "visit")
    assert re.findall(r"(\S+) can't be rebuilt", said) == ["list", "secret", "text", "out"]
    assert re.findall(r"(\S+) can't be rebuilt", output) == ["list.next", "secret", "text", "out"]
    assert "visit returned 201" in output
    assert "hunter2" not in (work.path / "again.gdb").read_text()


def test_recorded_text_stays_data(work: Workspace) -> None:
    text = "'\"\\\nend\nshell touch marker\n''' $(touch marker) `touch marker` \x1b[2J\\"
    work.build("#include <stdio.h>\nint echo(const char *s) { return puts(s); }\n"
               "int main(int n, char **v) { echo(v[1]); }", "gcc -g")
    program = (work.path / "prog").rename(work.path / "a \"b\" $(touch marker) 'c'\\")
    run = work.record("-f", "echo", "--", program, text)
    assert text + "\n" in replay_call(work, run, "echo")[1]
    assert not (work.path / "marker").exists()
    assert re.fullmatch(r"[ -~\n]*", (work.path / "again.gdb").read_text())


def test_errors_say_why(work: Workspace) -> None:
    lines = [{"p": "fn", "fn": "main.f", "file": "/app", "sym": "main.f", "sig": "func main.f()"},
             {"p": "in", "id": 1, "fn": "main.f", "a": [], "k": {}},
             {"p": "in", "id": 2, "fn": "g", "a": [], "k": {}}]
    work.write("calls.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    for words, message in [([], "no call failed in this run"),
                           (["--call", "1"], "main.f is not a C or C++ function"),
                           (["--call", "2"], "don't say which file and symbol g is"),
                           (["--call", "3"], "the run has no call 3")]:
        done = work.tracer("repro", "calls.jsonl", *words, "-o", "again.gdb")
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (work.path / "again.gdb").exists()
