"""Records with known samples and waits."""

from typing import Any

from harness import Record
from viewers import Story

RUNTIME = {"pthread_mutex_lock", "__lll_lock_wait", "pthread_cond_wait", "write", "fsync", "start_thread"}


def frames(stack: str) -> list[Record]:
    """From "main;scan:12;+hash", outermost first, where + marks an inlined function."""
    made = []
    for word in reversed(stack.split(";")):
        name, _, line = word.lstrip("+").partition(":")
        frame: Record = {"pc": hex(4096 + int(line or 0)), "fn": name}
        if name in RUNTIME:
            frame["file"] = "/lib/libc.so.6"
        elif not name.startswith("["):
            frame |= {"file": "/shop", "src": "/src/shop.c", "line": int(line or 1)}
        made.append(frame | ({"inlined": True} if word.startswith("+") else {}))
    return made


class Sampled(Story):
    """Each sample stands for 5 ms. A wait's length is in microseconds, as times are."""

    def __init__(self, node: int = 0) -> None:
        super().__init__(node)
        self.lines[0]["sample_hz"] = 200
        self.stacks: dict[str, int] = {}

    def stack_id(self, stack: str, **keys: Any) -> int:
        if stack not in self.stacks:
            self.stacks[stack] = len(self.stacks) + 1
            self.lines.append({"p": "frames", "id": self.stacks[stack], "frames": frames(stack), **keys})
        return self.stacks[stack]

    def spend(self, kind: str, at: float, stack: str, keys: Record) -> None:
        parent = {"par": self.stack[-1]} if self.stack else {}
        self.line(kind, at, **({"th": "10.10", "stack": self.stack_id(stack)} | parent | keys))

    def samples(self, stack: str, count: int, at: float = 0, **keys: Any) -> None:
        for n in range(count):
            self.spend("sample", at + 5000 * n, stack, {"d": 0.005} | keys)

    def wait(self, stack: str, at: float, length: float, **keys: Any) -> None:
        self.spend("wait", at, stack, {"d": length / 1e6, "state": "sleep"} | keys)


LOCKED = "main;serve;take:12;pthread_mutex_lock;__lll_lock_wait"


def server() -> Sampled:
    """Nine quick requests, one that computes and one that waits for a lock; and two idle threads."""
    story = Sampled()
    story.line("proc", 1, ev="thread", pid=10, th="10.11", name="auditor")
    for n in range(9):
        with story.within("serve", 10_000 * n, 10_000 * n + 6000, k={"id": n}, tag=n):
            story.samples("main;serve;parse:7", 1, 10_000 * n + 1, tag=n)
    with story.within("serve", 100_000, 410_000, k={"id": 9}, tag=9):
        with story.within("scan", 100_010, 405_000, tag=9):
            story.samples("main;serve;scan:40;+hash:3", 50, 100_020, tag=9)
            story.samples("main;serve;scan:41;write;[kernel]", 10, 350_020, tag=9)
    with story.within("serve", 500_000, 790_000, {"r": 0, "blocked": 0.28, "queued": 0.002},
                      k={"id": 10}, tag=10):
        story.wait(LOCKED, 500_100, 280_000, syscall="futex", waker="10.11", tag=10)
        story.wait(LOCKED, 780_100, 2000, state="queued", tag=10)
    story.samples("start_thread;audit", 31, 500_000, th="10.11")
    story.wait("start_thread;audit;save;fsync", 660_000, 120_000, th="10.11", state="disk", syscall="fsync")
    for thread in "10.12", "10.13":
        story.wait("start_thread;pool;pthread_cond_wait", 0, 800_000, th=thread, syscall="futex", open=True)
    story.lines.append({"p": "exec", "cmd": ["./shop", "it's"], "rc": 0})
    return story


def stuck(story: Story, thread: int, holder: int, kind: str = "stack", at: float = 1, **keys: Any) -> None:
    story.line(kind, at, th=f"10.{thread}", syscall="futex", frames=frames(LOCKED),
               mutex=hex(holder), holder=f"10.{holder}", **keys)


def crashed() -> Story:
    story = Story()
    with story.within("serve", 1, None, k={"id": 7}) as serve:
        stack = frames("main;serve:20;" + "walk:30;" * 40 + "lookup:9;+first:4")
        stack[-2]["call"] = serve
        story.line("proc", 5, ev="signal", pid=10, th="10.10", sig="SIGSEGV", addr="0x18", frames=stack)
    return story
