"""Fixtures shared by the end-to-end tests."""

import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Workspace


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "bpf: records a program, so needs root and BPF")
    config.addinivalue_line("markers", "alone: needs a second CPU, so no other test runs beside it")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("bpf") and not (
        os.geteuid() == 0 and Path("/sys/kernel/btf/vmlinux").exists()
    ):
        reason = "BPF IS UNAVAILABLE: this test needs root and a kernel with BTF"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)


@pytest.fixture(autouse=True)
def turn(request: pytest.FixtureRequest) -> Iterator[None]:
    """Whoever waits for the second lock holds the first, so that later tests queue behind it."""
    with open(__file__) as queue, open(Path(__file__).with_name("harness.py")) as machine:
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(machine, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield


@pytest.fixture
def work(tmp_path: Path) -> Iterator[Workspace]:
    workspace = Workspace(tmp_path)
    yield workspace
    workspace.end_processes()
