"""The manual points only at things that exist, and stays short enough to read."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_test_that_the_safety_page_names_exists():
    page = (ROOT / "docs/safety.md").read_text()
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    names, paths = re.findall(r"`((?:[a-z0-9]+_){4,}[a-z0-9]+)`", page), re.findall(r"`(tests/\S+)`", page)
    assert len(names) >= 12
    assert [name for name in names if f"def test_{name}(" not in tests] == []
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize(
    "path",
    [
        "README.md",
        "docs/how-to/operate.md",
        "settings/robot-hardware.toml",
        "settings/ume-hardware.toml",
        "protos/cmvr/teleop/v1/teleop.proto",
        "cmvr_es/tools/panel/render.py",
    ],
)
def test_every_place_that_offers_a_stop_says_that_it_is_not_a_physical_one(path):
    assert "physical emergency stop" in (ROOT / path).read_text()


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_manual_has_under_26000_words():
    assert sum(len(page.read_text().split()) for page in PAGES) < 26_000


def test_every_source_file_names_only_pages_that_exist():
    folders = ("cmvr_es", "examples", "integrations", "protos", "settings")
    kinds = (".py", ".toml", ".proto", ".service")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in kinds]
    named = {name for path in files for name in re.findall(r"docs/[\w/-]+\.\w+", path.read_text())}
    assert [name for name in named if not (ROOT / name).exists()] == []
