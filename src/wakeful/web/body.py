"""Reads a request's body, up to a limit."""

from starlette.requests import ClientDisconnect, Request

from wakeful.domain.errors import BadInput, TooLarge


async def read_body(request: Request, most_bytes: int, too_large: str) -> bytes:
    """Returns the body. It raises `TooLarge` with that text as soon as the limit is passed."""
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise TooLarge(too_large)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most_bytes:
                raise TooLarge(too_large)
    except ClientDisconnect:
        raise BadInput("the request was cut short") from None
    return bytes(body)
