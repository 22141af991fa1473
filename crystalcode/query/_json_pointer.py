"""RFC 6901 pointers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from crystalcode.api import ToolError
from crystalcode.query._output import brief, counted, listed

_KINDS = {dict: "an object", list: "an array", str: "a string", bytes: "a number", bool: "a boolean"}
_SLASHES_IN_A_NAME = 64  # How far a hint looks, since each try copies all the names before it.


def split(pointer: str) -> list[str]:
    if pointer and not pointer.startswith("/"):
        raise ToolError(
            f"{brief(pointer)} is not a JSON Pointer. Put / before each name or index, as in /deps/0/name, "
            "or leave the selector out for the whole document."
        )
    if re.search("~(?![01])", pointer):
        raise ToolError(f"{brief(pointer)} has a stray ~. In a name, write ~0 for ~ and ~1 for /.")
    return [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]


def join(names: Iterable[str]) -> str:
    return "".join(f"/{_escaped(name)}" for name in names)


def kind(node: Any) -> str:
    return _KINDS.get(type(node), "null")


def follow(node: Any, names: list[str]) -> Any:
    for depth, name in enumerate(names):
        if isinstance(node, dict) and name in node:
            node = node[name]
        elif isinstance(node, list) and re.fullmatch("0|[1-9][0-9]{0,9}", name) and int(name) < len(node):
            node = node[int(name)]
        else:
            raise ToolError(_miss(node, names[:depth], names[depth:]))
    return node


def _escaped(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1")


def _miss(node: Any, found: list[str], rest: list[str]) -> str:
    where, name = brief(join(found), 2048) or "The root", rest[0]
    wanted = f'"{brief(_escaped(name))}"'
    advice = ""
    if rest == [""]:
        advice = " Drop the last / to select it whole."
    if isinstance(node, list):
        indexes = f"its indexes are 0 to {len(node) - 1}" if node else "it is empty"
        rule = "" if re.fullmatch("0|[1-9][0-9]*", name) else " An index is digits with no leading zeros."
        size = counted(len(node), "item")
        return f"{where} is an array of {size} and has no index {wanted}; {indexes}.{advice or rule}"
    if not isinstance(node, dict):
        return f"{where} is {kind(node)} and has no member {wanted}; end the selector there."
    if not node:
        return f"{where} is an empty object and has no member {wanted}; end the selector there."
    for count, whole in enumerate(
        accumulate(rest[:_SLASHES_IN_A_NAME], lambda left, right: f"{left}/{right}"), 1
    ):
        if whole in node:
            advice = f" A / in a name is ~1: try {brief(join([*found, whole, *rest[count:]]), 4096)}"
    # Of thousands of members, the listed few should be the likely ones.
    folded = name.casefold()
    members = sorted(node, key=lambda member: folded not in member.casefold())
    names = listed((_escaped(member) or '""' for member in members), len(node))
    return f"{where} has no member {wanted}. Its members: {names}.{advice}"
