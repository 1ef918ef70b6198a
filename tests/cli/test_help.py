"""The help in the shell and in chat, and what a new user is told."""

import re
import shlex

import click
import pytest

from tests.support.model import hang
from tests.support.process import Screen, until
from wakeful.cli.main import COMMANDS, wakeful
from wakeful.runtime.controls.hushing import comparison
from wakeful.runtime.controls.table import IN_CHAT, MENU

slow = pytest.mark.slow


def every_command():
    for name in COMMANDS:
        command = wakeful.get_command(click.Context(wakeful), name)
        yield name, command
        for word, below in getattr(command, "commands", {}).items():
            yield f"{name} {word}", below


def parse(line):
    """Raises unless the command line is one that `wakeful` takes."""
    words, commands = shlex.split(line)[1:], dict(every_command())
    depth = 2 if " ".join(words[:2]) in commands else 1
    commands[" ".join(words[:depth])].make_context("wakeful", words[depth:])


def test_every_option_is_explained():
    for name, command in every_command():
        options = [one for one in command.params if isinstance(one, click.Option)]
        assert all(option.help or option.hidden for option in options), name


def test_a_command_with_arguments_has_an_example_and_every_example_is_valid():
    obvious = {"approvals show", "approvals deny", "agents remove", "skills remove", "completion"}
    for name, command in every_command():
        examples = re.findall(r"(?m)^ +(wakeful .*)", command.help)
        if any(isinstance(one, click.Argument) for one in command.params):
            assert examples or name in obvious, name
        for example in examples:
            parse(example)


def test_help_lists_each_command_once_and_on_one_line_under_a_heading():
    text = wakeful.get_help(click.Context(wakeful, terminal_width=78))
    groups = text[text.index("Get started:") : text.index("  New here?")]
    assert re.findall(r"(?m)^ +(\S+)", groups) == list(COMMANDS)
    assert "Hear less from it:\n  hush " in groups


def test_help_in_chat_and_the_menu_have_every_command(world):
    [text] = world.start().tell("/help")
    assert set(re.findall(r"(?m)^/(\w+)", text)) == set(MENU) == set(IN_CHAT) - {"start"}
    assert "Hear less from me:\n/hush " in text


def test_the_comparison_names_commands_that_exist_where_it_is_read(world):
    answer = world.start().tell("/hush")
    assert "Still gets through" in "".join(answer) and not world.model.requests
    named = set(re.findall(r"`/(\w+)", comparison("/")))
    assert {"sleep", "snooze", "less", "rules", "pause", "stop", "wakequiet"} <= named <= set(MENU)
    for_shell = comparison("wakeful ")
    assert "`/" not in for_shell
    for line in re.findall(r"`(wakeful .*?)`", for_shell):
        parse(line)


def test_a_new_users_status_counts_the_plan_once_and_has_no_bare_figures(world):
    world.start(drives={"curiosity": {"rise": "2d"}}).tell("Hello")
    world.write("PLAN.md", "- [ ] Sort the notes\n- [ ] Read the news\n", wait=30)
    [text] = world.tell("/status")
    assert "Plan work waiting. It starts once you are away: at " in text
    assert "2 tasks, 2 due" in text and "1 task" not in text
    assert "out of curiosity" in text and "0.72" not in text


@slow
def test_a_misplaced_time_or_name_gets_a_hint(site):
    site.configure()
    assert "ci is snoozed until" in site.run("snooze", "ci", "1h").stdout
    for line, hint in (
        ("snooze 1h", "wakeful snooze ci 1h"),
        ("snooze off", "wakeful snooze ci off"),
        ("pause off", "wakeful resume"),
        ("sleep off", "wakeful wake"),
        ("retry", "wakeful events --retry"),
        ("rules add", "wakeful rules add --help"),
    ):
        assert hint in site.run(*line.split(), code=2).stderr
    assert list(site.json("status")["snoozed"]) == ["ci"]


@slow
def test_init_says_that_the_model_failed_its_test(site):
    options = ["init", "--yes", "--model", "openai-chat:local", "--base-url"]
    said = site.run(*options, f"{site.url}/nothing-here").stdout
    assert "saved, but a model failed its test" in said and "wakeful doctor" in said
    assert "failed" not in site.run(*options, f"{site.url}/v1").stdout


@slow
def test_stop_in_chat_is_answered_once(site):
    site.configure(telegram=False).model.script = [hang()]
    screen = Screen(site, "chat")
    screen.expect(">")
    screen.type("Hello\r")
    until(lambda: site.model.requests)
    screen.type("/stop\r")
    screen.expect("Stopped turn 1.")
    screen.type("/quit\r")
    assert screen.process.wait(60) == 0
    screen.expect("")
    assert b"was stopped" not in screen.shown
