"""Generates the manual's references of settings and commands from the code: make docs

Only what follows the marker in a page is generated. What stands before it is written by hand.
"""

from pathlib import Path

from scripts.references import commands, settings

FOLDER = Path(__file__).parents[2] / "docs/reference"
MARKER = "<!-- `make docs` generates the rest of this page from the code. -->"
PAGES = {FOLDER / "settings.md": settings.blocks, FOLDER / "commands.md": commands.blocks}


def current(page: Path) -> str:
    """Returns what the page should hold."""
    by_hand = page.read_text(encoding="utf-8").partition(MARKER)[0].rstrip()
    return "\n\n".join([by_hand, MARKER, *PAGES[page]()]) + "\n"
