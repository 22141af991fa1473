"""A function's signature as a JSON schema, and a model's arguments as that function's."""

from __future__ import annotations

import enum
import inspect
import json
import math
import os
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple

from crystalcode.base.schema import check_argument

_SCALARS: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}
_BOUNDS = ("minimum", "maximum", "maxLength")
_DEEP_PATH = "a path is checked only as an argument, or in a list that is one"
_PRESENCE = {"Required": True, "NotRequired": False}  # By name, since Python 3.10 has neither.


class Argument(NamedTuple):
    """Says more of a parameter: `Annotated[int, Argument("How many", minimum=1)]`."""

    description: str = ""
    minimum: float | None = None
    maximum: float | None = None
    max_length: int | None = None


class _Type(NamedTuple):
    schema: dict[str, Any]
    read: Callable[[Any, str], Any]  # From a value and its place. Raises ValueError.
    is_path: bool = False
    optional: bool = False


def _plain(kind: type, value: Any, where: str) -> Any:
    """Reads a value of one JSON type. Small models quote numbers and nested JSON."""
    if isinstance(value, str) and kind is not str:
        with suppress(ValueError, RecursionError):
            value = json.loads(value.lower() if kind is bool else value)
    if kind in (int, float) and type(value) in (int, float) and abs(value) < 2**53 and kind(value) == value:
        return kind(value)
    check_argument({"type": _SCALARS[kind]}, value, where)
    return value


def _choice(choices: Mapping[Any, Any]) -> _Type:
    kinds = {type(choice) for choice in choices}
    if len(kinds) != 1 or (kind := kinds.pop()) not in _SCALARS:
        raise TypeError("choices must be all text, or all numbers")

    def read(value: Any, where: str) -> Any:
        check_argument({"enum": list(choices)}, value := _plain(kind, value, where), where)
        return choices[value]

    return _Type({"type": _SCALARS[kind], "enum": list(choices)}, read)


def _annotated(inner: _Type, notes: Sequence[object]) -> _Type:
    """Bare text is a description."""
    schema = dict(inner.schema)
    for note in notes:
        said = Argument(note) if isinstance(note, str) else note if isinstance(note, Argument) else Argument()
        members = zip(("description", "minimum", "maximum", "maxLength"), said, strict=True)
        schema |= {keyword: value for keyword, value in members if value not in (None, "")}
    bounds = {keyword: schema[keyword] for keyword in _BOUNDS if keyword in schema}
    for keyword in bounds:
        kinds = ("string",) if keyword == "maxLength" else ("integer", "number")
        if schema.get("type") not in kinds or "enum" in schema:
            raise TypeError("minimum and maximum are for int and float, and max_length is for str")

    def read(given: Any, where: str) -> Any:
        value = inner.read(given, where)
        check_argument(bounds, str(value) if inner.is_path and value else value, where)
        return value

    return inner._replace(schema=schema, read=read)


def _optional(inner: _Type) -> _Type:
    def read(value: Any, where: str) -> Any:
        return None if value is None else inner.read(value, where)

    return inner._replace(read=read, optional=True)


def _array(item: _Type) -> _Type:
    if item.is_path and item.schema["type"] == "array":
        raise TypeError(_DEEP_PATH)

    def read(value: Any, where: str) -> Any:
        return [item.read(each, f"{where}[{n}]") for n, each in enumerate(_plain(list, value, where))]

    return _Type({"type": "array", "items": item.schema}, read, item.is_path)


def _mapping(member: _Type) -> _Type:
    def read(value: Any, where: str) -> Any:
        return {key: member.read(each, f"{where}.{key}") for key, each in _plain(dict, value, where).items()}

    more = {"additionalProperties": member.schema} if member.schema else {}
    return _Type({"type": "object", **more}, read)


def _record(fields: Mapping[str, _Type], wanted: Sequence[str]) -> _Type:
    """An object that needs the `wanted` members. Models send null for what they mean to leave out."""
    required = [name for name in wanted if not fields[name].optional]
    names = {"properties": dict.fromkeys(fields, True), "additionalProperties": False}

    def read(value: Any, where: str) -> Any:
        prefix = where and f"{where}."
        members = _plain(dict, value, where).items()
        given = {k: v for k, v in members if v is not None or k in wanted}
        check_argument({"allOf": [names, {"required": required}]}, given, where)
        return dict.fromkeys(wanted) | {k: fields[k].read(v, prefix + k) for k, v in given.items()}

    schema = {"type": "object", "properties": {name: field.schema for name, field in fields.items()}}
    return _Type({**schema, "required": list(required)} if required else schema, read)


