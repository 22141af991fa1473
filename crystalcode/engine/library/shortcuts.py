"""Quick prompts: each .md file in `shortcuts/` is one, and its whole body is the text."""

from __future__ import annotations

import os
import re

from crystalcode.base import disk
from crystalcode.base.errors import UserError, reason
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.snapshot import Shortcut
from crystalcode.engine.library.manifests import listing

MAX_SHORTCUTS = 256
MAX_SHORTCUT_BYTES = 64 * 1024


def _read(path: str) -> str:
    if os.path.islink(path):
        raise ValueError("Is a symbolic link")
    text = disk.read_bytes(path, MAX_SHORTCUT_BYTES).decode("utf-8-sig")
    if not text.strip():
        raise ValueError("Is blank")
    if text.lstrip().startswith("/"):
        raise ValueError("Starts with /, like a command")
    if re.search("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2063]", text):
        raise ValueError("Holds a control character")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _shortcut(name: str, path: str) -> Shortcut:
    try:
        return Shortcut(name, _read(path))
    except OSError as error:
        return Shortcut(name, problem=reason(error))
    except UnicodeError:
        return Shortcut(name, problem="Is not UTF-8")
    except ValueError as error:
        return Shortcut(name, problem=str(error))


def load(home: Home) -> list[Shortcut]:
    folder = home.path("shortcuts")
    files = [
        (name[: -len(".md")], f"{folder}/{name}")
        for name in listing(folder)
        if name.lower().endswith(".md") and not os.path.isdir(f"{folder}/{name}")
    ]
    files.sort(key=lambda file: file[0].lower())
    found = [_shortcut(name, path) for name, path in files[:MAX_SHORTCUTS]]
    if not found:
        raise UserError(f"There are no quick prompts. Put .md files in {folder}")
    return found
