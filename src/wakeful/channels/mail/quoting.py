"""Tells what a sender wrote from what the mail quotes or forwards. In doubt, it is quoted."""

import re

FORWARD = re.compile(r"\s*(fwd?|wg|tr|rv|vs|vb|enc|doorst|i|pd|转发|轉寄|転送)\s*[:\uff1a]", re.I)
# "---- Forwarded message ----" in any language, Outlook's rule, or a block of headers.
_HISTORY = re.compile(
    r"^(?:[ \t]*-{2,}[ \t]*[^\W\d][^\n]{3,60}?-{2,}[ \t]*$|_{8,}[ \t]*$|Begin forwarded message:"
    r"|\*?\w{1,12} ?[:\uff1a]\*? ?[^\n]{1,200}\n"
    r"(?=(?:\*?\w[\w -]{0,14}[:\uff1a][^\n]{0,500}\n){3}))",
    re.M,
)
_QUOTED = "blockquote, .gmail_quote, .yahoo_quoted, .moz-forward-container, .protonmail_quote"
_BLOCKS = ["p", "div", "br", "tr", "li", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "blockquote"]


def from_html(html: str) -> str:
    """With > before what is quoted, as in plain text."""
    from bs4 import BeautifulSoup, Tag

    page = BeautifulSoup(f"<div>{html}", "html.parser")
    quoted = {id(tag) for tag in page.select(_QUOTED)}
    lines: list[tuple[bool, list[str]]] = [(False, [])]
    # Mail nests too deeply for recursion.
    stack: list[tuple[object, bool]] = [(page, False)]
    while stack:
        node, inside = stack.pop()
        if node is None:
            lines.append((inside, []))
        elif isinstance(node, Tag) and node.name not in ("head", "style", "script"):
            within = inside or id(node) in quoted
            if node.name == "hr" or node.get("id") == "divRplyFwdMsg":
                lines += [(inside, ["_" * 8]), (inside, [])]
            if node.name in _BLOCKS or within != inside:
                lines.append((within, []))
                stack.append((None, inside))
            link = str(node.get("href", "")) if node.name == "a" else ""
            if link.startswith("http") and link.rstrip("/") not in node.get_text():
                stack.append((f" ({link})", within))
            stack += [(child, within) for child in reversed(node.contents)]
        elif type(node).__name__ in ("str", "NavigableString"):
            lines[-1][1].append(str(node))
    texts = ((inside, " ".join("".join(words).split())) for inside, words in lines)
    return "\n".join("> " * inside + text for inside, text in texts if text)


def apart(text: str, *, forwarded: bool) -> tuple[str, str, bool]:
    """The sender's own words, the rest, and whether that is a forward."""
    history = _HISTORY.search(text + "\n")
    top, below = (text[: history.start()], text[history.start() :]) if history else (text, "")
    lines = top.split("\n")
    quoted = [line.lstrip().startswith(">") for line in lines]
    if forwarded and not history and not any(quoted):
        return "", text, True
    for number in [n for n, line in enumerate(lines) if line.rstrip().endswith((":", "\uff1a"))]:
        following = next((n for n in range(number + 1, len(lines)) if lines[n].strip()), None)
        # "On Monday at 9:00, Ann <ann@example.org> wrote:", which may be wrapped.
        if following and quoted[following]:
            start = number - 1 if number and not re.search(r"\d", lines[number]) else number
            if re.search(r"\d|@", " ".join(lines[start : number + 1])):
                quoted[start : number + 1] = [True] * (number + 1 - start)
    own, rest = (
        [line for line, q in zip(lines, quoted, strict=True) if q is w] for w in (False, True)
    )
    unsigned = re.split(r"(?m)^-- ?$", "\n".join(own))[0]
    others = "\n".join([*rest, below]).strip()
    return unsigned.strip(), others, forwarded or "orwarded message" in others
