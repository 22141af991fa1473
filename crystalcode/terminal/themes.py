"""Theme files: `themes/<name>.json` lays looks over a built-in theme."""

from __future__ import annotations

import os
import re
from typing import Any

from crystalcode.base import document, values
from crystalcode.base.errors import UserError
from display.paint import style
from display.paint.theme import DEFAULT, THEMES

VERSION = 1


def _files(home: str) -> dict[str, str]:
    try:
        names = sorted(os.listdir(os.path.join(home, "themes")))
    except OSError:
        return {}
    matches = (re.fullmatch(r"([^.].*)\.json", name, re.I) for name in names)
    return {match[1].lower(): os.path.join(home, "themes", match[0]) for match in matches if match}


def names(home: str) -> list[str]:
    return list(dict.fromkeys([*THEMES, *_files(home)]))


def _look(value: Any) -> str:
    style.parse(values.text(value))
    return values.text(value)


def load(home: str, name: str) -> tuple[str, dict[str, str]]:
    """A built-in theme's name, and the looks that replace its own."""
    if (name := name.lower()) in THEMES:
        return name, {}
    if name not in (files := _files(home)):
        raise UserError(f"There is no theme '{name}'. Choose from {', '.join(names(home))}.")
    root = document.load(files[name])
    root.require_version(VERSION)
    looks = {}
    for role, node in root["styles"].members():
        if role.lower() not in DEFAULT:
            raise node.error(f"is not a role. The roles are {', '.join(DEFAULT)}")
        looks[role.lower()] = node.require(_look)
    if not (looks or root["extends"].present):
        raise root["styles"].error('is missing. Give some, such as {"accent": "bold blue"}')
    return root["extends"].get(values.one_of(*THEMES), "default"), looks
