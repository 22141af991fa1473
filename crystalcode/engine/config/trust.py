"""trusted.json: the folders whose own configuration the operator lets the agent use."""

from __future__ import annotations

import os

from crystalcode.base import repository, values
from crystalcode.base.document import Node
from crystalcode.base.filesystem import folded, on_disk
from crystalcode.engine.config.home import Home


def is_space(home: Home, folder: str) -> bool:
    return folder == os.path.realpath(home.path("space"))


def project_root(home: Home, workspace: str) -> str:
    """Where the project's own files begin: the top of this work tree."""
    return workspace if is_space(home, workspace) else repository.git_root(workspace) or workspace


def trust_root(home: Home, workspace: str) -> str:
    """What trust and saved rights belong to: the repository, whichever of its work trees this is."""
    return repository.main_root(project_root(home, workspace))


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


def is_trusted(home: Home, workspace: str) -> bool:
    """Whether an entry names the workspace's repository, or just this work tree of it."""
    listed = _listed(home.load("trusted.json"))
    roots = {project_root(home, workspace), trust_root(home, workspace)}
    return any(
        is_space(home, root) or root in listed or any(_same(entry, root) for entry in listed)
        for root in roots
    )


def set_trusted(home: Home, workspace: str, trusted: bool) -> None:
    root, own = trust_root(home, workspace), project_root(home, workspace)

    def change(stored: Node) -> dict[tuple[str, ...], list[str]]:
        others = [entry for entry in _listed(stored) if not (_same(entry, root) or _same(entry, own))]
        return {("directories",): [*others, root] if trusted else others}

    home.update("trusted.json", change)
