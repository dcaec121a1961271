"""Types are found wherever -gsplit-dwarf and dwz put them, and never taken from the wrong file."""

import json
import os

import pytest
import toolchains
from harness import Recording, Workspace

# Two units, so that a package has more than one and the second's addresses have a base. Optimised,
# `weigh` has a location list and an inlined call, and `price` a cold part.
ORDER = """
enum way { AIR, SEA = 7 };
struct order { const char *item; int count; enum way way; };
struct rate { float each; short extra; };
double price(struct order *order, struct rate rate);
long weigh(long grams);
"""
PRICE = """#include "order.h"
#include <stdlib.h>
volatile long sink;
static inline long packed(long net) { sink = net - 100; return net + 20; }
__attribute__((noinline)) double price(struct order *order, struct rate rate) {
    if (order->count < 0) abort();
    return order->count * rate.each + rate.extra;
}
__attribute__((noinline)) long weigh(long grams) {
    srand(packed(grams));
    srand(1);
    return grams * 2;
}
"""
MAIN = """#include "order.h"
int main(int argc, char **argv) {
    struct order order = {"bolts", argc + 2, SEA};
    struct rate rate = {1.5f, 2};
    (void)argv;
    return price(&order, rate) != 6.5 || weigh(argc * 100) != 200;
}
"""


def write_sources(work: Workspace) -> None:
    work.write("order.h", ORDER)
    work.write("src/price.c", PRICE)
    work.write("src/main.c", MAIN)


def build(work: Workspace, compiler: str) -> None:
    """Leaves ./prog, and its object and .dwo files in obj/."""
    write_sources(work)
    work.shell(f"""mkdir -p obj
        for name in main price; do {compiler} -g -I. -c src/$name.c -o obj/$name.o; done
        {compiler.split()[0]} -o prog obj/main.o obj/price.o""")


def expect_values(work: Workspace, program: str = "./prog") -> None:
    recording = work.record("-f", "price", "-f", "weigh", "--mark", "price.c:11=weighed,grams",
                            "--read", "weigh:sink=(struct rate *)&sink", "--", program)
    assert recording.status == 0, recording.stderr
    price, weigh = recording.calls
    del price["k"]["order"]["@"], weigh["k"]["sink"]["@"]
    assert (price["k"], price["r"]) == ({"order": {"item": "bolts", "count": 3, "way": "SEA"},
                                         "rate": {"each": 1.5, "extra": 2}}, 6.5)
    assert (weigh["k"], weigh["r"]) == ({"grams": 100, "sink": {"each": 0, "extra": 0}}, 200)
    assert [mark["k"] for mark in recording.lines("mark")] == [{"grams": 100}]
    assert "debug information" not in recording.stderr


def expect_no_types(recording: Recording, complaint: str) -> None:
    assert recording.status == 0, recording.stderr
    assert recording.stderr.count(complaint) == 1, recording.stderr
    assert [call["fn"] for call in recording.calls] == ["price", "weigh"]
    assert not any(call["k"] for call in recording.calls)


def trace(work: Workspace) -> Recording:
    return work.record("-f", "price", "-f", "weigh", "--", "./prog")


LLVM_PACKAGE = "llvm-dwp -e prog -o prog.dwp; rm -r obj"
GNU_PACKAGE = "dwp -o prog.dwp obj/*.dwo; rm -r obj"


@pytest.mark.bpf
@pytest.mark.parametrize("compiler, afterwards", [
    ("gcc -O2", ""),
    ("gcc -O2 -fdebug-types-section", ""),
    ("gcc -O2 -gz -gdwarf64", ""),
    ("gcc -O2 -gdwarf-4 -fdebug-types-section", ""),
    ("gcc -O2 -gdwarf-4", GNU_PACKAGE),
    ("g++ -O0 -gdwarf-4 -fdebug-types-section", GNU_PACKAGE),
    ("gcc -O2 -ffile-prefix-map=$PWD=.", ""),
    ("gcc -O2 -ffile-prefix-map=$PWD=/usr/src/shop", ""),
    ("clang -O2", LLVM_PACKAGE),
    ("clang -O2 -ffunction-sections", LLVM_PACKAGE + "; objcopy --compress-debug-sections prog.dwp"),
    ("clang++ -O2 -fdebug-types-section", LLVM_PACKAGE),
    ("clang++ -O2 -gdwarf-4 -fdebug-types-section", LLVM_PACKAGE),
    ("clang -O2 -gsplit-dwarf=single", ""),
    ("clang -O0", LLVM_PACKAGE + "; objcopy --only-keep-debug prog prog.debug; strip prog;"
                                 "objcopy --add-gnu-debuglink=prog.debug prog"),
])
def test_split_dwarf(work: Workspace, compiler: str, afterwards: str) -> None:
    build(work, compiler.replace(" ", " -gsplit-dwarf ", 1))
    work.shell(afterwards)
    expect_values(work)


