"""Functions whose code was folded into one: it is said, and no call shows another's types."""

import json
import subprocess

import pytest
from harness import Recording, Workspace

FOLDED = {"?": "folded"}
LINKERS = ["gcc -fuse-ld=gold", "clang -fuse-ld=lld", "gcc -fuse-ld=mold", "gcc -fuse-ld=lld -gsplit-dwarf"]

BANK = """
struct account { int id; int cents; };
int balance(const struct account *account, int fee) { return account->cents - fee; }
long doubled(long amount) { return amount * 2; }
int first_letter(const char *password) { return *password; }
int tax(int amount) { return amount / 5; }
int levy(int) __attribute__((alias("tax")));
"""
PLANT = """
struct sensor { unsigned port; unsigned reading; };
unsigned sample(const struct sensor *sensor, int drift) { return sensor->reading - drift; }
long twice(long count) { return count * 2; }
int initial(const char *name) { return *name; }
"""
MAIN = """
int balance(const void *, int), first_letter(const char *), initial(const char *), levy(int);
unsigned sample(const void *, int);
long doubled(long), twice(long);
int main(void) {
    balance((int[]){1, -250}, 5), sample((unsigned[]){2, 4000000000u}, 6);
    doubled(21), twice(-4), first_letter("secret"), initial("Ada"), levy(50);
}
"""


def build(work: Workspace, compiler: str) -> None:
    work.write("bank.c", BANK)
    work.write("plant.c", PLANT)
    work.build(MAIN, f"{compiler} -O2 -g -ffunction-sections -Wl,--icf=all bank.c plant.c")
    symbols = subprocess.check_output(["nm", work.path / "prog"], text=True).split()
    if "mold" in compiler and "sample" not in symbols:
        pytest.skip("this mold drops the symbols of folded functions, so folding can't be seen")


def listed_also(work: Workspace, *words: str) -> dict[str, list[str]]:
    done = work.tracer("list", "--json", "./prog", *words)
    assert done.returncode == 0, done.stderr
    return {each["name"]: each["also"] for each in json.loads(done.stdout)["functions"]}


def values(recording: Recording, name: str) -> list[tuple[object, object]]:
    assert recording.status == 0, recording.stderr
    return [(call["k"], call["r"]) for call in recording.calls_of(name)]


@pytest.mark.bpf
@pytest.mark.parametrize("compiler", LINKERS)
@pytest.mark.parametrize("names, others, parameters", [
    (["balance", "doubled"], ["sample", "twice"], ["account", "fee", "amount"]),
    (["sample", "twice"], ["balance", "doubled"], ["sensor", "drift", "count"]),
])
def test_folded_by_the_linker(work: Workspace, compiler: str, names: list[str], others: list[str],
                              parameters: list[str]) -> None:
    build(work, compiler)
    recording = work.record("-f", names[0], "-f", names[1], "-f", "levy", "--", "./prog")
    pointer, number, amount = parameters
    differing = values(recording, names[0])
    assert [(given[number], result) for given, result in differing] == [(5, FOLDED), (6, FOLDED)]
    assert all(given[pointer].startswith("0x") for given, _ in differing)
    assert values(recording, names[1]) == [({amount: 21}, 42), ({amount: -4}, -8)]
    assert values(recording, "levy") == [({"amount": 50}, 10)]

    for name, other in zip(names, others):
        assert f"{name} is also {other}\n" in recording.stderr
    assert "levy" not in recording.stderr
    assert [line.get("also") for line in recording.lines("fn")] == [others[:1], others[1:], None]
    assert f"{names[0]} shares its code with {others[0]}" in work.tracer("report").stdout


@pytest.mark.bpf
def test_options_on_folded_code(work: Workspace) -> None:
    build(work, "clang -fuse-ld=lld")
    recording = work.record("-f", "initial", "--redact", "password", "--", "./prog")
    assert values(recording, "initial") == [({"name": {"?": "redacted"}}, ord(letter)) for letter in "sA"]

    done = work.tracer("run", "--fail-if", "balance:ret<0", "--", "./prog")
    assert done.returncode == 125 and "balance shares its code with a function whose" in done.stderr

    recording = work.record("--signature", "int balance(void *account, int fee)", "--", "./prog")
    assert values(recording, "balance")[0][1] == -255


@pytest.mark.bpf
@pytest.mark.parametrize("flags", ["", "-flto"])
def test_folded_by_gcc(work: Workspace, flags: str) -> None:
    work.build("""
        #define KEEP __attribute__((noinline, noclone)) static
        volatile long sink;
        struct cart { long items; };
        struct tank { long litres; };
        KEEP void weigh(struct cart *cart, int n) { while (n--) sink = cart->items * 3 + sink; }
        KEEP void gauge(struct cart *truck, int n) { while (n--) sink = truck->items * 3 + sink; }
        int main(int argc, char **argv) {
            weigh(&(struct cart){7}, argc), gauge(&(struct cart){8}, argc + 1);
        }
    """, f"gcc -O2 -g {flags}")
    recording = work.record("-f", "weigh", "--", "./prog")
    assert [(call["k"]["cart"]["items"], call["k"]["n"]) for call in recording.calls] == [(7, 1), (8, 2)]
    assert "weigh is also gauge" in recording.stderr


@pytest.mark.bpf
def test_folded_by_rustc(work: Workspace) -> None:
    work.build("""
        #[no_mangle] #[inline(never)] pub fn debit(cents: i32) -> i32 { cents.wrapping_mul(3) }
        #[no_mangle] #[inline(never)] pub fn scale(reading: u32) -> u32 { reading.wrapping_mul(3) }
        fn main() {
            let one = std::env::args().count();
            println!("{} {}", debit(-(one as i32)), scale(one as u32 * 1_000_000_000));
        }
    """, "rustc -O -g -C link-dead-code", "shop.rs")
    recording = work.record("-f", "scale", "--", "./prog")
    assert recording.stdout == "-3 3000000000\n"
    assert [([*call["k"].values()], call["r"]) for call in recording.calls] == [([FOLDED], FOLDED)] * 2
    assert "scale is also debit" in recording.stderr


def test_overloads_are_folded_but_constructor_variants_are_not(work: Workspace) -> None:
    work.build("""
        struct Cart { int items; Cart(int count); };
        Cart::Cart(int count) : items(count) {}
        int next(int n) { return n + 1; }
        unsigned next(unsigned n) { return n + 1; }
        int main() { return Cart(next(1)).items - next(1u); }
    """, "g++ -O1 -fno-inline -g -ffunction-sections -fuse-ld=gold -Wl,--icf=all", "main.cpp")
    assert listed_also(work, "-f", "next", "-f", "Cart::Cart") == {
        "Cart::Cart": [], "next": ["next(unsigned int)"]}


def test_without_debug_information_every_other_name_is_given(work: Workspace) -> None:
    build(work, "gcc -fuse-ld=gold")
    work.shell("strip --strip-debug prog")
    assert listed_also(work, "-f", "balance") == {"balance": ["sample"]}
