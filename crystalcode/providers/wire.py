"""JSON to and from bytes, including the few documents that orjson refuses."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from crystalcode.conversation import Json, well_formed
from crystalcode.providers.deferring import deferred

# orjson imports uuid, which up to Python 3.12 loads all of `platform` to learn the system's name: 3 ms.
with deferred("platform") as (_platform,):
    _platform.system = lambda: os.uname().sysname
    import orjson

MAX_DEPTH = 500  # Levels. orjson reads deeper than Python's stack can print or write out again.
_LONG_TEXT_CHARACTERS = 4 << 20


def loads(data: bytes | str) -> Any:
    """Parses JSON. Raises ValueError for anything else, or for what is nested too deeply."""
    value = _parsed(data)
    if len(data) > 2 * MAX_DEPTH and _is_too_deep(value):
        raise ValueError("nested too deeply")
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [
            each.values() if type(each) is dict else each for each in level if type(each) in (dict, list)
        ]
        if not containers:
            return False
        level = [child for container in containers for child in container]
    return True


def _parsed(data: bytes | str) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        # Models emit lone surrogates, stray bytes and raw line breaks inside strings.
        text = data if isinstance(data, str) else data.decode("utf-8", "replace")
        try:
            lenient = json.dumps(json.loads(text, strict=False), ensure_ascii=False, allow_nan=False)
        except RecursionError:
            raise ValueError("nested too deeply") from None
        return orjson.loads(well_formed(lenient))


def dumps(value: Any) -> bytes:
    # orjson reserves 16 times the size of a text, and crashes where a `ulimit` refuses that.
    fields = value.values() if type(value) is dict else ()
    if not any(type(each) is str and len(each) > _LONG_TEXT_CHARACTERS for each in fields):
        with suppress(orjson.JSONEncodeError):
            return orjson.dumps(value)
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def arguments_text(value: Any) -> str:
    """Call arguments as text, whichever way the server sent them."""
    return value if isinstance(value, str) else "" if value is None else dumps(value).decode()


def arguments_value(text: str) -> Any:
    """Parses a call's arguments. Raises ValueError also for what is too deep to be written out again."""
    value = loads(text)
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError:
        raise ValueError("nested too deeply") from None
    return value


def arguments_object(text: str) -> Json:
    """Arguments for replay. Servers refuse a history with broken ones; the result says what was wrong."""
    try:
        value = arguments_value(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def merged(fields: Json, patch: Mapping[str, Any]) -> Json:
    """Applies a JSON merge patch: objects are merged, None removes a member, and all else replaces it."""
    result = dict(fields)
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, dict):
            result[name] = merged(inner if isinstance(inner := result.get(name), dict) else {}, value)
        else:
            result[name] = value
    return result


def present(fields: Json) -> Json:
    """The fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}
