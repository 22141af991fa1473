"""Reads the values that `parse` gives, and names the flag that is wrong in a UserError."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeVar

from crystalcode.base import values
from crystalcode.base.errors import UserError

T = TypeVar("T")


def value_of(given: dict[str, Any], flag: str, read: Callable[[Any], T]) -> T | None:
    try:
        return read(given[flag]) if flag in given else None
    except ValueError as error:
        raise UserError(f"{flag} must be {error}.") from None


def filled(value: str) -> str:
    if not value.strip():
        raise ValueError("given a value, and it is empty")
    return value


def full_path(value: str) -> str:
    return os.path.abspath(os.path.expanduser(filled(value)))


def at_most_one(given: dict[str, Any], *flags: str) -> str:
    """The one of these flags that is given, or nothing."""
    first, *others = [flag for flag in flags if flag in given] or [""]
    if others:
        raise UserError(f"{first} and {others[0]} cannot go together. Give one.")
    return first


def is_ruled(given: dict[str, Any]) -> bool:
    """Whether a table is to have its ruled lines."""
    return value_of(given, "--format", values.one_of("table", "text")) != "text"


def source_of(given: dict[str, Any]) -> str | None:
    return value_of(given, "--source", values.one_of("home", "project"))
