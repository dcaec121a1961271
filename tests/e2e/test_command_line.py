"""How options may be spelled, and what is said of those that are misspelled."""

import json

import pytest
from harness import ROOT, Workspace

RUN = str(next((ROOT / "tests/e2e/stored/v1/__local/node0/trace").iterdir()))


@pytest.mark.parametrize("words", [
    [RUN, "--function=a", "--limit=1"],
    ["--limit", "1", RUN, "-fa"],
    ["-f", "a", "--limit", "9", "--limit", "1", "--", RUN],
])
def test_spellings_and_orders_mean_the_same(work: Workspace, words: list[str],
                                            monkeypatch: pytest.MonkeyPatch) -> None:
    expected = work.tracer("trace", "--function", "a", "--limit", "1", RUN).stdout
    assert len(json.loads(expected)["records"]) == 1
    # This variable tells getopt to stop at the first operand.
    monkeypatch.setenv("POSIXLY_CORRECT", "1")
    assert work.tracer("trace", *words).stdout == expected


@pytest.mark.parametrize("words, message", [
    ("runs --js", "runs has no option --js"),
    ("runs --d=x", "runs has no option --d"),
    ("trace --lim", "trace has no option --lim"),
    ("runs --json=1", "--json takes no value"),
    ("trace --limit", "--limit needs a value: N"),
    ("trace -f", "--function needs a value: PATTERN"),
    ("attach -qz", "attach has no option -z"),
    ("attach -:", "attach has no option -:"),
    ("runs -- --json", "runs does not expect '--json'"),
    ("trace --limit --help", "--limit: '--help'"),
])
def test_a_mistake_is_named(work: Workspace, words: str, message: str) -> None:
    result = work.tracer(*words.split())
    assert result.returncode == 2
    assert result.stderr.startswith(f"tracer: {message}")
