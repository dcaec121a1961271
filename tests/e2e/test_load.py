"""`tracer load`, on files that another MessagePack library wrote."""

import json
import random
import struct
from typing import Any

import msgpack
import pytest
from harness import Workspace


def load(work: Workspace, content: bytes) -> str:
    (work.path / "value.pkt").write_bytes(content)
    done = work.tracer("load", "value.pkt")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_every_width_of_every_type_is_exact(work: Workspace) -> None:
    edges = [2**bits + step for bits in (5, 7, 8, 15, 16, 31, 32, 53, 63) for step in (-1, 0, 1)]
    sizes = (0, 15, 16, 31, 32, 255, 256, 65535, 65536)
    value: list[Any] = [None, True, False, 0, 2**64 - 1, *edges]
    value += [-edge for edge in edges if edge <= 2**63]
    for size in sizes:
        value += ["x" * size, [1] * size, {str(key): key for key in range(size)}]
    assert json.loads(load(work, msgpack.packb(value))) == value


def test_floats_are_the_shortest_that_read_back(work: Workspace) -> None:
    doubles = [0.1, 0.1 + 0.2, 1.0, -0.0, 5e-324, 1e300, float("nan"), float("-inf")]
    assert load(work, msgpack.packb(doubles)) == (
        '[0.1,0.30000000000000004,1.0,-0.0,5e-324,1e+300,"nan","-inf"]\n')
    singles = msgpack.packb([0.1, 1e-45, 16777216.0, float("inf")], use_single_float=True)
    assert load(work, singles) == '[0.1,1e-45,16777216.0,"inf"]\n'
    bits = random.Random(1).randbytes(8000)
    numbers = [number for number in struct.unpack("1000d", bits) if number - number == 0]
    assert json.loads(load(work, msgpack.packb(numbers))) == numbers


def test_text_stays_text(work: Workspace) -> None:
    printed = load(work, msgpack.packb({'"\x1b[2J': b"a\xff\x00", -7: "é\u2028"}))
    assert printed == '{"\\"\\u001b[2J":"a\\\\xff\\u0000","-7":"é\\u2028"}\n'


@pytest.mark.parametrize(("content", "reason"), [
    (b"", "empty"),
    (b"\x92\x01", "cut short"),
    (b"\xdd\xff\xff\xff\xff\x01", "cut short"),
    (b"\xdb\xff\xff\xff\xffabc", "cut short"),
    (b"\x91" * 100_000 + b"\x01", "nested more than"),
    (b"\x91\xc1", "byte 1 starts no MessagePack value"),
    (b"\xd4\x01\x00", "extension"),
    (b"\x81\x90\x01", "neither a string nor an integer"),
    (b'{"json": true}', "there is more after it"),
], ids=lambda part: part if isinstance(part, str) else "")
def test_what_is_no_snapshot_is_refused(work: Workspace, content: bytes, reason: str) -> None:
    (work.path / "bad.pkt").write_bytes(content)
    done = work.tracer("load", "bad.pkt")
    assert (done.returncode, done.stdout) == (2, "")
    assert "bad.pkt is not a snapshot" in done.stderr
    assert reason in done.stderr


def test_a_name_that_is_not_the_hash_is_pointed_out(work: Workspace) -> None:
    (work.path / "0123456789abcdef.pkt").write_bytes(msgpack.packb(7))
    done = work.tracer("load", "0123456789abcdef.pkt")
    assert done.stdout == "7\n"
    assert "changed or damaged" in done.stderr