@pytest.mark.bpf
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_current_compilers(work: Workspace, compiler: str) -> None:
    build(work, f"{toolchains.newest(compiler)} -O2 -gsplit-dwarf -fdebug-types-section")
    expect_values(work)


@pytest.mark.bpf
@pytest.mark.parametrize("move", [
    "mv prog obj/*.dwo elsewhere/bin",
    "mv prog elsewhere/bin; mv obj elsewhere",
])
def test_files_that_moved(work: Workspace, move: str) -> None:
    build(work, "gcc -O2 -gsplit-dwarf")
    work.shell(f"mkdir -p elsewhere/bin; {move}; rm -rf obj; ln -s elsewhere/bin/prog link")
    expect_values(work, "./link")


@pytest.mark.bpf
@pytest.mark.parametrize("kind", ["packed", "unpacked"])
def test_rust(work: Workspace, kind: str) -> None:
    work.build("""
        #[inline(never)] fn label(name: &str, rate: Option<f64>) -> usize {
            name.len() + rate.is_some() as usize
        }
        fn main() { std::process::exit(label("bolts", Some(2.5)) as i32 - 6) }
    """, f"rustc -g -C split-debuginfo={kind}", "shop.rs")
    [call] = work.record("-f", "shop::label", "--", "./prog").calls
    assert (call["k"], call["r"]) == ({"name": "bolts", "rate": {"Some": 2.5}}, 6)


@pytest.mark.bpf
@pytest.mark.parametrize("form", ["", "-5"])
def test_dwz(work: Workspace, form: str) -> None:
    build(work, "gcc -O2")
    work.shell(f"cp prog twin; dwz {form} -m $PWD/common.debug prog twin")
    expect_values(work)
    work.shell("mkdir moved; mv prog common.debug moved")
    expect_values(work, "moved/prog")
    work.shell("mv moved/prog .")
    expect_no_types(trace(work), "common.debug, which holds some of the types of")


@pytest.mark.bpf
def test_missing_files_are_named_once(work: Workspace) -> None:
    build(work, "gcc -O2 -gsplit-dwarf")
    work.shell("rm obj/*.dwo; mkfifo obj/price.dwo")
    recording = trace(work)
    expect_no_types(recording, "can't find the split debug information of")
    assert f"{work.path}/prog.dwp" in recording.stderr
    assert f"{work.path}/obj/price.dwo" in recording.stderr


@pytest.mark.bpf
@pytest.mark.parametrize("compiler, change, packaging, complaint", [
    ("gcc", "-Dcount=amount", ":", "price.dwo is from another build"),
    # clang gives price.c the same id after each of these changes.
    ("clang", "-Dcount=amount", ":", "price.dwo was compiled again after the program was linked"),
    ("clang", "-Dcount=amount", LLVM_PACKAGE, "prog.dwp is from another build"),
    ("clang", "-fcf-protection", LLVM_PACKAGE, "prog.dwp is from another build"),
])
def test_a_file_from_another_build_is_refused(work: Workspace, compiler: str, change: str,
                                              packaging: str, complaint: str) -> None:
    build(work, f"{compiler} -O0 -gsplit-dwarf")
    work.shell("mv prog first")
    build(work, f"{compiler} -O0 -gsplit-dwarf {change}")
    work.shell(f"{packaging}; mv first prog")
    expect_no_types(trace(work), complaint)


def signatures(work: Workspace) -> tuple[list[str | None], str]:
    done = work.tracer("list", "--json", "./prog", "-f", "price", "-f", "weigh")
    assert done.returncode == 0, done.stderr
    return [function["signature"] for function in json.loads(done.stdout)["functions"]], done.stderr


@pytest.mark.parametrize("packaging, file", [("", "obj/price.dwo"), (LLVM_PACKAGE, "prog.dwp")])
def test_a_damaged_file_gives_a_message_or_the_right_types(
        work: Workspace, packaging: str, file: str) -> None:
    build(work, "clang -O2 -gsplit-dwarf")
    work.shell(packaging)
    right, _ = signatures(work)
    assert right == ["double price(struct order *order, struct rate rate)", "long weigh(long grams)"]
    whole = (work.path / file).read_bytes()
    step = len(whole) // 12
    for start in range(0, len(whole), step):
        wiped = whole[:start] + bytes(step) + whole[start + step:]
        for damaged in (whole[:start], wiped):
            (work.path / file).write_bytes(damaged)
            os.utime(work.path / file, (0, 0))
            found, stderr = signatures(work)
            assert found == right or (found == [None, None] and file in stderr), (start, stderr)
