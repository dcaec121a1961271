"""--where: its operands and operators, its mistakes, and what it does with the other options."""

import json
from collections.abc import Callable

import pytest
from harness import Recording, Workspace

pytestmark = pytest.mark.bpf

KEEP = "#define KEEP __attribute__((noipa))\n#define USE(x) __asm__ volatile(\"\" : : \"g\"(x) : \"memory\")\n"


def kept_by_each(work: Workspace, program: str, prefix: str, conditions: list[str],
                 *options: str) -> dict[str, list[int]]:
    """Gives the function PREFIXn the nth condition, and returns the `i` of each one's calls."""
    words = [word for n, text in enumerate(conditions) for word in ("--where", f"{prefix}{n}:{text}")]
    run = work.record("-f", f"{prefix}0", *words, *options, "--", program)
    assert run.status == 0 and not any(call["open"] for call in run.calls), run.stderr
    return {text: [call["k"]["i"] for call in run.calls_of(f"{prefix}{n}")]
            for n, text in enumerate(conditions)}


def c_program(declarations: str, parameters: str, count: int, body: str) -> str:
    """Functions f0, f1, …, and a `main` in which EACH(arguments) calls them all."""
    uses = "".join(f"USE({word.split()[-1].lstrip('*&')});" for word in parameters.split(","))
    functions = "".join(f"KEEP void f{n}({parameters}) {{ {uses} }}\n" for n in range(count))
    each = "".join(f"f{n}(__VA_ARGS__);" for n in range(count))
    return f"{KEEP}{declarations}\n{functions}#define EACH(...) {{ {each} }}\nint main(void) {{ {body} }}"


def test_numbers_compare_as_their_types_say(work: Workspace) -> None:
    cases: dict[str, Callable[[int], bool]] = {
        "i == 3": lambda i: i == 3,
        "i != 3": lambda i: i != 3,
        "i < -2": lambda i: i < -2,
        "i <= -2": lambda i: i <= -2,
        "2 < i": lambda i: i > 2,
        "i >= 2": lambda i: i >= 2,
        "i": lambda i: i != 0,
        "!i": lambda i: i == 0,
        "i > 0 && i < 3 || i == -4": lambda i: 0 < i < 3 or i == -4,
        "i > 0 && (i < 2 || i == 4)": lambda i: i in (1, 4),
        "!(i > -3 && !(i == 1))": lambda i: i <= -3 or i == 1,
        "(i + 1) * 2 == 6": lambda i: i == 2,
        "i & 1 != 0": lambda i: i % 2 == 1,
        "big > 0x8000000000000000": lambda i: i < 0,
        "big != 2": lambda i: i != 2,
        "!(i >= -2147483648)": lambda i: False,
        "i < 5000000000": lambda i: True,
        "small > 300": lambda i: False,
        "!(small <= 3)": lambda i: not 0 <= i <= 3,
        "big == -1": lambda i: i == -1,
        "small > 200": lambda i: i < 0,
        "small == -2": lambda i: i == -2,
        "(signed char)small < 0": lambda i: i < 0,
        "small + 'a' == 'c'": lambda i: i == 2,
        "colour == GREEN": lambda i: i % 3 == 1,
        "BLUE > colour": lambda i: i % 3 < 2,
        "i == LIMIT": lambda i: i == 4,
        "i > threshold": lambda i: i > 3,
        "p->half > 0.5": lambda i: i > 1,
        "p->half <= -1": lambda i: i <= -2,
        "p->tenth == 0.1": lambda i: i == 1,
        "p->nan < 1 || p->nan >= 1": lambda i: False,
        "p->bits < 0": lambda i: i < 0,
        "p->odd == true": lambda i: i % 2 == 1,
        "p->next->list[1] == i": lambda i: i == 2,
        "p != null && p->next": lambda i: True,
    }
    program = work.build(c_program(
        "enum colour { RED, GREEN, BLUE }; enum { LIMIT = 4 } limit; int threshold = 3;\n"
        "struct s { double half, nan; float tenth; int bits : 5; _Bool odd; struct s *next; short list[2]; };",
        "int i, unsigned long big, unsigned char small, enum colour colour, struct s *p", len(cases),
        "for (int i = -5; i <= 5; i++) {"
        "  struct s s = {i / 2.0, __builtin_nan(\"\"), i / 10.0f, i, i & 1, &s, {1, 2}};"
        "  EACH(i, i, i, (i + 6) % 3, &s); }"))
    assert kept_by_each(work, program, "f", list(cases)) == {
        text: [i for i in range(-5, 6) if holds(i)] for text, holds in cases.items()}


