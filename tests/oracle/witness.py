"""Runs inside gdb, and writes down the values that it sees at some places.

$WITNESS_REQUEST names a JSON file with `places` (where to stop, as gdb's `break` takes them),
`most_hits`, `output` and `kind`: "calls" for arguments and results, or "lines" for the variables
in scope. The output has the first hits of each place.

Values are written as docs/values.md encodes them, except that a pointer is
{"@": address, "*": what it points at}, and that {"?": why} is whatever the witness can't vouch for.
"""

import json
import os
import re
import time
from typing import Any

import gdb  # type: ignore[import]

MOST_ITEMS = 8
MOST_TEXT = 256
DEEPEST = 6
# What gcc with glibc's allocator, and what clang, fill memory with until it is set.
FILLERS = (0xFE, 0xAA)
UNKNOWN = {"?": "unknown"}
AGGREGATES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)


def is_filler(number: int, size: int) -> bool:
    return any(number % 256**size == int.from_bytes(bytes([f]) * size, "little") for f in FILLERS)


def text(data: bytes) -> Any:
    if len(data) >= MOST_TEXT:
        return UNKNOWN
    try:
        return data.decode()
    except UnicodeDecodeError:
        return UNKNOWN


def memory(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size)) if size else b""


def is_c_character(kind: Any) -> bool:
    return kind.strip_typedefs().unqualified().name in ("char", "unsigned char", "signed char")


def sequence(first: Any, count: int, depth: int) -> Any:
    element = first.type.strip_typedefs().target().strip_typedefs()
    if is_c_character(element) or element.name == "u8":
        return text(memory(int(first), min(count, MOST_TEXT)))
    items = [describe(first[i], depth) for i in range(min(count, MOST_ITEMS))]
    return items + ["…"] * (count > MOST_ITEMS)


def rust_heap_pointer(value: Any) -> Any:
    while value.type.code != gdb.TYPE_CODE_PTR:
        names = [field.name for field in value.type.fields()]
        value = value[next(n for n in ("vec", "buf", "inner", "ptr", "pointer") if n in names)]
    return value


def library_type(value: Any, name: str, depth: int) -> Any:
    """What a string or container of libstdc++ or Rust stands for; None for any other type."""
    if name.startswith("std::__cxx11::basic_string<char,"):
        # clang only declares it, so its members may be unknown.
        words = value.address.cast(gdb.lookup_type("long").pointer())
        return text(memory(int(words[0]), min(int(words[1]) % 2**64, MOST_TEXT)))
    if name.startswith("std::vector<") and not name.startswith("std::vector<bool"):
        first, end = value["_M_impl"]["_M_start"], value["_M_impl"]["_M_finish"]
        return sequence(first, int(end - first), depth)
    if re.match(r"(&|&mut |\*const |\*mut |alloc::boxed::Box<)(\[|str\b)", name):
        return sequence(value["data_ptr"], int(value["length"]), depth)
    if name == "alloc::string::String":
        return describe(value["vec"], depth)
    if name.startswith("alloc::vec::Vec<"):
        first = rust_heap_pointer(value).cast(value.type.template_argument(0).pointer())
        return sequence(first, int(value["len"]), depth)
    if re.match(r"std::(unique_ptr|shared_ptr|optional|array|basic_string_view)<", name):
        return UNKNOWN
    return None


def members(value: Any, depth: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for field in value.type.strip_typedefs().fields():
        if getattr(field, "bitpos", None) is None or field.artificial:
            continue
        if field.is_base_class and field.type.strip_typedefs().sizeof:
            found = members(value[field], depth) | found
        elif field.name:
            # A bit field is too narrow to show whether it has been set.
            found[field.name] = UNKNOWN if field.bitsize else describe(value[field], depth)
    return found


def structure(value: Any, name: str, depth: int) -> Any:
    known = library_type(value, name, depth)
    if known is not None:
        return known
    fields = value.type.strip_typedefs().fields()
    # gdb has already picked the case of a Rust enum, whose type is named within the enum's.
    if fields and fields[-1].type.name == f"{name}::{fields[-1].name}" and in_rust():
        case = fields[-1].name
        held = members(value[fields[-1]], depth)
        if "__0" in held:
            return {case: list(held.values()) if len(held) > 1 else held["__0"]}
        return {case: held} if held else case
    held = members(value, depth)
    if name.startswith("("):
        return list(held.values()) or None
    return {re.sub(r"^__(?=\d)", "", key): item for key, item in held.items()}


def in_rust() -> bool:
    return bool(gdb.newest_frame().language() == "rust")


def pointer(value: Any, kind: Any, depth: int) -> Any:
    is_reference = kind.code in REFERENCES
    address = int(value.referenced_value().address if is_reference else value)
    if not address or is_filler(address, 8):
        return UNKNOWN if address else None
    described: dict[str, Any] = {"@": address}
    if is_c_character(kind.target()) and not is_reference:
        described["*"] = attempt(lambda: text(memory(address, MOST_TEXT).split(b"\0")[0]))
    elif depth == 1 and kind.target().strip_typedefs().code in AGGREGATES:
        described["*"] = attempt(lambda: describe(value.referenced_value(), depth))
    return described


def integer(value: Any, kind: Any) -> Any:
    number = int(value)
    # An address that is kept as a number, and the time of day, differ from one run to the next.
    if (is_filler(number, kind.sizeof) or number >> 32 in (0x5555, 0x7FFF)
            or abs(number - time.time()) < 3600):
        return UNKNOWN
    if kind.code == gdb.TYPE_CODE_BOOL:
        return bool(number) if number in (0, 1) else UNKNOWN
    if kind.code == gdb.TYPE_CODE_ENUM:
        names = [field.name for field in kind.fields() if field.enumval == number]
        return names[0].split("::")[-1] if names else number
    return chr(number) if kind.name == "char" and kind.sizeof == 4 else number


def describe_readable(value: Any, depth: int) -> Any:
    kind = value.type.strip_typedefs().unqualified()
    if kind.code == gdb.TYPE_CODE_PTR or kind.code in REFERENCES:
        return pointer(value, kind, depth)
    if kind.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM):
        return integer(value, kind) if kind.sizeof else None
    if kind.code == gdb.TYPE_CODE_FLT:
        return float(value) if abs(float(value)) < 1e300 else UNKNOWN
    if kind.code == gdb.TYPE_CODE_STRUCT and depth < DEEPEST:
        return structure(value, kind.name or "", depth)
    if kind.code == gdb.TYPE_CODE_ARRAY and not is_c_character(kind.target()):
        count = kind.range()[1] + 1
        items = [describe(value[i], depth) for i in range(min(count, MOST_ITEMS))]
        return items + ["…"] * (count > MOST_ITEMS)
    return UNKNOWN  # a union's other members, and an array past its text, mean nothing


