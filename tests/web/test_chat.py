"""What the daemon gives the dashboard's chat, without a browser."""

import json

import pytest

from tests.support.model import call, hang
from tests.support.settings import KEY
from tests.support.virtual import MINUTE
from tests.web.test_dashboard import Visitor, visit
from wakeful.domain.messages import Delivery, Draft, Kind, Message, Preview
from wakeful.web.dashboard import chat
from wakeful.web.dashboard.markdown_tree import as_json

GOOD, BAD = "https://good.example/a_b", "https://bad.example/x"


def markup(tree):
    """Spells a tree in short, as in p(a[href](label))."""

    def spelt(part):
        if isinstance(part, str):
            return part
        tag, attributes, *children = part
        values = "".join(f"[{value}]" for value in attributes.values() if value != "none")
        return f"{tag}{values}({''.join(map(spelt, children))})"

    return "".join(map(spelt, json.loads(tree)))


def rendered(text, kind=Kind.REPLY, **fields):
    return markup(as_json(Message.unstored(Draft(kind=kind, text=text, **fields), 1, 0)))


def tell(world, *texts, kind=Kind.REMINDER, **fields):
    drafts = [Draft(kind=kind, text=text, bypasses_hold=True, **fields) for text in texts]
    world.do(lambda tx, _: [tx.outbox.add(draft) for draft in drafts])


def whole(owner, line):
    return markup(owner.view("lines", keys=line["key"])["lines"][0]["tree"])


def all_lines(owner):
    lines, before = [], ""
    while before is not None:
        page = owner.view("chat", before=before)
        lines, before = page["lines"] + lines, page["older"]
    return lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Hi\n**a** *b* ~~c~~ `d<e`", "h3(Hi)p(strong(a) em(b) del(c) code(d<e))"),
        ("```py\nif a < b:\n    c ^ d\n```", "pre(if a < b:\n    c ^ d)"),
        ("3. a\n7. b\n   - [x] c", "ol[3](li(a)li[7](bul(li(☑ c))))"),
        (
            "|a|b|\n|-|-:|\n|1<br>2|3|4|",
            "table(tr(th(a)th[right](b))tr(td(1\n2)td[right](3)td(4)))",
        ),
        ("> a\n> b\n\n---", "blockquote(p(a\nb))hr()"),
        ("<b>x</b> &lt;&#x202e;", "p(<b>x</b> <\ufffd)"),
        ("**注意:**这", "p(strong(注意:)这)"),
        (
            r"2*3*4 __init__ handlers[0](e) \\host\a\.b \*",
            r"p(2*3*4 __init__ handlers[0](e) \\host\a\.b *)",
        ),
        ("* * * * * backup", "p(* * * * * backup)"),
        ("a\n\n[note]: kept", "p(a)p([note]: kept)"),
        (f"[a]({GOOD}) {GOOD}.", f"p(a[{GOOD}](a) a[{GOOD}]({GOOD}).)"),
        (f"![a]({GOOD})", f"p(a[{GOOD}](a))"),
        ("[a](javascript:alert(1)) <javascript:b>", "p([a](javascript:alert(1)) <javascript:b>)"),
        ("[a](javascript://x) [b](/dashboard)", "p(a (javascript://x) [b](/dashboard))"),
    ],
)
def test_markdown_becomes_a_tree_and_loses_nothing(text, expected):
    assert rendered(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"[a]({BAD}) ![b]({BAD}) <{BAD}> {BAD}", f"p(a ({BAD}) b ({BAD}) {BAD} {BAD})"),
        (f"[a][1]\n\n[1]: {BAD}", f"p(a ({BAD}))p([1]: {BAD})"),
        (f"[**a**]({GOOD})", f"p(a[{GOOD}](strong(a)))"),
        (f"[bank.example]({GOOD})", f"p(bank.example (a[{GOOD}]({GOOD})))"),
    ],
)
def test_outside_text_has_only_the_links_that_are_listed_as_live(text, expected):
    assert rendered(text, outside=True, links=[GOOD]) == expected


def test_the_runtimes_words_are_not_markdown_and_absurd_markdown_stays_as_written():
    assert rendered(f"**a** {GOOD}", Kind.NOTICE) == f"**a** a[{GOOD}]({GOOD})"
    assert rendered(f"**a** {BAD}", Kind.NOTICE, outside=True) == f"**a** {BAD}"
    assert "deep" in rendered(">" * 3000 + " deep")


@pytest.mark.slow
def test_a_long_answer_comes_whole_from_a_child_process(world, monkeypatch):
    owner = visit(world)
    tell(world, "**word** " * 2000 + f"{KEY} end", "*a* " * 60_000, kind=Kind.NOTIFY)
    # The child has its own copy of the parser.
    monkeypatch.setattr("wakeful.channels.markdown.parse", None)
    long, absurd = owner.view("now")["chat"]
    assert len(long["text"]) < 600
    assert whole(owner, long) == "p(" + "strong(word) " * 2000 + "[secret] end)"
    both = owner.view("lines", keys=f"{long['key']} {absurd['key']}")
    assert [markup(line["tree"]) for line in both["lines"]] == ["*a* " * 60_000]
    assert both["later"] == [long["key"]]


