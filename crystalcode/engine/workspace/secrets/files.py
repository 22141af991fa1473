"""Which files are secret. Tools, searches, shell lines and Git all go by the one list beside this file."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache

from crystalcode.base.repository import contents

LIST_PATH = os.path.join(os.path.dirname(__file__), "files.gitattributes")
_SECRET, _EXAMPLE = "-diff", "!diff"
_KEY_HINT = r"(?i)key|\.pem|rsa|id_e|priv|secret|cred|account|firebase|deploy"
_KEY_BYTES = 16_384


@cache
def _names(kind: str) -> list[str]:
    with open(LIST_PATH, encoding="utf-8") as file:
        return [words[0] for words in map(str.split, file) if words[1:] == [kind]]


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in _names(kind)), re.I | re.S)


@cache
def _hints() -> tuple[set[str], list[str]]:
    """The names that are secret as they stand, and pieces of which every other secret name has one."""
    pieces = {max(name.split("*"), key=len) for name in _names(_SECRET) if "*" in name}
    shortest = [piece for piece in pieces if not any(other in piece for other in pieces - {piece})]
    return {name for name in _names(_SECRET) if "*" not in name}, shortest


def _is_example(path: str) -> bool:
    return _pattern(_EXAMPLE).fullmatch(os.path.basename(path)) is not None


def has_secret_name(path: str) -> bool:
    return _pattern(_SECRET).fullmatch(os.path.basename(path)) is not None and not _is_example(path)


def is_private_key(path: str, data: bytes) -> bool:
    """Whether it is a PEM key or a service account's file. Source code that quotes a key is neither."""
    starts_as_one = re.match(rb"(\xef\xbb\xbf)?\s*(-----BEGIN |Bag Attributes|\{)", data)
    return bool(
        (starts_as_one or path.lower().endswith(".pem"))
        and re.search(rb'(?m)(^\W*|"private_key": *")-----BEGIN [A-Z0-9 ]*PRIVATE KEY', data[:_KEY_BYTES])
        and not _is_example(path)
    )


def is_secret(path: str) -> bool:
    """Whether a file is secret by name or content. No folder is: virtual environments are often `.env`."""
    return os.path.isfile(path) and (
        has_secret_name(path) or is_private_key(path, contents(path, _KEY_BYTES))
    )


def named_among(names: Sequence[str]) -> list[str]:
    """Those of the names that are secret. Most folders are cleared by one look at all their names."""
    joined, (whole, pieces) = "/".join(names).lower(), _hints()
    if whole.isdisjoint(joined.split("/")) and not any(map(joined.__contains__, pieces)):
        return []
    return [*filter(has_secret_name, names)]


def among(folder: str, names: Sequence[str]) -> list[str]:
    """A folder's secret files, with its private keys. Only files whose name hints at a key are opened."""
    suspects = dict.fromkeys([*named_among(names), *filter(re.compile(_KEY_HINT).search, names)])
    return [name for name in suspects if is_secret(os.path.join(folder, name))]
