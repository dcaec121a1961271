"""Records of known calls, and the programs of other projects that read the reports made of them."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from harness import ROOT, Word, Workspace

SCRIPTS = ROOT / "tests" / "viewers"
# 2026-12-25T08:00:00Z
EPOCH = 1798185600 * 10**9
HOSTILE = '</script><img src=x onerror=alert(1)>"\\N &amp; ]]> {{script}};\n\x1b[2J\u202e\uffff'


def require(found: str | Path | None, what: str) -> str:
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} IS MISSING: see `make deps test`")
    return str(found)


BROWSERS = {"chromium": ("chromium", "google-chrome", "chromium-browser"),
            "firefox": ("firefox-esr", "firefox")}


def run_script(work: Workspace, script: str, *words: Word, browser: str = "",
               dark: bool = False) -> Any:
    """What a script of tests/viewers prints."""
    node = require(shutil.which("node"), "NODE")
    require(next(SCRIPTS.glob("node_modules"), None), "tests/viewers/node_modules")
    env = {"DARK": "1" if dark else ""}
    if browser:
        found = map(shutil.which, BROWSERS[browser])
        env["BROWSER"] = require(next(filter(None, found), None), browser.upper())
    done = work.run(node, SCRIPTS / script, *words, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Story:
    """A run's lines, in order. Times are microseconds after EPOCH, under a minute."""

    def __init__(self, node: int = 0, start: float = 0) -> None:
        self.lines: list[dict[str, Any]] = []
        self.open: dict[int, tuple[str, float]] = {}
        self.stack: list[int] = []
        self.end: dict[str, Any] | None = {}  # the keys of its last line; None if it breaks off
        self.run = f"20261225T080000Z-{node:08x}"
        self.line("meta", start, v=1, run=self.run, host=f"db{node}", cluster="c", node=node, part=1)
        self.line("proc", start, ev="exec", pid=10, name="shop", exe="/shop", cmd=["shop", "-v"])

    def line(self, /, kind: str, at: float, **keys: Any) -> None:
        time = "2026-12-25T08:00:%02d.%09dZ" % divmod(round(at * 1000), 10**9)
        self.lines.append({"p": kind, "t": time, **keys})

    def enter(self, name: str, at: float, **keys: Any) -> int:
        number = len(self.lines)
        self.open[number] = name, at
        parent = {"par": self.stack[-1]} if self.stack else {}
        self.line("in", at, **({"id": number, "th": "10.10", "fn": name, "a": [], "k": {}}
                               | parent | keys))
        return number

    def leave(self, number: int, at: float, **outcome: Any) -> None:
        name, start = self.open.pop(number)
        self.lines.append({"p": "out", "id": number, "fn": name, **(outcome or {"r": None}),
                           "d": round((at - start) / 1e6, 9)})

    @contextmanager
    def within(self, name: str, start: float, end: float | None,
               outcome: dict[str, Any] | None = None, **keys: Any) -> Iterator[int]:
        """A call that is the parent of those made meanwhile. With no end it never returns."""
        self.stack.append(self.enter(name, start, **keys))
        yield self.stack[-1]
        number = self.stack.pop()
        if end is not None:
            self.leave(number, end, **(outcome or {}))

    def call(self, name: str, start: float, end: float, outcome: dict[str, Any] | None = None,
             **keys: Any) -> None:
        self.leave(self.enter(name, start, **keys), end, **(outcome or {}))

    def save(self, work: Workspace, name: str = "calls.jsonl") -> Path:
        lines = self.lines + ([] if self.end is None else [{"p": "end", **self.end}])
        return work.write(name, "".join(json.dumps(line) + "\n" for line in lines))


def shop() -> Story:
    """A request that passes from one thread to another, a failure, a loss and a crash."""
    story = Story()
    story.line("proc", 1, ev="thread", pid=10, th="10.11", name="worker")
    story.lines.append({"p": "fn", "fn": "parse", "src": "shop.c", "line": 7, "cost": 1e-6})
    with story.within("main", 100, None, k={"argc": 2}):
        with story.within("serve", 200, 600, {"r": 0}, k={"id": 2**64 - 1}, tag=7) as serve:
            story.call("parse", 210, 310, {"r": 1.5}, k={"text": "GET /cart"}, tag=7)
            story.line("mark", 320, par=serve, th="10.10", name="parsed", a=[], k={"n": 3}, tag=7)
            story.call("parse", 330, 380, {"x": "Bad: digit"}, k={"text": "?"}, tag=7)
        story.enter("wait", 700, a=[5, True])
    story.call("store", 720, 900, {"r": -2, "fail": True}, k={"at": {"x": 1}}, th="10.11", tag=7)
    story.line("lost", 910, th="10.11", n=12)
    story.line("proc", 1000, ev="signal", pid=10, th="10.10", sig="SIGSEGV")
    story.lines.append({"p": "exec", "cmd": ["./shop", "-v"], "rc": 139})
    return story


def hostile() -> Story:
    """HOSTILE in every place where a program's text can be."""
    story = Story()
    story.line("proc", 0, ev="exec", pid=10, name=HOSTILE, cmd=[HOSTILE])
    story.lines.append({"p": "fn", "fn": HOSTILE, "src": HOSTILE, "line": 1, "sig": HOSTILE})
    with story.within("outer", 10, 90, {"x": HOSTILE}, k={HOSTILE: [HOSTILE]}, tag=HOSTILE) as outer:
        story.call(HOSTILE, 20, 80, {"r": HOSTILE}, tag=HOSTILE)
        story.line("mark", 85, par=outer, th="10.10", name=HOSTILE, a=[HOSTILE], k={})
    story.line("muted", 95, fn=HOSTILE, calls=1, rate=1)
    story.lines.append({"p": "exec", "cmd": [HOSTILE], "rc": 0})
    return story


def report(work: Workspace, records: Story | Path, name: str, *filters: Word) -> Path:
    """Writes the report in the format of that name."""
    path = records.save(work) if isinstance(records, Story) else records
    done = work.tracer("report", path, "--format", name, "-o", f"report.{name}", *filters)
    assert done.returncode == 0, done.stderr
    return work.path / f"report.{name}"
