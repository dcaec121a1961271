"""Asks the commands that read records, for tests on known calls."""

import json
from typing import Any

from harness import Word, Workspace
from viewers import Story


def compact(story: Story) -> str:
    """The lines as the recorder spells them."""
    return "".join(
        json.dumps(line, separators=(",", ":"), ensure_ascii=False) + "\n" for line in story.lines)


def printed(work: Workspace, command: str, records: Story | Word, *words: Word,
            **options: Any) -> str:
    """What a command that must succeed prints."""
    path = records.save(work) if isinstance(records, Story) else records
    done = work.tracer(command, path, *words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def trace(work: Workspace, records: Story | Word, *words: Word, **options: Any) -> Any:
    return json.loads(printed(work, "trace", records, *words, **options))


def names(items: list[dict[str, Any]]) -> list[str]:
    return [item["name"] for item in items]


def counting(count: int) -> Story:
    """step(n=0), step(n=1), …, one every 10 µs."""
    story = Story()
    for n in range(count):
        story.call("step", 10 * n, 10 * n + 1, {"r": n}, k={"n": n})
    return story
