"""Installs from a fresh clone. Building takes minutes, so only `make test-clone` runs this."""

import shutil
import subprocess

import pytest
from harness import ROOT, Workspace
from test_install import check_records_alone


@pytest.mark.bpf
def test_installed_from_a_clone(work: Workspace) -> None:
    work.shell(f"git clone -q '{ROOT.as_uri()}' clone")
    subprocess.run(["make", "-s", "-C", work.path / "clone", "install", f"PREFIX={work.path}/usr"],
                   check=True)
    assert work.shell("git -C clone status --porcelain") == ""
    shutil.rmtree(work.path / "clone")
    check_records_alone(work, work.path / "usr/bin/tracer")
