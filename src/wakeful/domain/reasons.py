"""Why things happen, or do not. Values are stored, so they must never be renamed."""

from enum import StrEnum


class Reason(StrEnum):
    sentence: str

    def __new__(cls, value: str, sentence: str = "") -> "Reason":
        member = str.__new__(cls, value)
        member._value_ = value
        member.sentence = sentence
        return member

    # Triage
    OWNER = "owner", "it came from an owner"
    SEEN_BEFORE = "seen_before", "it was dealt with before, in history that has been removed"
    STRANGER = "stranger", "it came from someone who is not an owner"
    LOOP = "loop", "its sender writes as an auto-responder does"
    RULE = "rule", "a rule in wakeful.toml matched"
    UNDECIDED = (
        "undecided",
        "a rule's pattern ran out of time, so it got the highest level that it could have had",
    )
    BUILT_IN = "built_in", "a built-in rule matched"
    CAPPED = "capped", "its channel's max_level allows no higher level"
    HELD_MESSAGE = "held_message", "it is a message that waited for a digest"
    MISSED = "missed", "it was repeated, and nobody answered"
    SENDER_LEVEL = "sender_level", "no rule matched, so it has the level that its sender gave"
    DEFAULT_LEVEL = "default_level", "no rule matched and no level was given"
    NOTHING_NEW = "nothing_new", "it held no new text"
    CHECK = "check", "a check's result changed"
    JOB = "job", "a job fell due"
    CHECKLIST = "checklist", "HEARTBEAT.md has new lines"
    PLAN = "plan", "plan work was due"
    NOTES = "notes", "a conversation had outgrown its briefing"
    AUTONOMY = "autonomy", "it woke by itself"

    # The learner
    LIKELY = "likely", "events like it have mattered"
    UNLIKELY = "unlikely", "events like it have not mattered"
    MORE = "more", "the owner asked for more like it"
    LESS = "less", "the owner asked for less like it"

    # Starting a turn
    MESSAGE = "message", "the owner wrote"
    URGENT = "urgent", "an urgent event arrived"
    EVENTS = "events", "events had gathered"
    POKED = "poked", "the owner poked it"
    APPROVED = "approved", "the owner approved an action"
    HANDED_OVER = "handed_over", "a conversation handed work over"
    DIGEST_DUE = "digest_due", "a digest was due"

    # Not starting one
    IDLE = "idle", "nothing is waiting, so no model is called"
    BATCHING = "batching", "it waits a moment in case more follows"
    PACING = "pacing", "turns for normal events are spaced out, to save money"
    LANE_BUSY = "lane_busy", "another turn has to finish first"
    NOT_READY = "not_ready", "its file is being saved, or its check is running"
    NO_MODEL = "no_model", "no model is ready"
    NO_TOOLS = "no_tools", "the model cannot call tools, which background turns need"
    PAUSED = "paused", "the agent is paused"
    BUDGET_LOW = "budget_low", "the rest of today's budget is kept for the owner"
    BUDGET_SPENT = "budget_spent", "what is left of today's budget cannot cover a request"
    TURN_CAP = "turn_cap", "the hourly cap on background turns is reached"
    OUTAGE = "outage", "the model's provider is failing"
    SUSPECT = "suspect", "Wakeful crashed during its last turns, so other work goes first"
    DIGEST = "digest", "digest events never cause a turn of their own"
    ASLEEP = "asleep", "the owner is in sleep mode"
    OWNER_ACTIVE = "owner_active", "this work waits until you are away"
    BUSY = "busy", "the busy lock is held"
    IDLE_SHARE = "idle_share", "work while you are away has used its share of today's budget"
    IDLE_CAP = "idle_cap", "the rest of this hour's turns are kept for events and jobs"
    WAKE_LIMIT = "wake_limit", "the turns that it starts by itself are spaced out"
    NO_AUTONOMY = "no_autonomy", "autonomy is off"
    CROWDED = "crowded", "as many turns are running as all agents together may have"
    LOGIN_CAP = "login_cap", "today's background turns for this external agent are used up"
    UNCONFINED = "unconfined", "an external agent with an open network is not shown outside text"
    SNOOZED = "snoozed", "its key or source is snoozed"
    REPEAT = "repeat", "the owner has been told of this incident already"

    # How an event ended
    TURN_DONE = "turn_done", "a turn handled it"
    COMMAND = "command", "it was a command, which needs no model"
    UNREADABLE = "unreadable", "it held nothing that can be read, and the owner was told"
    RELAYED = "relayed", "no turn could run, so it was relayed to you as it came"
    DIGESTED = "digested", "a digest covered it"
    NO_NEWS = "no_news", "nothing in its digest seemed to matter, so the digest was not sent"
    RESOLVED = "resolved", "it ended an incident, and the owner was told"
    ANSWERED = "answered", "the owner answered its last reminder"
    RAN = "ran", "it needed no model"
    GATED = "gated", "its check said that there was nothing to do"
    WITHDRAWN = "withdrawn", "it was cancelled or was no longer next"
    MERGED = "merged", "a later event with the same key replaced it"
    LOGGED = "logged", "events of level log are only recorded"
    FAILED = "failed", "it failed again and again"
    STEP_CAP = "step_cap", "its turn went round in circles and was ended"
    NO_ANSWER = "no_answer", "the model gave no usable answer"
    RESTORED = (
        "restored",
        "it waited in a restored backup, and may have been handled since",
    )
    STOPPED = "stopped", "the owner stopped its turn"
    DROPPED = "dropped", "the owner dropped it while it waited"


PROMOTIONS = (Reason.LIKELY, Reason.MORE)
DEMOTIONS = (Reason.UNLIKELY, Reason.LESS)
