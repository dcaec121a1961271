"""Fixtures shared by the end-to-end tests."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Workspace


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "bpf: records a program, so needs root and BPF")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("bpf") and not (
        os.geteuid() == 0 and Path("/sys/kernel/btf/vmlinux").exists()
    ):
        reason = "BPF IS UNAVAILABLE: this test needs root and a kernel with BTF"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)


@pytest.fixture
def work(tmp_path: Path) -> Iterator[Workspace]:
    workspace = Workspace(tmp_path)
    yield workspace
    workspace.end_processes()
