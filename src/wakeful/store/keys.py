"""Every named value in the store, with its type and its default.

The names and the fields are the stored format, so they must never be renamed. A float that is as
large as a date is taken for a time by this machine's clock; see `clock/times.py`.
"""

import json
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_args

from pydantic import TypeAdapter

from wakeful.domain.causes import Share
from wakeful.domain.clock import Move
from wakeful.domain.events import Arrival
from wakeful.domain.spans import Span
from wakeful.policy.admission import Pause
from wakeful.policy.attention import Sleep
from wakeful.policy.autonomy import AutonomyState
from wakeful.policy.retry import Outage

T = TypeVar("T")

_adapter_of = cache(TypeAdapter)


class Key(Generic[T]):
    """The name of a stored value, written as `Key[its type](name, default)`."""

    # Python sets this to `Key[its type]` on each instance that is made that way.
    __orig_class__: Any

    def __init__(self, name: str, default: T) -> None:
        self.name = name
        self.default = default

    def of(self, subject: object) -> "Key[T]":
        """Returns the key for one of many subjects, such as one conversation."""
        key = copy(self)
        key.name = f"{self.name}:{subject}"
        return key

    def load(self, stored: object) -> T:
        if stored is None:
            return self.default
        return self._adapter.validate_python(stored)

    def dump(self, value: T) -> object:
        """Returns the value as JSON would have it. The default is not stored, and gives None."""
        if value == self.default or (self.default == () and not value):
            return None
        # Pydantic's own JSON mode refuses a lone surrogate, which a channel's cursor can hold.
        return json.loads(json.dumps(self._adapter.dump_python(value)))

    @property
    def _adapter(self) -> TypeAdapter[T]:
        return _adapter_of(*get_args(self.__orig_class__))


@dataclass(frozen=True)
class Pacing:
    """The gap after the last turn for normal events."""

    gap: float | None = None
    until: float = 0


@dataclass(frozen=True)
class PendingFile:
    name: str
    size: int
    source: Any
    speech: Literal["own", "other"] | None
    seconds: float


@dataclass(frozen=True)
class PendingMessage:
    """An owner's message that waits for its files, or behind one that does."""

    arrival: Arrival
    group: str | None
    files: Sequence[PendingFile]


@dataclass(frozen=True)
class BegunDigest:
    """What the digest that is being written covers."""

    sleep: Sleep | None
    night: Span | None
    mark: int
    """The cursor in the inbox up to which its items go."""


@dataclass(frozen=True)
class Worked:
    """What has come of one task since its owner last heard of it."""

    key: str
    title: str
    outcome: str
    results: Sequence[str]
    """What each finished run said, and the latest run."""
    turns: Sequence[int]
    conversation: str | None
    finished: bool
    outside: bool
    told: bool = False


@dataclass(frozen=True)
class Away:
    """The plan work since the owner last heard of any."""

    tasks: Sequence[Worked] = ()
    lines: Sequence[str] = ()
    """One short line each for tasks that `tasks` has no room for."""
    turns: int = 0
    """How many such lines there have been."""
    checked: int = 0
    outside: bool = False
    told: bool = False


@dataclass(frozen=True)
class KnownCalendar:
    spans: Sequence[Span]
    skipped: Sequence[str]


@dataclass(frozen=True)
class Health:
    """What is known of a channel. It is stored so that any process can report it."""

    address: str | None = None
    polled_at: float | None = None
    error: str | None = None
    failing_since: float | None = None
    due_at: float | None = None
    """By when it will have been polled again, if all is well."""
    warning: str | None = None
    """What is amiss, though the channel works."""
    caveat: str | None = None
    """What can keep some messages from it, though nothing is amiss."""


@dataclass(frozen=True)
class Ignored:
    """Someone who wrote to a bot and was not taken for an owner."""

    sender: str
    at: float
    messages: int
    like_owner: bool


@dataclass(frozen=True)
class Hearing:
    """Who has written on a channel."""

    heard: Sequence[str] = ()
    """The owners who have."""
    ignored: Sequence[Ignored] = ()
    unaddressed_at: float | None = None
    """When an owner wrote in a shared chat but not to the bot, unless one was heard since."""


@dataclass(frozen=True)
class Trouble:
    reason: str
    turn: int
    """The turn that tried. It may no longer be kept."""


@dataclass(frozen=True)
class TaskGrant:
    folders: Sequence[str]
    since: float
    until: float


@dataclass(frozen=True)
class Context:
    """The size to which a provider's refusal has shown that requests must keep."""

    tokens: int
    until: float


@dataclass(frozen=True)
class Stamped:
    """The runs of a task whose stamps the owner's editor may not have seen."""

    before: float | None
    """The date that the task had before them."""
    first_at: float
    last_at: float


