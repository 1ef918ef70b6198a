"""Rewrites the schema of an MCP server's tool into a form that every provider takes.

A provider refuses a whole request for one keyword that it dislikes, and each has its own dislikes.
So nothing is passed on: the schema is built anew from a few keywords, and other constraints become
words in a description. The result may allow more than the original, which the server enforces.
"""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from wakeful.domain.text import clip

Json = dict[str, Any]

_DEEPEST = 6
_MOST_NODES = 3000
_MOST_CHOICES = 200
_DESCRIPTION_BYTES = 1000
# Anthropic's rule for the name of an argument.
_GOOD_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_TYPES = (*_SCALARS.values(), "object", "array")
_PUT_IN_WORDS = (
    *("format", "pattern", "default", "examples", "minLength", "maxLength", "multipleOf"),
    *("exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems", "uniqueItems"),
)


@dataclass(frozen=True)
class Portable:
    schema: Json
    note: str = ""
    """What is known of the arguments as a whole, for the tool's description."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The server's name for each argument that had to be given another."""

    def for_server(self, arguments: Json) -> Json:
        """Returns a model's arguments under the names that the server knows."""
        return dict(self._restored(arguments, [self.schema]))

    def _restored(self, value: Any, schemas: list[Json]) -> Any:
        forms = [form for schema in schemas for form in schema.get("anyOf", [schema])]
        if isinstance(value, list):
            items = [form["items"] for form in forms if "items" in form]
            return [self._restored(one, items) for one in value]
        if not isinstance(value, dict):
            return value
        others = [_mapping(form.get("additionalProperties")) for form in forms]
        restored = {}
        for key, inner in value.items():
            declared = [f["properties"][key] for f in forms if key in f.get("properties", ())]
            name = self.renamed.get(key, key) if declared else key
            restored[name] = self._restored(inner, declared or others)
        return restored


def portable(schema: Json) -> Portable:
    # References can multiply at each level. Such a schema is described less deeply.
    for depth in range(_DEEPEST, 0, -1):
        with suppress(_TooLarge, RecursionError):
            return _Rewriter(schema).whole(depth)
    return Portable({"type": "object", "properties": {}, "additionalProperties": True})


class _TooLarge(Exception):
    pass


