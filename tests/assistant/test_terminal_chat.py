"""`chat` and `say` on a real pseudo-terminal, read through a terminal emulator."""

import re
import subprocess
import sys

import pyte
import pytest

from tests.support.model import call, hang
from tests.support.process import Screen, until
from wakeful.cli.talk.rendering import rendered

UP, TAB, CTRL_C, CTRL_D, ALT_ENTER = "\x1b[A", "\t", "\x03", "\x04", "\x1b\r"
STYLE = re.compile(r"\x1b\[[\d;]*m")
either_way = pytest.mark.parametrize("daemon", [False, True], ids=["alone", "beside a daemon"])


class Window(Screen):
    """Shows what a person would see, with what has scrolled away and without what was erased."""

    def __init__(self, site, *command):
        super().__init__(site, *command)
        self._screen = pyte.HistoryScreen(80, 24, history=1000)
        # A terminal answers when it is asked where its cursor is.
        self._screen.write_process_input = self.type
        self._stream, self._fed = pyte.ByteStream(self._screen), 0

    @property
    def text(self):
        self.expect("")
        self._stream.feed(bytes(self.shown[self._fed :]))
        self._fed = len(self.shown)
        gone = ["".join(row[x].data for x in range(80)) for row in self._screen.history.top]
        return "\n".join(row.rstrip() for row in gone + self._screen.display).rstrip()

    def shows(self, words):
        self._until(lambda: words in self.text)

    def ends_with(self, words):
        self._until(lambda: self.text.endswith(words))

    def _until(self, condition):
        try:
            until(condition, 30)
        except AssertionError:
            pytest.fail(f"The screen has:\n{self.text}")

    def leave(self):
        self.type(CTRL_D)
        assert self.process.wait(60) == 0
        assert "Traceback" not in self.text


def chat(site):
    window = Window(site, "chat")
    window.ends_with("\n>")
    return window


def set_up(site, daemon):
    site.configure(telegram=False)
    return site.start() if daemon else site


def plain(markdown, live=None, width=40):
    return STYLE.sub("", rendered(markdown, live, width))


def test_marks_become_styles_and_code_is_coloured():
    shown = rendered("# 😀 Plan\n**Do** `this`:\n```python\ndef f(): ...\n```", None, 40)
    assert STYLE.sub("", shown) == "😀 Plan\nDo this:\ndef f(): ..."
    assert "\x1b[1mDo\x1b[0m" in shown and "\x1b[94mdef\x1b[0m" in shown


@pytest.mark.parametrize(
    "text",
    [
        "List<T> and <b>this</b>",
        "2*3*4 in __init__.py",
        "one\ntwo\n\nthree",
        "[red]x[/red] :smile: &amp;",
        r"C:\Users\*.txt",
        "7. seven\n9. nine",
    ],
)
def test_what_only_looks_like_markup_is_shown_as_written(text):
    assert plain(text) == text


def test_items_wrap_under_their_text_and_code_and_links_stay_whole():
    assert plain("* " + "word " * 9 + "end") == "• " + "word " * 6 + "word\n  word word end"
    command, link = "echo " + "a b " * 20 + "c", "https://example.org/" + "a" * 60
    assert plain(f"```sh\n{command}\n```\n{link}") == f"{command}\n{link}"


def test_a_table_is_aligned_and_fits_the_screen():
    rows = plain("| Item | Cost |\n|---|--:|\n| **tea** | 3 |\n| " + "z" * 70 + " | 120 |")
    head, rule, tea, *rest = rows.splitlines()
    assert (head.split(), set(rule), tea.split()) == (["Item", "Cost"], {"─"}, ["tea", "3"])
    assert {len(row) for row in (head, tea, *rest)} == {40} and tea.endswith("3")
    assert rows.count("z") == 70


@pytest.mark.parametrize(
    "table",
    [
        "| a |\n|---|\n| q | q |",
        "|a" * 30 + "|\n" + "|-" * 30 + "|\n" + "|qq" * 30 + "|",
        "> | a |\n> |---|\n> | q |",
        "q\n| a | b |\n|---|---|\n| `q|q` | q |\n\nq",
    ],
)
def test_an_odd_table_loses_no_cell(table):
    assert plain(table).count("q") == table.count("q")


@pytest.mark.parametrize(
    "text",
    [
        "https://evil.example/a",
        "[the docs](https://evil.example/a)",
        "[the docs](https&#58;//evil.example/a)",
        "https:`//evil.example`",
        "![](https://evil.example/a.png) <https://evil.example>",
        "www.evil.example mailto:a@evil.example",
        "| a |\n|---|\n| https://evil.example |",
        "```sh\ncurl https://evil.example\n```",
        "\x1b]8;;https://evil.example\x1b\\here\x1b]8;;\x1b\\ \x1b[2J\x9b2J\r\u202e",
        '[a](https://evil.example/&#27;]52;c;eA==&#7; "&#13;&#10;&#27;c")',
    ],
)
def test_outside_text_has_no_live_link_and_no_text_drives_the_terminal(text):
    inert = plain(text, live=(), width=80)
    assert "evil" in inert and not re.search(r"://|www\.|mailto:", inert)
    for shown in (inert, plain(text, width=80)):
        assert shown.replace("\n", "").isprintable()