def test_a_float_in_a_register_is_an_operand(work: Workspace) -> None:
    program = work.build(KEEP + "KEEP double f0(int i, double x) { return i + x; }\n"
                         "int main(void) { for (int i = 0; i < 5; i++) f0(i, i - 1.5); }")
    assert kept_by_each(work, program, "f", ["x > -1 && x < 1.5"]) == {"x > -1 && x < 1.5": [1, 2]}


TEXTS = ["", "user", "user:1", "user:10", "a user:1", "usr:1", "uuser:uuser:1x", "x" * 5000 + "user:1",
         'q"\\\n\xe9', "0123456789abcdefXYZ", "0123456789abcdefXYz"]
TEXT_CASES: dict[str, Callable[[str], bool]] = {
    '== "user:1"': lambda s: s == "user:1",
    '!= "user"': lambda s: s != "user",
    '== ""': lambda s: not s,
    '~ "user:*"': lambda s: s.startswith("user:"),
    '~ "*user:1"': lambda s: s.endswith("user:1"),
    '~ "*user:1*"': lambda s: "user:1" in s,
    '~ "*"': lambda s: True,
    '== "q\\"\\\\\\n\\xc3\\xa9"': lambda s: s.startswith("q"),
    '== "0123456789abcdefXYZ"': lambda s: s.endswith("Z"),
}


def text_conditions(*operands: str) -> dict[str, list[int]]:
    return {f"{operand} {text}": [i for i, s in enumerate(TEXTS) if holds(s)]
            for operand in operands for text, holds in TEXT_CASES.items()}


def literals() -> str:
    return ", ".join(json.dumps(text, ensure_ascii=False) for text in TEXTS)


def test_c_strings_are_read_up_to_the_end_of_their_page(work: Workspace) -> None:
    expected = text_conditions("s", "p->raw", "p->array")
    program = work.build(c_program(
        "#include <string.h>\n#include <sys/mman.h>\nstruct s { void *raw; char array[5100]; };",
        "int i, const char *s, struct s *p", len(expected),
        f"const char *texts[] = {{{literals()}}};"
        "char *end = (char *)mmap(0, 3 << 12, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (2 << 12);"
        "munmap(end, 1 << 12);"
        f"for (int i = 0; i < {len(TEXTS)}; i++) {{"
        "  static struct s s;"
        "  s.raw = strcpy(end - strlen(texts[i]) - 1, texts[i]);"
        "  strcpy(s.array, texts[i]);"
        "  EACH(i, s.raw, &s); }"))
    assert kept_by_each(work, program, "f", list(expected)) == expected


def test_a_call_whose_operand_is_unreadable_is_kept(work: Workspace) -> None:
    expected = {"p->n == 1": [0, 1, 3], "p->n != 1": [0, 1, 2], "!(p->n == 1)": [0, 1, 2],
                'p->s == "a"': [0, 1, 2], "p && p->n == 1": [1, 3], "i == 2 && p->n == 2": [2]}
    program = work.build(c_program(
        "struct s { int n; const char *s; };", "int i, struct s *p", len(expected),
        "struct s wild = {2, (char *)0x12345678}, good = {1, \"b\"};"
        "EACH(0, 0) EACH(1, (void *)0x12345678) EACH(2, &wild) EACH(3, &good)"))
    assert kept_by_each(work, program, "f", list(expected)) == expected


SHOP = KEEP + r"""
#include <stdio.h>
#include <unistd.h>
enum state { OPEN, PAID };
struct order { long id; const char *user, *password; enum state state; };
long sold;
struct { int day; char name[8]; } today = {5, "friday"};
KEEP int charge(long cents) { return cents % 200 ? 0 : -1; }
KEEP int buy(struct order *order, unsigned count) { sold += count; return charge(order->id * 100) * 2; }
KEEP int buy_again(long id) { USE(id); return 0; }
int main(int argc, char **argv) {
    getopt(argc, argv, "v");
    for (long id = 1; id <= 6; id++) {
        buy(&(struct order){id, id < 4 ? "ada" : "bob", id == 5 ? "hunter2" : "x", id % 2}, 1);
        buy_again(id);
    }
    puts("ran");
}
"""


def ids(run: Recording) -> list[int]:
    return [call["k"]["order"]["id"] for call in run.calls_of("buy")]


