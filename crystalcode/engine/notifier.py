"""Calls the operator back, by the bell or by a command of theirs, unless a key comes first."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress

from crystalcode.base import threads
from crystalcode.base.errors import reason
from crystalcode.engine.agent.session import Session

_TEXTS = {
    "approval": "A call waits for approval.",
    "question": "A question waits.",
    "turn": "The turn has ended.",
}


class Notifier:
    def __init__(self, ring: Callable[[], object]) -> None:
        self._ring = ring
        self._timer: threading.Timer | None = None

    def call(self, session: Session, event: str) -> None:
        settings = session.settings
        self.cancel()
        if event in settings.notify_events and (settings.bell or settings.notify):
            self._timer = threads.after(settings.notify_delay, self._fire, session, event)

    def cancel(self) -> None:
        if self._timer and self._timer.interval:  # Without a delay there was nothing to call off.
            self._timer.cancel()

    def _fire(self, session: Session, event: str) -> None:
        import signal
        import subprocess

        settings, quiet = session.settings, subprocess.DEVNULL
        if settings.bell:
            self._ring()
        if not settings.notify:
            return
        if not settings.notify_command:
            session.note("operatorNotify is on but has no command. Give it one in config.json.")
            return
        facts = {
            "CRYSTAL_EVENT": event,
            "CRYSTAL_NOTIFY_EVENT": event,
            "CRYSTAL_NOTIFY_TITLE": "Crystal Code",
            "CRYSTAL_NOTIFY_TEXT": _TEXTS[event],
            "CRYSTAL_WORKSPACE": session.fence.workspace,
            "CRYSTAL_SESSION": session.thread.log.id,
        }
        program, *words = settings.notify_command
        try:
            child = subprocess.Popen(
                [os.path.expanduser(program), *words],
                env=session.shell.environment | facts,
                cwd="/",  # A relative name must not find a program in the project.
                stdin=subprocess.PIPE,
                stdout=quiet,
                stderr=quiet,
                start_new_session=True,
            )
            child.communicate(json.dumps(facts).encode(), settings.notify_timeout)
            if code := child.returncode:
                session.note(f"The operatorNotify command ended with code {code}.")
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            session.note("The operatorNotify command took too long and was stopped.")
        except OSError as error:
            session.note(f"Cannot run the operatorNotify command {program}: {reason(error)}.")
