# What follows is the same in every script. It makes the call itself, by the System V convention:
# gdb's own calls can fail on CPUs with large XSAVE areas, and take no account of gcc's clones.
import contextlib
import json
import os
import re
import struct
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import gdb  # type: ignore

Fields = dict[str, Any]
Registers = dict[str, bytes]

INTEGER_REGISTERS = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"]
VECTOR_REGISTERS = [f"xmm{n}" for n in range(8)]
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
POINTERS = (gdb.TYPE_CODE_PTR, *REFERENCES)
AGGREGATES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
CUT = "\u2026"
# Zeroed room after what the function may write to, since the true size was not recorded.
SPARE = 4096
# MessagePack's first bytes that a number or a length follows, and its layout for `struct`.
PACKED_HEADS = {
    first + i: (kind, layout)
    for first, kind, layouts in [(0xC4, "text", "BHI"), (0xCA, "number", "fdBHIQbhiq"),
                                 (0xD9, "text", "BHI"), (0xDC, "array", "HI"), (0xDE, "map", "HI")]
    for i, layout in enumerate(layouts)}


def say(text: str) -> None:
    print("repro: " + text.encode("unicode_escape").decode())


def quietly(command: str) -> str:
    return str(gdb.execute(command, to_string=True))


def word(number: int) -> bytes:
    return (number % 2**64).to_bytes(8, "little")


def as_bytes(value: str | bytes) -> bytes:
    return value if isinstance(value, bytes) else value.encode(errors="surrogateescape")


def unpack(data: bytes, at: int = 0) -> tuple[Any, int]:
    """The MessagePack value at `at`, and where it ends. Strings keep their bytes."""
    first, at = data[at], at + 1
    if first < 0x80 or first >= 0xE0:
        return first - (256 if first >= 0xE0 else 0), at
    if 0xC0 <= first <= 0xC3:
        return (None, None, False, True)[first - 0xC0], at
    if first < 0xA0:
        kind, count = "map" if first < 0x90 else "array", first & 0x0F
    elif first < 0xC0:
        kind, count = "text", first & 0x1F
    else:
        kind, layout = PACKED_HEADS[first]
        count, at = struct.unpack_from(">" + layout, data, at)[0], at + struct.calcsize(layout)
    if kind == "number":
        return count, at
    if kind == "text":
        return data[at:at + count].decode(errors="surrogateescape"), at + count
    items = []
    for _ in range(count * (2 if kind == "map" else 1)):
        item, at = unpack(data, at)
        items.append(item)
    return (dict(zip(items[::2], items[1::2], strict=True)) if kind == "map" else items), at