def test_it_combines_with_tags_failures_and_itself(work: Workspace) -> None:
    run = work.record("--where", 'buy:order->user == "bob"', "--where", "buy:order->state == OPEN",
                      "--under", "buy", "--tag", "buy:order.id", "--fail-if", "ret<0", "--", work.build(SHOP))
    assert [(call["fn"], call["tag"], call["r"], "fail" in call) for call in run.calls] == [
        ("buy", 4, -2, True), ("charge", 4, -1, True), ("buy", 6, -2, True), ("charge", 6, -1, True)]
    assert run.lines("meta")[0]["filter"] == [
        "--where 'buy:order->user == \"bob\"'", "--where 'buy:order->state == OPEN'", "--under buy"]
    assert "--under buy" in work.tracer("report").stdout


def test_the_callees_of_a_rejected_call_stay_without_under(work: Workspace) -> None:
    run = work.record("--where", "buy:order->id == 2", "--", work.build(SHOP))
    assert [call["parent"] for call in run.calls_of("charge")] == ["main", "buy"] + ["main"] * 4


def test_a_glob_applies_where_it_fits(work: Workspace) -> None:
    run = work.record("-f", "buy*", "--where", "buy*:id > 4", "--", work.build(SHOP))
    assert len(ids(run)) == 6 and [call["k"]["id"] for call in run.calls_of("buy_again")] == [5, 6]


def test_a_redacted_operand_decides_and_reaches_no_file(work: Workspace) -> None:
    run = work.record("-f", "buy", "--where", 'buy:order->password == "hunter2"', "--redact", "pass*",
                      "--", work.build(SHOP))
    assert ids(run) == [5]
    assert run.lines("meta")[0]["filter"] == ["--where 'buy:<a redacted test of password>'"]
    assert not [file for file in (work.path / ".tracer").rglob("*")
                if file.is_file() and b"hunter2" in file.read_bytes()]


def test_globals_need_no_debug_information(work: Workspace) -> None:
    program = work.build(SHOP, "gcc -O2 -rdynamic -s")
    run = work.record("-f", "buy_again", "--where", "buy_again:sold > 4 && *(int *)today == 5",
                      "--read", "buy_again:day=(char *)today + 4",
                      "--where", 'puts:optind == 2 && arg0 == "ran"', "--read", "puts:n=optind",
                      "--", program, "-v")
    assert [(call["a"][0], call["k"]) for call in run.calls_of("buy_again")] == [
        (5, {"day": "friday"}), (6, {"day": "friday"})]
    # The program has a copy of libc's variable, and that is the one in use.
    assert [call["k"]["n"] for call in run.calls_of("puts")] == [2]


@pytest.mark.parametrize("condition, place, words", [
    ("buy:cont > 1", "cont", ["no parameter 'cont'", "order: struct order *, count: unsigned int"]),
    ("buy:order->usr == 1", "usr", ["no member 'usr'", "id: long int, user: const char *"]),
    ("buy:order->state == SENT", "SENT", ["no value of enum state", "OPEN, PAID"]),
    ('buy:count == "x"', "==", ["can't compare unsigned int with a string"]),
    ("buy:*order == 1", "==", ["can't compare struct order with a number", "id: long int"]),
    ("buy:order->user == ada", "ada", ["double quotes"]),
    ('buy:order->user < "b"', "<", ["a string has no order"]),
    ('buy:order->user ~ "a*a"', '"a*', ["only at its start and its end"]),
    ("buy:count > -1", "count", ["never negative"]),
    ("buy:count = 1", "=", ["expected '=='"]),
    ("buy:!count == 1", "!", ["in brackets"]),
    ('buy:order->user == "ada', '"ada', ["never closed"]),
    ("buy*:nothing > 1", "nothing", ["fits none of the functions"]),
    ("buy:*(long *)(arg0 + 16) == 1", "==", ["redacted value away"]),
    ("buy:" + " || ".join(["count"] * 64) + " || order", "order", ["the limit is 64"]),
    ("buy:" + "!" * 33 + "count", "!count", ["the limit is 32"]),
    (f'buy:order->user == "{"x" * 1025}"', '"x', ["the limit is 1024 bytes"]),
    ("buy:" + " || ".join([f'order->user == "{"x" * 1024}"'] * 9), None, ["too large", "is 4096"]),
], ids=lambda value: value[:24] if isinstance(value, str) else "")
def test_a_mistake_is_refused_before_the_program_runs(work: Workspace, condition: str,
                                                      place: str | None, words: list[str]) -> None:
    done = work.tracer("run", "-f", "buy*", "--redact", "password", "--where", condition, "--",
                       work.build(SHOP, "gcc -g"))
    assert done.returncode != 0 and done.stdout == "" and not work.runs()
    assert all(word in done.stderr for word in words), done.stderr
    lines = done.stderr.splitlines()
    caret = next(n for n, line in enumerate(lines) if line.strip() == "^")
    assert not place or lines[caret - 1][lines[caret].index("^"):].startswith(place), done.stderr
