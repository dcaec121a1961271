"""The README and the pages under docs/ link to each other correctly."""

import re
from pathlib import Path

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each link within the project."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    return [((page.parent / file).resolve() if file else page, anchor)
            for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", text)]


def anchors(page: Path) -> set[str]:
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def test_every_link_leads_somewhere() -> None:
    assert [(page.name, file, anchor) for page in PAGES for file, anchor in links(page)
            if not file.exists() or (anchor and anchor not in anchors(file))] == []


def test_readme_leads_to_every_page() -> None:
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}
