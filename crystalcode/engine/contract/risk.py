"""How much a call could harm, and how far it reaches."""

from __future__ import annotations

from enum import IntEnum
from typing import Literal

from crystalcode.base.record import Record


class Risk(IntEnum):
    READ = 0
    WRITE = 1
    PRIVILEGED = 2
    FORBIDDEN = 3


class Authority(IntEnum):
    WORKSPACE = 0
    OUTSIDE_WORKSPACE = 1
    NETWORK = 2
    PRIVILEGED_ESCALATION = 3


class Screened(Record):
    """A shell line, changed so that its searches and diffs show no line of a secret file."""

    command: str
    left_out: tuple[str, ...] = ()  # The files that its searches now pass over.


class Assessment(Record):
    risk: Risk
    authority: Authority
    reason: str
    fingerprint: str = ""  # What a grant must match; empty for the tool as a whole.
    barred: bool = False  # It writes into a directory that may only be read.
    must_ask: bool = False  # No reviewer may answer for the operator.
    secret: bool = False  # It reads a secret file, which only the operator can allow, or `full`.
    vouched: bool = False  # Its author, whom the operator believes, says that it needs no approval.
    sandbox: str = ""  # For a shell command, the level that it runs under, or "outside" if it asks to leave.
    network: bool = False  # That sandbox leaves the network open.
    port: int = 0  # Of a server in it, which the user's browser is to reach.
    contained: bool = False  # That sandbox is reason enough for it to run unasked where edits do.
    is_typing: bool = False  # Its command runs already, so no change of the sandbox can reach it.
    workdir: str = ""  # Where a command starts, if not in the workspace.
    prefix: str = ""  # A start of the command that a grant may cover instead.
    folder: str = ""  # For a read outside the workspace: the folder that may be granted for the session.
    is_literal: bool = (
        False  # The shell is to run it as it reads, without the user's functions or start-up file.
    )
    paths: tuple[str, ...] = ()  # Those that were judged, as they were given.
    screened: Screened | None = None  # For a shell command that would come across secret files.
    is_demanded: bool = False  # A rule or a hook of the user's wants it asked about.
    is_allowed: bool = False  # One lets it run unasked.
    host: Literal["", "public", "private"] = ""  # For a fetch, the kind of host that the fingerprint names.

    def asked_for_by(self, who: str) -> Assessment:
        return self._replace(must_ask=True, is_demanded=True, reason=f"{self.reason}. Asked because of {who}")

    @property
    def is_confined(self) -> bool:
        return self.sandbox in ("workspace", "read-only")

    @property
    def loosens_sandbox(self) -> bool:
        return self.sandbox == "outside" or bool(self.port)

    @property
    def confinement(self) -> str:
        """What a grant for it is bound to, such as `workspace+network`."""
        return self.sandbox + "+network" * self.network

    @property
    def ordinary(self) -> bool:
        """Whether the call may pass by mode or by grant."""
        return self.risk <= Risk.WRITE and self.authority == Authority.WORKSPACE and not self.must_ask

    @property
    def can_be_granted(self) -> bool:
        """Whether an approval of it can be remembered. A fetch can, though it is not ordinary."""
        if not self.host:
            return self.ordinary
        return self.risk <= Risk.WRITE and self.authority <= Authority.NETWORK and not self.must_ask

    @property
    def can_be_reviewed(self) -> bool:
        return not self.secret and self.host != "private"

    @property
    def asks_in_every_mode(self) -> bool:
        """Otherwise the model could drop the sandbox, and a web page could call a private server."""
        return self.is_demanded or self.loosens_sandbox or (self.host == "private" and self.must_ask)
