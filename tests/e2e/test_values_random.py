"""Random signatures and values: the record holds what was passed, or says that it doesn't.

TRACER_TEST_SIGNATURES is how many each compiler gets, and TRACER_TEST_SEED picks others.
"""

import os

import pytest
from harness import Workspace
from random_calls import CProgram, GoProgram, Program, RustProgram, differences

pytestmark = pytest.mark.bpf

SIGNATURES = int(os.environ.get("TRACER_TEST_SIGNATURES", "40"))
SEED = int(os.environ.get("TRACER_TEST_SEED", "1"))
BATCH = min(SIGNATURES, 100)

# The last column is the share of all values that may hold a marker.
BUILDS = [
    (CProgram, "main.c", "gcc -g -O0", 0.02),
    (CProgram, "main.c", "gcc -g -O2", 0.25),
    (CProgram, "main.c", "clang -g -O0", 0.08),
    (CProgram, "main.c", "clang -g -O2", 0.40),
    (RustProgram, "main.rs", "rustc -g", 0.25),  # a rustc before 1.80 leaves a fifth unread
    (RustProgram, "main.rs", "rustc -g -O", 0.50),
    (GoProgram, "main.go", "go build", 0.15),
]


@pytest.mark.parametrize(("language", "file", "compiler", "most_unread"), BUILDS,
                         ids=[build[2] for build in BUILDS])
def test_no_value_is_false(work: Workspace, language: type[Program], file: str, compiler: str,
                           most_unread: float) -> None:
    false, unread, total, lost = [], [], 0, 0
    for seed in range(SEED, SEED + SIGNATURES // BATCH):
        program = language(seed, BATCH)
        run = work.record("-f", "*probed*", "-x", "*.func*", "--max-value", 100000, "--",
                          work.build(program.source(), compiler, file))
        assert run.status == 0, run.stderr
        for function in program.functions:
            [call] = run.calls_of(function.name)
            actual = call["k"] | {"r": call.get("r", {"?": call.get("why")})}
            for name, value in (function.arguments | {"r": function.result}).items():
                shown = actual.get(name, {"?": "no name"})
                found = dict(differences(value, shown, f"{function.name} {name}"))
                total += 1
                if "false" in found:
                    false.append(f"seed {seed}: {found['false']}")
                elif found:
                    unread.append(f"seed {seed}: {found['unread']}")
                    lost += name in function.needed and "optimized out" in found["unread"]
    print(*unread, f"{compiler}: {total} values, {len(unread)} with a marker", sep="\n")
    assert not false, "\n".join(false)
    assert len(unread) <= most_unread * total
    assert lost <= 0.005 * total, "values that the program uses are said to be optimized out"