class Fresh(NamedTuple):
    """The last `/new` in a conversation."""

    seq: int = 0
    at: float = 0


class Pruned(NamedTuple):
    """The last retention run."""

    at: float
    last_event: int
    wait: float
    file_bytes: int = 0
    """The size of the received files that it left."""
    excess_bytes: int = 0
    """By how much all that it had to leave was over `retention.max_mb`."""
    free_bytes: int = 0
    """The room within the store's files that it left for new rows."""
    leap_days: int = 0
    """How far the clock last leapt ahead between two passes."""
    doubted_until: float = 0
    """Until then, the leap does not count towards the age of anything."""


class Refused(NamedTuple):
    """A standing file that made the provider fail every request."""

    version: str
    until: float


class BackedUp(NamedTuple):
    """The last try at the daily backup."""

    at: float
    wait: float
    error: str | None = None


# An agent's, in `tx.state`

# The owner
OWNER_AT = Key[float]("owner_at", 0)
"""When the owner last wrote a message or was answered."""
HEARD_AT = Key[float]("heard_at", 0)
"""When the owner last gave any sign of life, a command or an edit too."""
PAIRED = Key[Sequence[str]]("paired", ())
"""For each channel: the owner who sent the pairing code."""
PAIRING_CODE = Key[str | None]("pairing_code", None)
"""For each channel: the code that makes its sender the owner."""
NEW_CONVERSATION = Key[Fresh]("new", Fresh())
"""For each conversation: its last `/new`."""
SUMMARISED = Key[Mapping[str, float]]("folded", {})
"""Until when each conversation has been summarised into notes."""
LOOPED_AT = Key[float]("loop", 0)
"""For each address: when its mail last looked like an auto-responder's."""

# Limits
PAUSE = Key[Pause | None]("pause", None)
PACING = Key[Pacing]("pacing", Pacing())
TOP_UP = Key[Mapping[str, float]]("top_up", {})
"""Dollars that the owner has added, by day."""
BUSY = Key[bool]("busy", False)
"""Whether another program holds the busy lock."""
GRANTS = Key[Sequence[str]]("grants", ())
"""Single files that exposed turns which the owner asked for may write."""
ALWAYS_OPEN = Key[Sequence[str]]("always_open", ())
"""The folders that the owner has opened to all work that they ask for."""
TASK_GRANTS = Key[Mapping[str, TaskGrant]]("task_grants", {})
"""The folders that the owner has opened to one conversation or one task, by that work."""

# Minds
OUTAGES = Key[Mapping[str, Outage]]("outages", {})
"""By the mind's label."""
REFUSED_FILES = Key[Mapping[str, Refused]]("refused_files", {})
"""By the file's name in the workspace."""
UNREADY = Key[Mapping[str, str | None]]("unready", {})
"""By the mind's name: what keeps it from being used, as the daemon found."""
NO_TOOLS = Key[Sequence[str]]("no_tools", ())
"""The models that have refused tools."""
CONTEXTS = Key[Mapping[str, Context]]("contexts", {})
"""By model and host."""
SHORT = Key[Mapping[str, Mapping[str, Sequence[Share]]]]("short", {})
"""By budget episode and model: the shares that were refused a request."""
CONVERSATION_MIND = Key[str | None]("conversation_mind", None)

# Crashes
ON_TRIAL = Key[int | None]("on_trial", None)
"""The last turn that began as the only one under suspicion of killing the daemon."""

# Sleep and delivery
SLEEP = Key[Sleep | None]("sleep", None)
SLEPT = Key[Sleep | None]("slept", None)
"""A sleep that has ended and has had no digest yet."""
WOKEN_AT = Key[float]("woken_at", 0)
MEETINGS = Key[Sequence[Span]]("meetings", ())
CALENDARS = Key[Mapping[str, KnownCalendar]]("calendars", {})
"""What each calendar last said. `MEETINGS` and `SKIPPED_EVENTS` are merged from these."""
SKIPPED_EVENTS = Key[Sequence[str]]("skipped_events", ())
"""Each sentence names an event of the calendar that could not be read."""
DIGESTING = Key[BegunDigest | None]("digesting", None)
DIGESTED_AT = Key[float]("digested_at", 0)
CLEARED = Key[int]("cleared", 0)
"""The cursor up to which digest items count as ended, while their rows do not say so yet."""
SNOOZES = Key[Mapping[str, float]]("snoozes", {})
"""Until when each key or source is muted."""
ROUTES_DOWN = Key[Mapping[str, float]]("routes_down", {})
"""Since when each route has failed."""
PREVIEW_MESSAGES = Key[Sequence[tuple[str, Any]]]("preview_messages", ())
"""The conversation and the channel's name for each message that holds a preview. No text."""
ANNOUNCE_TURNS = Key[bool]("announce_turns", False)
RECEIPTS = Key[Sequence[str]]("receipts", ())
"""For each running turn: what it has set or cancelled."""

