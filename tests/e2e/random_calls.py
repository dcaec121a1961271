"""Generates programs that call functions of random signatures, and says what they pass."""

import random
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Value:
    literal: str
    shown: Any  # as the record should have it; an object may have further keys
    # Given an expression that has this value, yields expressions for its scalars.
    leaves: Callable[[str], list[str]] = lambda name: [name]


@dataclass
class Type:
    name: str
    value: Callable[[], Value]


@dataclass
class Function:
    name: str
    source: str
    arguments: dict[str, Any]
    result: Any
    # Optimisers may drop what the program does not use, so only these must be readable.
    needed: set[str] = field(default_factory=set)


@dataclass
class Single:
    """A float, which the record gives with fewer digits than a double needs."""

    number: float


def single(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def differences(expected: Any, actual: Any, path: str) -> Iterator[tuple[str, str]]:
    """Yields ("unread", why) for each marker and ("false", what) for each wrong value."""
    if isinstance(actual, dict) and "?" in actual:
        yield "unread", f"{path}: {actual['?']}"
    elif isinstance(expected, dict) and isinstance(actual, dict) and set(expected) <= set(actual):
        for key, item in expected.items():
            yield from differences(item, actual[key], f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, item in enumerate(expected):
            yield from differences(item, actual[index], f"{path}[{index}]")
    elif isinstance(expected, Single) and isinstance(actual, float):
        yield from differences(expected.number, single(actual), path)
    elif type(expected) is not type(actual) or expected != actual:
        yield "false", f"{path}: {actual!r} instead of {expected!r}"


class Program(ABC):
    def __init__(self, seed: int, count: int) -> None:
        self.random = random.Random(seed)
        self.declarations: list[str] = []
        self.calls: list[str] = []
        self.functions = [self.function(f"probed{index}") for index in range(count)]

    @abstractmethod
    def function(self, name: str) -> Function: ...

    @abstractmethod
    def source(self) -> str: ...

    def body(self) -> str:
        return "\n".join(self.declarations + [function.source for function in self.functions])

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def integer(self, bits: int, signed: bool) -> int:
        low = -(1 << bits - 1) if signed else 0
        high = low + (1 << bits) - 1
        return self.random.choice([low, high, *(self.random.randint(low, high) for _ in range(6))])

    def real(self, bits: int) -> tuple[float, Any]:
        number = self.random.uniform(-1, 1) * 10.0 ** self.random.randint(-9, 9)
        return (single(number), Single(single(number))) if bits == 32 else (number, number)

    def word(self) -> str:
        return "".join(self.random.choices("abcdefgh xyz", k=self.random.randint(0, 20)))

    def new_name(self) -> str:
        self.declarations.append("")
        return f"T{len(self.declarations)}"

    def parameter_count(self) -> int:
        return self.random.choice([0, 1, 2, 2, 3, 3, 4, 5, 6, 8, 11, 14])


class CProgram(Program):
    INTEGERS = [("signed char", 8, True), ("unsigned char", 8, False), ("short", 16, True),
                ("unsigned short", 16, False), ("int", 32, True), ("unsigned", 32, False),
                ("long", 64, True), ("unsigned long", 64, False)]

    def whole(self, name: str, bits: int, signed: bool) -> Type:
        def value() -> Value:
            number = self.integer(bits, signed)
            high, low = divmod(number % (1 << 128), 1 << 64)
            wide = f"((unsigned __int128){high}ul << 64 | {low}ul)"
            return Value(f"({name}){wide if bits > 64 else f'{low}ul'}", number)
        return Type(name, value)

    def floating(self, name: str) -> Type:
        def value() -> Value:
            number, shown = self.real(32 if name == "float" else 64)
            if name == "long double":
                number = shown = self.random.randint(-99999, 99999) / 64
            return Value(f"({name}){number.hex()}", shown)
        return Type(name, value)

    def complex(self, name: str) -> Type:
        def value() -> Value:
            real, imaginary = self.floating(name).value(), self.floating(name).value()
            return Value(f"__builtin_complex({real.literal}, {imaginary.literal})",
                         [real.shown, imaginary.shown],
                         lambda z: [f"__real__ {z}", f"__imag__ {z}"])
        return Type(f"_Complex {name}", value)

    def text(self) -> Value:
        word = self.word()
        return Value("0", None) if self.chance(0.1) else Value(f'"{word}"', word)

    def colour(self) -> Value:
        name = self.random.choice(["RED", "GREEN", "BLUE"])
        return Value(name, name)

    def scalar(self) -> Type:
        pick = self.random.random()
        if pick < 0.5:
            return self.whole(*self.random.choice(self.INTEGERS))
        if pick < 0.75:
            return self.floating(self.random.choice(["float", "double"]))
        if pick < 0.83:
            return Type("text", self.text)
        return self.random.choice([
            Type("_Bool", lambda: Value("1", True) if self.chance(0.5) else Value("0", False)),
            Type("enum colour", self.colour),
            self.whole("__int128", 128, True),
            self.floating("long double"),
            self.complex(self.random.choice(["float", "double", "long double"])),
        ])

    def array(self, element: Type, count: int, declarator: str) -> Type:
        name = self.new_name()
        self.declarations.append(f"typedef {element.name} {name}{declarator};")

        def value() -> Value:
            items = [element.value() for _ in range(count)]
            return Value("{" + ", ".join(item.literal for item in items) + "}",
                         [item.shown for item in items],
                         lambda a: [leaf for index, item in enumerate(items)
                                    for leaf in item.leaves(f"{a}[{index}]")])
        return Type(name, value)

    def member(self, depth: int) -> tuple[Type, str]:
        pick = self.random.random()
        if pick < 0.1:
            name, bits, signed = self.random.choice(self.INTEGERS)
            width = self.random.randint(2, bits)
            return self.whole(name, width, signed), f" : {width}"
        if pick < 0.2:
            count = self.random.randint(1, 4)
            return self.array(self.scalar(), count, f"[{count}]"), ""
        return self.aggregate(depth + 1) if pick < 0.3 and depth < 2 else self.scalar(), ""

    def aggregate(self, depth: int) -> Type:
        members = [self.member(depth) for _ in range(self.random.choice([1, 2, 2, 2, 3, 3, 5]))]
        keyword = "union" if self.chance(0.15) else "struct"
        attribute = self.random.choice(
            ["packed", "packed", "aligned(16)", "aligned(32)"] + ["unused"] * 20)
        name = self.new_name()
        lines = " ".join(f"{kind.name} m{index}{width};"
                         for index, (kind, width) in enumerate(members))
        self.declarations.append(
            f"typedef {keyword} __attribute__(({attribute})) {{ {lines} }} {name};")

        def value() -> Value:
            values = {f"m{index}": kind.value() for index, (kind, _) in enumerate(members)}
            if keyword == "union":
                values = dict([self.random.choice(list(values.items()))])
            return Value("{" + ", ".join(f".{m} = {v.literal}" for m, v in values.items()) + "}",
                         {m: v.shown for m, v in values.items()},
                         lambda s: [leaf for m, v in values.items()
                                    for leaf in v.leaves(f"{s}.{m}")])
        return Type(name, value)

    def pointer(self) -> Type:
        target = self.aggregate(0)

        def value() -> Value:
            pointee, name = target.value(), self.new_name()
            self.declarations.append(f"{target.name} {name} = {pointee.literal};")
            return Value(f"&{name}", pointee.shown, lambda p: pointee.leaves(f"(*{p})"))
        return Type(f"{target.name} *", value)

    def any_type(self) -> Type:
        pick = self.random.random()
        if pick < 0.03:
            element = self.random.choice([self.floating("float"), self.whole("int", 32, True)])
            count = self.random.choice([2, 4])
            return self.array(element, count, f" __attribute__((vector_size({4 * count})))")
        return self.scalar() if pick < 0.6 else self.aggregate(0) if pick < 0.92 else self.pointer()

    def stored(self, kind: Type, value: Value) -> str:
        """A variable, whose value the compiler can't assume."""
        name = self.new_name()
        self.declarations.append(f"{kind.name} {name} = {value.literal};")
        return name

    def use(self, name: str, kind: Type, value: Value) -> tuple[str, bool]:
        """Statements on a parameter, and whether they need all of it."""
        leaves = value.leaves(name)
        pick = self.random.random()
        if pick < 0.1:
            return "", False
        if pick < 0.2:
            return f"USE({self.random.choice(leaves)});", False
        if pick < 0.25:
            return f"{name} = {self.stored(kind, kind.value())}; USE({leaves[0]});", False
        if pick < 0.35:
            return f"escape(&{name});", True
        return " ".join(f"USE({leaf});" for leaf in leaves), True

    def function(self, name: str) -> Function:
        kinds = {f"p{index}": self.any_type() for index in range(self.parameter_count())}
        values = {parameter: kind.value() for parameter, kind in kinds.items()}
        uses = {p: self.use(p, kinds[p], values[p]) for p in kinds}
        needed = {parameter for parameter, (_, whole) in uses.items() if whole}
        statements = [text for text, _ in uses.values()] + [f'escape("{name}");']
        self.random.shuffle(statements)
        arguments = [value.literal if self.chance(0.15) and value.literal[0] != "{"
                     else self.stored(kinds[p], value) for p, value in values.items()]
        call = f"{name}({', '.join(arguments)});"

        kind, shown = Type("void", self.text), None
        if self.chance(0.85):
            kind = self.any_type()
            result = kind.value()
            shown = result.shown
            statements.append(f"return {self.stored(kind, result)};")
            if self.chance(0.8):
                call = f"{{ {kind.name} r = {call} escape(&r); }}"
                needed.add("r")
        self.calls.append(call)
        parameters = ", ".join(f"{kinds[p].name} {p}" for p in kinds) or "void"
        variadic = ", ..." if kinds and self.chance(0.05) else ""
        local = self.chance(0.4)
        source = (f"{'static ' * local}__attribute__((noinline)) {kind.name} "
                  f"{name}({parameters}{variadic}) {{ {' '.join(statements)} BARRIER; }}")
        return Function(name, source, {p: value.shown for p, value in values.items()}, shown,
                        set() if local else needed)

    def source(self) -> str:
        return f"""
#define USE(x) do {{ volatile __typeof__((x) + 0) sink = (x); }} while (0)
#define BARRIER __asm__ volatile("")
typedef const char *text;
enum colour {{ RED = -1, GREEN, BLUE = 70000 }};
static void ignore(void *p) {{}}
void (*volatile escape)(void *) = ignore;
{self.body()}
int main(void) {{
{" ".join(self.calls)}
}}
"""


class RustProgram(Program):
    def scalar(self) -> Type:
        name = self.random.choice(["u8", "i8", "u16", "i32", "u32", "i64", "usize", "i128", "f32",
                                   "f64", "bool", "char", "&'static str", "String"])

        def value() -> Value:
            if name in ("f32", "f64"):
                number, shown = self.real(int(name[1:]))
                return Value(f"{number!r}{name}", shown)
            if name == "bool":
                return Value("true", True) if self.chance(0.5) else Value("false", False)
            if name == "char":
                letter = self.random.choice("aé日😀")
                return Value(f"'{letter}'", letter)
            if name[0] in "iu":
                whole = self.integer(int(name[1:].replace("size", "64")), name[0] == "i")
                return Value(f"{whole}{name}", whole)
            word = self.word()
            return Value(f'"{word}"' + (".to_string()" if name == "String" else ""), word)
        return Type(name, value)

    def sequence(self, depth: int) -> Type:
        element, count = self.any_type(depth + 1), self.random.randint(0, 3)
        if element.name == "u8":  # it would be shown as text
            return element
        name, form = self.random.choice([
            (f"Vec<{element.name}>", "vec![{}]"), (f"[{element.name}; {count + 1}]", "[{}]"),
            (f"&'static [{element.name}]", "&*vec![{}].leak()")])
        count += name[0] == "["  # DWARF does not tell a result of no size from `()`

        def value() -> Value:
            items = [element.value() for _ in range(count)]
            return Value(form.format(", ".join(item.literal for item in items)),
                         [item.shown for item in items])
        return Type(name, value)

    def record(self, depth: int) -> Type:
        members = [self.any_type(depth + 1) for _ in range(self.random.choice([1, 2, 2, 3]))]
        is_tuple, name = self.chance(0.4), self.new_name()
        lines = ", ".join(f"m{index}: {kind.name}" for index, kind in enumerate(members))
        self.declarations.append(f"{'#[repr(C)] ' * self.chance(0.2)}struct {name} {{ {lines} }}")

        def value() -> Value:
            items = {f"m{index}": kind.value() for index, kind in enumerate(members)}
            if is_tuple:
                return Value(f"({''.join(v.literal + ',' for v in items.values())})",
                             [v.shown for v in items.values()])
            return Value(f"{name} {{ {', '.join(f'{m}: {v.literal}' for m, v in items.items())} }}",
                         {m: v.shown for m, v in items.items()})
        as_tuple = f"({''.join(kind.name + ',' for kind in members)})"
        return Type(as_tuple if is_tuple else name, value)

    def choice(self, depth: int) -> Type:
        first, second = self.any_type(depth + 1), self.any_type(depth + 1)
        pick, prefix = self.random.random(), ""
        cases: dict[str, Type | None]
        if pick < 0.4:
            name, cases = f"Option<{first.name}>", {"Some": first, "None": None}
        elif pick < 0.7:
            name, cases = f"Result<{first.name}, {second.name}>", {"Ok": first, "Err": second}
        else:
            name = self.new_name()
            prefix = f"{name}::"
            cases = {case: self.random.choice([None, None, first, second])
                     for case in "ABC"[:self.random.randint(2, 3)]}
            lines = ", ".join(case + (f"({kind.name})" if kind else "")
                              for case, kind in cases.items())
            self.declarations.append(f"enum {name} {{ {lines} }}")

        def value() -> Value:
            case, kind = self.random.choice(list(cases.items()))
            if not kind:
                return Value(prefix + case, case)
            held = kind.value()
            return Value(f"{prefix}{case}({held.literal})", {case: held.shown})
        return Type(name, value)

    def any_type(self, depth: int = 0) -> Type:
        if depth > 1 or self.chance(0.4 + 0.35 * depth):
            return self.scalar()
        return self.random.choice([self.sequence, self.record, self.choice, self.choice])(depth)

    def function(self, name: str) -> Function:
        kinds = {f"p{index}": self.any_type() for index in range(self.parameter_count())}
        values = {parameter: kind.value() for parameter, kind in kinds.items()}
        kind = self.any_type()
        result = kind.value()
        forms = ["black_box({});"] * 6 + ["black_box(&{});"] * 2 + [""]
        uses = [self.random.choice(forms).format(p) for p in kinds]
        arguments = ", ".join(f"black_box({value.literal})" for value in values.values())
        self.calls.append(f"{'black_box' * self.chance(0.8)}({name}({arguments}));")
        parameters = ", ".join(f"{p}: {kinds[p].name}" for p in kinds)
        source = (f"#[inline(never)] fn {name}({parameters}) -> {kind.name} {{ "
                  f'black_box("{name}"); {" ".join(uses)} black_box({result.literal}) }}')
        return Function(f"main::{name}", source, {p: v.shown for p, v in values.items()},
                        result.shown)

    def source(self) -> str:
        calls = "\n".join(self.calls)
        return ("#![allow(warnings)]\nuse std::hint::black_box;\n"
                f"{self.body()}\nfn main() {{\n{calls}\n}}\n")


class GoProgram(Program):
    def scalar(self) -> Type:
        name = self.random.choice(["int8", "uint16", "int32", "uint32", "int64", "uint64",
                                   "float32", "float64", "complex128", "bool", "string", "error",
                                   "struct{}"])

        def value() -> Value:
            word = self.word()
            if "int" in name:
                whole = self.integer(int(name.split("int")[1]), name[0] == "i")
                return Value(str(whole), whole)
            if name.startswith("float"):
                number, shown = self.real(int(name[5:]))
                return Value(repr(number), shown)
            if name == "complex128":
                real, imaginary = self.real(64)[0], self.real(64)[0]
                return Value(f"complex({real!r}, {imaginary!r})", [real, imaginary])
            return self.random.choice({
                "bool": [Value("true", True), Value("false", False)],
                "string": [Value(f'"{word}"', word)],
                "error": [Value("nil", None), Value(f'errors.New("{word}")', word)],
                "struct{}": [Value("struct{}{}", {})],
            }[name])
        return Type(name, value)

    def any_type(self, depth: int = 0) -> Type:
        if depth > 1 or self.chance(0.6):
            return self.scalar()
        count, is_struct = self.random.randint(0, 3), self.chance(0.6)
        if is_struct:
            members = [self.any_type(depth + 1) for _ in range(count + 1)]
            name = self.new_name()
            lines = "; ".join(f"m{index} {kind.name}" for index, kind in enumerate(members))
            self.declarations.append(f"type {name} struct {{ {lines} }}")
        else:
            element = self.any_type(depth + 1)
            members, name = [element] * count, f"[{self.random.choice([count, ''])}]{element.name}"

        def value() -> Value:
            items = [kind.value() for kind in members]
            shown = [item.shown for item in items]
            return Value(f"{name}{{{', '.join(item.literal for item in items)}}}",
                         {f"m{i}": item for i, item in enumerate(shown)} if is_struct else shown)
        return Type(name, value)

    def function(self, name: str) -> Function:
        kinds = [self.any_type() for _ in range(self.parameter_count())]
        names = ["_" if self.chance(0.05) else f"p{index}" for index in range(len(kinds))]
        values = [kind.value() for kind in kinds]
        result_kinds = [self.any_type() for _ in range(self.random.choice([0, 1, 1, 2, 3, 6]))]
        results = [kind.value() for kind in result_kinds]
        uses = "".join(f"sink = {p}; " for p in names if p != "_" and self.chance(0.8))
        self.calls.append(f"{name}({', '.join(value.literal for value in values)})")
        parameters = ", ".join(f"{p} {kind.name}" for p, kind in zip(names, kinds))
        source = (f"//go:noinline\nfunc {name}({parameters}) "
                  f"({', '.join(kind.name for kind in result_kinds)}) {{ "
                  f"{'defer func() {}(); ' * self.chance(0.15)}{uses}"
                  f"return {', '.join(result.literal for result in results)} }}")
        shown = [result.shown for result in results]
        arguments = {p: value.shown for p, value in zip(names, values) if p != "_"}
        return Function(f"main.{name}", source, arguments,
                        shown if len(shown) > 1 else shown[0] if shown else None,
                        {"r", *arguments})

    def source(self) -> str:
        calls = "\n".join(self.calls)
        return (f'package main\nimport "errors"\nvar sink interface{{}} = errors.New("")\n'
                f"{self.body()}\nfunc main() {{\n{calls}\n}}\n")
