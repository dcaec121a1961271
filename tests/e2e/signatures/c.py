"""C: scalars, structs, unions, bit fields and vectors, used in the ways that optimisers notice."""

from dataclasses import dataclass

from signatures.program import Function, Program, Type, Value


@dataclass
class Form:
    """A function's definition, and the expression by which it is called."""

    source: str
    callee: str
    local: bool  # or inline, so that the compiler may clone it for its callers


class CProgram(Program):
    FILE = "main.c"
    PRELUDE = """#include <stdbool.h>
#define USE(x) do { volatile __typeof__((x) + 0) sink = (x); } while (0)"""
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
        if pick < 0.86 and "bitint" in self.features:
            bits, signed = self.random.randint(2, 128), self.chance(0.6)
            return self.whole(f"{'unsigned ' * (not signed)}_BitInt({bits})", bits, signed)
        return self.rare_scalar()

    def rare_scalar(self) -> Type:
        return self.random.choice([
            Type("bool", lambda: Value("1", True) if self.chance(0.5) else Value("0", False)),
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
            pointee = target.value()
            return Value(f"&{self.stored(target, pointee)}", pointee.shown,
                         lambda p: pointee.leaves(f"(*{p})"))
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
        self.declarations.append(f"__attribute__((used)) {kind.name} {name} = {value.literal};")
        return name

    def argument(self, kind: Type, value: Value) -> str:
        constant = self.chance(0.15) and value.literal[0] != "{"
        return value.literal if constant or not kind.copyable else self.stored(kind, value)

    def assignment(self, name: str, kinds: dict[str, Type]) -> str:
        """A statement after which DWARF's place for the parameter no longer holds the argument."""
        kind, twin = kinds[name], self.twin(name, kinds)
        if twin and self.chance(0.4):
            return f"{{ {kind.name} t = {name}; {name} = {twin}; {twin} = t; }}"
        value = kind.value()
        constant = self.chance(0.5) and value.literal[0] != "{"
        return f"{name} = {twin or (value.literal if constant else self.stored(kind, value))};"

    def use(self, name: str, kinds: dict[str, Type], value: Value, leaf: bool) -> tuple[str, bool]:
        """Statements on a parameter, and whether they need all of it."""
        leaves = value.leaves(name)
        whole = " ".join(f"USE({scalar});" for scalar in leaves)
        escapes = whole if leaf else f"escape(&{name});"
        pick = self.random.random()
        if pick < 0.1 or not leaves:
            return "", False
        # gcc's callers leave out the stores to those members of a temporary that nothing reads. The
        # record then shows what is in memory, which is not what the source says.
        if pick < 0.2 and kinds[name].copyable:
            return f"USE({self.random.choice(leaves)});", False
        if pick < 0.27 and kinds[name].copyable:
            return self.assignment(name, kinds) + self.random.choice([whole, escapes]), False
        needed = not self.twin(name, kinds)
        if pick < 0.32:
            return f"if (never) {{ {escapes} }}", needed
        return escapes if pick < 0.42 else whole, needed

    def call(self, expression: str, kind: Type | None, result: Value | None) -> bool:
        """Adds a call, and says whether its caller needs all of the result."""
        pick = self.random.random()
        statement = f"{expression};"
        if kind and result and pick < 0.8:
            leaves = result.leaves("r")
            use = f"USE({self.random.choice(leaves)});" if pick < 0.1 and leaves else "escape(&r);"
            statement = f"{{ {kind.name} r = {expression}; {use} }}"
        if self.chance(0.4):  # gcc keeps these in any register that the callee leaves alone
            statement = f"{{ long n = never; double d = n; {statement} USE(n); USE(d); }}"
        self.calls.append(statement)
        return 0.1 <= pick < 0.8

    def define(self, name: str, result: str, parameters: list[str], body: str) -> Form:
        local = self.chance(0.4)
        convention = "__attribute__((ms_abi)) " * self.chance(0.06)
        variadic = ["..."] * (bool(parameters) and self.chance(0.05))
        return Form(f"{'static ' * local}KEEP {convention}{result} "
                    f"{name}({', '.join(parameters + variadic) or 'void'}) {{ {body} }}", name, local)

    def function(self, name: str) -> Function:
        kinds = self.parameters()
        values = {parameter: kind.value() for parameter, kind in kinds.items()}
        leaf = self.chance(0.3)
        uses = {p: self.use(p, kinds, values[p], leaf) for p in kinds}
        needed = {parameter for parameter, (_, whole) in uses.items() if whole}
        # No two functions are alike, or they would be folded into one.
        statements = [text for text, _ in uses.values()]
        statements.append(f"serial = {len(self.calls)};" if leaf else f'escape("{name}");')
        self.random.shuffle(statements)

        kind = self.any_type() if self.chance(0.85) else None
        result = kind.value() if kind else None
        if kind and result:
            statements.append(f"return {self.argument(kind, result)};")
        form = self.define(name, kind.name if kind else "void",
                           [f"{kinds[p].name} {p}" for p in kinds], " ".join(statements))
        arguments = ", ".join(self.argument(kinds[p], value) for p, value in values.items())
        if self.call(f"{form.callee}({arguments})", kind, result):
            needed.add("r")
        whole_program = form.local or "lto" in self.features
        # An optimiser need not write an object that nothing reads, so only its address is certain.
        shown = {p: {} if kinds[p].owns and not uses[p][0] else values[p].shown for p in kinds}
        return Function(name, form.source, shown,
                        result.shown if result else None, set() if whole_program else needed)

    def source(self) -> str:
        drivers = self.drivers()
        definitions = "\n".join(f"KEEP void {name}(void) {{ {text} }}"
                                for name, text in drivers.items())
        return f"""{self.PRELUDE}
#define KEEP __attribute__((noinline))
typedef const char *text;
enum colour {{ RED = -1, GREEN, BLUE = 70000 }};
static void ignore(const void *p) {{}}
void (*volatile escape)(const void *) = ignore;
volatile int never, serial;
{self.body()}
{definitions}
int main(void) {{ {" ".join(f"{name}();" for name in drivers)} }}
"""
