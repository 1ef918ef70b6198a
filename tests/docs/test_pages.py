"""What the docs point to and show exists."""

import re
from pathlib import Path

import pytest

from tests.docs import reading

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]


def faults(check, pages):
    return [f"{page.relative_to(ROOT)}: {fault}" for page in pages for fault in check(page)]


def test_every_link_resolves():
    assert faults(reading.broken_links, [*PAGES, ROOT / "CHANGELOG.md"]) == []


# The changelog is left out of these, since it also shows what is gone.
@pytest.mark.parametrize(
    "check", [reading.wrong_settings, reading.unknown_commands, reading.unknown_chat_commands]
)
def test_every_example_is_one_that_wakeful_takes(check):
    assert faults(check, PAGES) == []


def test_every_page_is_in_the_index():
    index = next(page for page in (ROOT / "docs/README.md", ROOT / "README.md") if page.exists())
    listed = {(index.parent / link.partition("#")[0]).resolve() for link in reading.links(index)}
    assert [page for page in MANUAL if page != index and page.resolve() not in listed] == []


def test_every_page_that_the_code_names_exists():
    def missing(file):
        named = re.findall(r"(?<![\w/.])docs/[\w/-]+\.(?:md|json)(?:#[\w-]+)?", file.read_text())
        return [link for link in named if not reading.resolves(link, ROOT / "README.md")]

    files = [ROOT / name for name in ("Makefile", "Dockerfile", "pyproject.toml", "CHANGELOG.md")]
    for folder in ("src", "scripts", "benchmarks"):
        for kind in ("py", "md", "toml", "js", "html"):
            files += (ROOT / folder).rglob(f"*.{kind}")
    assert faults(missing, files) == []


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        (reading.broken_links, "[a](page.md)", "[a](gone.md)"),
        (reading.broken_links, "## `[a.B]` c\n[`a`](#ab-c)", "```\n# c\n```\n[`a`](page.md#c)"),
        (reading.wrong_settings, "```toml\ndirs = []\n```", "```toml\nfolders = []\n```"),
        (reading.unknown_commands, "`wakeful --home a status`", "`wakeful --home a state`"),
        (reading.unknown_commands, "`wakeful jobs run a`", "`wakeful jobs start a`"),
        (reading.unknown_commands, "`wakeful busy -- ls -l`", "```\n$ wakeful say \\\n -l\n```"),
        (reading.unknown_commands, "`wakeful run [--once]`", "`wakeful run [--twice]`"),
        (reading.unknown_chat_commands, "`/sleep 2h` `/a/b`", "`/nap 2h`"),
    ],
)
def test_each_check_tells_right_from_wrong(tmp_path, check, right, wrong):
    page = tmp_path / "page.md"
    page.write_text(right)
    assert not check(page)
    page.write_text(wrong)
    assert check(page)
