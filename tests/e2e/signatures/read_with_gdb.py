"""Runs in gdb. For each symbol in wanted.json, writes to gdb.json what gdb reads of its arguments,
at the first instruction and after the prologue, and of its result, in the record's encoding."""

import json

import gdb

UNREAD = {"?": "gdb"}
readings = {}


def member(value, name):
    """The member of that name at any depth; with no name, the first pointer."""
    kind = value.type.strip_typedefs()
    if name is None and kind.code == gdb.TYPE_CODE_PTR:
        return value
    if kind.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return None
    for field in kind.fields():
        if hasattr(field, "bitpos"):
            found = value[field] if name and field.name == name else member(value[field], name)
            if found is not None:
                return found
    return None


def text(pointer, length):
    return bytes(gdb.selected_inferior().read_memory(int(pointer), min(int(length), 99))).decode()


def elements(pointer, count):
    return [plain(pointer[index]) for index in range(min(int(count), 9))]


def library_value(value, kind):
    """What a pretty-printer would show, in a list of one; or an empty list."""
    name = (kind.name or "").replace("__cxx11::", "")
    if name.startswith("std::basic_string<"):
        return [text(member(value, "_M_p"), value["_M_string_length"])]
    if name.startswith("std::basic_string_view<"):
        return [text(value["_M_str"], value["_M_len"])]
    if name.startswith("std::vector<"):
        start = member(value, "_M_start")
        return [elements(start, member(value, "_M_finish") - start)]
    if name.startswith("std::optional<"):
        return [plain(member(value, "_M_value")) if member(value, "_M_engaged") else None]
    if name.startswith("std::unique_ptr<"):
        return [plain(member(value, None))]
    if name in ("&str", "string", "alloc::string::String"):
        length = member(value, "length" if name == "&str" else "len")
        return [text(member(value, None), length) if length else ""]
    if name.startswith(("&[", "[]")):
        return [elements(member(value, None), value["length" if name[0] == "&" else "len"])]
    if name.startswith("alloc::vec::Vec<"):
        pointer = member(value, None).cast(kind.template_argument(0).pointer())
        return [elements(pointer, value["len"])]
    return []


def record(value, kind):
    if known := library_value(value, kind):
        return known[0]
    fields = [field for field in kind.fields() if hasattr(field, "bitpos") and not field.artificial]
    if any(field.artificial and not field.name for field in kind.fields()):  # a Rust enum
        held = plain(value[fields[0]])
        return {fields[0].name: held[0]} if held else fields[0].name
    if fields and fields[0].name == "__0":
        return [plain(value[field]) for field in fields]
    shown = {}
    for field in fields:
        item = plain(value[field])
        shown.update(item if field.is_base_class else {field.name: item})
    return shown


def convert(value):
    kind = value.type.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return record(value, kind)
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return [plain(value[index]) for index in range(kind.range()[1] + 1)]
    if kind.code == gdb.TYPE_CODE_REF:
        return plain(value.referenced_value())
    if kind.code == gdb.TYPE_CODE_PTR:
        if not value:
            return None
        is_text = kind.target().unqualified().name == "char"
        return value.string() if is_text else plain(value.dereference())
    if kind.code == gdb.TYPE_CODE_COMPLEX:
        gdb.set_convenience_variable("z", value)
        return [float(gdb.parse_and_eval(f"{part}($z)")) for part in ("$_creal", "$_cimag")]
    if kind.code == gdb.TYPE_CODE_ENUM:
        return str(value).rpartition("::")[2]
    if kind.name == "char" and kind.sizeof == 4:
        return chr(int(value))
    if kind.sizeof > 8 and kind.code == gdb.TYPE_CODE_INT:
        return int(value.format_string(format="d" if kind.is_signed else "u"))
    return {gdb.TYPE_CODE_FLT: float, gdb.TYPE_CODE_BOOL: bool}.get(kind.code, int)(value)


def plain(value):
    try:
        return convert(value)
    except (gdb.error, ValueError, TypeError, LookupError, OverflowError, RuntimeError):
        return UNREAD


class Result(gdb.FinishBreakpoint):
    def __init__(self, symbol):
        super().__init__(internal=True)
        self.symbol = symbol

    def stop(self):
        if self.return_value is not None:
            readings[self.symbol].append({"r": plain(self.return_value)})
        return False


class Arguments(gdb.Breakpoint):
    def __init__(self, symbol, place):
        super().__init__(place, internal=True)
        self.symbol = symbol

    def stop(self):
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        block = frame.block()
        while not block.function:
            block = block.superblock
        if not readings[self.symbol]:
            Result(self.symbol)
        readings[self.symbol].append(
            {variable.name: plain(frame.read_var(variable)) for variable in block
             if variable.is_argument})
        return False


with open("wanted.json") as wanted:
    symbols = json.load(wanted)
gdb.execute("starti")
with open(f"/proc/{gdb.selected_inferior().pid}/maps") as maps:
    first = int(maps.readline().partition("-")[0], 16)
for name, address in symbols.items():
    readings[name] = []
    entry = address if address > first else first + address
    Arguments(name, f"*{entry}")
    Arguments(name, f"-qualified '{name}'")
while gdb.selected_inferior().pid:  # it stops where it fails to read a frame
    gdb.execute("continue")
with open("gdb.json", "w") as out:
    json.dump(readings, out)