class Process:
    """The program, stopped at `main`, in which functions can be called."""

    def __init__(self, program: str) -> None:
        if re.search(r"[\x00-\x1f]", program):
            raise gdb.GdbError("repro: gdb can't be given a path with control characters")
        quietly('file "' + re.sub(r'(["\\])', r"\\\1", os.path.abspath(program)) + '"')
        for setting in ("startup-with-shell off", "breakpoint pending on"):
            quietly("set " + setting)
        with self.silence():
            quietly("starti")
            found = re.search(r"AT_ENTRY\s.*(0x\w+)", quietly("info auxv"))
            self.entry = int(found[1], 16) if found else 0
            if self.register("rip") != self.entry:
                self.run_to(self.entry)
            main = self.symbol("main")
            if not main:
                self.run_to(self.require("__libc_start_main"))
                main = self.register("rdi")
            self.run_to(main)
        self.stack = (self.register("rsp") - SPARE) & -64

    @staticmethod
    @contextlib.contextmanager
    def silence() -> Iterator[None]:
        quietly("set suppress-cli-notifications on")
        yield
        quietly("set suppress-cli-notifications off")

    @staticmethod
    def register(name: str) -> int:
        return int(gdb.newest_frame().read_register(name)) % 2**64

    @staticmethod
    def symbol(name: str) -> int:
        if not re.fullmatch(r"[\w.$]+", name):
            return 0
        try:
            return int(gdb.parse_and_eval(f"(unsigned long)&'{name}'"))
        except gdb.error:
            return 0

    def require(self, name: str) -> int:
        address = self.symbol(name)
        if not address:
            raise gdb.GdbError(f"repro: the program has no function {name!a}")
        return address

    def run_to(self, address: int) -> bool:
        """False if the program ended or stopped elsewhere."""
        stop = gdb.Breakpoint(f"*{address}", internal=True)
        stop.silent = True
        gdb.execute("continue")
        stop.delete()
        return bool(gdb.selected_inferior().pid) and self.register("rip") == address

    def write(self, address: int, data: bytes) -> None:
        gdb.selected_inferior().write_memory(address, data)

    def load_vectors(self, registers: Registers) -> None:
        """Has the program load them, as gdb may be unable to write them."""
        values = b"".join(registers.get(name, b"").ljust(16, b"\0") for name in VECTOR_REGISTERS)
        movups = b"".join(bytes([0x41, 0x0F, 0x10, 0x43 | n << 3, 16 * n]) for n in range(8))
        saved = bytes(gdb.selected_inferior().read_memory(self.entry, len(movups)))
        self.write(self.stack, values)
        self.write(self.entry, movups)
        quietly(f"set $r11 = {self.stack}")
        quietly(f"set $rip = {self.entry}")
        with self.silence():
            quietly(f"stepi {len(VECTOR_REGISTERS)}")
        self.write(self.entry, saved)

    def enter(self, address: int, registers: Registers, stack: bytes = b"") -> None:
        """Leaves the program at the function's first instruction, as if _start had called it."""
        if any(name in registers for name in VECTOR_REGISTERS):
            self.load_vectors(registers)
        top = (self.stack - len(stack)) & -64
        self.write(top - 8 - SPARE, bytes(SPARE) + word(self.entry + 1) + stack)
        numbers = {name: int.from_bytes(registers.get(name, b""), "little")
                   for name in INTEGER_REGISTERS}
        numbers |= {"rax": len(VECTOR_REGISTERS), "rbp": top - 16, "rsp": top - 8, "rip": address}
        for name, number in numbers.items():
            quietly(f"set ${name} = {number:#x}")

    def finish(self) -> bool:
        return self.run_to(self.entry + 1)

    def call(self, address: int, *numbers: int) -> int:
        self.enter(address, dict(zip(INTEGER_REGISTERS, map(word, numbers), strict=False)))
        if not self.finish():
            raise gdb.GdbError("repro: the program stopped before the call could be made")
        return self.register("rax")

    def allocate(self, data: bytes) -> int:
        """From malloc, since the function may free what it is given."""
        address = self.call(self.require("malloc"), len(data))
        self.write(address, data)
        return address


def members(kind: gdb.Type) -> list[gdb.Field]:
    return [field for field in kind.fields() if getattr(field, "bitpos", None) is not None]


def is_library(kind: gdb.Type, template: str) -> bool:
    return (kind.tag or "").startswith(f"std::{template}<")


def is_extended(kind: gdb.Type) -> bool:
    return bool(kind.code == gdb.TYPE_CODE_FLT and kind.sizeof == 16)