class _Rewriter:
    """Each method takes the levels that are left, and the references that it is inside of."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._root_text = json.dumps(root)
        self._nodes = 0
        self._aliases: dict[str, str] = {}

    def whole(self, depth: int) -> Portable:
        node, inside = self._flat(self._root, frozenset("#"))
        schema, note = self._object({"properties": {}} | node, depth, inside)
        return Portable(schema, note, {alias: key for key, alias in self._aliases.items()})

    def _flat(self, given: object, inside: frozenset[str]) -> tuple[Json, frozenset[str]]:
        """Returns a schema with its `$ref` and its `allOf` merged into it."""
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            raise _TooLarge
        node, entered = dict(_mapping(given)), inside
        parts = [(part, inside) for part in _sequence(node.pop("allOf", None))]
        if isinstance(ref := node.pop("$ref", None), str):
            target = self._target(ref)
            if ref in inside:
                target = {"type": target.get("type"), "description": "Nested, of the same form."}
            parts.append((target, inside | {ref}))
        merged: Json = {}
        for part, around in parts:
            flat, refs = self._flat(part, around)
            merged, entered = _both(merged, flat), entered | refs
        return _both(merged, node), entered

    def _target(self, ref: str) -> Json:
        """Follows a JSON pointer. One that leads elsewhere, or nowhere, allows any value."""
        if ref != "#" and not ref.startswith("#/"):
            return {}
        found: Any = self._root
        for token in ref.split("/")[1:]:
            if isinstance(found, list):
                found = {str(index): one for index, one in enumerate(found)}
            found = _mapping(found).get(unquote(token).replace("~1", "/").replace("~0", "~"))
        return _mapping(found)

    def _value(self, given: object, depth: int, inside: frozenset[str]) -> Json:
        node, inside = self._flat(given, inside)
        forms = self._forms(node, depth, inside)
        if "default" in node and node["default"] is None:
            # Leaving the argument out says the same as null.
            forms = [form for form in forms if form["type"] != "null"] or forms
        # Vertex AI takes no other keyword beside `anyOf`.
        _describe(forms[0], _in_words(node))
        return forms[0] if len(forms) == 1 else {"anyOf": forms}

    def _forms(self, node: Json, depth: int, inside: frozenset[str]) -> list[Json]:
        """Returns a schema of one type for each form that a value may take."""
        branches = _branches(node)
        if not branches or node.get("properties"):
            return [self._typed(kind, node, depth, inside) for kind in _types(node)]
        worded = ("anyOf", "oneOf", "description", *_PUT_IN_WORDS)
        shared = {key: value for key, value in node.items() if key not in worded}
        values = [self._value({"allOf": [shared, branch]}, depth, inside) for branch in branches]
        return _distinct([form for value in values for form in value.get("anyOf", [value])])

    def _typed(self, kind: str, node: Json, depth: int, inside: frozenset[str]) -> Json:
        schema: Json = {"type": kind}
        if kind == "object":
            schema, note = self._object(node if depth > 0 else {}, depth, inside)
            _describe(schema, note)
        elif kind == "array":
            schema["items"] = self._items(node if depth > 0 else {}, depth, inside)
        elif kind in ("integer", "number"):
            schema |= {key: node[key] for key in ("minimum", "maximum") if _finite(node.get(key))}
        elif kind == "string" and _is_short_list_of_words(choices := _choices(node)):
            schema["enum"] = list(dict.fromkeys(choices))
        return schema

    def _items(self, node: Json, depth: int, inside: frozenset[str]) -> Json:
        """OpenAI and Gemini refuse an array without `items`, and take no tuple."""
        items = node.get("items")
        positions = _sequence(node.get("prefixItems")) or _sequence(items)
        if positions:
            items = {"anyOf": [*positions, *filter(_mapping, [items])]}
        anything = {"type": ["string", "number", "boolean", "object"]}
        return self._value(_mapping(items) or anything, depth - 1, inside)

    def _object(self, node: Json, depth: int, inside: frozenset[str]) -> tuple[Json, str]:
        """Returns one object with the properties of all alternatives, and says what each needs."""
        properties, alternatives, inside = self._gathered(node, inside)
        needed = [key for key in alternatives[0] if all(key in one for one in alternatives)]
        schema: Json = {"type": "object", "properties": {}}
        for key, value in properties.items():
            if value is not False:
                schema["properties"][self._alias(key)] = self._value(value, depth - 1, inside)
        if required := [self._alias(key) for key in needed if properties[key] is not False]:
            schema["required"] = required
        others = node.get("additionalProperties")
        is_free_form = not properties and "properties" not in node
        if _mapping(others):
            schema["additionalProperties"] = self._value(others, depth - 1, inside)
        elif others in (True, {}) or (others is None and is_free_form):
            schema["additionalProperties"] = True
        rests = [[self._alias(key) for key in one if key not in needed] for one in alternatives]
        if not all(rests):
            return schema, ""
        return schema, f"Give {', or '.join(dict.fromkeys(' and '.join(one) for one in rests))}."

    def _gathered(
        self, node: Json, inside: frozenset[str]
    ) -> tuple[Json, list[list[str]], frozenset[str]]:
        """Returns every property that an object may have, and what each alternative requires."""
        required = [key for key in _sequence(node.get("required")) if isinstance(key, str)]
        branches, entered = _branches(node), inside
        conditional = [node[key] for key in ("then", "else") if key in node]
        variants: dict[str, list[object]] = {}
        alternatives: list[list[str]] = []
        for branch in (*branches, *conditional):
            theirs, needs, refs = self._gathered(*self._flat(branch, inside))
            entered |= refs
            for key, value in theirs.items():
                variants.setdefault(key, []).extend(filter(_mapping, [value]))
            if branch in branches:
                alternatives += [required + one for one in needs]
        properties = dict(_mapping(node.get("properties")))
        for key, values in variants.items():
            properties[key] = properties.get(key) or ({"anyOf": values} if values else {})
        # Gemini refuses to require a property that is not described.
        for key in required:
            properties.setdefault(key, {})
        return properties, [list(dict.fromkeys(one)) for one in alternatives or [required]], entered

    def _alias(self, key: str) -> str:
        if _GOOD_KEY.fullmatch(key):
            return key
        if key not in self._aliases:
            stem = re.sub(r"[^A-Za-z0-9_]+", "_", key).strip("_")[:56] or "argument"
            alias, number = stem, 1
            while f'"{alias}":' in self._root_text or alias in self._aliases.values():
                number += 1
                alias = f"{stem}_{number}"
            self._aliases[key] = alias
        return self._aliases[key]


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _finite(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _branches(node: Json) -> list[Any]:
    return _sequence(node.get("anyOf")) + _sequence(node.get("oneOf"))


def _choices(node: Json) -> list[Any]:
    return [node["const"]] if "const" in node else _sequence(node.get("enum"))


def _is_short_list_of_words(choices: list[Any]) -> bool:
    """Gemini takes an `enum` only of texts, none of them empty."""
    return 0 < len(choices) <= _MOST_CHOICES and all(isinstance(c, str) and c for c in choices)


def _both(first: Json, second: Json) -> Json:
    """Merges two schemas that both apply. Where they disagree, the second counts."""
    merged = first | second
    ours, theirs = _mapping(first.get("properties")), _mapping(second.get("properties"))
    if ours or theirs:
        shared = {key: {"allOf": [ours[key], theirs[key]]} for key in ours if key in theirs}
        merged["properties"] = ours | theirs | shared
    if required := _sequence(first.get("required")) + _sequence(second.get("required")):
        merged["required"] = required
    if _branches(first) and _branches(second):
        merged |= {"anyOf": _branches(first) + _branches(second), "oneOf": []}
    return merged


def _types(node: Json) -> list[str]:
    """Returns the types that a schema states, or else those that its other keywords imply."""
    stated = [str(one).lower() for one in _sequence(node.get("type")) or [node.get("type")]]
    types = [one for one in stated if one in _TYPES]
    types = types or [_SCALARS.get(type(one), "object") for one in _choices(node)]
    if types:
        return list(dict.fromkeys(types))
    if "properties" in node or "additionalProperties" in node:
        return ["object"]
    if "items" in node or "prefixItems" in node:
        return ["array"]
    return ["string", "number", "boolean", "object", "array"]


def _distinct(forms: list[Json]) -> list[Json]:
    """Drops repeated forms, and makes one of those that only list words."""
    lists = [form for form in forms if form.keys() == {"type", "enum"}]
    words = list(dict.fromkeys(word for form in lists for word in form["enum"]))
    joined = [{"type": "string", "enum": words} if form in lists else form for form in forms]
    return list({json.dumps(form): form for form in joined}.values())


def _in_words(node: Json) -> str:
    """Returns a schema's description, followed by the constraints that lose their keywords."""
    rules = {key: node[key] for key in _PUT_IN_WORDS if node.get(key) is not None}
    if (choices := _choices(node)) and not _is_short_list_of_words(choices):
        rules["one of"] = choices
    said = "; ".join(f"{key}: {json.dumps(one, ensure_ascii=False)}" for key, one in rules.items())
    description = clip(str(node.get("description") or ""), _DESCRIPTION_BYTES)
    if not said:
        return description
    return f"{description} ({clip(said, _DESCRIPTION_BYTES)})"


def _describe(schema: Json, words: str) -> None:
    if description := f"{words} {schema.get('description', '')}".strip():
        schema["description"] = description
