"""Random signatures and values: the record holds what was passed, or says that it doesn't.

TRACER_TEST_SIGNATURES is how many each build gets, and TRACER_TEST_SEED picks others. Without the
first, only the builds marked as quick are made; `make test-values` sets it.
"""

import os
import re
from dataclasses import dataclass

import pytest
from harness import Workspace
from signatures.c import CProgram
from signatures.compare import Tally, compare
from signatures.cxx import CxxProgram
from signatures.go import GoProgram
from signatures.program import Program
from signatures.rust import RustProgram
from toolchains import newest

pytestmark = pytest.mark.bpf

LONG_RUN = "TRACER_TEST_SIGNATURES" in os.environ
SIGNATURES = int(os.environ.get("TRACER_TEST_SIGNATURES", "150"))
SEED = int(os.environ.get("TRACER_TEST_SEED", "1"))
BATCH = min(SIGNATURES, 150)


@dataclass
class Build:
    language: type[Program]
    name: str  # the command; "newest" stands before a compiler that is not Debian's
    quick: bool = False

    @property
    def features(self) -> frozenset[str]:
        current = self.name.startswith("newest")
        return frozenset(feature for feature, present in {
            # clang 14 gives it no width, which only unoptimised code makes up for.
            "bitint": self.language is CProgram and (current or self.name == "clang -O0"),
            "constraints": current or "g++" in self.name.split(),
            "lto": "lto" in self.name,
        }.items() if present)

    @property
    def optimises(self) -> bool:
        return self.language is GoProgram or re.search(r" -O(?!0)", self.name) is not None

    def command(self) -> str:
        words = self.name.split()
        if words[0] == "newest":
            words[:2] = [str(newest(words[1]))]
        if self.language is GoProgram:
            return " ".join(words)
        if self.language is CxxProgram:
            words += ["-std=c++20", "-static-libstdc++"]
        return " ".join([*words, "-g", *["-w"] * (self.language is not RustProgram)])


BUILDS = [
    Build(CProgram, "gcc -O0"),
    Build(CProgram, "gcc -O2"),
    Build(CProgram, "gcc -O2 -flto", quick=True),
    Build(CProgram, "clang -O0", quick=True),
    Build(CProgram, "clang -O2"),
    Build(CProgram, "clang -O2 -flto -fuse-ld=lld"),
    Build(CProgram, "newest gcc -O0"),
    Build(CProgram, "newest gcc -O2"),
    Build(CProgram, "newest gcc -Os -flto --param lto-min-partition=100 --param lto-partitions=6"),
    Build(CProgram, "newest clang -O0"),
    Build(CProgram, "newest clang -O2", quick=True),
    Build(CProgram, "newest clang -O3 -fno-omit-frame-pointer -pg -mfentry"),
    Build(CxxProgram, "g++ -O0"),
    Build(CxxProgram, "g++ -O2"),
    Build(CxxProgram, "clang++ -O0"),
    Build(CxxProgram, "clang++ -O2"),
    Build(CxxProgram, "newest g++ -O0"),
    Build(CxxProgram, "newest g++ -O2 -flto", quick=True),
    Build(CxxProgram, "newest clang++ -O0"),
    Build(CxxProgram, "newest clang++ -O2"),
    Build(RustProgram, "rustc", quick=True),
    Build(RustProgram, "rustc -O", quick=True),
    Build(RustProgram, "rustc -O -C lto"),
    Build(GoProgram, "go build"),
    Build(GoProgram, "newest go build", quick=True),
]


@pytest.mark.parametrize("build", [build for build in BUILDS if build.quick or LONG_RUN],
                         ids=lambda build: build.name)
def test_no_value_is_false(work: Workspace, build: Build) -> None:
    tally = Tally()
    for seed in range(SEED, SEED + SIGNATURES // BATCH):
        program = build.language(seed, BATCH, build.features)
        compare(work, program, build.command(), f"seed {seed}", tally)
    print(f"\n{build.name}: {tally.values} values, {len(tally.false)} false, "
          f"{len(tally.marked)} marked, of which gdb reads {len(tally.read_by_gdb)}, "
          f"{tally.constants} of those constants")
    assert not tally.false, "\n".join(tally.false)
    assert build.optimises or len(tally.marked) < 0.05 * tally.values, "\n".join(tally.marked)
    assert len(tally.used) <= 0.005 * tally.values, "\n".join(tally.used)
    if tally.gdb_crashed:
        pytest.skip("GDB CRASHED: no value is false, but the markers were not compared with what it reads")
    assert tally.gdb_readings or len(tally.marked) < 0.05 * tally.values, "gdb read nothing"
    assert len(tally.read_by_gdb) - tally.constants < 0.05 * tally.values, "\n".join(tally.read_by_gdb)
