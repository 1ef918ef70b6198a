"""The guide shows the comparison of `wakeful hush`, so the two must not drift apart."""

from pathlib import Path

from wakeful.runtime.controls.hushing import comparison

GUIDE = Path(__file__).parents[2] / "docs/guides/sleep-and-digests.md"


def test_the_guide_shows_what_hush_prints():
    assert f"$ wakeful hush\n{comparison('wakeful ')}\n```" in GUIDE.read_text()
