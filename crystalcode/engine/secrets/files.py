"""Which files are secret. Tools, searches, shell lines and Git all go by the one list beside this file."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache

LIST_PATH = os.path.join(os.path.dirname(__file__), "files.gitattributes")
_SECRET, _EXAMPLE = "-diff", "!diff"
# A private key may have any name. A walk opens only the files whose name has one of these.
_KEY_HINTS = ("key", ".pem", "rsa", "id_e", "priv", "secret", "cred", "account", "firebase")
_KEY_BYTES = 16_384


@cache
def _names(kind: str) -> list[str]:
    with open(LIST_PATH, encoding="utf-8") as file:
        return [words[0] for words in map(str.split, file) if words[1:] == [kind]]


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in _names(kind)), re.I | re.S)


@cache
def _hints() -> list[str]:
    """Every secret file that a walk finds has one of these in its name."""
    pieces = {max(name.split("*"), key=len) for name in _names(_SECRET)}.union(_KEY_HINTS)
    return [piece for piece in pieces if not any(other in piece for other in pieces - {piece})]


def _is_example(path: str) -> bool:
    return _pattern(_EXAMPLE).fullmatch(os.path.basename(path)) is not None


def has_secret_name(path: str) -> bool:
    return _pattern(_SECRET).fullmatch(os.path.basename(path)) is not None and not _is_example(path)


def is_private_key(path: str, data: bytes) -> bool:
    """A PEM file or a service account's. Source code that quotes a key is neither."""
    return bool(
        re.match(rb"(\xef\xbb\xbf)?\s*(-----BEGIN |Bag Attributes|\{)", data)
        and re.search(rb'(?m)(^\W*|"private_key": *")-----BEGIN [A-Z0-9 ]*PRIVATE KEY', data[:_KEY_BYTES])
        and not _is_example(path)
    )


def is_secret(path: str) -> bool:
    """By its name or its content. A folder is none: a virtual environment is often called .env."""
    if not os.path.isfile(path):
        return False
    if has_secret_name(path):
        return True
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            return is_private_key(path, file.read(_KEY_BYTES))
    except OSError:
        return False


def among(folder: str, names: Sequence[str]) -> list[str]:
    """The secret ones of a folder's files. Most folders are cleared by one look at all their names."""
    hints = list(filter("/".join(names).lower().__contains__, _hints()))
    suspects = (name for name in names if any(hint in name.lower() for hint in hints)) if hints else ()
    return [name for name in suspects if is_secret(os.path.join(folder, name))]
