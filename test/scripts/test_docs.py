"""The manual's links and anchors lead somewhere, and the paths that it names exist."""

import re

import pytest

from conftest import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("samples/**/*.md")])
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"`[^`]*`")
LINK = re.compile(r"\]\(([^)#\s]*)(?:#([^)\s]*))?\)")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
# From the repository's root. A pattern, such as `test/*_test.cpp`, must match something.
PATH = re.compile(r"(?<![\w./-])(?:cmake|cmd|docs|lib|samples|scripts|test)/[\w./*-]*[\w/*]")


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    titles = HEADING.findall(prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    broken = []
    for path, anchor in LINK.findall(CODE.sub("", prose(page))):
        target = page.parent / path if path else page
        if "://" not in path and not (
            target.exists() and (not anchor or anchor in anchors(target))
        ):
            broken.append(f"{path}#{anchor}" if anchor else path)
    return broken


def missing_paths(page):
    return [path for path in PATH.findall(page.read_text()) if not any(ROOT.glob(path))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths(page):
    assert broken_links(page) + missing_paths(page) == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for path, _ in LINK.findall(prose(ROOT / "README.md"))}
    assert set(ROOT.glob("docs/**/*.md")) - linked == set()


def test_faults_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A dot's `f32` tiles\n"
        "[good](#a-dots-f32-tiles), [good](page.md), [web](https://example.com/x#y), `a[i](j)`\n"
        "[bad](#comment), [bad](gone.md), `lib/support`, `lib/gone.h`, `build/test/gone`\n"
        "```sh\n# comment\nscripts/gone --flag\n```\n"
    )
    assert broken_links(page) == ["#comment", "gone.md"]
    assert missing_paths(page) == ["lib/gone.h", "scripts/gone"]