def test_paging_gives_each_line_once_and_in_order_among_messages_that_went_elsewhere(
    world, monkeypatch
):
    monkeypatch.setattr("wakeful.store.conversation.lines._UNASKED_SEARCHED", 7)
    monkeypatch.setattr("wakeful.web.dashboard.chat._LINES", 4)
    owner, expected = visit(world), []

    def elsewhere(tx, _):
        for message in tx.outbox.undelivered(None):
            if message.text == "elsewhere":
                tx.outbox.change(message, state=Delivery.SENT, route="telegram:1")

    for n in range(6):
        owner.act("say", text=f"q{n}")
        tell(world, *["elsewhere"] * 3 * n, f"r{n}", f"s{n}")
        world.do(elsewhere)
        world.run(1)
        expected += [f"q{n}", "ok", f"r{n}", f"s{n}"]
    owner.act("seen", text=" ".join(map(str, range(20))))
    assert [line["text"] for line in all_lines(owner)] == expected


def test_lines_of_other_conversations_and_agents_are_not_given(world):
    owner = Visitor(world.start(agents={"scout": {}}))
    world.tell("in private")
    owner.act("say", text="here")
    keys = "event-1 event-2 message-1 message-2"
    assert [line["text"] for line in owner.view("lines", keys=keys)["lines"]] == ["ok", "here"]
    assert owner.view("lines", keys=keys, agent="scout")["lines"] == []
    for path in ("lines?keys=turn-1", "chat?before=1", f"chat?before=1-{'9' * 30}"):
        assert owner.ask("GET", f"/dashboard/{path}").status_code == 400
    assert owner.ask("GET", "/dashboard/lines?keys=event-2", "").status_code == 401


def ask_to_write(world, name="a.txt"):
    world.model.script = [call("write", path=name, content="new"), "asked"]
    world.emit(f"mail.{name}")
    world.run(30 * MINUTE)


def test_buttons_leave_a_trace_and_a_question_shows_its_answer(world):
    owner = visit(world)
    ask_to_write(world)
    [question] = owner.view("now")["chat"]
    assert question["question"]["state"] == "pending" and "/approve 1" in whole(owner, question)
    owner.act("deny", id=1)
    world.model.script = [hang()]
    owner.act("say", text="think")
    for action in ("stop", "pause"):
        owner.act(action)
    now = owner.view("now")
    question, denied, asked, stopped, paused = now["chat"]
    assert question["question"]["state"] == "denied" and "/approve" not in whole(owner, question)
    assert "is denied" in denied["text"] and "Stopped turn" in stopped["text"]
    assert asked["stopped"] and "aused" in paused["text"] and now["unread"] == 0


def test_a_question_that_a_restore_has_emptied_has_lapsed(world):
    owner = visit(world)
    ask_to_write(world)
    world.do(lambda tx, _: tx.approvals.change(tx.approvals.get(1), actions=[], state="denied"))
    assert owner.view("now")["chat"][0]["question"]["state"] == "lapsed"


def test_a_yes_that_arrives_late_does_not_answer_a_later_question(world):
    owner, written_at = visit(world), world.now()
    world.run(5)
    ask_to_write(world)
    owner.act("seen", text="1")
    owner.act("say", text="yes", written_at=written_at)
    assert len(owner.view("now")["pending"]) == 1
    ask_to_write(world, "b.txt")
    owner.act("seen", text="2 3")
    owner.act("say", text="yes", written_at=world.now())
    assert world.file("b.txt") == "new" and not (world.workspace / "a.txt").exists()


def test_what_waits_is_counted_for_each_agent_if_the_terminal_is_its_way(world):
    owner = visit(world, agents={"scout": {}, "idle": {}})
    ask_to_write(world.of("scout"))
    tell(world, "one", "two")
    tell(world, "not here", conversation="telegram:1")
    now = owner.view("now")
    assert (now["unread"], now["first_unread"]) == (2, 2)
    assert now["elsewhere"] == {"scout": {"approvals": 1, "unread": 0, "urgent": 0}}
    owner.act("seen", text="1 2")
    assert owner.view("now", agent="scout")["elsewhere"] == {
        "main": {"approvals": 0, "unread": 1, "urgent": 0}
    }


def test_a_message_on_its_way_to_telegram_is_not_unread_here(world):
    world.start()
    tell(world, "for the phone")
    with world.agent.store.read() as tx:
        assert tx.outbox.count_undelivered() == 1
        now = chat.present(tx, world.agent)
    assert (now["unread"], now["chat"]) == (0, [])


def test_a_trace_that_quotes_an_event_is_outside_text_and_a_look_leaves_none(world):
    owner = visit(world)
    world.emit("mail", f"see {BAD}", level="digest")
    owner.act("learned")
    owner.act("less", id=1)
    [trace] = owner.view("now")["chat"]
    assert world.do(lambda tx, _: tx.outbox.get(trace["id"])).outside


def test_a_preview_is_rendered_and_has_no_links_once_its_turn_is_exposed(world):
    def shown(exposed):
        current = Preview(turn=1, conversation="terminal", text=f"**a** {BAD}", exposed=exposed)
        return markup(world.loop.run_until_complete(chat.preview(current))["tree"])

    assert shown(False) == f"p(strong(a) a[{BAD}]({BAD}))"
    assert shown(True) == f"p(strong(a) {BAD})"
