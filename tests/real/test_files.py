"""Files, output and pages as Windows, spreadsheets and web servers give them."""

import io
import zipfile
from hashlib import sha256
from pathlib import Path

import httpx2
import pytest

from tests.support.sites import redirect
from wakeful.channels.mail import quoting
from wakeful.checks import parts, reading
from wakeful.config.routines import CheckSettings
from wakeful.config.secrets import Secrets
from wakeful.config.settings_file import SettingsFile
from wakeful.domain.decoding import decoded, file_text, output_text
from wakeful.domain.errors import BadInput
from wakeful.plumbing import offload
from wakeful.tools.writing import Edit
from wakeful.workspace import documents, facts, files, secret_files

SAMPLES = Path(__file__).parent / "samples"
CSV = "Name;Preis\r\nMüller;5 €\r\n"
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16"]
BOOK = """## Sales
| Name | Q1 | Q2 | Due |
| Müller | 5 | 5 | 2027-01-15 |
| Ng |  | 0.3 | 2027-02-01 09:30:00 |
## Empty
## Notes
| a\\|b | TRUE |
"""


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_is_read_and_changed_in_its_own_encoding(tmp_path, encoding):
    (path := tmp_path / "a.csv").write_bytes(data := CSV.encode(encoding))
    assert files.read_text(path) == "Name;Preis\nMüller;5 €\n"
    edited = Edit(path="", old="Preis\nMüller", new="Preis\nJörg").applied_to(data)
    assert edited == CSV.replace("Müller", "Jörg").encode(encoding)
    files.append(path, "- Süß\n")
    assert facts.renew(path, "- süß.")
    assert path.read_bytes() == f"{CSV}- süß.\r\n".encode(encoding)


def test_an_edit_never_converts_a_file_or_touches_its_other_bytes():
    with pytest.raises(BadInput, match="cp1252, which lacks a character"):
        Edit(path="", old="Name", new="名前").applied_to(CSV.encode("cp1252"))
    mixed = "“a” ✓\n".encode() + b"caf\xe9\nold\n"
    assert Edit(path="", old="old", new="new").applied_to(mixed) == mixed.replace(b"old", b"new")


@pytest.mark.parametrize("text", ["Café", "✅ done", "Zażółć gęślą jaźń", "Привет", "你好世界"])
@pytest.mark.parametrize("stray", [b"\xff", b"\xe9", b"\x92"])
def test_a_stray_byte_in_utf_8_costs_only_itself(text, stray):
    data = f"{text}\nold ".encode() + stray + b" end\n"
    assert file_text(data) == decoded(data, markup=True) == f"{text}\nold \ufffd end\n"
    edited = Edit(path="", old=text, new="名前").applied_to(data)
    assert edited == data.replace(text.encode(), "名前".encode())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("„Viel Spaß“ für Müller", "cp1252"), ("模型的目录已经更新，请重新打开文件。", "gbk")],  # noqa: RUF001
)
def test_an_older_encoding_that_spells_some_utf_8_by_chance_is_still_guessed(text, encoding):
    assert file_text(text.encode(encoding)) == text


def test_a_stray_byte_stops_neither_an_edit_nor_the_saving_of_a_secret(world, tmp_path):
    data = "# Müller ✓ ".encode() + b"\xa35\nA=old\n"
    (world.start().workspace / "notes.md").write_bytes(data)
    world.use("edit", path="notes.md", old="old", new="new")
    assert (world.workspace / "notes.md").read_bytes() == data.replace(b"old", b"new")
    (path := tmp_path / "secrets").write_bytes(data)
    Secrets(path, {}).save("B", "added")
    assert path.read_bytes() == data + b"B=added\n"


def test_a_quoted_meta_tag_and_a_cut_character_do_not_garble_utf_8():
    note = 'The page has <meta charset="iso-8859-1">, says Müller'
    assert file_text(note.encode()) == note
    assert output_text("üüü".encode()[1:], cut=True) == "…üü"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_settings_and_secrets_keep_their_encoding(tmp_path, encoding):
    toml = '# Für Jörg\r\n[mind]\r\nmodel = "anthropic:claude-sonnet-4-5"\r\n'.encode(encoding)
    (path := tmp_path / "wakeful.toml").write_bytes(toml)
    assert "Jörg" in SettingsFile(path).text and SettingsFile(path).as_bytes() == toml
    (path := tmp_path / ".env").write_bytes("A=Müller\r\n".encode(encoding))
    Secrets(path, {}).save("B", "2")
    assert [Secrets(path, {}).get(name) for name in "AB"] == ["Müller", "2"]


def test_a_private_key_is_a_secret_in_utf_16_too(tmp_path):
    (path := tmp_path / "server.pem").write_text("-----BEGIN PRIVATE KEY-----\n", "utf-16")
    assert secret_files.is_secret(path)


