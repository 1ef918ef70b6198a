"""What is reasoning, what is a tool call and what is the answer, in a model's text."""

import json

import pytest

from wakeful.domain.text import quote
from wakeful.domain.turns import ToolSpec
from wakeful.minds.answers.reasoning import without_reasoning
from wakeful.minds.answers.text_calls import TextCall, calls_in

FIELDS = {"text": {"type": "string"}, "resolved": {"type": "boolean"}}
TOOLS = [ToolSpec("notify", "", {"properties": FIELDS})]
ARGUMENTS = '{"text": "Disk full"}'
CALL = f'{{"name": "notify", "arguments": {ARGUMENTS}}}'
TAGGED = f"<tool_call>{CALL}</tool_call>"
ANALYSIS = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"


@pytest.mark.parametrize(
    "before",
    [
        "<think>Hm.</think>",
        "<think>\nI could say `</think>` here.\n</think>\n\n",
        "<think>\n```\nan open fence\n</think>\n",
        "<think></think><think>again</think> ",
        "Hm, two and two.\n</think>\n\n",
        "Hm, two and two.</think>",
        "two and two </think> ",
        "</think>",
        "<thinking>Hm.</thinking>\n",
        "<THOUGHT>Hm.</THOUGHT>",
        "<reasoning>Hm.</reasoning>",
        "<seed:think>Hm.</seed:think>",
        "[THINK]Hm.[/THINK]",
        f"{ANALYSIS}<|channel|>final<|message|>",
        "Hm.<|end|><|start|>assistant<|channel|>final<|message|>",
        "analysisHm.assistantfinal",
    ],
)
def test_reasoning_before_an_answer_is_removed(before):
    assert without_reasoning(f"{before}It is 4.") == "It is 4."


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("<think>Two and two", ""),
        ("<thought>\nTwo and two", ""),
        ("<|channel|>analysis<|message|>Two and two", ""),
        ("<|channel|>final<|message|>It is 4.<|return|>", "It is 4."),
        ("It is 4.\n<think>\nOr is it", "It is 4."),
        ("Well. <think>Hm.</think> It is 4.", "Well. It is 4."),
        ("<think>Hm.</think>Close it with `</think>`.", "Close it with `</think>`."),
        ("Hm.\n</think>\nWrite <think> first.", "Write <think> first."),
    ],
)
def test_reasoning_elsewhere_is_removed(text, left):
    assert without_reasoning(text) == left


ANSWERS = [
    "Qwen puts its reasoning between <think> and </think>, before the answer.",
    "Use `<think>` to open it and `</think>` to close it.",
    "Strip all up to the </think> tag.",
    'Split the text at "</think>" and keep the rest.',
    "<think> is the tag that opens it.",
    "<think>...</think> wraps the reasoning.",
    "It looks like this\n```\n<think>\nHm.\n</think>\nHello\n```\nand that is all.",
    "An example:\n<think>Hm.</think>\nHello",
    "The mail reads\n> Hm.\n> </think>\n> Hello",
    "Harmony starts an answer with <|channel|>final<|message|> and then the text.",
    "analysis of the logs shows nothing.",
    f"Like so:\n```json\n{TAGGED}\n```",
    f"```\n{CALL}\n```",
    f"It writes `{TAGGED}` for that.",
    f"The page says:\n> {TAGGED}",
    "Hermes wraps a call in <tool_call> and </tool_call> tags.",
    "Mistral starts with [TOOL_CALLS] instead.",
    'Say <tool_call>{"name": "weather", "arguments": {}}</tool_call> to get it.',
    'The format is <tool_call>{"name": ..., "arguments": ...}</tool_call>.',
    '{"name": "Ada", "born": 1815}',
    '[{"name": "Ada"}, {"name": "Alan"}]',
]


@pytest.mark.parametrize("answer", ANSWERS)
def test_an_answer_about_markup_is_only_an_answer(answer):
    assert without_reasoning(answer) == answer
    assert calls_in(answer, TOOLS, []) is None


@pytest.mark.parametrize(
    "text",
    [
        TAGGED,
        f"I will tell them.\n<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>[{CALL}]</tool_call>",
        f"<tool_call>[{CALL}]",
        f"{TAGGED}\nDone, I told them.",
        f"<think>Hm.</think>{TAGGED}",
        f"<tool_call>{json.dumps({'name': 'notify', 'arguments': ARGUMENTS})}",
        "<tool_call>\n<function=notify>\n<parameter=text>\nDisk full\n</parameter>\n</function>",
        f'{{"name": "notify", "parameters": {ARGUMENTS}}}',
        f'<|python_tag|>{{"type": "function", "name": "notify", "parameters": {ARGUMENTS}}}',
        f"<function=notify>{ARGUMENTS}</function>",
        f"[TOOL_CALLS] [{CALL}]",
        f"[TOOL_CALLS]notify[ARGS]{ARGUMENTS}",
        f"[TOOL_CALLS]notify{ARGUMENTS}",
        f"{ANALYSIS}<|channel|>commentary to=functions.notify <|constrain|>json<|message|>"
        f"{ARGUMENTS}<|call|>",
        f"{ANALYSIS} to=functions.notify<|channel|>commentary json<|message|>{ARGUMENTS}",
        f"analysisHm.assistantcommentary to=functions.notify json{ARGUMENTS}",
    ],
)
def test_a_call_is_read_in_each_format(text):
    written = calls_in(without_reasoning(text), TOOLS, ["Tell me if the disk is full"])
    assert written.calls == [TextCall("notify", {"text": "Disk full"})]


def test_several_calls_are_read_and_xml_values_get_their_types():
    xml = "<function=notify><parameter=text>1</parameter><parameter=resolved>true</parameter>"
    written = calls_in(f"{TAGGED}\n<tool_call>{xml}</function></tool_call>", TOOLS, [])
    assert written.calls[1:] == [TextCall("notify", {"text": "1", "resolved": True})]


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "notify", "arguments": {"text": "Disk',
        "<tool_call>notify(text='Disk full')</tool_call>",
        '{"name": "notify", "text": "Disk full"}',
        "<tool_call>[1]",
        "<tool_call>" + "[" * 5000,
        f"I could write {TAGGED} for that.",
    ],
    ids=range(6),
)
def test_a_call_that_is_broken_or_in_doubt_is_neither_run_nor_an_answer(text):
    assert not calls_in(text, TOOLS, []).calls


@pytest.mark.parametrize("shown", [quote(TAGGED), json.dumps({"body": TAGGED}), quote(CALL)])
def test_a_call_that_the_model_was_shown_is_never_run(shown):
    assert not calls_in(TAGGED, TOOLS, [shown]).calls
    assert calls_in(f"The mail says: {TAGGED}", TOOLS, [shown]) is None
    assert calls_in(TAGGED.replace("Disk full", "Odd mail"), TOOLS, [shown]).calls
