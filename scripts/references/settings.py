"""Lists every setting with its type, bounds, default and description.

A description is the string under the field. pydantic could collect those, but it would read the
source files at every start of Wakeful, so they are read here.
"""

import ast
import inspect
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from scripts.references.markdown import table
from wakeful.config import channels, fields
from wakeful.config.channel_kind import ChannelKind
from wakeful.config.fields import Table
from wakeful.config.minds import MindSettings
from wakeful.config.settings import Settings
from wakeful.domain.causes import CAUSES, Queue

# A value is of one of these kinds if it has that kind's validator.
_KINDS = (
    (fields.Duration, "duration"),
    (fields.Interval, 'duration or `"off"`'),
    (fields.Clock, "time of day"),
    (fields.Hours, 'range of hours or `"off"`'),
    (fields.Zone, "time zone"),
    (fields.Folder, "path"),
    (fields.Host, "host"),
    (fields.Page, "URL"),
    (fields.Origin, "URL"),
    (fields.Variable, "variable"),
    (channels.Address, "mail address"),
    (channels.Route, "route"),
)
_PLAIN = {
    bool: "true or false",
    int: "whole number",
    float: "number",
    str: "text",
    datetime: "date and time",
}
_BOUNDS = {
    "gt": "over {}",
    "ge": "at least {}",
    "lt": "under {}",
    "le": "at most {}",
    "max_length": "at most {} characters",
}
# A larger bound only keeps arithmetic finite, and would tell a reader nothing.
_LARGEST_BOUND = 10**12


@dataclass(frozen=True)
class Setting:
    key: str
    """This is the whole key, such as `checks.NAME.url`."""
    field: FieldInfo
    description: str

    @property
    def annotation(self) -> Any:
        for note in self.field.metadata:
            if isinstance(note, ChannelKind) and note.settings_class:
                return note.load(note.settings_class)
        return self.field.rebuild_annotation()

    @property
    def inner(self) -> type[Table] | None:
        """Returns the class of the table or tables that it holds."""
        return next(_tables_in(self.annotation), None)

    @property
    def place(self) -> str:
        """Returns what the keys of its table start with."""
        return f"{self.key}.NAME" if get_origin(self.field.annotation) is dict else self.key

    @property
    def header(self) -> str:
        is_list = get_origin(self.field.annotation) is tuple
        return f"`[[{self.place}]]`" if is_list else f"`[{self.place}]`"


def _tables_in(annotation: Any) -> Iterator[type[Table]]:
    if inspect.isclass(annotation) and issubclass(annotation, Table):
        yield annotation
    for inner in get_args(annotation):
        yield from _tables_in(inner)


@cache
def _descriptions(file: str) -> dict[tuple[str, str], str]:
    """Returns the strings under a file's fields, by class and field."""
    found = {}
    for node in ast.parse(Path(file).read_text(encoding="utf-8")).body:
        for field, under in pairwise(node.body if isinstance(node, ast.ClassDef) else ()):
            match field, under:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[node.name, name] = " ".join(text.split())
    return found


def _description(model: type[Table], name: str) -> str:
    """Returns a field's description. One that only changes a default keeps its base's."""
    for base in model.__mro__[: model.__mro__.index(Table)]:
        if text := _descriptions(inspect.getfile(base)).get((base.__name__, name)):
            return text
    return ""


def settings_of(model: type[Table], place: str) -> list[Setting]:
    return [
        Setting(f"{place}.{name}".lstrip("."), field, _description(model, name))
        for name, field in model.model_fields.items()
    ]


def every_setting(model: type[Table] = Settings, place: str = "") -> Iterator[Setting]:
    for setting in settings_of(model, place):
        yield setting
        if setting.inner:
            yield from every_setting(setting.inner, setting.place)


def _kind(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        names = (name for kind, name in _KINDS if kind.__metadata__[0] in inner[1:])
        name = next(names, None) or _kind(inner[0])
        return ", ".join([name, *_bounds(inner[1:], " s" if name == "duration" else "")])
    if origin in (Union, UnionType):
        return " or ".join(_kind(one) for one in inner if one is not NoneType)
    if origin is tuple:
        return f"list of {_kind(inner[0])}"
    if origin is dict:
        return "table"
    if origin is Literal:
        return ", ".join(map(_as_toml, inner))
    if issubclass(annotation, Enum):
        members = CAUSES if annotation is Queue else annotation
        return ", ".join(_as_toml(member.value) for member in members)
    return _PLAIN[annotation]


def _bounds(notes: tuple[Any, ...], unit: str) -> list[str]:
    limits = {}
    for note in notes:
        for rule in note.metadata if isinstance(note, FieldInfo) else [note]:
            limits |= {name: getattr(rule, name) for name in _BOUNDS if hasattr(rule, name)}
    if "gt" in limits:
        limits.pop("ge", None)
    return [
        words.format(f"{limits[name]:,}{unit}")
        for name, words in _BOUNDS.items()
        if name in limits and limits[name] <= _LARGEST_BOUND
    ]


def _as_toml(value: object) -> str:
    return f"`{json.dumps(value)}`"


def _default(setting: Setting) -> str:
    field = setting.field
    if field.is_required():
        return "required"
    if field.default_factory not in (None, dict):
        return "varies"
    if field.default_factory or field.default in (None, (), ""):
        return ""
    value = TypeAdapter(setting.annotation).dump_python(field.default, mode="json")
    if setting.key == "escalation.ladder":
        value = [step["after"] for step in value]

    return _as_toml(value)


def _rows(settings: list[Setting]) -> str:
    rows = [(f"`{s.key}`", _kind(s.annotation), _default(s), s.description) for s in settings]
    return table(("Key", "Type", "Default", "Meaning"), rows)


def _sections(settings: list[Setting], shown: dict[type[Table], Setting]) -> Iterator[str]:
    """Yields the tables among the settings. Keys that several tables share are listed once."""
    for setting in settings:
        if not (model := setting.inner):
            continue
        yield f"{'###' if '.' in setting.key else '##'} {setting.header}"
        own = settings_of(model, setting.place)
        shared = MindSettings if issubclass(model, MindSettings) else model
        first = shown.setdefault(shared, setting)
        text = setting.description
        if first is not setting:
            text += f" The keys are those of {first.header}"
            text += ", except `fallback`." if shared is MindSettings else "."
            own = [one for one in own if one.key.rpartition(".")[2] not in shared.model_fields]
        if setting.field.default and isinstance(setting.field.default, tuple):
            text += f" The default is {_default(setting)}."
        yield text
        if plain := [one for one in own if not one.inner]:
            yield _rows(plain)
        yield from _sections(own, shown)


def blocks() -> Iterator[str]:
    top = settings_of(Settings, "")
    yield "## Keys above the first table"
    yield _rows([setting for setting in top if not setting.inner])
    yield from _sections(top, {})
