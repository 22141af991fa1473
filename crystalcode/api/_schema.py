"""A function's signature as a JSON schema, and a model's arguments as that function's."""

from __future__ import annotations

import enum
import inspect
import json
import os
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple

_SCALARS: dict[Any, tuple[str, str]] = {
    str: ("string", "a string"),
    int: ("integer", "a whole number"),
    float: ("number", "a number"),
    bool: ("boolean", "true or false"),
    list: ("array", "an array"),
    dict: ("object", "an object"),
}
_BOUNDS: dict[str, tuple[Callable[[Any, Any], bool], str]] = {
    "minimum": (lambda value, bound: value >= bound, "be at least {}"),
    "maximum": (lambda value, bound: value <= bound, "be at most {}"),
    "maxLength": (lambda value, bound: len(str(value)) <= bound, "have at most {} characters"),
}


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
    """Small models quote numbers and nested JSON."""
    if isinstance(value, str) and kind is not str:
        with suppress(ValueError, RecursionError):
            value = json.loads(value.lower() if kind is bool else value)
    if kind in (int, float) and type(value) in (int, float) and abs(value) < 2**53 and kind(value) == value:
        return kind(value)
    if type(value) is not kind and (kind, type(value)) != (float, int):
        raise ValueError(f"{where} must be {_SCALARS[kind][1]}")
    return value


def _choice(choices: Mapping[Any, Any]) -> _Type:
    kinds = {type(choice) for choice in choices}
    if len(kinds) != 1 or (kind := kinds.pop()) not in _SCALARS:
        raise TypeError("choices must be all text, or all numbers")

    def read(value: Any, where: str) -> Any:
        if (value := _plain(kind, value, where)) not in choices:
            raise ValueError(f"{where} must be one of {', '.join(map(json.dumps, choices))}")
        return choices[value]

    return _Type({"type": _SCALARS[kind][0], "enum": list(choices)}, read)


def _annotated(inner: _Type, notes: Sequence[object]) -> _Type:
    """Bare text is a description."""
    schema = dict(inner.schema)
    for note in notes:
        said = Argument(note) if isinstance(note, str) else note if isinstance(note, Argument) else Argument()
        members = zip(("description", "minimum", "maximum", "maxLength"), said, strict=True)
        schema |= {keyword: value for keyword, value in members if value not in (None, "")}

    def read(given: Any, where: str) -> Any:
        value = inner.read(given, where)
        for keyword, (holds, rule) in _BOUNDS.items():
            if keyword in schema and not holds(value, schema[keyword]):
                raise ValueError(f"{where} must {rule.format(schema[keyword])}")
        return value

    return inner._replace(schema=schema, read=read)


def _array(item: _Type) -> _Type:
    def read(value: Any, where: str) -> Any:
        return [item.read(each, f"{where}[{n}]") for n, each in enumerate(_plain(list, value, where))]

    return _Type({"type": "array", "items": item.schema}, read, item.is_path)


def _mapping(member: _Type) -> _Type:
    def read(value: Any, where: str) -> Any:
        return {key: member.read(each, f"{where}.{key}") for key, each in _plain(dict, value, where).items()}

    more = {"additionalProperties": member.schema} if member.schema else {}
    return _Type({"type": "object", **more}, read)


def _record(fields: Mapping[str, _Type], required: Sequence[str]) -> _Type:
    def read(value: Any, where: str) -> Any:
        prefix = where and f"{where}."
        given = {k: v for k, v in _plain(dict, value, where or "the arguments").items() if v is not None}
        for name in given.keys() - fields.keys():
            raise ValueError(
                f"there is no argument {prefix}{name[:80]}; there are {', '.join(fields) or 'none'}"
            )
        for name in required:
            if name not in given:
                raise ValueError(f"{prefix}{name} is missing")
        return {name: fields[name].read(each, prefix + name) for name, each in given.items()}

    schema = {"type": "object", "properties": {name: field.schema for name, field in fields.items()}}
    return _Type({**schema, "required": list(required)} if required else schema, read)


def _nested(hint: Any) -> _Type:
    if (found := _type(hint)).is_path:
        raise TypeError("a path is checked only as an argument, or in a list that is one")
    return found


def _type(hint: Any) -> _Type:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _annotated(_type(parts[0]), parts[1:])
    if origin in (typing.Union, UnionType) and len(parts) == 2 and NoneType in parts:
        return _type(parts[parts[0] is NoneType])._replace(optional=True)
    if origin is Literal:
        return _choice({part: part for part in parts})
    if (origin or hint) in (list, Sequence):
        return _array(_type(parts[0] if parts else Any))
    if (origin or hint) in (dict, Mapping):
        return _mapping(_nested(parts[1] if parts else Any))
    if hint is Any:
        return _Type({}, lambda value, _: value)
    if hint in _SCALARS:
        return _Type({"type": _SCALARS[hint][0]}, lambda value, where: _plain(hint, value, where))
    if typing.is_typeddict(hint):
        fields = {name: _nested(h) for name, h in typing.get_type_hints(hint, include_extras=True).items()}
        return _record(fields, [name for name in fields if name in hint.__required_keys__])
    if origin is None and isinstance(hint, type) and issubclass(hint, enum.Enum):
        return _choice({member.value: member for member in hint})
    if origin is None and isinstance(hint, type) and issubclass(hint, os.PathLike):
        build: Any = hint
        return _Type({"type": "string"}, lambda value, where: build(_plain(str, value, where)), is_path=True)
    raise TypeError(f"{hint} has no JSON form here")


class Signature:
    """Raises TypeError for a function that no model could call."""

    def __init__(self, function: Callable[..., object], context_type: type) -> None:
        title = f"The tool {function.__name__}"
        self.description = inspect.getdoc(function) or ""
        if not self.description:
            raise TypeError(f"{title} needs a docstring, which tells the model what it is for")
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"{title} may not be async; call asyncio.run inside it")
        hints = typing.get_type_hints(function, include_extras=True)
        fields: dict[str, _Type] = {}
        required: list[str] = []
        self._contexts: list[str] = []
        self._blanks: dict[str, None] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in hints or parameter.kind not in (
                parameter.POSITIONAL_OR_KEYWORD,
                parameter.KEYWORD_ONLY,
            ):
                raise TypeError(f"{title}: {name} must be a named parameter with a type annotation")
            if hints[name] is context_type:
                self._contexts.append(name)
                continue
            try:
                field = fields[name] = _type(hints[name])
            except TypeError as error:
                raise TypeError(f"{title}, parameter {name}: {error}") from None
            if parameter.default is parameter.empty and field.optional:
                self._blanks[name] = None
            elif parameter.default is parameter.empty:
                required.append(name)
            elif type(parameter.default) in (str, int, float, bool):
                field.schema["default"] = parameter.default
        self._whole = _record(fields, required)
        self.schema = self._whole.schema
        self.path_arguments = tuple(name for name, field in fields.items() if field.is_path)

    def bind(self, arguments: Mapping[str, Any], context: object) -> dict[str, Any]:
        return {**self._blanks, **self._whole.read(arguments, ""), **dict.fromkeys(self._contexts, context)}
