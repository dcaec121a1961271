"""C++: classes of every triviality and library types, in methods, templates, lambdas and
coroutines."""

from signatures.c import CProgram, Form
from signatures.program import Function, Type, Value

# What a class named @ may declare. Each decides whether it is passed in registers.
SPECIAL_MEMBERS = [
    "",
    "@(const @ &) = default;",
    "@(@ &&) = default;",
    "@(const @ &) = delete;",
    "@(const @ &) = delete; @(@ &&) = default;",
    "@(const @ &);",
    "@(@ &&);",
    "@(const @ &, int = 0);",
    "@(const @ &, int);",
    "template <class U> requires(sizeof(U) > 999) @(const U &o) {}",
    "~@() = default;",
    "~@() {}",
    "~@() { serial = 0; }",
    "@ &operator=(const @ &) { return *this; }",
    "@ &operator=(@ &&) = default;",
    "virtual void method() {}",
]
# For a template on `bool B`, of which only the members whose constraints hold count.
CONSTRAINED_MEMBERS = [
    "~@() requires B { serial = 0; } ~@() = default;",
    "@(const @ &) requires B; @(const @ &) = default;",
]


class CxxProgram(CProgram):
    FILE = "main.cpp"
    PRELUDE = """#include <coroutine>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#define USE(x) do { volatile auto sink = (x); } while (0)
struct Make {};
struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this), 77}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<> handle;
    long mark;
};"""

    def rare_scalar(self) -> Type:
        return self.random.choice([
            Type("bool", lambda: Value("true", True) if self.chance(0.5) else Value("false", False)),
            Type("colour", self.colour),
            self.whole("__int128", 128, True),
            self.floating("long double"),
        ])

    def held(self, kind: Type) -> Value:
        """A value to construct an object from."""
        value = kind.value()
        literal = self.argument(kind, value)
        return Value("(text)0" if kind.name == "text" and literal == "0" else literal, value.shown, value.leaves)

    def empty_class(self) -> Type:
        name = self.new_name()
        special = self.random.choice(["", "", f"~{name}() {{}}"])
        self.declarations.append(f"struct {name} {{ {special} }};")
        return Type(name, lambda: Value(f"{name}()", {}, lambda _: []), copyable=False)

    def own_class(self, depth: int = 0) -> Type:
        """Its objects are made in place from their scalars, so that no copy constructor runs."""
        name = spelled = self.new_name()
        special, template = self.random.choice(SPECIAL_MEMBERS), ""
        if "constraints" in self.features and self.chance(0.12):
            special, template = self.random.choice(CONSTRAINED_MEMBERS), "template <bool B> "
            spelled = f"{name}<{self.random.choice(['true', 'false'])}>"
        scalars = {f"{name}_{index}": self.scalar()
                   for index in range(self.random.choice([1, 1, 2, 2, 3]))}
        # It may hold another class, as its base or as a member.
        inner = self.own_class(1) if not depth and self.chance(0.3) else None
        is_base = self.chance(0.5)
        fields = [f"{kind.name} {member}" for member, kind in scalars.items()]
        setup = [f"{member}({member})" for member in scalars]
        declared, heading = ["Make", *fields], name
        if inner:
            declared.append("auto... rest")
            setup.append(f"{inner.name if is_base else 'inner'}(rest...)")
            heading += f" : {inner.name}" * is_base
            fields += [f"{inner.name} inner"] * (not is_base)
        self.declarations.append(
            f"{template}struct {heading} {{ {'; '.join(fields)}; {name}({', '.join(declared)}) : "
            f"{', '.join(setup)} {{}} {special.replace('@', name)} }};")

        def value() -> Value:
            values = {member: self.held(kind) for member, kind in scalars.items()}
            words = ["Make()", *(item.literal for item in values.values())]
            shown = {member: item.shown for member, item in values.items()}
            held = inner.value() if inner else None
            if held:
                words.append(held.literal.partition("(")[2][:-1])
                shown |= held.shown if is_base else {"inner": held.shown}
            return Value(f"{spelled}({', '.join(words)})", shown,
                         lambda c: [f"{c}.{member}" for member in scalars]
                         + (held.leaves(c if is_base else f"{c}.inner") if held else []))
        return Type(spelled, value, copyable=False)

    def string(self, name: str) -> Type:
        def value() -> Value:
            word = self.word()
            text = self.stored(Type("text", self.text), Value(f'"{word}"', word))
            return Value(f"{name}({text})", word, lambda s: [f"{s}.data()", f"{s}.size()"])
        return Type(name, value, copyable=False)

    def library_type(self) -> Type:
        first, second = self.scalar(), self.scalar()
        number = self.whole("int", 32, True)
        target = self.aggregate(1)

        def optional() -> Value:
            item = self.held(first)
            if item.shown is None or self.chance(0.3):
                return Value(f"std::optional<{first.name}>()", None, lambda o: [f"!{o}"])
            return Value(f"std::optional<{first.name}>({item.literal})", item.shown,
                         lambda o: [f"!{o}", f"*{o}"])

        def pair() -> Value:
            a, b = self.held(first), self.held(second)
            return Value(f"std::pair<{first.name}, {second.name}>({a.literal}, {b.literal})",
                         {"first": a.shown, "second": b.shown},
                         lambda p: [f"{p}.first", f"{p}.second"])

        def vector() -> Value:
            items = [self.held(number) for _ in range(self.random.randint(0, 3))]
            return Value(f"std::vector<int>({{{', '.join(item.literal for item in items)}}})"
                         if items else "std::vector<int>()", [item.shown for item in items],
                         lambda v: [f"{v}.data()", f"{v}.size()"])

        def owner() -> Value:
            pointee = target.value()
            return Value(f"std::unique_ptr<{target.name}>(new auto({self.stored(target, pointee)}))",
                         pointee.shown, lambda p: pointee.leaves(f"(*{p})"))

        # Each new instance of a library's template takes long to compile, so those are rarer.
        return self.random.choices([
            self.string("std::string"), self.string("std::string_view"),
            Type("std::vector<int>", vector, copyable=False),
            Type(f"std::optional<{first.name}>", optional, copyable=False),
            Type(f"std::pair<{first.name}, {second.name}>", pair, copyable=False),
            Type(f"std::unique_ptr<{target.name}>", owner, copyable=False, owns=True),
        ], weights=[6, 6, 4, 6, 2, 1])[0]

    def reference(self) -> Type:
        target = self.aggregate(0)

        def value() -> Value:
            pointee = target.value()
            return Value(self.stored(target, pointee), pointee.shown, pointee.leaves)
        return Type(f"const {target.name} &", value, copyable=False)

    def any_type(self) -> Type:
        return self.random.choices(
            [super().any_type, self.own_class, self.library_type, self.reference, self.empty_class],
            weights=[55, 28, 11, 4, 2])[0]()

    def define(self, name: str, result: str, parameters: list[str], body: str) -> Form:
        listed, pick = ", ".join(parameters), self.random.random()
        if pick < 0.15:
            virtual = "virtual " * self.chance(0.3)
            owner = self.new_name()
            return Form(f"struct {owner} {{ long state; KEEP {virtual}{result} {name}({listed}) "
                        f"{{ {'USE(state); ' * self.chance(0.6)}{body} }} }} the{owner};",
                        f"the{owner}.{name}", local=True)
        if pick < 0.3:
            return Form(f"template <class T> KEEP {result} {name}({listed}) {{ {body} }}",
                        f"{name}<int>", local=True)
        if pick < 0.45:
            captured = self.random.choice(["", "n = +never", "n = +never, d = 1.0 * never"])
            return Form(f"__attribute__((always_inline)) static inline auto {name}() {{ "
                        f"return [{captured}]({listed}) KEEP -> {result} {{ "
                        f"{'USE(n); ' * bool(captured)}{body} }}; }}", f"{name}()", local=True)
        return super().define(name, result, parameters, body)

    def coroutine(self, name: str) -> Function:
        kinds = {f"p{index}": self.scalar() for index in range(self.random.randint(1, 4))}
        values = {parameter: self.held(kind) for parameter, kind in kinds.items()}
        source = (f"KEEP Task {name}({', '.join(f'{kinds[p].name} {p}' for p in kinds)}) {{ "
                  f'escape("{name}"); co_await std::suspend_always(); '
                  f"{' '.join(f'USE({p});' for p in kinds)} }}")
        self.calls.append(
            f"{{ Task t = {name}({', '.join(value.literal for value in values.values())}); "
            "escape(&t); while (!t.handle.done()) t.handle.resume(); t.handle.destroy(); }")
        return Function(name, source, {p: value.shown for p, value in values.items()},
                        {"mark": 77}, coroutine=True)

    def function(self, name: str) -> Function:
        return self.coroutine(name) if self.chance(0.04) else super().function(name)
