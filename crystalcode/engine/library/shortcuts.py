"""Quick prompts: each .md file in `shortcuts/` is one, and its whole body is the text."""

from __future__ import annotations

import os
import re

from crystalcode.engine import disk
from crystalcode.engine.config.home import Home
from crystalcode.engine.errors import UserError, reason
from crystalcode.engine.library.manifests import MAX_BYTES, listing
from crystalcode.record import Record

MOST_SHOWN = 256


class Shortcut(Record):
    name: str
    text: str = ""
    problem: str = ""  # Why it is listed but cannot be used.


def _read(path: str) -> str:
    if os.path.islink(path):
        raise ValueError("Is a symbolic link")
    text = disk.read_bytes(path, MAX_BYTES).decode("utf-8-sig")
    if not text.strip():
        raise ValueError("Is blank")
    if text.lstrip().startswith("/"):
        raise ValueError("Starts with /, like a command")
    if re.search("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2063]", text):
        raise ValueError("Holds a control character")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def load(home: Home) -> list[Shortcut]:
    folder, found = home.path("shortcuts"), []
    names = [
        name
        for name in listing(folder)
        if name.lower().endswith(".md") and not os.path.isdir(f"{folder}/{name}")
    ]
    for name in sorted(names, key=lambda name: name[:-3].lower())[:MOST_SHOWN]:
        try:
            found.append(Shortcut(name[:-3], _read(f"{folder}/{name}")))
        except (OSError, ValueError) as error:
            problem = (
                reason(error)
                if isinstance(error, OSError)
                else "Is not UTF-8"
                if isinstance(error, UnicodeError)
                else error
            )
            found.append(Shortcut(name[:-3], problem=str(problem)))
    if not found:
        raise UserError(f"There are no quick prompts. Put .md files in {folder}")
    return found