def attempt(read: Any) -> Any:
    try:
        return read()
    except (gdb.error, ValueError, OverflowError, StopIteration):
        return UNKNOWN


def describe(value: Any, depth: int = 0) -> Any:
    return attempt(lambda: describe_readable(value, depth + 1))


class Return(gdb.FinishBreakpoint):  # type: ignore[misc]
    def __init__(self, frame: Any, call: dict[str, Any]) -> None:
        super().__init__(frame, internal=True)
        self.call = call
        self.result_type = frame.function().type.target()

    def stop(self) -> bool:
        value = self.return_value
        if value is not None and in_rust() \
                and value.type.code in (*AGGREGATES, gdb.TYPE_CODE_ARRAY):
            # gdb takes Rust to follow C's convention, which it does not for small aggregates. Nor
            # does it find the case of a returned enum, unless it is made to read that from memory.
            address = gdb.newest_frame().read_register("rax").cast(self.result_type.pointer())
            value = address.dereference() if value.type.sizeof > 16 else None
        if value is not None:
            self.call["r"] = describe(value)
        spent.append(self)
        return False


def arguments(frame: Any) -> dict[str, Any]:
    # In a variadic function of a recent clang, gdb 13 stops at `test %al,%al`, which comes before
    # the arguments are stored.
    if memory(frame.pc(), 2) == b"\x84\xc0":
        return {}
    block = frame.block()
    while not block.function:
        block = block.superblock
    symbols = [symbol for symbol in block if symbol.is_argument]
    names = [symbol.name for symbol in symbols]
    return {symbol.name: attempt(lambda: describe(symbol.value(frame)))
            for symbol in symbols if names.count(symbol.name) == 1}


def variables(frame: Any) -> dict[str, Any]:
    """The parameters, and the locals of earlier lines. Only pointers to text are followed."""
    found: dict[str, Any] = {}
    block, line = frame.block(), frame.find_sal().line
    while block and not block.is_static:
        for symbol in block:
            if (symbol.is_argument or symbol.is_variable) and 0 < symbol.line < line:
                found.setdefault(symbol.name, attempt(lambda: describe(symbol.value(frame), 1)))
        block = None if block.function else block.superblock
    return found


class Place(gdb.Breakpoint):  # type: ignore[misc]
    def __init__(self, place: str, request: dict[str, Any]) -> None:
        super().__init__(place, internal=True)
        self.hits: list[dict[str, Any]] = []
        self.request = request

    def stop(self) -> bool:
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        function, at_line = frame.function(), self.request["kind"] == "lines"
        hit = {"k": {} if not function else variables(frame) if at_line else arguments(frame)}
        self.hits.append(hit)
        if function and not at_line and function.type.target().code != gdb.TYPE_CODE_VOID:
            attempt(lambda: Return(frame, hit))
        full = len(self.hits) == self.request["most_hits"]
        if full:
            spent.append(self)
        return full or len(spent) > 50


# Breakpoints that are of no more use. They can be deleted only while the program is stopped.
spent: list[Any] = []


def main() -> None:
    with open(os.environ["WITNESS_REQUEST"]) as file:
        request = json.load(file)
    gdb.execute("starti")
    gdb.execute("set breakpoint always-inserted on")
    hits = {place: Place(place, request).hits for place in request["places"]}
    while gdb.selected_inferior().pid:
        gdb.execute("continue")
        while spent:
            if (point := spent.pop()).is_valid():
                point.delete()
    with open(request["output"], "w") as file:
        json.dump(hits, file)


main()
