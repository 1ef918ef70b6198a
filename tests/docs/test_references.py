"""The generated references say what the code does."""

import re

import pytest

from scripts.references import PAGES, current
from scripts.references.settings import every_setting, settings_of
from wakeful.config.fields import Table


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_reference_is_current(page):
    is_current = page.read_text() == current(page)
    assert is_current, "run `make docs`"


def test_every_setting_is_described_in_one_or_two_sentences():
    described = {setting.key: setting.description for setting in every_setting()}
    assert {"channels.github.repos", "jobs.NAME.grant.steps", "rules.match.type"} < set(described)
    wrong = [
        key for key, text in described.items() if len(re.findall(r"\.( |$)", text)) not in (1, 2)
    ]
    assert wrong == [], "write one or two sentences in a string under each of these fields"


class Sample(Table):
    bare: int = 0
    described: int = 0
    """It has this."""


def test_a_setting_does_not_borrow_its_neighbours_description():
    assert [setting.description for setting in settings_of(Sample, "")] == ["", "It has this."]
