"""Finds the file that a path means, where its name differs only in what a model cannot see or type."""

from __future__ import annotations

import os
import re

from crystalcode.conversation import Json
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.workspace import lines
from crystalcode.engine.workspace.fence import MAX_PATH_CHARACTERS

_PATCH_HEADER = r"(?m)^(\*\*\* (Add|Update|Delete) File: *)(.*\S)"


def with_real_paths(agent: Agent, tool: str, given: Json) -> Json:
    def in_header(header: re.Match[str]) -> str:
        return header[1] + _real(agent, header[3], may_be_new=header[2] == "Add")

    if isinstance(path := given.get("path"), str):
        return {**given, "path": _real(agent, path, may_be_new=agent.known_tools[tool].creates_files)}
    if isinstance(patch := given.get("patchText"), str):
        return {**given, "patchText": re.sub(_PATCH_HEADER, in_header, patch)}
    return given


def _form(name: str) -> str:
    import unicodedata

    return name if name.isascii() else lines.plain(unicodedata.normalize("NFC", name)).replace("\u200b", "")


def _real(agent: Agent, given: str, may_be_new: bool) -> str:
    """A file that is to be written takes a lookalike's name only if the model has read that one."""
    fence = agent.fence
    if len(given) > MAX_PATH_CHARACTERS or "\0" in given or os.path.lexists(fence.absolute(given)):
        return given
    parts = given.split("/")
    for at, part in enumerate(parts):
        is_plain = part.isascii() and not re.search("[ '\"-]", part)  # Then no other name looks like it.
        if is_plain or os.path.lexists(path := fence.absolute("/".join(parts[: at + 1]))):
            continue
        try:
            alike = [name for name in os.listdir(os.path.dirname(path)) if _form(name) == _form(part)]
        except OSError:
            break
        if len(alike) != 1:
            break
        real = os.path.realpath(os.path.join(os.path.dirname(path), alike[0]))
        if not (may_be_new and at == len(parts) - 1 and real not in agent.thread.state.stamps):
            parts[at] = alike[0]
    return "/".join(parts)
