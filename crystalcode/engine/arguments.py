"""Checks a call's arguments against a built-in tool's schema, and says what to send instead."""

from __future__ import annotations

from typing import Any

from crystalcode.base.errors import ToolError
from crystalcode.conversation import Json, ToolSpec
from crystalcode.providers import wire


def parse(spec: ToolSpec, text: str) -> Json:
    from crystalcode.base.schema import check_argument

    try:
        try:
            value = wire.loads(text) if text.strip() else {}
        except ValueError as error:
            is_cut = text.lstrip().startswith("{") and not text.rstrip().endswith("}")
            cause = ". They stop short, as at the output limit: send less at a time" if is_cut else ""
            raise ValueError(f"the arguments are not valid JSON ({error}){cause}") from None
        given: Json = _tidied(spec.parameters, value, is_top=True)
        # Ignoring an unknown argument, such as `dry_run`, would do what was not meant.
        check_argument({**spec.parameters, "additionalProperties": False}, given)
        return given
    except ValueError as error:
        raise ToolError(
            f"Nothing ran: {error}. Send {spec.name} one JSON object: {outline(spec.parameters)}"
        ) from None


def outline(schema: Json) -> str:
    """A schema in short, such as `{"path": string, "offset"?: integer}`."""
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


def _tidied(schema: Json, value: Any, is_top: bool = False) -> Any:
    """The value without its null members, and below the top without those that the schema lacks."""
    if isinstance(value, list) and "items" in schema:
        return [_tidied(schema["items"], entry) for entry in value]
    if not (isinstance(value, dict) and (known := schema.get("properties")) is not None):
        return value
    kept = (name for name, member in value.items() if member is not None and (is_top or name in known))
    return {name: _tidied(known.get(name, {}), value[name]) for name in kept}
