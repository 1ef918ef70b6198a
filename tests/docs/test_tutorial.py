"""Follows docs/start/first-agent.md as its reader does, and compares what the page shows.

A `console` block holds commands with their output, and a `chat` block the Telegram conversation.
A line that is only "…" stands for any lines.
"""

import re
import sys
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.docs.reading import BLOCK
from tests.support.model import call
from tests.support.process import Screen, free_port, until
from tests.support.settings import KEY
from tests.support.telegram import TOKEN

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/start/first-agent.md"
ZONE = "Europe/Berlin"
LEFT_RUNNING = ("wakeful run", "python3 -m http.server")
QUESTION = re.compile(r"^(.*[)\]]):(?: (.*))?$", re.M)
# A terminal does not show these answers, so neither does the page.
SECRETS = {"ANTHROPIC_API_KEY": KEY, "Bot token": TOKEN}
PAIRING_CODE = r"\b[A-Z0-9]{8}\b"
VARYING = [
    (r"(Mon|Tue|Wed|Thu|Fri|Sat|Sun) (?=\d)", ""),
    (r"\b\d\d:\d\d(:\d\d)?\b", "TIME"),
    (r", in 59m[^.]*", ", in 1h"),
    (r"Slept \w+", "Slept A WHILE"),
    (r"(?<=takes events at http://127.0.0.1:)\d+", "PORT"),
    (f"(?<=the code ){PAIRING_CODE}", "CODE"),
    (r"[ \r]+$", ""),
]
# The stand-ins have other addresses than the real services, and no time of day may hold a message.
SETTINGS = """\
mind = {{ base_url = "{url}", api_key_env = "ANTHROPIC_API_KEY" }}
channels.telegram.api_url = "{url}"
server.port = 0
quiet.hours = "off"
digest.times = []
"""


def blocks(page, *languages):
    return [found[1:] for found in BLOCK.findall(page.read_text()) if found[1] in languages]


def steady(text):
    """Returns the text without what differs from one run to the next."""
    for pattern, name in VARYING:
        text = re.sub(pattern, name, text, flags=re.M)
    return text.strip()


def fits(shown, actual):
    pattern = re.escape(steady(shown) + "\n").replace(re.escape("…\n"), r"(?:.*\n)*")
    return re.fullmatch(pattern, steady(actual) + "\n") is not None


def messages(block):
    """Returns who wrote each message of a chat block, and its text."""
    parts = re.split(r"^(You|Bot): ", re.sub(r"^ {5}", "", block, flags=re.M), flags=re.M)
    return list(zip(parts[1::2], map(str.strip, parts[2::2]), strict=True))


def digest(request):
    number = re.search(r"(\d{3}).*Dana", request.last)[1]
    return (
        f"{number}: Dana is waiting for a refund of order 7731\n"
        "shop: Two new orders came in.\nbackup: The nightly backup finished."
    )


class Reader:
    """Types what the page says to type, in a shell with the virtual environment active."""

    def __init__(self, site):
        self.site, self.port = site, str(free_port())
        self.code, self.read = None, 0
        # Midnight must fall neither in the run nor in its hour of sleep.
        late = datetime.now(ZoneInfo(ZONE)).hour >= 22
        self.zone = "Asia/Tokyo" if late else ZONE
        home = site.root / ".wakeful"
        home.mkdir()
        (home / "wakeful.toml").write_text(SETTINGS.format(url=site.url))
        del site.env["WAKEFUL_HOME"]
        # With no systemctl on the path, `init` offers no service.
        (programs := site.root / "bin").mkdir()
        (programs / "mkdir").symlink_to("/bin/mkdir")
        site.env |= {"TZ": self.zone, "PATH": f"{Path(sys.executable).parent}:{programs}"}
        site.program = "/bin/sh"

    def here(self, text):
        """Puts this run's port, home and time zone in place of the page's."""
        text = re.sub(r"\b8000\b", self.port, text)
        return text.replace("/home/ada", str(self.site.root)).replace(ZONE, self.zone)

    def console(self, block):
        for entry in re.split(r"^\$ ", self.here(block), flags=re.M)[1:]:
            command, _, shown = entry.partition("\n")
            actual = self._run(command, shown)
            assert fits(shown, actual), f"$ {command}\n{actual}"
            if found := re.search(f"the code ({PAIRING_CODE})", actual):
                self.code = found[1]

    def _run(self, command, shown):
        # With `exec`, the process that the site ends is the program and not its shell.
        start = "exec " if command.startswith(LEFT_RUNNING) else ""
        screen = Screen(self.site, "-c", f"cd && {start}{command}")
        if command.startswith("wakeful init"):
            for question, answer in QUESTION.findall(shown):
                screen.expect(f"{question}: ")
                hidden = [value for name, value in SECRETS.items() if question.startswith(name)]
                screen.type(f"{hidden[0] if hidden else answer}\n")
        if command.startswith(LEFT_RUNNING):
            screen.expect(shown.splitlines()[-1])
        else:
            status = screen.process.wait(120)
            screen.expect("")
            assert status == 0, screen.shown.decode()
        return screen.shown.decode()

    def chat(self, block):
        for who, group in groupby(messages(self.here(block)), key=itemgetter(0)):
            texts = [text for _, text in group]
            if who == "Bot":
                self._receive(texts)
                continue
            for text in texts:
                self.site.telegram.write(self.code if re.fullmatch(PAIRING_CODE, text) else text)

    def _receive(self, shown):
        start, self.read = self.read, self.read + len(shown)
        # The watch looks again only after a minute.
        until(lambda: len(self.site.telegram.texts) >= self.read, 90)
        # On a slow machine, the reminder can overtake the reply.
        actual = sorted(self.site.telegram.texts[start : self.read])
        assert all(map(fits, sorted(shown), actual)), actual


@pytest.mark.slow
def test_the_tutorial_does_what_it_shows(site):
    reader = Reader(site)
    shop = reader.here("http://127.0.0.1:8000/")
    site.model.script = [
        call("finish"),
        call("remind", text="Stretch", at="in 10 seconds"),
        "Will do.",
        call("watch", kind="url", target=shop, select=".price", below=300, every="1m"),
        "I will tell you when it does.",
        digest,
    ]
    for language, block in blocks(PAGE, "console", "chat"):
        getattr(reader, language)(block)
    assert site.telegram.texts[reader.read :] == []
    # The reminder and the watch's alert took no request.
    assert (site.model.script, len(site.model.requests)) == ([], 6)


def test_the_readme_shows_only_messages_of_the_tutorial():
    def conversation(page):
        return [message for _, block in blocks(page, "chat") for message in messages(block)]

    shown, whole = conversation(ROOT / "README.md"), conversation(PAGE)
    assert shown and shown == [message for message in whole if message in shown]


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ("Set: Mon 09:15: Tea\r\nmore\r\nand more\r\nDone\r\n", True),
        ("Set: Mon 09:15: Coffee\nDone", False),
        ("Set: Mon 09:15: Tea\nDone\nand more", False),
    ],
)
def test_output_fits_whatever_its_times_but_not_with_other_words(actual, expected):
    assert fits("Set: Sat 13:06: Tea\n…\nDone\n", actual) is expected