# Work
ROUTINE_SERIAL = Key[int]("routine_serial", 0)
ROUTINE_ZONE = Key[str | None]("routine_zone", None)
"""The time zone in which the jobs' next times were worked out."""
SHOWN_FILES = Key[Mapping[str, str]]("shown_files", {})
"""For each routine: the fingerprints of the marked files that its command may use."""
ROUTINE_HELD = Key[bool]("routine_held", False)
"""For each routine: whether the owner has been told that a marked file holds it."""
POKED_BY = Key[str | None]("poked_by", None)
"""The signature of the last `.wake-now` file that was taken."""
ENDING_TURNS = Key[Sequence[int]]("ending_turns", ())
"""The finished turns whose events are so many that not all of them are marked as handled yet."""
CHECKLIST_LINES = Key[Sequence[str]]("checklist", ())
AUTONOMY = Key[AutonomyState | None]("inner", None)
AWAY = Key[Away | None]("away", None)
PINNED_BRANCHES = Key[Sequence[str]]("pinned_branches", ())
"""The titles of the plan's branches that the owner put where the rule would not."""
FIRST_REPLIES = Key[int]("first_replies", 0)
"""Counts a new agent's first few replies to its owner."""
LACKING = Key[Mapping[str, str]]("lacking", {})
"""By a task's key: what a due task of the preset waits for."""
SETBACKS = Key[Mapping[str, str]]("setbacks", {})
"""By a task's key: the word for a last try that did not fail, yet did not finish it."""
TROUBLES = Key[Mapping[str, Trouble]]("troubles", {})
"""By a task's key: why its last try did not finish it."""
PLAN_PROBLEMS = Key[Sequence[str]]("plan_problems", ())
"""The plan's problems that the owner has been told of."""
STAMP_MOVES = Key[Sequence[Move]]("stamp_moves", ())
"""The changes of the clock that the plan's stamps have yet to follow."""

# The daemon's, in `tx.common`

SETTINGS = Key[str]("settings", "")
"""The text of the settings that are in force."""
SETTINGS_SIGNATURES = Key[str | None]("settings_stamps", None)
"""The signatures of the settings' files when the daemon last read them."""
SETTINGS_REFUSED = Key[str | None]("settings_refused", None)
"""Why the saved settings are not the ones in force."""
UNFINISHED_REQUESTS = Key[Mapping[str, str]]("unfinished_requests", {})
"""For the hash of each request that is only partly stored: what its events' ids are made from."""
PORT = Key[int | None]("port", None)
ALIVE_AT = Key[float]("alive_at", 0)
PRUNED = Key[Pruned | None]("pruned", None)
BACKED_UP = Key[BackedUp | None]("backed_up", None)

# The clock's, in `tx.of_channel(CLOCK)`

CLOCK = "store:clock"
CLOCK_AT = Key[float]("clock_at", 0)
"""When the store was last written, to within a minute."""
SET_BACK = Key[Move | None]("set_back", None)
"""How the times were last moved back, for as long as that may prove to be a mistake."""

# A plan's, in `tx.of_channel("plan:AGENT")`

STAMPED = Key[Mapping[str, Stamped]]("stamped", {})
"""By the task's key, oldest first."""

# A channel's, in `tx.of_channel(account)`

CURSOR = Key[Any]("cursor", None)
"""Its form is the channel's own."""
PENDING_MESSAGES = Key[Sequence[PendingMessage]]("pending_messages", ())
HEALTH = Key[Health]("health", Health())
HEARING = Key[Hearing]("hearing", Hearing())
SIGN_IN_CODES = Key[Mapping[str, float]]("codes", {})
"""The dashboard's: until when each hashed code is good."""
SIGN_IN_KEYS = Key[Mapping[str, float]]("keys", {})
"""The dashboard's: until when each hashed key is good."""

JUDGED = Key[int]("judged", 0)
"""The cursor in the inbox up to which the learner has judged."""
DIGEST_LINES = Key[Sequence[Sequence[int]]]("digest_lines", ())
"""For each numbered line of the last digest, the `seq` of some of its events."""
DIGEST_REST = Key[Sequence[Sequence[int]]]("digest_rest", ())
"""The same for the lines that `/digest` adds, which are numbered on from those."""
DIGEST_SHOWN = Key[Sequence[Sequence[int]]]("digest_shown", ())
"""For each item in the request of the digest under way, the `seq` of its events."""
HINTED_AT = Key[float]("hinted_at", 0)
"""When a digest last told of `/more` and `/less`."""
