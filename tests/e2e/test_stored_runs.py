"""A run stored by each released version of the format still opens, whole."""

import json
import shutil
from pathlib import Path

import pytest
from harness import Workspace

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_stored_run_of_the_demo(work: Workspace, version: Path) -> None:
    shutil.copytree(version, work.path / ".tracer")
    (run,) = json.loads(work.tracer("runs", "--json").stdout)["runs"]
    assert (run["state"], run["exit_code"], run["calls"]) == ("finished", 136, 11)

    trace = json.loads(work.tracer("trace").stdout)
    assert trace["malformed"] == 0
    assert [call["outcome"] for call in trace["records"] if call["name"] == "parse_number"] == [
        1200, 40, 450, 0]
    assert [call["name"] for call in trace["in_flight"]] == ["main", "print_order", "unit_price"]
    assert "got SIGFPE" in work.tracer("report").stdout

    (snapshot,) = work.path.glob(".tracer/*/node0/store/inputs/*.pkt")
    assert json.loads(work.tracer("load", snapshot).stdout) == {
        "item": "washers", "cents": 450, "count": 0}
    assert work.tracer("gc", "--keep", "1").returncode == 0 and snapshot.exists()