def _nested(hint: Any) -> _Type:
    if (found := _type(hint)).is_path:
        raise TypeError(_DEEP_PATH)
    return found


def _typed_dict(hint: Any) -> _Type:
    fields, wanted = {}, []
    for name, member in typing.get_type_hints(hint, include_extras=True).items():
        # `__required_keys__` misses these marks where annotations are postponed.
        marked = _PRESENCE.get(getattr(typing.get_origin(member), "_name", ""))
        fields[name] = _nested(member if marked is None else typing.get_args(member)[0])
        if name in hint.__required_keys__ if marked is None else marked:
            wanted.append(name)
    return _record(fields, wanted)


def _type(hint: Any) -> _Type:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _annotated(_type(parts[0]), parts[1:])
    if origin in (typing.Union, UnionType) and len(parts) == 2 and NoneType in parts:
        return _optional(_type(next(part for part in parts if part is not NoneType)))
    if isinstance(hint, typing.NewType):
        return _type(hint.__supertype__)
    if type(hint).__name__ == "TypeAliasType":  # The `type` statement of Python 3.12.
        return _type(hint.__value__)
    if origin is Literal:
        return _choice({part: part for part in parts})
    if (origin or hint) in (list, Sequence):
        return _array(_type(parts[0] if parts else Any))
    if (origin or hint) in (dict, Mapping) and parts[:1] in ((), (str,)):
        return _mapping(_nested(parts[1] if parts else Any))
    if hint is Any:
        return _Type({}, lambda value, _: value)
    if hint in _SCALARS:
        return _Type({"type": _SCALARS[hint]}, lambda value, where: _plain(hint, value, where))
    if hasattr(hint, "__required_keys__"):  # `is_typeddict` does not know those of typing_extensions.
        return _typed_dict(hint)
    if origin is None and isinstance(hint, type) and issubclass(hint, enum.Enum):
        return _choice({member.value: member for member in hint})
    if origin is None and isinstance(hint, type) and issubclass(hint, os.PathLike):
        build: Any = hint
        return _Type({"type": "string"}, lambda value, where: build(_plain(str, value, where)), is_path=True)
    raise TypeError(f"{hint} has no JSON form here")


def _shown(default: object) -> dict[str, Any]:
    value = default.value if isinstance(default, enum.Enum) else default
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    is_json = type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))
    return {"default": value} if is_json else {}


class Signature:
    """A function's parameters as a schema. Raises TypeError for one that no model could call."""

    def __init__(self, function: Callable[..., object], context_type: type) -> None:
        title = f"The tool {function.__name__}"
        self.description = inspect.getdoc(function) or ""
        if not self.description:
            raise TypeError(f"{title} needs a docstring, which tells the model what it is for")
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"{title} may not be async; call asyncio.run inside it")
        hints = typing.get_type_hints(function, include_extras=True)
        fields: dict[str, _Type] = {}
        self.contexts: list[str] = []
        self._defaults: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in hints or parameter.kind not in (
                parameter.POSITIONAL_OR_KEYWORD,
                parameter.KEYWORD_ONLY,
            ):
                raise TypeError(f"{title}: {name} must be a named parameter with a type annotation")
            if hints[name] in (context_type, context_type | None):
                self.contexts.append(name)
                continue
            try:
                field = fields[name] = _type(hints[name])
            except TypeError as error:
                raise TypeError(f"{title}, parameter {name}: {error}") from None
            except RecursionError:
                raise TypeError(f"{title}, parameter {name}: its type may not contain itself") from None
            if parameter.default is not parameter.empty:
                self._defaults[name] = parameter.default
                field.schema.update(_shown(parameter.default))
        self._whole = _record(fields, [name for name in fields if name not in self._defaults])
        self.schema = self._whole.schema
        self.path_arguments = tuple(name for name, field in fields.items() if field.is_path)

    def bind(self, arguments: Mapping[str, Any], place: Callable[[Any], object]) -> dict[str, Any]:
        """The function's arguments, but for the contexts. `place` makes a path absolute."""
        bound = {**self._defaults, **self._whole.read(arguments, "")}
        for name in self.path_arguments:
            if isinstance(value := bound[name], list | tuple):
                bound[name] = [place(each) for each in value]
            elif value is not None:
                bound[name] = place(value)
        return bound
