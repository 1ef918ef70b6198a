"""How providers refuse a request for one of its tools. The words are those of their errors."""

import re

from jsonschema import Draft202012Validator

from tests.support.model import error

_GEMINIS_KEYWORDS = {
    *("type", "format", "title", "description", "nullable", "enum", "default", "example"),
    *("items", "minItems", "maxItems", "properties", "required", "additionalProperties"),
    *("minLength", "maxLength", "pattern", "minimum", "maximum", "anyOf"),
}


def tools_of(request):
    """Returns the name, description and schema of each tool, in any of the three APIs."""
    tools = [tool.get("function", tool) for tool in request.body.get("tools") or []]
    return [
        (tool["name"], tool.get("description", ""), tool.get("input_schema") or tool["parameters"])
        for tool in tools
    ]


def _nodes(schema):
    yield schema
    if isinstance(schema, dict):
        inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
        inner += [one for key in ("anyOf", "oneOf", "allOf") for one in schema.get(key, [])]
        for one in [*inner, *([schema["items"]] if "items" in schema else [])]:
            yield from _nodes(one)


def _objects(schema):
    return [node for node in _nodes(schema) if isinstance(node, dict)]


def _is_valid(schema):
    return Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema)


def anthropic(name, description, schema):
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
        yield "name: String should match pattern '^[a-zA-Z0-9_-]{1,64}$'"
    if schema.get("type") != "object":
        yield "input_schema.type: Input should be 'object'"
    if schema.keys() & {"oneOf", "allOf", "anyOf"}:
        yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
    if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema.get("properties", {})):
        yield "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"
    if not _is_valid(schema):
        yield "JSON schema is invalid. It must match JSON Schema draft 2020-12"


def openai(name, description, schema):
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
        yield "Invalid 'name': string does not match pattern"
    if len(description) > 1024:
        yield "Invalid 'description': string too long"
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
        yield "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not'"
    if "properties" not in schema:
        yield "object schema missing properties"
    if any(node.get("type") == "array" and "items" not in node for node in _objects(schema)):
        yield "array schema missing items"


def gemini(name, description, schema):
    if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}", name):
        yield "Invalid function name. Must start with a letter or an underscore."
    for node in _objects(schema):
        for keyword in node.keys() - _GEMINIS_KEYWORDS:
            yield f'Invalid JSON payload received. Unknown name "{keyword}"'
        if "anyOf" in node and len(node) > 1:
            yield "When using any_of, it must be the only field set."
        if "anyOf" not in node and not isinstance(node.get("type"), str):
            yield "Invalid value at 'type'"
        if not all(isinstance(one, str) and one for one in node.get("enum", [])):
            yield "Invalid value at 'enum' (TYPE_STRING), or it is empty"
        if node.get("type") != "object" and node.keys() & {"properties", "required"}:
            yield "properties: only allowed for OBJECT type"
        if set(node.get("required", [])) - set(node.get("properties", {})):
            yield "required: property is not defined"


def llama_cpp(name, description, schema):
    for node in _objects(schema):
        if not re.fullmatch(r"\^.*\$", node.get("pattern", "^$")):
            yield "JSON schema conversion failed: Pattern must start with '^' and end with '$'"


RULES = (anthropic, openai, gemini, llama_cpp)


def refuses_tools(request, rules=RULES):
    """Refuses what any of the providers would, since a router may pass a request to each."""
    tools = tools_of(request)
    if len(tools) > 128:
        return error(400, "Invalid 'tools': array too long. Expected maximum length 128")
    if len({name for name, _, _ in tools}) < len(tools):
        return error(400, "tools: Tool names must be unique.")
    for number, tool in enumerate(tools):
        for complaint in (one for rule in rules for one in rule(*tool)):
            return error(400, f"tools.{number}: {complaint}")
    return None