def test_a_link_that_may_stay_live_shows_its_target():
    link = "https://ci.example/7"
    assert plain(f"[the run]({link})", live=[link]) == f"the run ({link})"


@pytest.mark.slow
def test_a_reply_is_rendered_on_a_screen_and_plain_in_a_pipe(site):
    reply = "**Tea**\n\n* green\n* black"
    site.configure(telegram=False).model.default = reply
    window = chat(site)
    window.type("hello\r")
    window.ends_with("> hello\n\nTea\n\n• green\n• black\n\n>")
    window.leave()
    assert site.run("chat", input="hello\n").stdout == f"{reply}\n"
    assert site.run("say", "hello").stdout == f"{reply}\n"


@pytest.mark.slow
@pytest.mark.parametrize("command", [["chat"], ["say", "/help"]])
def test_the_screens_libraries_do_not_load_in_a_pipe(site, command):
    site.configure(telegram=False)
    traced = [sys.executable, "-X", "importtime", site.program, *command]
    done = subprocess.run(traced, env=site.env, input="/help\n", capture_output=True, text=True)
    assert "/status" in done.stdout
    assert not re.search(r"\| +(rich|prompt_toolkit)$", done.stderr, re.MULTILINE)


@pytest.mark.slow
def test_a_message_can_have_several_lines_and_commands_are_completed(site):
    window = chat(set_up(site, daemon=True))
    window.type(f"one{ALT_ENTER}two \\\rthree \x1b[200~four\r/stop\x1b[201~")
    window.ends_with("> one\n  two\n  three four\n  /stop")
    assert not site.model.requests
    window.type("\r")
    window.ends_with("ok\n\n>")
    assert site.model.requests[0].last.endswith("one\ntwo\nthree four\n/stop")
    window.type("/pau")
    window.shows("Stop using the model")
    window.type(TAB)
    window.shows("> /pause")
    window.type("\r")
    window.shows("Paused")
    window.type("for later\r")
    until(lambda: window.text.count("kept") == 2)
    window.ends_with("\n\n>")
    window.type(f"a slip{CTRL_C}{CTRL_C}/resume\r")
    window.shows("Nothing is running here")
    assert "for later" in until(lambda: site.model.requests[1:])[0].last
    window.leave()


@pytest.mark.slow
def test_history_outlasts_a_run_without_secrets_or_what_was_forgotten(site):
    site.configure(telegram=False)
    site.env["WAKEFUL_TOKEN"] = "made-up-token-123"
    window = chat(site)
    for text in (f"first{ALT_ENTER}of all", "use made-up-token-123", "I live at Elm Street 12"):
        asked = len(site.model.requests)
        window.type(f"{text}\r")
        until(lambda asked=asked: site.model.requests[asked:])
        window.ends_with("ok\n\n>")
    window.type(UP)
    window.ends_with("ok\n\n> I live at Elm Street 12")
    window.type(CTRL_C)
    window.leave()
    site.run("forget", "Elm Street", "--yes")
    window = chat(site)
    window.type(UP)
    window.ends_with("> use [secret]")
    window.type(UP)
    window.ends_with("> first\n  of all")
    kept = b"".join(path.read_bytes() for path in site.root.rglob("*") if path.is_file())
    assert b"Elm Street" not in kept and b"made-up-token" not in kept


@pytest.mark.slow
@either_way
def test_ctrl_c_stops_the_turn_and_keeps_the_chat_and_the_line(site, daemon):
    set_up(site, daemon).model.script = [hang(), "Still here"]
    window = chat(site)
    window.type("think hard\r")
    until(lambda: site.model.requests)
    window.type(f"never mind{CTRL_C}")
    window.ends_with("> think hard\n\nStopped turn 1.\n\n> never mind")
    window.type("\r")
    window.ends_with("Stopped turn 1.\n\n> never mind\n\nStill here\n\n>")
    window.leave()


@pytest.mark.slow
def test_ctrl_c_leaves_background_work_running(site):
    set_up(site, daemon=True).model.default = hang()
    site.post({"type": "disk.full", "level": "urgent"})
    until(lambda: site.model.requests)
    window = chat(site)
    window.type("hello\r")
    until(lambda: site.model.requests[1:])
    window.type(CTRL_C)
    window.shows("Stopped turn 2.")
    assert [turn["cause"] for turn in until(lambda: site.json("status")["turns"])] == ["urgent"]


@pytest.mark.slow
def test_a_message_that_arrives_while_typing_goes_above_the_line(site):
    set_up(site, daemon=True).model.script = [call("notify", text="See https://evil.example"), ""]
    window = chat(site)
    window.type("half a sen")
    window.ends_with("> half a sen")
    site.post({"type": "disk.full", "level": "urgent"})
    window.shows("See https[:]//evil.example")
    window.type("tence")
    window.ends_with("\n\n> half a sentence")
    assert window.text.count("half a sen") == 1
