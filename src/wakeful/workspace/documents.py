"""The text of a PDF, Word or OpenDocument file, read in a process of its own: it can be hostile."""

import asyncio
import io
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from xml.etree import ElementTree

from wakeful.domain.errors import BadInput

_SECONDS = 60
_MOST_CHARACTERS = 2_000_000
_MOST_MEMORY = 2_000_000_000
_MARKS = {"tab": " ", "s": " ", "br": "\n", "line-break": "\n", "noBreakHyphen": "-"}
_SKIPPED = ("Fallback", "pPr", "tracked-changes", "moveFrom")
_BODIES = ("word/document.xml", "content.xml")


def is_document(head: bytes) -> bool:
    return head.startswith((b"%PDF-", b"PK\x03\x04"))


async def text_of(data: bytes) -> str:
    reader = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        text, _ = await asyncio.wait_for(reader.communicate(data), _SECONDS)
    except TimeoutError:
        raise BadInput(f"reading it took over {_SECONDS} s") from None
    finally:
        if reader.returncode is None:
            reader.kill()
            await reader.wait()
    if reader.returncode:
        raise BadInput("it is damaged or locked, or no PDF, Word or OpenDocument file")
    if not text.strip():
        raise BadInput("it has no text; it may be a scan")
    return text.decode()


def _extracted(data: bytes) -> str:
    if data.startswith(b"%PDF-"):
        from pypdf import PdfReader

        return "\n\n".join(page.extract_text() for page in PdfReader(io.BytesIO(data)).pages)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        markup = archive.read(next(n for n in _BODIES if n in archive.namelist()))
    return "".join(_words(ElementTree.fromstring(markup), False))


def _words(element: ElementTree.Element, in_paragraph: bool) -> Iterator[str]:
    """Yields the text within an element.

    Word keeps all text in `t`; OpenDocument has it anywhere in a paragraph.
    """
    space, _, name = element.tag.rpartition("}")
    if name in _SKIPPED:
        return
    paragraph = name in ("p", "h")
    loose = in_paragraph or (paragraph and "opendocument" in space)
    yield _MARKS.get(name, "") + ((element.text or "") if loose or name == "t" else "")
    for child in element:
        yield from _words(child, loose)
        if loose:
            yield child.tail or ""
    if paragraph:
        yield "\n"


if __name__ == "__main__":
    import resource

    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    found = _extracted(sys.stdin.buffer.read())[:_MOST_CHARACTERS].replace("\0", "")
    sys.stdout.buffer.write(found.encode(errors="replace"))
