"""The ways in which a response ends other than with an answer, in the shape of each API."""

from tests.support.model import Answer


def _reach_the_limit(body):
    if "choices" in body:
        body["choices"][0]["finish_reason"] = "length"
    elif "output" in body:
        body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    else:
        body["stop_reason"] = "max_tokens"
    return body


def _think(body):
    thought = "Let me work this out."
    if "choices" in body:
        body["choices"][0]["message"]["reasoning"] = thought
    elif "output" in body:
        item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}
        body["output"].insert(0, item)
    else:
        body["content"].insert(0, {"type": "thinking", "thinking": thought, "signature": "x"})
    return body


def only_thinking():
    return Answer(rewrite=lambda body, _: _think(body))


def thinking_to_the_limit():
    return Answer(rewrite=lambda body, _: _reach_the_limit(_think(body)))


def cut_text(text):
    return Answer(text, rewrite=lambda body, _: _reach_the_limit(body))


def cut_call(tool, **arguments):
    """Anthropic returns the arguments so far as an object, and OpenAI as JSON that breaks off."""

    def rewrite(body, _):
        if "choices" in body:
            function = body["choices"][0]["message"]["tool_calls"][-1]["function"]
            function["arguments"] = function["arguments"][:-2]
        elif "output" in body:
            body["output"][-1]["arguments"] = body["output"][-1]["arguments"][:-2]
        return _reach_the_limit(body)

    return Answer(calls=[(tool, arguments)], rewrite=rewrite)


def refusing(why="I cannot help with that."):
    def rewrite(body, _):
        if "choices" in body:
            body["choices"][0]["message"] |= {"content": None, "refusal": why}
        elif "output" in body:
            body["output"][0]["content"] = [{"type": "refusal", "refusal": why}]
        else:
            details = {"type": "refusal", "category": None, "explanation": why}
            body |= {"stop_reason": "refusal", "stop_details": details}
        return body

    return Answer("First, take", rewrite=rewrite)


def paused(text):
    return Answer(text, rewrite=lambda body, _: body | {"stop_reason": "pause_turn"})
