"""projects.json: what the operator has allowed in each project, where no pull can change it."""

from __future__ import annotations

from typing import Any

from crystalcode.base.disk import PRIVATE
from crystalcode.base.document import Node
from crystalcode.engine.config.home import Changes, Home

FILE, VERSION = "projects.json", 1


def _entries(stored: Node) -> list[Node]:
    stored.require_version(VERSION)
    return stored["projects"].elements()


def _own(stored: Node, root: str) -> Node:
    return next(
        (entry for entry in _entries(stored) if entry["path"].value == root), stored.absent("projects")
    )


def entry(home: Home, root: str) -> Node:
    """The entry of the project whose trust root is `root`. Raises UserError."""
    return _own(home.load(FILE), root)


def change(home: Home, root: str, **members: Any) -> None:
    """Sets members of its entry. None removes one; a function maps its node to a value. Raises UserError."""

    def changed(stored: Node) -> Changes:
        own = _own(stored, root)
        made = {"path": root, **(own.value or {})}
        for name, value in members.items():
            made[str(own[name].path[-1])] = value(own[name]) if callable(value) else value
        kept = {name: value for name, value in made.items() if value is not None}
        if kept == (own.value or {"path": root}):
            return {}
        others = [each.value for each in _entries(stored) if each.value is not own.value]
        return {("version",): VERSION, ("projects",): [*others, *[kept] * (len(kept) > 1)]}

    home.update(FILE, changed, PRIVATE)


def forget(home: Home, root: str) -> None:
    change(home, root, **{name: None for name, _ in entry(home, root).members() if name.lower() != "path"})
