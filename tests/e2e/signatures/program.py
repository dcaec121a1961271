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
    copyable: bool = True  # it can be kept in a global variable, and be assigned to
    owns: bool = False  # it points at an object that is made for the call


@dataclass
class Function:
    name: str
    source: str
    arguments: dict[str, Any]
    result: Any
    # Optimisers may drop what the program does not use, so only these must be readable.
    needed: set[str] = field(default_factory=set)
    coroutine: bool = False  # it is entered again, in parts that return nothing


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
    FILE: str
    CALLS_PER_DRIVER = 3  # one function with all the calls would be slow to optimise

    def __init__(self, seed: int, count: int, features: frozenset[str]) -> None:
        """`features` are those of the language that not every compiler has."""
        self.random = random.Random(seed)
        self.features = features
        self.declarations: list[str] = []
        self.calls: list[str] = []
        self.functions = [self.function(f"probed{index}") for index in range(count)]

    @abstractmethod
    def any_type(self) -> Type: ...

    @abstractmethod
    def function(self, name: str) -> Function: ...

    @abstractmethod
    def source(self) -> str: ...

    def body(self) -> str:
        return "\n".join(self.declarations + [function.source for function in self.functions])

    def drivers(self) -> dict[str, str]:
        """The names and statements of the functions that make the calls."""
        size = self.CALLS_PER_DRIVER
        return {f"drive{first}": "\n".join(self.calls[first:first + size])
                for first in range(0, len(self.calls), size)}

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

    def parameters(self) -> dict[str, Type]:
        """Some share a type, so that one can be assigned to another."""
        kinds: list[Type] = []
        for _ in range(self.random.choice([0, 1, 2, 2, 3, 3, 4, 5, 6, 8, 11, 14])):
            kinds.append(self.random.choice(kinds) if kinds and self.chance(0.2)
                         else self.any_type())
        return {f"p{index}": kind for index, kind in enumerate(kinds)}

    def twin(self, name: str, kinds: dict[str, Type]) -> str | None:
        """Another parameter of the same type."""
        return next((p for p in kinds if p != name and kinds[p] is kinds[name]), None)
