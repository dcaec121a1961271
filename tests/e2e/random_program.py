"""Writes C programs whose functions have many shapes of prologue and epilogue."""

import random

INTEGERS = ["int", "long", "unsigned", "short", "signed char", "unsigned long", "_Bool"]

PRELUDE = r"""
#include <stdio.h>
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
struct pair { long low, high; };
volatile long sink;
long cells[8] = {3, -1, 4, -1, 5, -9, 2, 6};
KEEP long touch(void *memory, long n) { sink = n; return *(char *)memory + n; }
KEEP __attribute__((cold)) long rare(long n) { return sink = n * 3; }
"""


class Function:
    """One function, which may call those made before it."""

    def __init__(self, rng: random.Random, earlier: list["Function"]) -> None:
        self.rng = rng
        self.earlier = earlier
        self.name = f"f{len(earlier)}"
        self.result = rng.choice([*INTEGERS, "int", "long", "void", "double", "struct pair"])
        count = rng.choice([0, 1, 1, 2, 2, 3, 4, 6, 8])
        self.parameters = [rng.choice([*INTEGERS, "long", "long *", "double"]) for _ in range(count)]
        self.labels = 0

    def term(self) -> str:
        if not self.parameters or self.rng.random() < 0.2:
            return self.rng.choice(["0L", "1L", "-1L", "7L", "0x123456789L", "cells[2]"])
        index = self.rng.randrange(len(self.parameters))
        return f"*p{index}" if self.parameters[index] == "long *" else f"(long)p{index}"

    def value(self) -> str:
        if self.rng.random() < 0.5:
            return self.term()
        return f"({self.term()} {self.rng.choice('+-*^&|')} {self.term()})"

    def condition(self) -> str:
        return f"{self.value()} {self.rng.choice(['<', '>', '==', '!=', '&'])} {self.term()}"

    def call(self, callee: "Function") -> str:
        passed = (f"&cells[{self.value()} & 7]" if kind == "long *" else f"{self.value()} % 1000"
                  for kind in callee.parameters)
        return f"{callee.name}({', '.join(passed)})"

    def leave(self, value: str) -> str:
        if self.result == "void":
            return f"{{ sink = {value}; return; }}" if self.rng.random() < 0.3 else "return;"
        if self.result == "struct pair":
            return f"return (struct pair){{{value}, {self.term()}}};"
        return f"return {value} % 4096;" if self.result == "double" else f"return {value};"

    def way_out(self) -> str:
        alike = [other for other in self.earlier[:40] if other.result == self.result]
        if alike and self.rng.random() < 0.25:
            callee = self.rng.choice(alike)
            call = self.call(callee)
            if self.rng.random() < 0.3:
                pointer = f"__typeof__({callee.name}) *volatile to = {callee.name};"
                return f"{{ {pointer} return {call.replace(callee.name, 'to', 1)}; }}"
            return f"return {call};"
        return self.leave(self.rng.choice([self.term(), self.value(), "kept"]))

    def switch(self) -> str:
        cases = (self.rng.choice([self.way_out(), f"kept += {self.value()};", "break;"])
                 for _ in range(7))
        return (f"switch ({self.value()} & 7) {{ "
                + " ".join(f"case {i}: {case}" for i, case in enumerate(cases)) + " }")

    def computed_goto(self) -> str:
        self.labels += 1
        a, b = f"a{self.labels}", f"b{self.labels}"
        return (f"{{ static void *const to[] = {{&&{a}, &&{b}}}; goto *to[{self.value()} & 1]; "
                f"{a}: {self.way_out()} {b}: kept++; }}")

    def statement(self) -> str:
        return self.rng.choice([
            lambda: f"if ({self.condition()}) {self.way_out()}",
            lambda: f"if ({self.condition()}) {self.way_out()}",
            lambda: f"if ({self.condition()}) {{ kept = rare(kept); {self.way_out()} }}",
            lambda: f"if ({self.condition()}) kept = touch(cells, {self.value()});",
            lambda: f"for (long i = {self.value()} & 3; i > 0; i--) kept += cells[i] + sink * 0;",
            lambda: "while (++sink & 3) continue;",
            lambda: f"{{ char text[40] = {{1}}; kept += touch(text, {self.value()}); }}",
            lambda: f"{{ _Alignas(64) char wide[64] = {{2}}; kept ^= touch(wide, {self.term()}); }}",
            lambda: f"{{ char any[1 + ({self.term()} & 31)]; *any = 3; kept -= touch(any, 1); }}"
            if not self.labels else "",
            lambda: f"{self.call(self.rng.choice(self.earlier[:20]))};" if self.earlier else "",
            self.switch,
        ])()

    def definition(self) -> str:
        first = self.computed_goto() if self.rng.random() < 0.05 else ""
        body = [self.statement() for _ in range(self.rng.choice([0, 1, 1, 2, 3]))]
        declared = ", ".join(f"{kind} p{i}" for i, kind in enumerate(self.parameters)) or "void"
        return "\n    ".join([f"KEEP {self.result} {self.name}({declared}) {{",
                              f"long kept = {self.value()};", first, *body, self.way_out()]) + "\n}"

    def driver(self) -> str:
        """A function that calls this one through a pointer, and prints the result."""
        passed = (f"&cells[{self.rng.randrange(8)}]" if kind == "long *"
                  else f"n * {self.rng.randint(-5, 5)} + {self.rng.randint(-2, 2)}"
                  for kind in self.parameters)
        call = f"to({', '.join(passed)})"
        shown = {
            "void": f'{call}; puts("null");',
            "double": f'printf("%.1f\\n", {call});',
            "_Bool": f'puts({call} ? "true" : "false");',
            "unsigned long": f'printf("%lu\\n", {call});',
            "struct pair": f"struct pair r = {call}; "
                           'printf("{\\"low\\":%ld,\\"high\\":%ld}\\n", r.low, r.high);',
        }.get(self.result, f'printf("%ld\\n", (long){call});')
        return (f"static void drive_{self.name}(long n) {{ "
                f"__typeof__({self.name}) *volatile to = {self.name}; {shown} }}")


def random_program(seed: int, count: int, rounds: int) -> str:
    """Calls f0 `rounds` times, then f1, and so on, and prints each result as a line of JSON."""
    rng = random.Random(seed)
    functions: list[Function] = []
    for _ in range(count):
        functions.append(Function(rng, functions[:]))
    calls = "".join(f"    for (long n = 0; n < {rounds}; n++) next_call(), drive_{f.name}(n);\n"
                    for f in functions)
    return "\n".join([PRELUDE, "KEEP void next_call(void) { sink = 0; }",
                      *(function.definition() for function in functions),
                      *(function.driver() for function in functions),
                      f"int main(void) {{\n{calls}}}\n"])
