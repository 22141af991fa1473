"""Directory rules: further directories that count as workspace, and their defaults in access.json."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping

from crystalcode.base import filesystem, repository, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.conversation import Json
from crystalcode.engine.config.home import Changes
from crystalcode.engine.workspace.fence import Fence, inside

MODES = ("read", "write")
_FILE = "access.json"


class Missing(UserError):
    """The rule is sound, but its directory is not there."""


def rule(fence: Fence, given: str, mode: object) -> tuple[str, str]:
    if not isinstance(mode, str) or mode.lower() not in MODES:
        raise UserError(f"The rule for {given} must be read or write.")
    real = filesystem.real(fence.absolute(given.replace("\0", "")))
    if fence.is_credential(real) or fence.is_credential(fence.absolute(given)):
        raise UserError(f"{given} is a credential path, which no rule can open.")
    if not os.path.isdir(real):
        raise Missing(f"{given} is not a directory, so it can have no rule.")
    return real, mode.lower()


def merged(rules: Iterable[tuple[str, str]]) -> dict[str, str]:
    result: dict[str, str] = {}
    for path, mode in rules:
        if result.setdefault(path, mode) != mode:
            raise UserError(f"{path} is given as both read and write. Keep one.")
    return result


def _own(fence: Fence, entry: Node) -> bool:
    saved = filesystem.real(entry["path"].require(values.text))
    return saved in (fence.workspace, repository.in_main(fence.workspace))


def in_tree(rules: Mapping[str, str], source: str, workspace: str) -> dict[str, str]:
    """Rules that were made in one work tree, for another. One about a folder of the project goes along."""
    old, new = repository.git_root(source), repository.git_root(workspace)
    if not (old and new) or old == new:
        return dict(rules)

    def moved(path: str) -> str:
        twin = new + path[len(old) :]
        is_twin = inside(path, old) and os.path.isdir(twin) and os.path.realpath(twin) == twin
        return twin if is_twin else path

    return {moved(path): mode for path, mode in rules.items()}


def defaults(fence: Fence, note: Callable[[str], None]) -> dict[str, str]:
    """The rules saved for this workspace. The session opens whatever is wrong with the file."""
    rules = []
    try:
        for entry in fence.home.load(_FILE)["workspaces"].elements():
            for node in entry["directories"].elements() if _own(fence, entry) else ():
                try:
                    rules.append(rule(fence, node["path"].require(values.text), node["mode"].value))
                except UserError as error:
                    note(f"Skipped a rule in {node.source.path}: {error}")
        return in_tree(merged(rules), repository.in_main(fence.workspace), fence.workspace)
    except UserError as error:
        note(f"{error} Until then {_FILE} gives no rules.")
        return {}


def save_default(fence: Fence, given: str, mode: str | None) -> list[str]:
    """Saves a rule, or with no mode removes it by its real or entered path. Returns the paths replaced."""
    real, main = filesystem.real(fence.absolute(given)), repository.in_main(fence.workspace)
    (real,) = in_tree({real: ""}, fence.workspace, main)
    replaced: list[str] = []

    def change(root: Node) -> Changes:
        entries = root["workspaces"].elements()
        own = [entry for entry in entries if _own(fence, entry)]
        nodes = [node for entry in own for node in entry["directories"].elements()]
        kept: list[Json] = [
            n.value for n in nodes if n["path"].value != real and n["sourcePath"].value != given
        ]
        replaced.extend(str(node["path"].value) for node in nodes if node.value not in kept)
        if mode:
            kept.append({"path": real, "mode": mode, **({"sourcePath": given} if given != real else {})})
        workspaces = [entry.value for entry in entries if entry not in own]
        if kept:
            workspaces.append({"path": main, "directories": kept})
        return {("workspaces",): workspaces}

    fence.home.update(_FILE, change)
    return replaced
