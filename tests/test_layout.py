"""The shape of the source, which docs/contributing/ promises to whoever adds to it."""

import re
from pathlib import Path

import pytest

from wakeful.domain.causes import CAUSES

ROOT = Path(__file__).parents[1]
SOURCES = {path: path.read_text() for path in (ROOT / "src").rglob("*.py")}


@pytest.mark.parametrize("cause", CAUSES)
def test_at_most_five_files_name_a_cause(cause):
    name = re.compile(rf"\bQueue\.{cause.name}\b")
    naming = [str(path.relative_to(ROOT)) for path, text in SOURCES.items() if name.search(text)]
    assert len(naming) <= 5, naming


def test_no_folder_of_code_has_more_than_24_files():
    folders = {path.parent for top in ("src", "tests") for path in (ROOT / top).rglob("*.py")}
    sizes = {folder: sum(path.is_file() for path in folder.iterdir()) for folder in folders}
    assert {folder: size for folder, size in sizes.items() if size > 24} == {}
