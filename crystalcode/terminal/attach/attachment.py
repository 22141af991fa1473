"""Which terminal a session is on, if any: it leaves one, takes the next, and gives up waiting for one.

Everything but `_arrived` runs on the main thread, once the object is made.
"""

from __future__ import annotations

import os
import shlex
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING, Any

from crystalcode.base import streams
from crystalcode.base.errors import UserError, reason
from crystalcode.engine.config.home import Home
from crystalcode.terminal.attach import parking, split, variables
from crystalcode.terminal.attach.attach_socket import Arrival, AttachSocket
from crystalcode.terminal.attach.descendants import Descendants
from crystalcode.terminal.attach.link import Link
from crystalcode.terminal.attach.registry import FOLDER, PARKED, Registry, SessionRecord

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session
    from crystalcode.terminal.screen.app import App


class Attachment:
    def __init__(self, app: App, link: Link | None, flags: Mapping[str, Any]) -> None:
        self._app = app
        self._link = link
        self._flags = flags
        self._problem = "" if link else split.obstacle() or "no second process could be started"
        self._lineage: Descendants | None = None
        self._registry: Registry | None = None
        self._door: AttachSocket | None = None
        self._arrivals: deque[Arrival] = deque()
        self._record: SessionRecord | None = None  # As last published.
        self._first_model = ""
        self._gives_up_at = inf
        self._parking = False
        self._leaked = _inherited_terminals() if link else []
        try:
            self._lineage = Descendants() if link else None
        except (OSError, ImportError) as error:
            self._problem = f"it cannot keep track of the processes that it starts ({error})"

    @property
    def due(self) -> float:
        """When `tick` has something to do, though nothing else happens."""
        return min(self._gives_up_at, self._lineage.due if self._lineage else inf)

    @property
    def _session(self) -> Session | None:
        driver = self._app.driver
        return driver.session if driver else None

    @property
    def _detached(self) -> bool:
        return self._app.screen.tty.closed

    def tick(self) -> None:
        if not (session := self._session):
            return
        self.open()
        while self._arrivals:
            self._take(session, self._arrivals.popleft())
        self._publish(session)
        if self._lineage and time.monotonic() >= self._lineage.due:
            self._lineage.reap()
        if time.monotonic() >= self._gives_up_at:
            self._parking = self._app.leaving = True

    # Being found.

    def open(self) -> None:
        """Once, as soon as there is a session."""
        if self._first_model or not (session := self._session):
            return
        self._first_model, home = session.model.selection.name, session.settings.home
        if self._lineage:
            self._lineage.watch()
            try:
                if home.problem:  # Nothing is saved, so it could never exit by itself.
                    raise OSError(home.problem)
                self._registry = Registry(home, create=True)
                self._registry.publish(self._describe(session))
                address = self._registry.address(self._registry.name)
                self._door = AttachSocket(address, self._lineage.is_outsider, self._arrived)
            except OSError as error:
                self._problem = f"it cannot make a socket in {home.path(FOLDER)} ({reason(error)})"
                self.close()
        if self._problem and self._wants_to_stay(session, in_mid_turn=True):
            session.note(self._cannot("A hang-up saves and exits."))

    def _cannot(self, advice: str) -> str:
        return f"This session cannot detach: {self._problem}. {advice}"

    def _describe(self, session: Session) -> SessionRecord:
        app = self._app
        busy = bool(app.driver and app.driver.busy)
        asking = app.is_asking or bool(app.overlay and app.driver and not app.driver.in_mid_turn)
        activity = "idle"
        if busy:
            activity = "waiting" if asking else "working"
        return SessionRecord(
            session.thread.log.id, session.fence.workspace, activity, not self._detached, os.uname().nodename
        )

    def _publish(self, session: Session) -> None:
        old, new = self._record, self._describe(session)
        if new == old or not self._link:
            return
        self._record, settings = new, session.settings
        patience = {"idle": settings.detached_idle, "waiting": settings.detached_wait}.get(new.activity, inf)
        self._gives_up_at = inf if new.attached else time.monotonic() + patience
        is_another = not old or old.id != new.id
        if is_another:
            self._link.send("session", new.id)
        if registry := self._registry:
            with suppress(OSError):  # The list of sessions is then out of date, and no more.
                registry.publish(new)
                for name, other in (registry.records() if is_another else {}).items():
                    if other.id == new.id and other.activity == PARKED:
                        registry.remove(name)

    # Leaving a terminal.

    def _wants_to_stay(self, session: Session, in_mid_turn: bool) -> bool:
        if session.settings.hang_up == "auto":
            return in_mid_turn and bool(self._app.environment.get("SSH_CONNECTION"))
        return session.settings.hang_up == "detach"

    def outlives_hang_up(self) -> bool:
        """Detaches, if that is wanted and can be done."""
        if not ((session := self._session) and (driver := self._app.driver)):
            return False
        self.open()
        unseen = self._record is not None and not self._record.attached
        stays = unseen or self._arrivals or self._wants_to_stay(session, driver.in_mid_turn)
        if not (self._door and stays):
            return False
        self._leave(session, "Detached by a hang-up")
        return True

    def detach(self) -> None:
        self.open()
        if not ((session := self._session) and self._door):
            raise UserError(self._cannot("Run it inside tmux, or /quit and resume it later."))
        self._app.screen.hand_back()
        self._leave(session, "Detached")

    def _leave(self, session: Session, why: str) -> None:
        assert self._link
        app = self._app
        answers_due = app.screen.drop()
        app.disarm()
        _let_go(self._leaked)
        self._publish(session)
        back = f"crystal attach {session.thread.log.id[:8]}"
        if (home := session.settings.home.root) != Home().root:
            back += f" --home {shlex.quote(home)}"
        self._link.send("leave", answers_due, f"{why}. The session goes on; come back with {back}")
        self._link.disconnect()

    # Taking the next.

    def _arrived(self, arrival: Arrival) -> None:
        self._arrivals.append(arrival)
        self._app.screen.claim()

    def _take(self, session: Session, arrival: Arrival) -> None:
        assert self._link
        app, shell = self._app, session.shell
        self._leave(session, "Attached from another terminal")
        streams.replace(arrival.streams)
        self._link.connect(arrival.channel, arrival.pid)
        self._link.send("session", session.thread.log.id)
        app.environment = variables.renewed(app.environment, arrival.environment, variables.EVERY)
        shell.environment = variables.renewed(shell.environment, arrival.environment, variables.LOGIN)
        app.screen.adopt(arrival.streams[0], arrival.capabilities)
        for stream in arrival.streams:
            os.close(stream)

    # The end.

    def shut_door(self) -> None:
        if self._door:
            self._door.shut()

    def close(self) -> None:
        """After the session is saved and unlocked, so that whoever finds it parked can open it."""
        app, session, registry, self._registry = self._app, self._session, self._registry, None
        if not registry:
            return
        if self._parking and session:
            same_model = session.model.selection.name == self._first_model
            unsent = [*app.queue, app.composer.draft.whole]
            if parked := parking.record(session, self._flags, same_model, unsent):
                with suppress(OSError):
                    registry.publish(parked)
                    registry.remove(registry.name, ("sock",))
                    return
        registry.remove(registry.name)


def _inherited_terminals() -> list[int]:
    return [
        descriptor
        for descriptor in map(int, os.listdir("/proc/self/fd"))
        if descriptor > 2 and os.isatty(descriptor) and os.get_inheritable(descriptor)
    ]


def _let_go(leaked: list[int]) -> None:
    """Any descriptor of the old terminal, even one that the shell leaked, would keep its login open."""
    nothing = os.open(os.devnull, os.O_RDWR)
    streams.replace([nothing] * 3)
    for descriptor in leaked:
        os.dup2(nothing, descriptor)
    os.close(nothing)
