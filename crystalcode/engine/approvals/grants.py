"""Approvals that the operator asked to have remembered, for the session or in permissions.json."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from crystalcode.engine.config.document import Node
from crystalcode.engine.config.home import PRIVATE, Changes, Home
from crystalcode.engine.errors import UserError

_FILE = "permissions.json"


class Grant(NamedTuple):
    workspace: str
    tool: str
    fingerprint: str


def _stored(root: Node) -> list[Grant]:
    return [Grant(*(entry[field].value for field in Grant._fields)) for entry in root["grants"].elements()]


class Grants:
    def __init__(self, home: Home, note: Callable[[str], None]) -> None:
        self._home = home
        self._note = note
        self._session: set[Grant] = set()
        self._complaint = ""

    def covers(self, grant: Grant) -> bool:
        """The file is read each time, so that a grant removed from it stops at once."""
        try:
            return grant in self._session or grant in _stored(self._home.load(_FILE))
        except UserError as error:
            if self._complaint != str(error):
                self._complaint = str(error)
                self._note(f"{error} Until then, saved grants are not used.")
            return False

    def add(self, grant: Grant, always: bool) -> None:
        def append(root: Node) -> Changes:
            if grant in _stored(root):
                return {}
            return {("grants",): [*(root["grants"].value or ()), grant._asdict()]}

        try:
            if always:
                self._home.update(_FILE, append, PRIVATE)
                return
        except UserError as error:
            self._note(f"{error} The grant holds for this session only.")
        self._session.add(grant)
