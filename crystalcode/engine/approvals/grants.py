"""Approvals that the operator asked to have remembered, for the session or in permissions.json."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from crystalcode.base import repository
from crystalcode.base.disk import PRIVATE
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.engine.config.home import Changes, Home

_FILE = "permissions.json"
# What was granted under a looser confinement holds under a stricter one. "off" is looser than all of these.
_LOOSER = {
    "workspace+network": (),
    "workspace": ("workspace+network",),
    "read-only+network": ("workspace+network",),
    "read-only": ("workspace+network", "workspace", "read-only+network"),
}


class Grant(Record):
    workspace: str
    tool: str
    fingerprint: str


class Held(Record):
    """A grant as the operator lists and revokes it."""

    grant: Grant
    is_saved: bool


def tool_name(tool: str, sandbox: str, prefix: bool) -> str:
    """A grant's tool with its conditions, such as `bash prefix sandbox=workspace`.

    The original product shares the file and compares three strings, so a condition in a field of its own
    would be lost on it. No tool's name has a space, so there such a grant matches nothing.
    """
    return tool + " prefix" * prefix + f" sandbox={sandbox}" * (sandbox in _LOOSER)


def tool_parts(name: str) -> tuple[str, str, bool]:
    """What `tool_name` was given. The sandbox is empty for a grant that holds without one."""
    rest, _, sandbox = name.partition(" sandbox=")
    return rest.removesuffix(" prefix"), sandbox, rest.endswith(" prefix")


def _stored(root: Node) -> list[Grant]:
    return [Grant(*(entry[field].value for field in Grant._fields)) for entry in root["grants"].elements()]


class Grants:
    def __init__(self, home: Home, note: Callable[[str], None]) -> None:
        self._home = home
        self._note = note
        self._session: dict[Grant, None] = {}  # In the order in which they were given.
        self._numbers: dict[Held, int] = {}
        self._complaint = ""
        self._in_main = cache(repository.in_main)

    def _holds_in(self, grant: Grant, workspace: str) -> bool:
        """A grant is saved for the main checkout, and holds in all its work trees."""
        return grant.workspace in (workspace, self._in_main(workspace))

    def covers(self, grant: Grant, sandbox: str = "") -> bool:
        workspace, tool, fingerprint = grant
        return fingerprint in self.fingerprints(workspace, tool, sandbox, prefix=False)

    def fingerprints(self, workspace: str, tool: str, sandbox: str, prefix: bool) -> list[str]:
        names = [tool_name(tool, level, prefix) for level in ("off", sandbox, *_LOOSER.get(sandbox, ()))]
        return [
            grant.fingerprint
            for grant in (*self._session, *self._saved())
            if grant.tool in names and self._holds_in(grant, workspace) and isinstance(grant.fingerprint, str)
        ]

    def _saved(self) -> list[Grant]:
        """The file is read each time, so that a grant removed from it stops at once."""
        try:
            return _stored(self._home.load(_FILE))
        except UserError as error:
            if self._complaint != str(error):
                self._complaint = str(error)
                self._note(f"{error} Until then, saved grants are not used.")
            return []

    def add(self, grant: Grant, always: bool) -> None:
        grant = grant._replace(workspace=self._in_main(grant.workspace))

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
        self._session[grant] = None

    def held(self, workspace: str) -> list[Held]:
        """The session's grants for a workspace, then the saved ones."""
        return [
            Held(grant, is_saved)
            for grants, is_saved in ((list(self._session), False), (self._saved(), True))
            for grant in grants
            if self._holds_in(grant, workspace) and all(isinstance(field, str) for field in grant)
        ]

    def number(self, held: Held) -> int:
        """A grant's number in the list. It stays the same for the session, whatever comes or goes."""
        return self._numbers.setdefault(held, len(self._numbers) + 1)

    def revoke(self, revoked: Sequence[Grant]) -> None:
        """Takes them from the session, and then from the file. Raises UserError if that cannot be saved."""

        def without(root: Node) -> Changes:
            entries = zip(root["grants"].value or (), _stored(root), strict=True)
            return {("grants",): [entry for entry, grant in entries if grant not in revoked]}

        for grant in revoked:
            self._session.pop(grant, None)
        if any(grant in revoked for grant in self._saved()):
            self._home.update(_FILE, without, PRIVATE)