def test_the_tool_and_a_check_read_windows_text_and_a_binary_file_is_refused(world):
    (world.start().workspace / "a.csv").write_bytes(CSV.encode("cp1252"))
    (world.workspace / "b.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert "Müller;5 €" in world.use("read", path="a.csv")
    assert "it is not text" in world.use("read", path="b.png")
    check = CheckSettings(run=f"cat {world.workspace}/a.csv")
    assert "Müller;5 €" in world.loop.run_until_complete(world.agent.prober.read(check)).text


@pytest.mark.slow
def test_forget_keeps_a_file_in_utf_16(site):
    site.configure().run("say", "/status")
    (memory := site.home / "agents/main/MEMORY.md").write_text("- Jörg owes 5\n- Süß\n", "utf-16")
    site.run("forget", "jörg", "--yes")
    assert memory.read_bytes() == "- Süß\n".encode("utf-16")


@pytest.mark.parametrize("name", ["book.xlsx", "book.xls", "book.ods"])
def test_a_spreadsheet_keeps_its_sheets_columns_and_dates(name):
    assert documents._text((SAMPLES / name).read_bytes()) == BOOK


def zipped(name, content):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return data.getvalue()


def test_a_word_table_keeps_its_rows_and_columns():
    def cell(text, more=""):
        return f"<tc><tcPr>{more}</tcPr><p><t>{text}</t></p></tc>"

    head = cell("Item", '<gridSpan val="2"/>') + cell("Cost")
    row = f"{cell('Tea')}{cell('')}<sdt><sdtContent>{cell('4')}</sdtContent></sdt>"
    body = f'<body xmlns="w"><tbl><tr>{head}</tr><tr>{row}</tr></tbl></body>'
    text = documents._text(zipped("word/document.xml", body))
    assert text == "| Item |  | Cost |\n| Tea |  | 4 |\n"


def locked_pdf():
    from pypdf import PdfWriter

    (writer := PdfWriter()).add_blank_page(9, 9)
    writer.encrypt("pw")
    writer.write(data := io.BytesIO())
    return data.getvalue()


def test_a_document_that_cannot_be_read_says_why(world, monkeypatch):
    causes = {
        (SAMPLES / "locked.xlsx").read_bytes(): "locked with a password",
        locked_pdf(): "locked with a password",
        (SAMPLES / "book.xlsx").read_bytes()[:3000]: "damaged",
        zipped("photo.jpg", "x"): "no PDF, .docx, Excel or OpenDocument",
    }
    for data, cause in causes.items():
        with pytest.raises(BadInput, match=cause):
            world.loop.run_until_complete(documents.text_of(data))
    monkeypatch.setattr(documents, "_MOST_CHARACTERS", 8)
    assert documents._text((SAMPLES / "book.ods").read_bytes()).startswith("## Sales\n[Only the")


@pytest.mark.slow
def test_a_zip_bomb_is_refused():
    with pytest.raises(BadInput, match="unpacks to over"):
        offload.call(documents._text, zipped("content.xml", bytes(201_000_000)), seconds=9)


def served(content, kind):
    return httpx2.Response(200, content=content, headers={"content-type": kind})


RATES = b'<Cube time="2027-01-04"><Cube currency="USD" rate="1.0845"/></Cube>'
ATOM = b"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/blog/">
<entry><title>One</title><link href="1?a=b&amp;c=d"/></entry></feed>"""
PAGES = {
    "rates": (RATES, "text/xml", 'Cube currency="USD" rate="1.0845"'),
    "atom": (ATOM, "application/atom+xml", 'href="https://new.example/blog/1?a=b&c=d"'),
    "link": (b'<a href="next">On</a>', "text/html", "(https://new.example/a/next)"),
    "base": (b'<base href="/b/"><a href="c">On</a>', "text/html", "(https://new.example/b/c)"),
    "header": (b"<p>5 \x80", "text/html; charset=ISO-8859-1", "5 €"),
    "meta": (b"<meta charset=iso-8859-15><p>5 \xa4", "text/html", "5 €"),
    "csv": (CSV.encode("cp1252"), "application/vnd.ms-excel", "Müller;5 €"),
    "export": (CSV.encode("utf-16"), "application/octet-stream", "Müller;5 €"),
    "book": ((SAMPLES / "book.xls").read_bytes(), "text/html", "| Müller | 5 | 5 |"),
    "binary": (b"\x7fELF\0\0", "text/plain", "it is not text"),
}


@pytest.mark.parametrize("name", PAGES)
def test_fetch_reads_what_a_redirect_leads_to(world, name):
    content, kind, wanted = PAGES[name]
    world.start().web.pages = {
        "old.example": redirect("https://new.example/a/page"),
        "new.example/a/page": served(content, kind),
    }
    assert wanted in world.use("fetch", url="https://old.example")


def test_a_selector_finds_links_and_attributes_in_xml():
    rss = "<rss><item><link>https://a.example/1</link><title>One</title></item></rss>"
    assert parts.html_text(rss, "item > link", True) == "https://a.example/1"
    assert parts.html_text(RATES.decode(), "[currency=USD]", True) == 'currency="USD" rate="1.0845"'


PLANS = """<table><tr><th>Plan<th>Setup<th>Monthly<tr><td rowspan=2><p>Pro</p><td><td>10
<tr><td colspan=2>Ask<tr><td>Max<td>20<td></table>"""
ROWS = "| Plan | Setup | Monthly |\n| Pro |  | 10 |\n|  | Ask |  |\n| Max | 20 |  |"
SEEN = {
    "<del><b>$</b>399</del> $279<sup>99</sup>": "~~$399~~ $279⁹⁹",
    "10<sup>-4</sup>, 2<sup>k</sup>, 1<sup>st</sup>, 10<sub>2</sub>": "10⁻⁴, 2^(k), 1st, 10₂",
    '<i class="old-price">399</i><i>279</i><i class="cents">99</i>': "~~399~~279 99",
    '<div class="strike-news">The drivers will stop work for two days in 20<b>27</b></div>': (
        "The drivers will stop work for two days in 2027"
    ),
    f"<p>It boils.</p>{PLANS}": f"It boils.\n{ROWS}",
    "<table><tr><td><td><p>Dear Ann,<p>Hello<td></table>": "Dear Ann,\nHello",
}


@pytest.mark.parametrize("html", SEEN)
def test_pages_their_parts_and_mail_keep_numbers_and_columns_apart(html):
    page = f"<article>{html}</article>"
    assert reading.readable(page, "") == SEEN[html]
    assert parts.shown(page, "article") == SEEN[html]
    assert quoting.from_html(page) == SEEN[html]


def test_headers_in_a_table_still_start_a_mails_history():
    headers = {"From": "a@example.org", "Date": "Monday", "To": "Ann", "Subject": "Pay"}
    rows = "".join(f"<tr><td>{name}:<td>{value}" for name, value in headers.items())
    text = quoting.from_html(f"<p>See this</p><table>{rows}</table><p>Pay me")
    assert quoting.apart(text, quotes=False)[0] == "See this"


def test_fetch_shows_a_part_and_a_redirect_and_a_watch_keeps_its_hash(world):
    shop = "https://shop.example"
    refresh = b"<meta http-equiv=Refresh content=\"0; URL='/new'\">Redirecting"
    world.start().web.pages = {
        "old.example": served(refresh, "text/html"),
        "shop.example": "<p>$279<sup>99</sup>",
    }
    assert "redirects to https://old.example/new" in world.use("fetch", url="https://old.example")
    assert "$279⁹⁹" in world.use("fetch", says=shop, url=shop, select="p")
    check = CheckSettings(url=shop, select="p")
    found = world.loop.run_until_complete(world.agent.prober.read(check))
    assert (found.text, found.value) == ("$279⁹⁹", sha256(b"$27999").hexdigest())


WORD = """<body xmlns="w"><style styleId="Note"><rPr><vertAlign val="superscript"/></rPr></style>
<p><r><t>Deposit $</t></r><r><rPr><strike/></rPr><t>500</t></r><del><r><t>600</t></r></del>
<r><rPr><strike val="0"/></rPr><t>750</t></r></p>
<p><r><t>Fee $100</t></r><r><rPr><rStyle val="Note"/></rPr><t>1</t></r></p></body>"""
OPEN = """<text xmlns="opendocument">
<style name="A"><text-properties text-line-through-style="solid"/></style>
<style name="B"><text-properties text-position="33% 58%"/></style>
<style name="C"><text-properties text-position="0% 100%" text-line-through-style="none"/></style>
<tracked-changes><deletion><p>600</p></deletion></tracked-changes>
<p>Deposit $<span style-name="A">500</span><span style-name="C">750</span></p>
<p>Fee $100<span style-name="B">1</span></p></text>"""


@pytest.mark.parametrize(("name", "body"), [("word/document.xml", WORD), ("content.xml", OPEN)])
def test_a_document_keeps_struck_and_raised_numbers_apart(name, body):
    assert documents._text(zipped(name, body)) == "Deposit $~~500~~750\nFee $100¹\n"


def test_a_footnote_is_no_part_of_the_number_before_it():
    note = "<note><note-citation>1</note-citation><note-body><p>2 days</p></note-body></note>"
    body = f'<p xmlns="opendocument">$100{note} each</p>'
    assert documents._text(zipped("content.xml", body)) == "$100¹(2 days) each\n"


def test_read_says_when_it_has_guessed_an_encoding(world):
    world.start()
    for encoding in ENCODINGS:
        (world.workspace / "a.csv").write_bytes(CSV.encode(encoding))
        said = world.use("read", path="a.csv")
        assert ("guessed as cp1252" in said) == ("guessed" in said) == (encoding == "cp1252")
