"""The manual's code runs, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import lakevec

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*)\n((?:.*\n)*?)```$", re.M)


class Block(NamedTuple):
    line: int
    language: str
    code: str


def blocks(page, *languages):
    """In order, but for those marked as not run."""
    text = page.read_text()
    return [
        Block(text.count("\n", 0, fence.start(3)) + 1, fence[2], fence[3])
        for fence in FENCE.finditer(text)
        if not fence[1] and fence[2] in languages
    ]


def prose(page):
    return FENCE.sub("", page.read_text())


def links(page):
    """The file and the anchor of each relative link."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / target).resolve() if target else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a page in an empty folder, and returns the names that its Python defined."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def run(page):
        names = {"__name__": "__main__"}
        for line, language, code in blocks(page, "python", "sh"):
            if language == "python":
                # The padding makes a traceback show the page's own lines.
                exec(compile("\n" * (line - 1) + code, page, "exec"), names)
            else:
                done = subprocess.run(["bash", "-ec", code], stdin=subprocess.DEVNULL)
                assert done.returncode == 0, f"{page.name}:{line}"
        return names

    return run


def test_the_readme_runs_and_does_what_it_says(run):
    ids = run(README)["hits"]["id"].to_pylist()
    assert ids[3] == 50_000
    assert 7 not in ids
    assert len(lakevec.open("items")) == 50_000


@each([page for page in PAGES if page != README and blocks(page, "python", "sh")])
def test_the_code_runs(run, page):
    run(page)


@each([page for page in PAGES if blocks(page, "c", "cpp")])
def test_native_code_is_taken_from_the_examples(page):
    examples = [" ".join(file.read_text().split()) for file in ROOT.glob("examples/native/*.c*")]
    for line, _, code in blocks(page, "c", "cpp"):
        assert any(" ".join(code.split()) in text for text in examples), f"{page.name}:{line}"


@each(PAGES)
def test_no_block_escapes_by_its_spelling(page):
    assert not re.search(r"^\s*(```|~~~)", prose(page), re.M), "a fence is indented or left open"
    assert blocks(page, "bash", "shell", "py", "python3", "c++") == []


@each(PAGES)
def test_links_lead_somewhere(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}
