"""trusted.json: the folders whose own configuration the operator lets the agent use."""

from __future__ import annotations

import os

from crystalcode.base import values
from crystalcode.base.document import Node
from crystalcode.base.filesystem import folded, on_disk
from crystalcode.engine.config.home import Home


def git_root(folder: str) -> str | None:
    while not os.path.exists(os.path.join(folder, ".git")):
        folder, name = os.path.split(folder)
        if not name:
            return None
    return folder


def is_space(home: Home, folder: str) -> bool:
    return folder == os.path.realpath(home.path("space"))


def trust_root(home: Home, workspace: str) -> str:
    return workspace if is_space(home, workspace) else git_root(workspace) or workspace


def _listed(root: Node) -> list[str]:
    return [entry.require(values.text) for entry in root["directories"].elements()]


def _same(entry: str, root: str) -> bool:
    entry = os.path.expanduser(entry)
    # A relative entry would vouch for wherever the program is started.
    return (
        os.path.isabs(entry)
        and folded(entry := os.path.realpath(entry)) == folded(root)
        and on_disk(entry) == root
    )


def is_trusted(home: Home, root: str) -> bool:
    listed = _listed(home.load("trusted.json"))
    return is_space(home, root) or root in listed or any(_same(entry, root) for entry in listed)


def set_trusted(home: Home, root: str, trusted: bool) -> None:
    def change(stored: Node) -> dict[tuple[str, ...], list[str]]:
        others = [entry for entry in _listed(stored) if not _same(entry, root)]
        return {("directories",): [*others, root] if trusted else others}

    home.update("trusted.json", change)
