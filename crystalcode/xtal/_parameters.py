"""One parameter of a verb: what it accepts, as a check, as a JSON schema and in words."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from crystalcode.xtal._errors import XtalError

Json = dict[str, Any]
Kind = Literal["string", "path", "integer", "number", "triple", "boolean", "names", "indices"]
_ITEM_KINDS: dict[Kind, Kind] = {"triple": "integer", "indices": "integer", "names": "string"}  # Of lists.


class Parameter(NamedTuple):
    name: str
    kind: Kind  # A triple is three integers.
    summary: str
    default: Any = None
    required: bool = False
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] = (0, 0)  # Of a number, or of the length of a string. Both are allowed.


def accepted(parameter: Parameter) -> str:
    span = "from {:,} to {:,}".format(*parameter.bounds)
    if parameter.choices:
        return "one of " + ", ".join(parameter.choices)
    return {
        "string": f"text of up to {parameter.bounds[1]} characters" if parameter.bounds[1] else "text",
        "path": "a file's path",
        "integer": f"an integer {span}",
        "number": f"a number {span}",
        "triple": f"three integers {span}",
        "boolean": "true or false",
        "names": "a list of names",
        "indices": f"a list of integers {span}",
    }[parameter.kind]


def _type(parameter: Parameter) -> Json:
    if item := _ITEM_KINDS.get(parameter.kind):
        length = {"minItems": 3, "maxItems": 3} if parameter.kind == "triple" else {}
        return {"type": "array", "items": _type(parameter._replace(kind=item)), **length}
    if parameter.kind in ("integer", "number"):
        return {"type": parameter.kind, "minimum": parameter.bounds[0], "maximum": parameter.bounds[1]}
    if parameter.choices:
        return {"type": "string", "enum": list(parameter.choices)}
    return {"type": "boolean" if parameter.kind == "boolean" else "string"}


def schema(parameter: Parameter) -> Json:
    default = {} if parameter.default is None else {"default": parameter.default}
    return {**_type(parameter), **default, "description": parameter.summary}


def _number(parameter: Parameter, value: object) -> float | None:
    low, high = parameter.bounds
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        return None
    if parameter.kind == "number":
        return float(value) + 0.0
    return int(value) if value == int(value) else None


def _converted(parameter: Parameter, value: object) -> object:
    if parameter.kind == "boolean":
        return value if isinstance(value, bool) else None
    if item := _ITEM_KINDS.get(parameter.kind):
        one = parameter._replace(kind=item)
        several = [_converted(one, each) for each in (value if isinstance(value, list | tuple) else [value])]
        is_whole = None not in several and (parameter.kind != "triple" or len(several) == 3)
        return tuple(several) if is_whole else None
    if parameter.kind in ("integer", "number"):
        return _number(parameter, value)
    if parameter.kind == "path" and hasattr(value, "__fspath__"):
        value = value.__fspath__()
    if not isinstance(value, str) or not value or 0 < parameter.bounds[1] < len(value):
        return None
    if parameter.choices:
        return value.lower() if value.lower() in parameter.choices else None
    return None if parameter.kind == "path" and "\0" in value else value


def checked(parameter: Parameter, value: object) -> Any:
    if (converted := _converted(parameter, value)) is None:
        message = f"{parameter.name} must be {accepted(parameter)}, not {reprlib.repr(value)}."
        raise XtalError("invalid_argument", message)
    return converted


def closest(word: object, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    return "".join(f" Did you mean {close}?" for close in get_close_matches(str(word)[:60], list(choices), 1))
