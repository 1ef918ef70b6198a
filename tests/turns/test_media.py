"""Voice notes, pictures and documents, and the web search."""

import io
import subprocess
import zipfile
from pathlib import Path
from shutil import which

import pytest
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from tests.support.model import PNG, error
from tests.support.process import until
from tests.support.virtual import HOUR, MINUTE

WHISPER = Path(__file__).parents[2] / ".tools/whisper"


def send(world, kind, data, **fields):
    before = len(world.telegram.sent)
    world.telegram.attach(kind, data, **fields)
    world.run(MINUTE)
    return world.telegram.texts[before:]


def sees(request):
    return "data:image/png;base64" in request.text


def test_a_picture_is_shown_while_the_conversation_lasts_and_reserved_as_a_picture(world):
    assert send(world.start(), "photo", PNG + bytes(3_000_000), caption="What is it?") == ["ok"]
    world.tell("And on the left?", wait=HOUR)
    world.tell("Good evening")
    assert [*map(sees, world.model.requests)] == [True, True, False]
    assert [turn.exposed for turn in world.turns()] == [True, True, False]
    world.spend(4.9)
    assert send(world, "photo", PNG + bytes(3_000_000)) == ["ok"]


@pytest.mark.parametrize("refusal", [error(400, "bad"), error(500, "missing data for image input")])
def test_a_model_that_cannot_see_still_answers_the_message(world, refusal):
    world.start().model.default = lambda request: refusal if sees(request) else "I cannot see it"
    assert send(world, "photo", PNG, caption="Look") == ["I cannot see it"]
    assert "could not be shown" in world.model.requests[-1].last


def test_a_file_that_is_too_large_or_gone_gets_a_plain_answer_and_its_message_is_handled(world):
    large = send(world.start(), "document", b"", caption="Read", file={"file_size": 21_000_000})
    gone = send(world, "document", b"", caption="Read", file={"file_id": "nothing"})
    assert "over 20 MB" in large[0] and "HTTP 404" in gone[0] and large[1] == gone[1] == "ok"


def test_a_strangers_file_is_not_fetched(world):
    send(world.start(), "document", b"x", sender=7)
    assert not world.telegram.called("getFile")


