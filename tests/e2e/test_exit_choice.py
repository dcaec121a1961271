"""Which exit a function gets, going by what else its program does. Nothing here records."""

import json
import subprocess

import pytest

PROGRAM = r"""
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>
void (*volatile hook)(void);
void *room[64];
jmp_buf place;
ucontext_t context;
__attribute__((noinline)) int leaf(int n) { return n * 3; }
__attribute__((noinline)) int open_ended(int n) { hook(); return n + 1; }
void elsewhere(int n) { ELSEWHERE; }
int main(int argc, char **argv) { return leaf(argc) + open_ended(argc); }
"""
BOTH, LEAF, NEITHER = {"leaf", "open_ended"}, {"leaf"}, set()
SWITCH = '__asm__ volatile("mov %%rsp, (%0); mov 8(%0), %%rsp" :: "r"(room) : "memory")'


def with_uretprobe(work, *names):
    done = work.tracer("list", "--json", "./prog", *(f"--function=prog:{name}" for name in names))
    functions = json.loads(done.stdout)["functions"]
    assert {function["name"] for function in functions} == set(names), done.stderr
    return {function["name"] for function in functions if function["exit"] == "uretprobe"}


@pytest.mark.parametrize("link", ["", "-static"])
@pytest.mark.parametrize("elsewhere, expected", [
    ("", BOTH),
    ("if (!setjmp(place)) longjmp(place, 1)", BOTH),
    ("__builtin_longjmp(room, 1)", BOTH),
    ("for (int i = 1; i < n; i++) { char any[i]; room[0] = any; hook(); }", BOTH),
    ("backtrace(room, 64)", LEAF),
    ("swapcontext(&context, &context)", LEAF),
    (SWITCH, LEAF),
    ("sigaltstack(room[0], 0)", NEITHER),
    ("signal(SIGSEGV, room[0]); backtrace(room, 64)", NEITHER),
    ("signal(SIGALRM, room[0]); alarm(1); swapcontext(&context, &context)", NEITHER),
])
def test_hazards_of_c(work, link, elsewhere, expected):
    work.build(PROGRAM.replace("ELSEWHERE", elsewhere), f"gcc -O2 {link}")
    # glibc's own use of signals can't be told from a static program's. 2.36 brings it; 2.41 doesn't.
    symbols = subprocess.check_output(["nm", work.path / "prog"], text=True).split()
    if link and expected == LEAF and "sigaction" in symbols:
        expected = NEITHER
    assert with_uretprobe(work, *BOTH) == expected


@pytest.mark.parametrize("flags, expected", [("", BOTH), ("-fexceptions", LEAF)])
def test_thread_exit_matters_only_with_clean_ups(work, flags, expected):
    body = "pthread_cleanup_push(room[0], 0); pthread_exit(0); pthread_cleanup_pop(0)"
    work.build(PROGRAM.replace("ELSEWHERE", body), f"gcc -O2 -w {flags}")
    assert with_uretprobe(work, *BOTH) == expected


@pytest.mark.parametrize("link", ["", "-static", "-static-libstdc++ -static-libgcc -rdynamic -s"])
def test_closed_cxx_keeps_its_uretprobe(work, link):
    work.build(PROGRAM.replace("ELSEWHERE", "throw n").replace(
        "__attribute__", 'extern "C" __attribute__'), f"g++ -O2 {link}", "main.cpp")
    assert with_uretprobe(work, *BOTH) == LEAF


@pytest.mark.parametrize("handler, expected", [("_exit(n)", LEAF), ("throw n", NEITHER)])
def test_signal_handler_of_cxx_matters_if_it_throws(work, handler, expected):
    body = f"signal(SIGFPE, [](int n) {{ {handler}; }}); throw n"
    work.build(PROGRAM.replace("ELSEWHERE", body).replace(
        "__attribute__", 'extern "C" __attribute__'), "g++ -O2", "main.cpp")
    assert with_uretprobe(work, *BOTH) == expected


def test_walking_a_std_map_keeps_its_uretprobe(work):
    work.build("""
        #include <map>
        extern "C" [[gnu::noinline]] int sum(const std::map<int, int> &map) {
            int total = 0;
            for (const auto &item : map) total += item.second;
            return total;
        }
        extern "C" [[gnu::noinline]] void add(std::map<int, int> &map, int n) { map[n] = n; }
        int main(int n, char **) { std::map<int, int> map; add(map, n); return sum(map); }
        """, "g++ -O2", "main.cpp")
    assert with_uretprobe(work, "sum", "add") == {"sum"}


RUST = """
#[inline(never)] fn leaf(n: usize) -> usize { n.wrapping_mul(3) }
#[inline(never)] pub fn closed(n: usize) -> usize { leaf(n) ^ leaf(n >> 1) }
#[inline(never)] fn may_panic(n: usize) -> usize { 100 / n }
#[inline(never)] fn frees(text: String) -> usize { text.len() }
fn main() {
    let n = std::env::args().count();
    println!("{}", closed(n) + may_panic(n) + frees(n.to_string()));
}
"""


def test_closed_rust_keeps_its_uretprobe(work):
    work.build(RUST, "rustc -O", "main.rs")
    safe = {"main::leaf", "main::closed", "main::frees"}
    assert with_uretprobe(work, *safe, "main::may_panic") == safe


def test_rust_with_a_heap_profiler_frees_without_a_uretprobe(work):
    work.write("profiler.c", """
        #include <execinfo.h>
        void __libc_free(void *);
        void free(void *block) { void *frames[9]; backtrace(frames, 9); __libc_free(block); }""")
    work.shell("gcc -shared -fPIC -o libprofiler.so profiler.c")
    work.build(RUST, "rustc -O -L. -Clink-arg=-Wl,--no-as-needed,-lprofiler "
                     f"-Clink-arg=-Wl,-rpath,{work.path}", "main.rs")
    assert with_uretprobe(work, "main::closed", "main::frees") == {"main::closed"}
