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
from typing import Any

from crystalcode.base import streams
from crystalcode.base.errors import UserError, reason
from crystalcode.engine.contract.snapshot import Snapshot
from crystalcode.terminal.attach import parking, split, variables
from crystalcode.terminal.attach.attach_socket import Arrival, AttachSocket
from crystalcode.terminal.attach.descendants import Descendants
from crystalcode.terminal.attach.registry import FOLDER, PARKED, Registry, SessionRecord
from crystalcode.terminal.screen.state import ScreenState


class Attachment:
    def __init__(self, state: ScreenState, flags: Mapping[str, Any]) -> None:
        self._state = state
        self._link = link = state.link
        self._flags = flags
        self._problem = "" if link else split.obstacle() or "no second process could be started"
        self._descendants: Descendants | None = None
        self._registry: Registry | None = None
        self._socket: AttachSocket | None = None
        self._arrivals: deque[Arrival] = deque()
        self._record: SessionRecord | None = None  # As last published.
        self._first_model = ""
        self._gives_up_at = inf
        self._parking = False
        self._leaked = _inherited_terminals() if link else []
        try:
            self._descendants = Descendants() if link else None
        except (OSError, ImportError) as error:
            self._problem = f"it cannot keep track of the processes that it starts ({error})"

    @property
    def due(self) -> float:
        """When `tick` has something to do, though nothing else happens."""
        return min(self._gives_up_at, self._descendants.due if self._descendants else inf)

    @property
    def _session(self) -> Snapshot | None:
        return self._state.opened.snapshot if self._state.opened else None

    @property
    def _detached(self) -> bool:
        return self._state.screen.tty.closed

    def tick(self, has_changed: bool) -> None:
        """`has_changed` is false if nothing has happened but to the draft."""
        if not (session := self._session):
            return
        self.open()
        while self._arrivals:
            self._take(session, self._arrivals.popleft())
        if has_changed:
            self._publish(session)
        if self._descendants and time.monotonic() >= self._descendants.due:
            self._descendants.reap()
        if time.monotonic() >= self._gives_up_at:
            self._parking = self._state.leaving = True

    # Being found.

    def open(self) -> None:
        """Publishes the session and opens its socket: once, as soon as there is a session."""
        if self._first_model or not (session := self._session):
            return
        self._first_model, home = session.model, session.home
        if self._descendants:
            self._descendants.watch()
            try:
                if session.home_problem:  # Nothing is saved, so it could never exit by itself.
                    raise OSError(session.home_problem)
                self._registry = Registry(home, create=True)
                self._registry.publish(self._describe(session))
                address = self._registry.address(self._registry.name)
                self._socket = AttachSocket(address, self._descendants.is_outsider, self._arrived)
            except OSError as error:
                self._problem = f"it cannot make a socket in {home}/{FOLDER} ({reason(error)})"
                self.close()
        if self._state.opened and self._problem and self._wants_to_stay(session, in_mid_turn=True):
            self._state.opened.note(self._cannot("A hang-up saves and exits."))

    def _cannot(self, advice: str) -> str:
        return f"This session cannot detach: {self._problem}. {advice}"

    def _describe(self, session: Snapshot) -> SessionRecord:
        activity, host = self._state.activity, os.uname().nodename
        return SessionRecord(session.id, session.workspace, activity, not self._detached, host, session.title)

    def _publish(self, session: Snapshot) -> None:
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

    def _wants_to_stay(self, session: Snapshot, in_mid_turn: bool) -> bool:
        if session.settings.hang_up == "auto":
            return in_mid_turn and bool(self._state.environment.get("SSH_CONNECTION"))
        return session.settings.hang_up == "detach"

    def outlives_hang_up(self) -> bool:
        """Detaches, if that is wanted and can be done."""
        if not ((session := self._session) and (controller := self._state.controller)):
            return False
        self.open()
        unseen = self._record is not None and not self._record.attached
        stays = unseen or self._arrivals or self._wants_to_stay(session, controller.has_work)
        if not (self._socket and stays):
            return False
        self._leave(session, "Detached by a hang-up")
        return True

    def detach(self) -> None:
        self.open()
        if not ((session := self._session) and self._socket):
            raise UserError(self._cannot("Run it inside tmux, or /quit and resume it later."))
        self._state.screen.hand_back()
        self._leave(session, "Detached")

    def _leave(self, session: Snapshot, why: str) -> None:
        assert self._link
        state = self._state
        answers_due = state.screen.drop()
        state.disarm()
        _let_go(self._leaked)
        self._publish(session)
        back = f"crystal attach {session.id[:8]}"
        if not session.is_usual_home:
            back += f" --home {shlex.quote(session.home)}"
        self._link.send("leave", answers_due, f"{why}. The session goes on; come back with {back}")
        self._link.disconnect()

    # Taking the next.

    def _arrived(self, arrival: Arrival) -> None:
        self._arrivals.append(arrival)
        self._state.screen.claim()

    def _take(self, session: Snapshot, arrival: Arrival) -> None:
        state = self._state
        assert self._link and state.controller
        self._leave(session, "Attached from another terminal")
        streams.replace(arrival.streams)
        self._link.connect(arrival.channel, arrival.pid)
        self._link.send("session", session.id)
        state.environment = variables.renewed(state.environment, arrival.environment, variables.EVERY)
        state.controller.renew_environment(
            lambda old: variables.renewed(old, arrival.environment, variables.LOGIN)
        )
        state.screen.adopt(arrival.streams[0], arrival.capabilities)
        for stream in arrival.streams:
            os.close(stream)
        self._publish(session)

    # The end.

    def shut_socket(self) -> None:
        if self._socket:
            self._socket.shut()

    def close(self) -> None:
        """Parks or unlists the session. Call once it is saved and unlocked, so that others can open it."""
        state, session, registry, self._registry = self._state, self._session, self._registry, None
        if not registry:
            return
        if self._parking and session and state.controller:
            same_model = session.model == self._first_model
            unsent = [*state.queue, state.composer.draft.whole]
            if parked := parking.record(session, state.controller.is_saved, self._flags, same_model, unsent):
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
    """Drops the old terminal's descriptors. Any, even one the shell leaked, would keep its login open."""
    nothing = os.open(os.devnull, os.O_RDWR)
    streams.replace([nothing] * 3)
    for descriptor in leaked:
        os.dup2(nothing, descriptor)
    os.close(nothing)