def pack_extended(number: Decimal) -> bytes:
    sign = number.is_signed() << 15
    if not number.is_finite():
        return struct.pack("<QH", (3 if number.is_nan() else 2) << 62, sign | 0x7FFF)
    top, bottom = number.copy_abs().as_integer_ratio()
    for power in range(top.bit_length() - bottom.bit_length() - 1, 2**14):
        a, b = (top << 63 - power, bottom) if power <= 63 else (top, bottom << power - 63)
        if (2 * a + b) // (2 * b) < 2**64:
            break
    return struct.pack("<QH", (2 * a + b) // (2 * b), sign | (max(power + 16383, 0) if top else 0))


class Builder:
    """Makes the bytes of recorded values, and in the process what they point at."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.moved: dict[str, int] = {}  # from recorded addresses
        self.lossy = False

    def build(self, kind: gdb.Type, value: Any, path: str) -> bytes:
        out = bytearray(kind.strip_typedefs().sizeof)
        self.fill(memoryview(out), kind, value, path)
        return bytes(out)

    def fill(self, out: memoryview, kind: gdb.Type, value: Any, path: str) -> None:
        kind = kind.strip_typedefs()
        try:
            if isinstance(value, dict) and "?" in value:
                raise ValueError(f"it was recorded as {value['?']}")
            if kind.code in AGGREGATES and isinstance(value, dict):
                self.fill_members(out, kind, value, path)
            else:
                data = self.encode(kind, value, path)[:len(out)]
                out[:len(data)] = data
        except (ValueError, TypeError, ArithmeticError, AttributeError, RuntimeError) as problem:
            say(f"{path} can't be rebuilt, and is zero: {problem}")

    def fill_members(self, out: memoryview, kind: gdb.Type, value: Fields, path: str) -> None:
        for field in members(kind):
            place, inner = out[field.bitpos // 8:], f"{path}.{field.name}"
            if field.is_base_class or not field.name:
                self.fill(place, field.type, value, path)
            elif field.name not in value:
                say(f"{inner} can't be rebuilt, and is zero: it was not recorded")
            elif field.bitsize:
                bits = int.from_bytes(self.build(field.type, value[field.name], inner), "little")
                bits = bits % 2**field.bitsize << field.bitpos % 8
                for i in range((bits.bit_length() + 7) // 8):
                    place[i] |= bits >> 8 * i & 0xFF
            else:
                self.fill(place, field.type, value[field.name], inner)

    def elements(self, kind: gdb.Type, value: Any, path: str) -> bytes:
        if self.lossy and value[-1:] in (CUT, [CUT]):
            value = value[:-1]
        if isinstance(value, str):
            return as_bytes(value)
        return b"".join(self.build(kind, item, f"{path}[{i}]") for i, item in enumerate(value))

    def encode(self, kind: gdb.Type, value: Any, path: str) -> bytes:
        if kind.code in POINTERS:
            return word(self.pointer(kind.target(), value, path))
        if kind.code in (gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_COMPLEX):
            return self.elements(kind.target(), value, path)
        if kind.code in AGGREGATES:
            return self.container(kind, value, path)
        if is_extended(kind):
            return pack_extended(Decimal(value))
        if kind.code == gdb.TYPE_CODE_FLT:
            return struct.pack("<f" if kind.sizeof == 4 else "<d", float(value))
        if kind.code == gdb.TYPE_CODE_ENUM and isinstance(value, str):
            value = {f.name.split("::")[-1]: f.enumval for f in kind.fields()}.get(value)
        return int(int(value) % 256**kind.sizeof).to_bytes(kind.sizeof, "little")

    def container(self, kind: gdb.Type, value: Any, path: str) -> bytes:
        """A string, string_view or vector of libstdc++."""
        is_vector = is_library(kind, "vector")
        data = self.elements(kind.template_argument(0) if is_vector else kind, value, path)
        start = self.process.allocate(data + b"\0")
        if is_vector:
            return word(start) + word(start + len(data)) * 2
        if is_library(kind, "__cxx11::basic_string"):
            return word(start) + word(len(data)) * 2
        if is_library(kind, "basic_string_view"):
            return word(len(data)) + word(start)
        raise ValueError(f"{kind} is not plain data")

    def pointer(self, target: gdb.Type, value: Any, path: str) -> int:
        plain = target.strip_typedefs()
        if value is None:
            return 0
        if plain.code == gdb.TYPE_CODE_FUNC:
            raise ValueError("it points at code")
        spare = bytes(1 if plain == plain.const() else SPARE)
        if plain.code in AGGREGATES and is_container(plain):
            return self.process.allocate(self.container(plain, value, path) + bytes(8))
        if isinstance(value, dict) and plain.code not in AGGREGATES:
            raise ValueError("gdb does not know its type")
        if isinstance(value, dict):
            key = value.get("@", path)
            if key not in self.moved:
                self.moved[key] = self.process.allocate(bytes(plain.sizeof))
                self.process.write(self.moved[key], self.build(plain, value, path))
            return self.moved[key]
        is_address = isinstance(value, str) and re.fullmatch("0x[0-9a-f]+", value)
        if not is_address or (plain.sizeof == 1 and "char" in str(target)):
            return self.process.allocate(self.elements(plain, value, path) + spare)
        if value not in self.moved:
            say(f"{path} can't be rebuilt, and points at zeros: only its address was recorded")
            self.moved[value] = self.process.allocate(bytes(plain.sizeof + SPARE))
        return self.moved[value]


def is_container(kind: gdb.Type) -> bool:
    templates = ("vector", "__cxx11::basic_string", "basic_string_view")
    return any(is_library(kind, template) for template in templates)


def scalars(kind: gdb.Type, offset: int = 0) -> Iterator[tuple[int, gdb.Type]]:
    kind = kind.strip_typedefs()
    if kind.code in AGGREGATES:
        for field in members(kind):
            part = gdb.lookup_type("char") if field.bitsize else field.type
            yield from scalars(part, offset + field.bitpos // 8)
    elif kind.code in (gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_COMPLEX):
        for at in range(0, kind.sizeof, kind.target().sizeof or 1):
            yield from scalars(kind.target(), offset + at)
    else:
        yield offset, kind


def goes_by_reference(kind: gdb.Type) -> bool:
    """Whether it is a C++ class with a destructor, a copy constructor or a vtable."""
    kind = kind.strip_typedefs()
    if kind.code not in AGGREGATES or is_library(kind, "basic_string_view"):
        return False
    if is_container(kind) or any(f.artificial or goes_by_reference(f.type) for f in members(kind)):
        return True
    if not re.fullmatch(r"[\w:<>, *]+", kind.tag or ""):
        return False
    with contextlib.suppress(gdb.error):
        text = quietly(f"with language c++ -- ptype {kind.tag}")
        return bool(re.search(r"^ {4}(~|(\w+)\(const [\w:]*\2\b[^,]*&\))", text, re.MULTILINE))
    return False


def classify(kind: gdb.Type) -> list[bool] | None:
    """For each eight bytes, whether they go in a vector register. None if they go in memory."""
    size = kind.strip_typedefs().sizeof
    parts = list(scalars(kind)) if size <= 16 else []
    if size > 16 or any(is_extended(part) or at % part.alignof for at, part in parts):
        return None
    return [all(part.code == gdb.TYPE_CODE_FLT for at, part in parts
                if at < start + 8 and start < at + part.sizeof)
            for start in range(0, size if parts else 0, 8)]


def lay_out(arguments: list[tuple[gdb.Type, bytes]]) -> tuple[Registers, bytes]:
    free = {False: list(INTEGER_REGISTERS), True: list(VECTOR_REGISTERS)}
    registers: Registers = {}
    stack = b""
    for kind, data in arguments:
        classes = classify(kind)
        if classes is None or any(classes.count(c) > len(free[c]) for c in free):
            stack += bytes(-len(stack) % max(kind.alignof, 8)) + data
        else:
            registers |= {free[c].pop(0): data[8 * i:8 * i + 8] for i, c in enumerate(classes)}
    return registers, stack


def widen(kind: gdb.Type, data: bytes) -> bytes:
    kind = kind.strip_typedefs()
    signed = kind.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_ENUM) and kind.is_signed
    return data + (b"\xff" if signed and data[-1] > 127 else b"\0") * (-len(data) % 8)


def visible_bytes(symbol: gdb.Symbol) -> bytes:
    frame = gdb.newest_frame()
    while frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
    size = symbol.type.strip_typedefs().sizeof
    if not symbol.needs_frame or not 0 < size <= 16:
        return b""
    try:
        value = symbol.value(frame)
        if value.type.strip_typedefs().code in REFERENCES:
            value = value.referenced_value().address
        value = value.cast(gdb.lookup_type("unsigned char").array(size - 1))
        return bytes(0 if value[i].is_optimized_out else int(value[i]) for i in range(size))
    except gdb.error:
        return b""


def follow_optimiser(process: Process, address: int,
                     arguments: list[tuple[gdb.Symbol, bytes]]) -> Registers:
    """A compiler may move the arguments of a local function. This puts a different mark in each
    register, and sees which of them gdb then shows in each parameter."""
    marks = {name: bytes(range(0x80 + 8 * i, 0x88 + 8 * i))
             for i, name in enumerate(INTEGER_REGISTERS + VECTOR_REGISTERS)}
    process.enter(address, marks)
    registers: Registers = {}
    for symbol, data in arguments:
        seen = visible_bytes(symbol)
        registers |= {name: data[at:at + 8] for at in range(len(seen))
                      for name, mark in marks.items() if mark.startswith(seen[at:at + 4])}
    return registers


def declared_type(declaration: str) -> gdb.Type:
    """The type in a signature, where there is no debug information. Any other name that is not
    a struct's is taken for an integer's."""
    base = re.split(r"[*&(]", declaration)[0].strip()
    sized = re.search(r"(u?)int(8|16|32|64)_t", base)
    if sized:
        base = ("unsigned " if sized[1] else "signed ") + {
            "8": "char", "16": "short", "32": "int", "64": "long"}[sized[2]]
    kind, is_pointer = None, bool(re.search(r"[*&]", declaration))
    with contextlib.suppress(gdb.error):
        if re.fullmatch(r"[\w ]+", base):
            kind = gdb.parse_and_eval(f"({base} *)0").type.target()
    if "(" in declaration:
        return gdb.parse_and_eval("(void (*)(void))0").type
    if kind is None and not is_pointer and re.search(r"\b(struct|union)\b", base):
        raise gdb.GdbError(f"repro: {base!a} can't be rebuilt: gdb does not know its layout")
    kind = gdb.lookup_type("long") if kind is None else kind
    for _ in re.findall(r"[*&]", declaration):
        kind = kind.pointer()
    return kind


def find_function(process: Process, call: Fields) -> tuple[int, bool]:
    """Its address, and whether it is local to its source file."""
    def is_recorded_file(objfile: gdb.Objfile) -> bool:
        path = (objfile.owner or objfile).filename
        return bool(os.path.realpath(path) == os.path.realpath(call["file"]))

    if not any(map(is_recorded_file, gdb.objfiles())):
        path = process.allocate(as_bytes(call["file"]) + b"\0")
        process.call(process.require("dlopen"), path, os.RTLD_NOW)
    for symbol in gdb.lookup_static_symbols(call["symbol"]):
        if (symbol.is_function and is_recorded_file(symbol.symtab.objfile)
                and os.path.basename(symbol.symtab.filename) == os.path.basename(call["source"])):
            return int(symbol.value().address), True
    return process.require(call["symbol"]), "." in call["symbol"]


def describe_function(address: int) -> tuple[gdb.Type | None, Fields]:
    """Its type and its parameters by name, as far as it has debug information."""
    block = gdb.block_for_pc(address)
    while block and block.superblock and not block.superblock.is_static:
        block = block.superblock
    if not block or not block.function:
        return None, {}
    return block.function.type, {symbol.name: symbol for symbol in block if symbol.is_argument}


def argument_type(call: Fields, index: int, function: gdb.Type | None, symbols: Fields) -> gdb.Type:
    argument = call["arguments"][index]
    if argument["name"] in symbols:
        return symbols[argument["name"]].type
    if call["result"] and function and len(function.fields()) == len(call["arguments"]):
        return function.fields()[index].type
    return declared_type(argument["type"] or "unsigned long")


def build_argument(builder: Builder, kind: gdb.Type, argument: Fields) -> tuple[gdb.Type, bytes]:
    if "snapshot" in argument:
        value = unpack(as_bytes(argument["snapshot"]))[0]
    else:
        value = json.loads(argument["value"], parse_float=Decimal)
    builder.lossy = "loss" in argument
    if builder.lossy:
        say(f"{argument['name']} can't be rebuilt whole: {argument['loss']}")
    if goes_by_reference(kind):
        kind = kind.pointer()
    return kind, widen(kind, builder.build(kind, value, argument["name"]))


def returns_in_memory(kind: gdb.Type) -> bool:
    return goes_by_reference(kind) or (classify(kind) is None and not is_extended(kind))


def show_result(process: Process, kind: gdb.Type) -> str:
    frame = gdb.newest_frame()
    if kind.code == gdb.TYPE_CODE_VOID:
        return ""
    if returns_in_memory(kind):
        return str(gdb.Value(process.register("rax")).cast(kind.pointer()).dereference())
    classes = classify(kind)
    if classes is None:
        return str(frame.read_register("st0"))
    words = {False: [process.register(name) for name in ("rax", "rdx")],
             True: [int(frame.read_register(name)["v2_int64"][0]) for name in ("xmm0", "xmm1")]}
    data = b"".join(word(words[c].pop(0)) for c in classes)
    return str(gdb.Value(data, kind)) if data else ""


def decode(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: decode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [decode(item) for item in value]
    return value.decode(errors="surrogateescape")


def result_type(call: Fields, function: gdb.Type | None) -> gdb.Type:
    if function and call["result"]:
        return function.target().strip_typedefs()
    return declared_type(call["result"] or "long").strip_typedefs()


def report(process: Process, name: str, result: gdb.Type) -> None:
    """Lets the call run. If it stops at a signal, gdb stays there."""
    if process.finish():
        shown = show_result(process, result)
        # A static program may hold only the function that glibc flushes with at exit.
        if flush := process.symbol("fflush") or process.symbol("_IO_flush_all"):
            process.call(flush, 0)
        say(f"{name} returned {shown}".rstrip())
        quietly("kill")
    elif gdb.selected_inferior().pid:
        gdb.execute("backtrace 30")


def reproduce(recorded: Fields) -> None:
    call = decode(recorded)
    say("global state is not restored: the program only runs as far as main")
    with contextlib.suppress(OSError):
        os.chdir(call["directory"])
    process = Process(call["program"])
    address, is_local = find_function(process, call)
    function, symbols = describe_function(address)
    builder = Builder(process)
    arguments = [build_argument(builder, argument_type(call, i, function, symbols), argument)
                 for i, argument in enumerate(call["arguments"])]
    named = [(symbols[argument["name"]], data)
             for argument, (_, data) in zip(call["arguments"], arguments, strict=True)
             if argument["name"] in symbols]

    result = result_type(call, function)
    if returns_in_memory(result):
        room = process.allocate(bytes(result.sizeof + SPARE))
        arguments.insert(0, (result.pointer(), word(room)))
    registers, stack = lay_out(arguments)
    if is_local:
        registers |= follow_optimiser(process, address, named)
    say(f"calling {call['function']}")
    process.enter(address, registers, stack)
    report(process, call["function"], result)