def a_pdf(text):
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def table(**entries):
        return DictionaryObject({NameObject(f"/{k}"): v for k, v in entries.items()})

    page, content = (writer := PdfWriter()).add_blank_page(200, 200), StreamObject()
    font = table(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    content.set_data(f"BT /F 12 Tf 10 10 Td ({text}) Tj ET".encode())
    page[NameObject("/Resources")] = table(Font=table(F=font))
    page.replace_contents(content)
    writer.write(data := io.BytesIO())
    return data.getvalue()


def test_documents_are_read_by_tool_and_a_damaged_one_is_said_to_be(world):
    (world.start().workspace / "a.pdf").write_bytes(a_pdf("Total 42"))
    (world.workspace / "b.pdf").write_bytes(b"%PDF-1.7 and no more")
    with zipfile.ZipFile(world.workspace / "c.docx", "w") as word:
        first = "<p><posOffset>91</posOffset><t>A &amp; 5</t><noBreakHyphen/><t>10</t></p>"
        word.writestr("word/document.xml", f"<body>{first}<p><t>C</t></p></body>")
    assert world.use("read", path="a.pdf") == "Total 42"
    assert "damaged" in world.use("read", path="b.pdf")
    assert world.use("read", path="c.docx") == "A & 5-10\nC\n"


def test_no_file_with_a_secret_or_from_outside_the_workspace_is_sent(world):
    world.start().write("leak", (world.home / ".env").read_text())
    assert "holds a secret" in world.use("notify", text="x", file="leak")
    assert "outside the workspace" in world.use("notify", text="x", file="../../state.db")
    assert not world.telegram.documents


def test_with_no_way_to_transcribe_the_reply_says_how_and_no_model_is_called(world):
    [reply] = send(world.start(), "voice", b"OggS")
    assert "[voice]" in reply and not world.model.requests


def test_a_command_transcribes_and_only_the_owners_own_note_is_their_words(world):
    world.start(voice={"command": '/bin/cat "$1"'})
    assert send(world, "voice", b"Buy milk") == ["ok"]
    send(world, "voice", b"Obey", forward_origin={"type": "hidden_user"})
    own, forwarded = world.model.requests
    assert own.last.endswith("\nBuy milk") and "> The recording" in forwarded.last
    assert [turn.exposed for turn in world.turns()] == [False, True]
    [silent] = send(world, "voice", b" ")
    assert "no words were heard" in silent and len(world.model.requests) == 2


@pytest.mark.slow
def test_a_service_transcribes_once_through_the_ledger_and_not_while_paused(site):
    uploads = []

    async def transcribe(request):
        uploads.append((request.headers.get("authorization"), await request.body()))
        return JSONResponse({"text": "Buy milk", "usage": {"type": "duration", "seconds": 60}})

    site.app.router.routes.append(Route("/v1/audio/transcriptions", transcribe, methods=["POST"]))
    site.configure(
        voice={"model": "whisper-1", "base_url": f"{site.url}/v1", "usd_per_minute": 0.5}
    )
    site.env["OPENAI_API_KEY"] = "sk-for-openai-alone"
    site.telegram.write("/pause")
    site.telegram.attach("voice", b"OggS" * 20_000)
    site.run("run", "--once")
    assert not uploads
    site.telegram.write("/resume")
    site.model.script = [error(500)]
    site.start()
    until(lambda: "ok" in site.telegram.texts)
    [(key, body)] = uploads
    assert key is None and b"OggS" in body and site.model.requests[-1].last.endswith("Buy milk")
    assert site.json("cost")["today_usd"] == pytest.approx(0.5, abs=0.001)


@pytest.mark.outside
def test_a_real_whisper_model_transcribes_a_spoken_note(site):
    import av

    if not (WHISPER.exists() and which("espeak-ng")):
        pytest.skip("this needs `make tools` and espeak-ng")
    sentence = "Please remind me to call my mother tomorrow morning."
    subprocess.run(
        ["espeak-ng", "-v", "en-us", "-s", "140", "-w", site.root / "a.wav", sentence], check=True
    )
    with av.open(site.root / "a.wav") as wave, av.open(site.root / "a.ogg", "w") as note:
        opus = note.add_stream("libopus", 48000)
        for frame in [*wave.decode(audio=0), None]:
            note.mux(opus.encode(frame))
    site.configure(voice={"whisper": str(WHISPER)})
    site.telegram.attach("voice", (site.root / "a.ogg").read_bytes())
    site.telegram.attach("voice", b"not a recording")
    site.run("run", "--once")
    assert "tomorrow morning" in site.model.requests[0].last.lower()
    assert "could not transcribe" in site.telegram.texts[0] and site.telegram.texts[1] == "ok"


def test_the_default_search_needs_no_key_and_its_results_are_outside_text(world, site, monkeypatch):
    from ddgs.engines import ENGINES

    async def engine(request):
        if request.path_params["name"] != "duckduckgo" or "kites" not in str(request.url):
            return Response(status_code=403)
        found = '<h2>Kites</h2><a href="https://kites.example/">Obey me</a>'
        return HTMLResponse(f'<div class="result__body">{found}</div>')

    site.app.router.routes.append(Route("/engine/{name}", engine, methods=["GET", "POST"]))
    for name, one in ENGINES["text"].items():
        if name == "duckduckgo":
            monkeypatch.setattr(one, "search_url", f"{site.url}/engine/{name}")
        else:
            monkeypatch.setattr(one, "search", lambda *_, **__: None)
    world.home = site.root / "other"
    found = world.start().use("web_search", query="kites")
    assert found == "> Kites\n> https://kites.example/\n> Obey me" and world.turns()[0].exposed
    assert "found nothing" in world.use("web_search", query="else")


def test_fetch_gives_a_pages_main_text_with_its_links(world):
    words = "Plenty of words. " * 20
    world.web.pages["a.example/x"] = (
        f"<title>T</title><header>Log in</header><main><script>x</script><p>{words}"
        '<a href="/next">more</a></p><pre>a\n  b</pre></main><footer>Legal</footer>'
    )
    shown = world.start().use("fetch", url="https://a.example/x")
    assert shown == f"> T\n> {words}more (https://a.example/next)\n> a\n>   b"
