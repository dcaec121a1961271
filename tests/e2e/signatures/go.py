"""Go: structs, arrays, slices, blank parameters and several results."""

from signatures.program import Function, Program, Type, Value


class GoProgram(Program):
    FILE = "main.go"

    def __init__(self, seed: int, count: int, features: frozenset[str]) -> None:
        # By function, for the tests of builds that have no DWARF.
        self.passed: dict[str, list[tuple[Type, Value]]] = {}
        self.signatures: dict[str, str] = {}
        super().__init__(seed, count, features)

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
        kinds = list(self.parameters().values())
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
        self.passed[name] = list(zip(kinds, values))
        self.signatures[name] = source.split("\n")[1].split(") { ")[0] + ")"
        shown = [result.shown for result in results]
        arguments = {p: value.shown for p, value in zip(names, values) if p != "_"}
        return Function(name, source, arguments,
                        shown if len(shown) > 1 else shown[0] if shown else None,
                        {"r", *arguments})

    def source(self) -> str:
        drivers = self.drivers()
        definitions = "\n".join(f"//go:noinline\nfunc {name}() {{\n{text}\n}}"
                                for name, text in drivers.items())
        return f"""package main
import "errors"
var sink interface{{}} = errors.New("")
{self.body()}
{definitions}
func main() {{ {" ".join(f"{name}();" for name in drivers)} }}
"""
