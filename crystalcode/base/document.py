"""A JSON file of the operator's, read so that every complaint names its file, line and field."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from crystalcode.base import disk, jsonc, values
from crystalcode.base.encoding import Encoding, detect
from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record

MAX_DOCUMENT_BYTES = 4 * 1024 * 1024
_COMPARED_CHARACTERS = 80
_MIN_LIKENESS = 0.82  # Of a misspelt name to the real one, from 0 to 1.
T = TypeVar("T")
D = TypeVar("D")


class Source(Record):
    path: str
    text: str
    encoding: Encoding


class Node:
    """A value and where it stands. Field names match in any letter case, and null reads as absent."""

    def __init__(self, source: Source, path: jsonc.Path, value: Any, present: bool = True) -> None:
        self.source = source
        self.path = path
        self.value = value
        self.present = present

    def __getitem__(self, name: str) -> Node:
        wanted = name.lower()
        for key, value in reversed(self._object().items()):
            if key.lower() == wanted:
                return Node(self.source, (*self.path, key), value)
        return self.absent(name)

    def absent(self, name: str) -> Node:
        """Stands for a member that is not there, whatever the file has under that name."""
        return Node(self.source, (*self.path, name), None, present=False)

    def members(self, unique: bool = False) -> list[tuple[str, Node]]:
        members = self._object()
        for name in getattr(members, "repeated", ()) if unique else ():
            raise self[name].error("is defined twice. Keep one")
        return [(name, Node(self.source, (*self.path, name), value)) for name, value in members.items()]

    def require_once(self, names: Iterable[str]) -> None:
        """Refuses an object that has one of these members twice, in any letter case."""
        members = self._object()
        given = [name.lower() for name in (*members, *getattr(members, "repeated", ()))]
        for name in names:
            if given.count(name.lower()) > 1:
                raise self[name].error("is defined twice. Keep one")

    def elements(self) -> list[Node]:
        if self.value is not None and not isinstance(self.value, list):
            raise self.error("must be a list, in [ ]")
        return [Node(self.source, (*self.path, n), value) for n, value in enumerate(self.value or ())]

    def get(self, read: Callable[[Any], T], default: D) -> T | D:
        return default if self.value is None else self.require(read)

    def require(self, read: Callable[[Any], T]) -> T:
        """`read` raises ValueError with what the value must be."""
        try:
            return read(self.value)
        except ValueError as error:
            raise self.error(f"{'' if self.present else 'is missing; it '}must be {error}") from None

    def require_version(self, newest: int) -> None:
        """Refuses a file whose `version` says that a later release wrote it."""
        if self["version"].get(values.count(1), newest) > newest:
            raise self["version"].error("is newer than this release can read. Upgrade Crystal Code")

    def error(self, problem: str) -> UserError:
        return UserError(self.remark(problem))

    def remark(self, problem: str) -> str:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        line = jsonc.line_of(self.source.text, self.path)
        return f"{self.source.path}, line {line}: {field.removeprefix('.') or 'the file'} {problem}."

    def misspellings(self, known: Iterable[str]) -> list[str]:
        """Unknown fields are allowed, but one that is close to a real name is probably a slip."""
        names = {name.lower(): name for name in known}
        notes = []
        for name, member in self.members():
            if name.lower() not in names:
                from difflib import get_close_matches

                for close in get_close_matches(name.lower()[:_COMPARED_CHARACTERS], names, 1, _MIN_LIKENESS):
                    remark = member.remark(f"is not a known field; is {names[close]} meant?")
                    notes.append(remark.removesuffix("."))
        return notes

    def _object(self) -> dict[str, Any]:
        if self.value is not None and not isinstance(self.value, dict):
            raise self.error("must be an object, in { }")
        return self.value or {}


def of(origin: str, value: Any) -> Node:
    """A value that is in no file. Complaints name its `origin`."""
    return Node(Source(origin, "", Encoding()), (), value)


def load(path: str, max_bytes: int = MAX_DOCUMENT_BYTES) -> Node:
    """A file that is not there reads as an absent object."""
    try:
        data = disk.read_bytes(path, max_bytes)
    except (FileNotFoundError, NotADirectoryError):
        return Node(Source(path, "", Encoding()), (), None, present=False)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {reason(error)}.") from None
    encoding = detect(data)
    if encoding is None:
        raise UserError(f"{path} is not text. Save it as UTF-8, or remove it.")
    source = Source(path, encoding.decode(data), encoding)
    try:
        value = jsonc.parse(source.text)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON "
            f"({error.msg.removesuffix(' at').lower()}). Correct it there or just before."
        ) from None
    except (RecursionError, ValueError):
        raise UserError(f"{path} is nested too deeply or holds too long a number. Simplify it.") from None
    root = Node(source, (), value)
    if not isinstance(value, dict):
        raise root.error("must hold one object, in { }")
    return root
