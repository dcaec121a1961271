"""Rust: structs, tuples, enums and collections, in functions, generics and closures."""

from signatures.program import Function, Program, Type, Value


class RustProgram(Program):
    FILE = "main.rs"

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

    def use(self, name: str, kinds: dict[str, Type]) -> str:
        twin, pick = self.twin(name, kinds), self.random.random()
        if pick < 0.1:
            return ""
        if twin and pick < 0.3:
            return f"std::mem::swap(&mut {name}, &mut {twin}); black_box(&{name});"
        if pick < 0.15:
            return f"{name} = {kinds[name].value().literal}; black_box({name});"
        return f"black_box(&{name});" if twin or pick < 0.35 else f"black_box({name});"

    def closure(self, name: str, signature: str, body: str, arguments: str) -> tuple[str, str]:
        """What it captures is passed first, and DWARF does not list that as a parameter."""
        captured = [f"c{index}" for index in range(self.random.choice([0, 1, 1, 2, 3]))]
        setup = "".join(f"let {c} = black_box({self.scalar().value().literal}); " for c in captured)
        moves = self.chance(0.5)
        uses = "".join(f"black_box({'&' * self.chance(0.6)}{c}); " for c in captured)
        closure = f"same(#[inline(never)] {'move ' * moves}{signature} {{ {uses}{body} }})"
        call = self.random.choice([f"f({arguments})", f"black_box(f)({arguments})"])
        result = "black_box" * self.chance(0.8)
        return (f"#[inline(always)] fn {name}() {{ {setup}let f = {closure}; {result}({call}); }}",
                f"{name}();")

    def function(self, name: str) -> Function:
        kinds = self.parameters()
        values = {parameter: kind.value() for parameter, kind in kinds.items()}
        kind = self.any_type()
        result = kind.value()
        uses = {p: self.use(p, kinds) for p in kinds}
        body = (f'black_box("{name}"); {" ".join(uses.values())} '
                f"{'black_box' * self.chance(0.9)}({result.literal})")
        arguments = ", ".join(f"{'black_box' * self.chance(0.85)}({value.literal})"
                              for value in values.values())
        pick = self.random.random()
        generic = {p: f"G{p}" for p in kinds if pick < 0.2 and not self.twin(p, kinds)
                   and "=" not in uses[p]}
        parameters = ", ".join(f"mut {p}: {generic.get(p, kinds[p].name)}" for p in kinds)
        if pick > 0.75:
            source, call = self.closure(name, f"|{parameters}| -> {kind.name}", body, arguments)
        else:
            foreign = 'extern "C" ' * self.chance(0.04)
            located = "#[track_caller] " * (not foreign and self.chance(0.04))
            source = (f"#[inline(never)] {located}{foreign}fn {name}"
                      f"<{', '.join(generic.values())}>({parameters}) -> {kind.name} {{ {body} }}")
            callee = f"{name}::<{', '.join(kinds[p].name for p in generic)}>"
            if self.chance(0.15):  # with its address taken, it keeps its convention
                callee = f"black_box({callee} as {foreign}fn({'_, ' * len(kinds)}) -> _)"
            call = f"{'black_box' * self.chance(0.8)}({callee}({arguments}));"
        self.calls.append(call)
        return Function(name, source, {p: v.shown for p, v in values.items()}, result.shown)

    def source(self) -> str:
        drivers = self.drivers()
        definitions = "\n".join(f"#[inline(never)] fn {name}() {{ {text} }}"
                                for name, text in drivers.items())
        return f"""#![allow(warnings)]
use std::hint::black_box;
fn same<T>(closure: T) -> T {{ closure }}
{self.body()}
{definitions}
fn main() {{ {" ".join(f"{name}();" for name in drivers)} }}
"""
