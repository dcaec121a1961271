"""Reads a recording's samples, and holds what the sampled programs have in common."""

from dataclasses import dataclass

from harness import Record, Recording

# Burns so many milliseconds of the thread's own CPU time, however busy the machine is.
SPIN = r"""
#include <time.h>
static inline double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}
#define SPIN(ms) for (double end = cpu_ms() + (ms); cpu_ms() < end;) \
    for (volatile int i = 0; i < 50000; i++)
"""


@dataclass
class Sample:
    line: Record
    frames: list[Record]
    cut: str | None

    @property
    def names(self) -> list[str]:
        """Innermost first."""
        return [frame.get("fn", "?") for frame in self.frames]

    def passes(self, *names: str) -> bool:
        """Whether its stack has all of these, from the inside out."""
        rest = iter(self.names)
        return all(name in rest for name in names)


def samples_in(records: list[Record]) -> list[Sample]:
    """Fails unless each stack is given before its use, and once."""
    stacks: dict[int, Record] = {}
    samples = []
    for record in records:
        if record["p"] == "frames":
            assert stacks.setdefault(record["id"], record) is record
        elif record["p"] == "sample":
            stack = stacks[record["stack"]]
            samples.append(Sample(record, stack["frames"], stack.get("cut")))
    return samples


def samples_of(run: Recording, *names: str) -> list[Sample]:
    """Those that pass all the names. There must be some."""
    samples = samples_in(run.records)
    found = [sample for sample in samples if sample.passes(*names)]
    assert found, (names, run.stderr, {" < ".join(sample.names) for sample in samples})
    return found


def seconds(samples: list[Sample]) -> float:
    return float(sum(sample.line["d"] for sample in samples))


def assert_whole(samples: list[Sample], *outer: str) -> None:
    """Nearly all are whole and pass those callers."""
    others = [sample for sample in samples if sample.cut or not sample.passes(*outer)]
    assert len(others) <= len(samples) / 20, [(each.cut, each.names) for each in others[:5]]
