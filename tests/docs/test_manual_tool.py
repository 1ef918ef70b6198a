"""The tool `manual` finds its way through a manual with folders."""

import pytest

from wakeful.tools import manual

KEYS = "".join(f"## `[pigeon.{n}]`\n\nA pigeon.\n\n" for n in range(9))
PAGES = {
    "README.md": "# Index\n\nPigeon, pigeon, lofts.",
    "contributing/tests.md": "# Tests\n\nPigeon, pigeon, lofts.",
    "guides/birds.md": (
        "# Birds\n\nSee [the keys](../reference/settings.md#pigeon7), [below](#feeding-them) and "
        "[a site](https://example.com/a).\n\n## Feeding them\n\nGive a pigeon seeds each morning."
    ),
    "reference/settings.md": f"# Settings\n\n<!-- generated -->\n\n{KEYS}",
}


@pytest.fixture(autouse=True)
def small_manual(tmp_path, monkeypatch):
    for name, text in PAGES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(manual, "_FOLDER", tmp_path)
    monkeypatch.setattr(manual, "sections", manual.sections.__wrapped__)


def test_the_index_and_the_pages_for_contributors_are_left_out():
    assert manual.look_up("lofts") == manual.look_up("generated") == []


def test_a_reference_does_not_crowd_the_guide_out():
    found = sorted(section.page for section in manual.look_up("pigeon"))
    assert found == ["guides/birds.md", "reference/settings.md", "reference/settings.md"]


@pytest.mark.parametrize("name", ["birds.md", "guides/birds.md", "docs/guides/birds.md"])
def test_a_pages_links_start_at_the_top(name):
    text = manual.answer(name, 9000)
    assert "(reference/settings.md#pigeon7)" in text and "(guides/birds.md#feeding-them)" in text
    assert "(https://example.com/a)" in text


def test_a_link_opens_its_section():
    assert manual.look_up("reference/settings.md#pigeon7")[0].heading == "Settings: `[pigeon.7]`"
    assert "seeds" in manual.look_up("guides/birds.md#feeding-them")[0].text
