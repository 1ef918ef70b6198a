"""The learner: as policy, and through the engine with a model that says what mattered."""

import re
from random import Random

import pytest

from tests.attention import streams
from tests.support.model import call
from tests.support.virtual import HOUR, MINUTE
from wakeful.domain.events import Arrival
from wakeful.domain.reasons import Reason
from wakeful.policy.learner import judging
from wakeful.policy.learner.beliefs import Beliefs
from wakeful.policy.learner.clues import clues_of
from wakeful.policy.learner.judging import Lesson
from wakeful.runtime.state import learning

ALWAYS = {"quiet": {"hours": "off"}, "autonomy": {"enabled": False}}


def clues(text, type="log.line", **fields):
    return clues_of(Arrival(channel="emit", type=type, text=text, **fields))


def taught(events):
    """Returns the beliefs after these events, and what was made of each as it came."""
    beliefs, verdicts = Beliefs(), []
    for _, type, text, worth in events:
        verdicts.append(judging.judge(its := clues(text, type), beliefs, []))
        judging.learn([Lesson(its, worth, verdicts[-1] is Reason.UNLIKELY)], beliefs, [])
    return beliefs, verdicts


@pytest.mark.parametrize("stream", [streams.logs, streams.shop, streams.house])
def test_it_comes_to_promote_what_matters_and_to_demote_the_rest(stream):
    events = stream(3, 14)
    later = list(zip(events, taught(events)[1], strict=True))[len(events) // 2 :]
    worth = [verdict for event, verdict in later if event[3]]
    rest = [verdict for event, verdict in later if not event[3]]
    assert worth.count(Reason.LIKELY) > 0.8 * len(worth)
    assert worth.count(Reason.UNLIKELY) < 0.05 * len(worth)
    assert rest.count(Reason.UNLIKELY) > 0.7 * len(rest)


@pytest.mark.parametrize("share", [0, 0.01, 0.05, 0.1])
def test_with_nothing_to_learn_it_changes_next_to_nothing(share):
    dice = Random(1)
    events = [(*event[:3], dice.random() < share) for event in streams.shop(4, 8)]
    verdicts = taught(events)[1]
    lost = [v for e, v in zip(events, verdicts, strict=True) if e[3] and v is Reason.UNLIKELY]
    assert len(lost) <= 0.02 * share * len(events)
    assert verdicts.count(Reason.LIKELY) <= share * len(events)


def test_it_never_demotes_a_type_or_a_wording_that_it_has_not_seen():
    beliefs, _ = taught(streams.house(1, 10))
    assert judging.judge(clues("Motion in the hall", "home.motion"), beliefs, []) is Reason.UNLIKELY
    assert judging.judge(clues("Motion in the hall", "home.camera"), beliefs, []) is None
    assert judging.judge(clues("Smoke in the hall", "home.motion"), beliefs, []) is None


def test_it_follows_when_something_that_never_mattered_begins_to():
    before = streams.house(1, 10)
    after = [(*e[:3], e[3] or e[2] == "The garage door was opened") for e in streams.house(2, 1)]
    beliefs, _ = taught(before + after)
    verdict = judging.judge(clues("The garage door was opened", "home.door"), beliefs, [])
    assert verdict is Reason.LIKELY


def test_the_rest_of_a_burst_that_was_told_once_counts_against_nothing():
    told, echo, other = clues("job 12 failed"), clues("job 13 failed"), clues("job 14 passed")
    lessons = [Lesson(one, mattered=False, demoted=False) for one in (echo, other)]
    assert judging.without_echoes(lessons, [told]) == lessons[1:]


def test_clues_are_words_in_any_script_without_serial_numbers():
    found = clues("Größe #12 von order 88412345 数据库 a1b2c3d4e5", data={"state": {"is": "Down"}})
    assert found.words == ("grösse", "#12", "von", "order", "数据", "据库", "down")


def tell_of(word):
    """Returns a model that tells of the events with this word, and names them."""

    def answer(request):
        ids = re.findall(rf"id=(\w+) at .*\n> .*{word}", request.last)
        return call("notify", text=f"About {ids}", events=ids, last=True) if ids else "Nothing."

    return answer


def train(world, rounds=10):
    world.model.default = tell_of("failed")
    for number in range(rounds):
        passed = {"type": "ci.run", "text": f"Build {number} of the shop passed"}
        world.emit_all([passed] * 4)
        world.emit("ci.run", f"Build {number} of the shop failed")
        world.emit("ci.run", f"The docs of {number} are built")
        world.run(31 * MINUTE)
    return world


def test_what_has_mattered_skips_the_gap_and_the_rest_waits_for_the_digest(world):
    train(world.start(**ALWAYS))
    world.emit("ci.run", "Build 98 of the shop failed")
    world.run(30)
    before, sent = len(world.model.requests), len(world.telegram.sent)
    failed = world.emit("ci.run", "Build 99 of the shop failed")
    passed = world.emit("ci.run", "Build 99 of the shop passed")
    world.restart().run(30)

    assert len(world.model.requests) == before + 1 and len(world.telegram.sent) == sent + 1
    assert passed not in world.model.requests[-1].last
    assert re.search(
        r'skipped the usual wait.*\n.*with "failed": (\d+) of \1 mattered', world.why(failed)
    )
    assert "moved to the digest: events like it have not mattered" in world.why(passed)
    assert 'events with "failed"' in world.tell("/learned")[0]


@pytest.mark.parametrize(
    ("tables", "fields"),
    [
        ({"triage": {"learn": False}}, {}),
        ({"rules": [{"match": {"type": "ci.*"}, "level": "normal"}]}, {}),
        ({"digest": {"times": []}}, {}),
        ({}, {"level": "normal"}),
    ],
)
def test_nothing_is_demoted_against_a_setting_a_rule_or_a_stated_level(world, tables, fields):
    train(world.start(**ALWAYS)).reconfigure(**ALWAYS, **tables)
    passed = world.emit("ci.run", "Build 99 of the shop passed", **fields)
    world.run(31 * MINUTE)
    assert world.event(passed).state == "handled"


@pytest.mark.parametrize("command", ["/sleep", "/pause"])
def test_a_promotion_passes_no_sleep_and_no_pause(world, command):
    train(world.start(**ALWAYS)).tell(command)
    before = len(world.model.requests)
    world.emit("ci.run", "Build 99 of the shop failed")
    world.run(10 * MINUTE)
    assert len(world.model.requests) == before


def test_a_flood_of_promotions_leaves_turns_for_urgent_events(world):
    train(world.start(**ALWAYS))
    for number in range(45):
        world.emit("ci.run", f"Build {number} of the shop failed")
        world.run(MINUTE)
    urgent = world.emit("deploy.failed")
    world.run(10)
    assert world.event(urgent).turn


def test_a_message_that_names_none_of_several_events_teaches_nothing(world):
    world.start(**ALWAYS)
    world.model.script = [call("notify", text="Something happened", last=True)]
    world.emit_all([{"type": "a", "text": "one"}, {"type": "b", "text": "two"}])
    world.run(MINUTE)
    assert len(world.model.requests) == 1
    assert world.tell("/learned") == ["I have learned nothing yet, so events are handled as usual."]


def test_less_outweighs_a_model_that_keeps_telling_and_more_takes_it_back(world):
    train(world.start(**ALWAYS))
    *_, news = (sent for sent in world.telegram.sent if sent["text"].startswith("About"))
    [[_, less]] = news["reply_markup"]["inline_keyboard"]
    assert "Build 9 of the shop failed" in world.tell(less["callback_data"])[0]
    with world.agent.store.write() as tx:
        mattered = [event for event in tx.inbox.page(None) if event.mattered]
        learning.learn(tx, world.agent.settings, mattered * 5, {e.seq for e in mattered})
    quiet = world.emit("ci.run", "Build 50 of the shop failed")
    world.run(MINUTE)
    assert "the owner asked for less like it" in world.why(quiet)

    world.tell(f"/more {quiet}")
    world.emit("ci.run", "Build 51 of the shop failed")
    world.run(20)
    assert "has asked to be told of events like these" in world.model.requests[-1].last


def test_less_works_before_anything_is_learned_but_never_on_an_urgent_event(world):
    world.start(**ALWAYS)
    bump = "dependabot opened: Bump {} from 1.2 to 1.3 in the shop"
    world.tell(f"/less {world.emit('pr.opened', bump.format('lodash'))}")
    alike = world.emit("pr.opened", bump.format("axios"))
    other = world.emit("pr.opened", "Ann opened: Fix the checkout")
    answer = world.tell(f"/less {world.emit('deploy.failed', 'shop')}")
    again = world.emit("deploy.failed", "shop")
    world.run(HOUR / 2 + MINUTE)
    assert world.event(alike).moved is Reason.LESS and world.event(other).turn
    assert "stays urgent" in " ".join(answer) and world.event(again).turn


@pytest.mark.parametrize(
    ("typed", "words"),
    [("", "give an event's id"), ("7", "no line 7"), ("nope", "no event"), ("@99", "no longer")],
)
def test_more_says_what_it_cannot_find(world, typed, words):
    assert words in world.start().tell(f"/more {typed}")[0].lower()


def test_what_it_stores_is_bounded_and_keeps_what_matters(world, monkeypatch):
    monkeypatch.setattr("wakeful.store.learner.beliefs.MOST_BELIEFS", 1200)
    train(world.start(**ALWAYS), 6)
    for number in range(4):
        texts = (" ".join(f"w{number}x{n}y{m}" for m in range(30)) for n in range(30))
        world.emit_all([{"type": "noise", "text": text} for text in texts])
        world.run(31 * MINUTE)
    with world.agent.store.read() as tx:
        assert tx.beliefs._count() <= 1200
        assert "failed" in [belief.name for belief in tx.beliefs.strongest(5)]


@pytest.mark.slow
def test_the_shell_teaches_lists_and_resets(site):
    site.configure()
    event = site.run("emit", "pr.opened", "Bump lodash").stdout.strip()
    assert "will wait for the digest" in site.run("less", event).stdout
    assert site.json("learned")["less"] == ["pr.opened: Bump lodash"]
    assert site.json("learned", "--reset")["less"] == []


@pytest.mark.slow
def test_forget_reaches_the_words_that_the_learner_knows(site):
    site.configure()
    event = site.run("emit", "mail.note", "Project Bluebird opens in Zanzibar").stdout.strip()
    site.run("more", event)
    site.run("forget", "project", "bluebird", "--yes")
    stored = b"".join(path.read_bytes() for path in site.home.glob("state.db*")).lower()
    assert b"bluebird" not in stored and b"zanzibar" not in stored
