"""Notices why a response ended as it passes the meter, since an agent may not say."""

import re

# Within the model's own text these quotation marks would be escaped.
_STOP = re.compile(
    rb'"(?:finish_reason|stop_reason|incomplete_details"\s*:\s*\{\s*"reason)"\s*:\s*"(\w+)"'
    rb'|"(refusal)"\s*:\s*"[^"]'
)
_CUT = (b"length", b"max_tokens", b"max_output_tokens", b"model_context_window_exceeded")
_REFUSED = (b"refusal", b"content_filter")
_OVERLAP = 100


class Stop:
    def __init__(self) -> None:
        self.cut = False
        self.refused = False
        self._tail = b""

    def feed(self, chunk: bytes) -> None:
        data = self._tail + chunk
        for match in _STOP.finditer(data):
            reason = match[1] or match[2]
            self.cut |= reason in _CUT
            self.refused |= reason in _REFUSED
        self._tail = data[-_OVERLAP:]
