"""Checks a call's arguments against a built-in tool's schema, and says what to send instead."""

from __future__ import annotations

from typing import Any

from crystalcode.base.errors import ToolError
from crystalcode.conversation import Json, ToolSpec
from crystalcode.providers import wire

_ECHO_CHARACTERS = 80
_TYPES: dict[str, tuple[type, str]] = {
    "string": (str, "a string"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
    "array": (list, "an array"),
    "object": (dict, "an object"),
}


def parse(spec: ToolSpec, text: str) -> Json:
    try:
        try:
            value = wire.loads(text) if text.strip() else {}
        except ValueError as error:
            is_cut = text.lstrip().startswith("{") and not text.rstrip().endswith("}")
            cause = ". They stop short, as at the output limit: send less at a time" if is_cut else ""
            raise ValueError(f"the arguments are not valid JSON ({error}){cause}") from None
        return dict(_checked(spec.parameters, value, ""))
    except ValueError as error:
        raise ToolError(
            f"Nothing ran: {error}. Send {spec.name} one JSON object: {outline(spec.parameters)}"
        ) from None


def outline(schema: Json) -> str:
    """Such as `{"path": string, "offset"?: integer}`."""
    if "enum" in schema:
        return "|".join(f'"{choice}"' for choice in schema["enum"])
    if schema["type"] == "array":
        return f"[{outline(schema['items'])}]"
    if schema["type"] != "object":
        return str(schema["type"])
    required = schema.get("required", ())
    fields = []
    for name, member in schema["properties"].items():
        mark = "" if name in required else "?"
        fields.append(f'"{name}"{mark}: {outline(member)}')
    return f"{{{', '.join(fields)}}}"


def _checked(schema: Json, value: Any, where: str) -> Any:
    wanted, described = _TYPES[schema["type"]]
    subject = where or "the arguments"
    if type(value) is not wanted:
        raise ValueError(f"{subject} must be {described}")
    if "enum" in schema and value not in schema["enum"]:
        raise ValueError(f"{subject} must be one of {outline(schema)}")
    if isinstance(value, int) and not schema.get("minimum", value) <= value <= schema.get("maximum", value):
        if "maximum" in schema:
            raise ValueError(f"{subject} must be from {schema['minimum']} to {schema['maximum']}")
        raise ValueError(f"{subject} must be at least {schema['minimum']}")
    if isinstance(value, list):
        return [_checked(schema["items"], entry, f"{where}[{n}]") for n, entry in enumerate(value)]
    if isinstance(value, dict):
        return _fields(schema, value, f"{where}." if where else "")
    return value


def _fields(schema: Json, value: Json, prefix: str) -> Json:
    properties = schema["properties"]
    given = {name: field for name, field in value.items() if field is not None}
    for name in schema.get("required", ()):
        if name not in given:
            raise ValueError(f"{prefix}{name} is missing")
    for name in given:
        if name not in properties and not prefix:  # Ignoring a `dry_run` would do what was not meant.
            raise ValueError(f"there is no argument {name[:_ECHO_CHARACTERS]}")
    return {
        name: _checked(properties[name], given[name], prefix + name) for name in given if name in properties
    }
