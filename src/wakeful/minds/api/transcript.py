"""The messages of one turn: how many tokens they can be, and how they are made smaller."""

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_core import to_json

from wakeful.domain.text import clip, size, tokens
from wakeful.minds.shrinking import CUT, halved

# Providers add a prompt of their own when there are tools.
_PROVIDER_BYTES = 1000
_USUAL_PICTURE = 1000
_DROPPED = "[Dropped to fit the context]"
_LONGEST_OLD_ARGUMENT = 500


class Transcript:
    def __init__(
        self, opening: list[ModelMessage], fixed: str, pictures: int, *, keeps_thinking: bool
    ) -> None:
        """`fixed` is the text that goes with every request.

        `pictures` is what the opening's pictures can cost in tokens, less their bytes.
        """
        self.messages = opening
        self._opening = len(opening)
        self._fixed = fixed
        self._pictures = pictures
        self._keeps_thinking = keeps_thinking
        self._counted: dict[int, int] = {}
        """The input tokens that the provider has reported for the first so many messages."""
        self._density = 1.0
        """How many tokens the provider counts for each estimated one."""

    @property
    def has_steps(self) -> bool:
        return len(self.messages) > self._opening

    def note_count(self, input_tokens: int) -> None:
        """Takes the provider's count for all the messages so far, which is zero if it gave none."""
        if input_tokens:
            self._counted[len(self.messages)] = input_tokens
            self._density = max(1, input_tokens / self._estimate())

    def most_tokens(self) -> int:
        """Returns a bound on the input tokens: those last counted, and one for each byte since."""
        by_bytes = size(self._fixed) + _bytes(self.messages) + self._pictures
        if not self._counted:
            return by_bytes + _PROVIDER_BYTES
        counted = max(self._counted)
        since = self.messages[counted:]
        # Reasoning comes back as input in full, even where its text is summarised or left out.
        thought = sum(one.usage.output_tokens for one in since if isinstance(one, ModelResponse))
        return min(by_bytes, self._counted[counted] + _bytes(since)) + thought + _PROVIDER_BYTES

    def likely_tokens(self) -> int:
        return round(self._estimate() * self._density)

    def _estimate(self) -> int:
        bits: list[object] = [self._fixed]
        for part in (part for message in self.messages for part in message.parts):
            content = getattr(part, "content", None) or getattr(part, "args", "")
            bits += content if isinstance(content, list) else [content]
        return sum(
            _USUAL_PICTURE if isinstance(bit, BinaryContent) else tokens(str(bit)) for bit in bits
        )

    def say_last(self, note: str) -> None:
        last = self.messages[-1]
        assert isinstance(last, ModelRequest)
        last.parts = [*last.parts, UserPromptPart(note)]
        self._changed(len(self.messages) - 1)

    def drop_oldest(self) -> bool:
        """Drops the oldest result or long argument before the latest step. Says if it found one."""
        for index in range(self._opening, len(self.messages) - 2):
            for part in self.messages[index].parts:
                if isinstance(part, ToolReturnPart) and size(str(part.content)) > size(_DROPPED):
                    part.content = _DROPPED
                elif not (isinstance(part, ToolCallPart) and _cut_arguments(part)):
                    continue
                self._changed(index)
                return True
        return False

    def cut_newest(self, least: int) -> bool:
        """Halves the newest result of more than `least` bytes. Says if it found one.

        All that comes before it stays the same, and so stays in the provider's cache.
        """
        for index in reversed(range(self._opening, len(self.messages))):
            results = [p for p in self.messages[index].parts if isinstance(p, ToolReturnPart)]
            longest = max(results, key=lambda part: size(str(part.content)), default=None)
            if longest and size(text := str(longest.content)) > least:
                longest.content = halved(text)
                self._changed(index)
                return True
        return False

    def _changed(self, index: int) -> None:
        self._counted = {length: n for length, n in self._counted.items() if length <= index}
        if self._keeps_thinking:
            return
        # Anthropic rejects thinking whose history changed, and pydantic-ai would then retry.
        for response in self.messages[index:]:
            if isinstance(response, ModelResponse):
                response.parts = [p for p in response.parts if not isinstance(p, ThinkingPart)]


def _bytes(messages: list[ModelMessage]) -> int:
    # pydantic-ai's own adapter gives the same bytes, but takes 1.5 MB and 40 ms to build.
    return len(to_json(messages, bytes_mode="base64", serialize_unknown=True))


def _cut_arguments(call: ToolCallPart) -> bool:
    """Shortens a call's long arguments, such as the text of a file. Says if it had any."""
    arguments = call.args_as_dict()
    long = [name for name, value in arguments.items() if size(str(value)) > _LONGEST_OLD_ARGUMENT]
    if long:
        call.args = arguments | {name: clip(str(arguments[name]), 200) + CUT for name in long}
    return bool(long)
