"""--mark: expressions, addresses and offsets, and USDT probes by glob and with strings."""

import json
import re

import pytest
from harness import Workspace
from test_marks import line_of

SHOP = r"""
#include <stdio.h>
#include <sys/sdt.h>
struct order { const char *item; int counts[2]; const char *card; };
int sold;
__attribute__((noipa)) void sell(struct order *order, int which) {
    STAP_PROBE2(shop, sale__start, order->item, which);
    sold += order->counts[which];
    puts(order->item); // sold
    STAP_PROBE(shop, sale__done);
}
int main(void) { sell(&(struct order){"tea", {3, 4}, "4111"}, 1); }
"""
LINE = f"main.c:{line_of(SHOP, '// sold')}"


def instructions(work: Workspace) -> list[tuple[int, str]]:
    text = work.shell("objdump -d --no-show-raw-insn --disassemble=sell prog")
    return [(int(address, 16), rest) for address, rest in re.findall(r"^ +(\w+):\t(.*)", text, re.M)]


@pytest.mark.bpf
def test_expressions_at_a_line(work: Workspace) -> None:
    run = work.record("--redact", "card", "--mark",
                      f"{LINE}=sold,order->item, n=order->counts[1] * 2,sold,pay=order->card",
                      "--", work.build(SHOP, "gcc -O0 -g"))
    assert [mark["k"] for mark in run.lines("mark")] == [
        {"order->item": "tea", "n": 8, "sold": 4, "pay": {"?": "redacted"}}]


@pytest.mark.bpf
@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g -no-pie"])
def test_address_and_offset(work: Workspace, flags: str) -> None:
    program = work.build(SHOP, f"gcc {flags}")
    code = instructions(work)
    call = next(address for address, text in code if "call" in text)
    offset = f"sell+{call - code[0][0]}"
    run = work.record("-f", "sell", "--mark", f"{offset},text=(char *)$rdi", "--mark",
                      f"{call:#x}=here,sold", "--mark", f"prog:{code[0][0]:#x},$rsi", "--", program)
    assert (run.status, run.stdout) == (0, "tea\n")
    assert [(mark["name"], mark["par"], mark["k"]) for mark in run.lines("mark")] == [
        (f"prog:{code[0][0]:#x}", 1, {"$rsi": 1}), (offset, 1, {"text": "tea"}), ("here", 1, {"sold": 4})]


@pytest.mark.bpf
def test_only_the_start_of_an_instruction_takes_a_mark(work: Workspace) -> None:
    program = work.build(SHOP, "gcc -O0 -g")
    code = instructions(work)
    call = next(address for address, text in code if "call" in text)
    for mark, said in [(f"{call + 1:#x}", f"instructions start at {call:#x} and {call + 5:#x}"),
                       (f"sell+{call + 2 - code[0][0]:#x}", "not the start of an instruction"),
                       ("sell+4096", "bytes long"), ("0x10", "holds the address 0x10")]:
        done = work.tracer("run", "--mark", mark, "--", program)
        assert done.returncode != 0 and done.stdout == "" and said in done.stderr


@pytest.mark.bpf
def test_usdt_globs_and_strings(work: Workspace) -> None:
    run = work.record("--mark", "usdt:*:sale*,item=(char *)arg0", "--", work.build(SHOP, "gcc -O2 -s"))
    assert [(mark["name"], mark["a"][1:], mark["k"]) for mark in run.lines("mark")] == [
        ("shop:sale__start", [1], {"item": "tea"}), ("shop:sale__done", [], {})]


@pytest.mark.parametrize(("mark", "said"), [
    (f"{LINE},order->cost", "has no member 'cost'"),
    (f"{LINE},whch + 1", "order (struct order *), which (int)"),
    (f"{LINE},which +", "expected a name or a number"),
    (f"{LINE},a=which,a=sold", "already has a value called 'a'"),
    ("usdt:shop:sale__start,arg2", "arg1 (int"),
])
def test_wrong_expression_is_shown_in_place(work: Workspace, mark: str, said: str) -> None:
    done = work.tracer("list", "--mark", mark, work.build(SHOP, "gcc -O0 -g"))
    assert done.returncode != 0 and said in done.stderr and "^" in done.stderr


def test_list_shows_usdt_probes(work: Workspace) -> None:
    program = work.build(SHOP, "gcc -O2 -s")
    assert re.search(r"usdt:shop:sale__start  \w+ arg0, \w+ arg1\n  usdt:shop:sale__done\n",
                     work.tracer("list", program).stdout)
    probes = json.loads(work.tracer("list", "--json", program).stdout)["usdt"]
    assert [(probe["name"], len(probe["arguments"])) for probe in probes
            if probe["provider"] == "shop"] == [("sale__start", 2), ("sale__done", 0)]
