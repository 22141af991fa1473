"""Readers for the values of files, flags and commands. Each raises ValueError with what it wanted."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

MAX_COUNT = 2**31 - 1
MAX_NAME_CHARACTERS = 64
DIRECTORY_NAME = rf"[A-Za-z][A-Za-z0-9_.-]{{0,{MAX_NAME_CHARACTERS - 1}}}"
# No program or path can be given a NUL, or half a character that does not stand for an undecodable byte.
_UNPASSABLE = r"[\0\ud800-\udc7f\udd00-\udfff]"
_MULTIPLES = {"": 1, "k": 1000, "m": 1_000_000}


def text(value: Any) -> str:
    return verbatim(value).strip()


def verbatim(value: Any) -> str:
    """Reads text and, unlike `text`, keeps spaces at the ends."""
    if not isinstance(value, str) or (not value.isprintable() and re.search(_UNPASSABLE, value)):
        raise ValueError("text, in double quotes")
    return value


def name(value: Any) -> str:
    if not (isinstance(value, str) and value.strip() and value.strip().isprintable()):
        raise ValueError("a name, in double quotes")
    return value.strip()


def token(value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", value.strip())):
        raise ValueError("one word of letters, digits, - or _ that starts with a letter")
    return value.strip().lower()


def switch(value: Any) -> bool:
    if isinstance(value, str) and value.lower() in ("on", "off", "true", "false"):
        return value.lower() in ("on", "true")
    if not isinstance(value, bool):
        raise ValueError("on or off" if isinstance(value, str) else "true or false")
    return value


def one_of(*choices: str, aliases: dict[str, str] | None = None) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        word = value.strip().lower() if isinstance(value, str) else ""
        word = (aliases or {}).get(word, word)
        if word not in choices:
            raise ValueError(" or ".join(filter(None, (", ".join(choices[:-1]), choices[-1]))))
        return word

    return read


def _numeric(value: Any) -> float | None:
    if isinstance(value, str) and re.fullmatch(r"\d{1,15}(\.\d+)?", value.strip()):
        return float(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def number(low: float, high: float) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        if (found := _numeric(value)) is None or not low <= found <= high:
            raise ValueError(f"a number from {low} to {high}")
        return found

    return read


def count(low: int, high: int = MAX_COUNT) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if (found := _numeric(value)) is None or not low <= found <= high or found % 1:
            raise ValueError(f"a whole number from {low} to {high}")
        return int(found)

    return read


def or_unlimited(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def read_limit(value: Any) -> Any:
        if value is None or (isinstance(value, str) and value.strip().lower() == "unlimited"):
            return None
        try:
            return read(value)
        except ValueError as error:
            raise ValueError(f'{error}, or "unlimited"') from None

    return read_limit


def gear(value: Any) -> str:
    return "off" if token(value) == "none" else token(value)


def token_count(value: Any) -> int:
    """Reads `272k`, `1m` or a plain count."""
    match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?)([km]?)", str(value).strip().lower())
    tokens = round(float(match[1]) * _MULTIPLES[match[2]]) if match else 0
    if not tokens:
        raise ValueError("a token count such as 64000, 272k or 1m")
    return tokens


def codec(value: Any) -> str:
    try:
        if "a\n".encode(name(value)) == b"a\n":
            return name(value).lower()
    except (LookupError, ValueError):
        pass
    raise ValueError("the name of an encoding that extends ASCII, such as gbk, shift_jis or cp1251")


def http_url(value: Any) -> str:
    try:
        parts = urlsplit(name(value))
        if (
            parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
            and " " not in parts.netloc
        ):
            return name(value)
    except ValueError:
        pass
    raise ValueError("a full address such as http://localhost:8080/v1/")


def headers(value: Any) -> dict[str, str | None]:
    """Reads HTTP headers, by lower-case name. No message quotes a value, which may be secret."""
    if not isinstance(value, dict):
        raise ValueError('shaped like {"X-Team": "tools"}')
    for header, given in value.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", header, re.ASCII):
            raise ValueError("an object whose names are those of headers: letters, digits and -")
        if header.lower() in ("content-length", "transfer-encoding"):
            raise ValueError(f"without {header}, which each request sets for itself")
        if not (given is None or (isinstance(given, str) and given.strip().isprintable())):
            raise ValueError(f"an object in which {header} is one line of text, or null")
    return {header.lower(): given and given.strip() for header, given in value.items()}


def provider(value: Any) -> str:
    return name(value).lower()


def list_of(read: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    def read_all(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list):
            raise ValueError("a list, in [ ]")
        try:
            return tuple(map(read, value))
        except ValueError as error:
            raise ValueError(f"a list where each entry is {error}") from None

    return read_all
