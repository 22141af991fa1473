"""Runs an extension's Python so that its hanging, raising or printing costs only itself."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

from crystalcode.base import threads
from crystalcode.base.disk import PRIVATE
from crystalcode.base.wording import one_line, printable
from crystalcode.conversation import Cancel, Cancelled, well_formed
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.front_end import Divert

T = TypeVar("T")
LOG = ("logs", "extensions.log")
MAX_LOG_BYTES = 1 << 20


class Fault(Exception):
    """Its text continues a sentence about the extension."""


class Late(Fault):
    """The work was abandoned, and may still be running."""


def _described(error: BaseException) -> str:
    try:
        text = one_line(well_formed(str(error)), 400)
    except BaseException:
        text = ""
    return f"raised {type(error).__name__}{': ' if text else ''}{text.rstrip('.')}"


class PythonRunner:
    def __init__(self, home: Home, note: Callable[[str], None], divert: Divert | None) -> None:
        self.owners: dict[str, str] = {}  # Whose each top-level module is.
        self.packages: dict[str, str] = {}  # The top-level module of each extension's folder.
        self._home = home
        self._note = note
        self._divert = divert
        self._drain: Callable[[], None] = lambda: None
        self._running: list[str] = []
        self._printers: set[str] = set()

    def expect_strangers(self) -> None:
        """Keeps all that this process prints from here on off the terminal."""
        if divert := self._divert:
            self._divert, self._drain = None, divert(self._heard)

    def run(
        self,
        who: str,
        work: Callable[[], T],
        seconds: float | None,
        cancel: Cancel,
        *,
        passes: tuple[type[Exception], ...] = (),
        grace_seconds: float = 0,
        heard_at: Callable[[], float] | None = None,
    ) -> T:
        """Runs the work. Raises Fault, Cancelled or one of `passes`. The clock restarts at `heard_at`."""
        # A value or an error, from the work. None is a cancel.
        outcomes: SimpleQueue[tuple[Any, BaseException | None] | None] = SimpleQueue()

        def body() -> None:
            try:
                outcomes.put((work(), None))
            except passes as error:
                outcomes.put((None, error))
            except BaseException as error:  # Even sys.exit ends only this call.
                self._log_fault(who, error)
                outcomes.put((None, Fault(_described(error))))

        began = time.monotonic()
        self._running.append(who)
        threads.start(body)
        try:
            with cancel.waking(lambda: outcomes.put(None)):
                while True:
                    since = max(began, heard_at()) if heard_at else began
                    left = None if seconds is None else since + seconds - time.monotonic()
                    if left is not None and left <= 0:
                        raise Late(f"took more than {seconds:g} seconds")
                    with suppress(Empty):
                        outcome = outcomes.get(timeout=left)
                        break
            deadline = time.monotonic() + grace_seconds
            while outcome is None:
                outcome = outcomes.get(timeout=max(0, deadline - time.monotonic()))
        except Empty:
            raise Cancelled from None
        finally:
            self._drain()
            self._running.remove(who)
        value, error = outcome
        if error is not None:
            raise error
        return cast(T, value)

    def why_not_loaded(self, error: Exception) -> str:
        """A sentence or two, of the UserError, Fault or Cancelled that ended an extension's loading."""
        if isinstance(error, Cancelled):
            return "Loading it was interrupted."
        if isinstance(error, Late):
            return f"Loading it {error}."
        if isinstance(error, Fault):
            return f"Loading it {error}. The traceback is in {self._home.path(*LOG)}."
        return str(error)

    def _printer(self) -> str:
        """The stack tells, or the traceback of a thread that is dying. Bytes in the pipe carry no name."""
        import traceback

        for frame, _ in (*traceback.walk_stack(sys._getframe()), *traceback.walk_tb(sys.exc_info()[2])):
            if who := self.owners.get(frame.f_globals.get("__name__", "").partition(".")[0]):
                return who
        suspects = self._running[-1:] or sorted({*self.owners.values()})
        return " or ".join(suspects) if 0 < len(suspects) <= 3 else "An extension"

    def _heard(self, text: str) -> None:
        self._log(text)
        if text.strip() and (who := self._printer()) not in self._printers:
            self._printers.add(who)
            start = one_line(printable(well_formed(text[:4096])), 120)
            self._note(f"{who} printed: {start} (all of it is in {self._home.path(*LOG)})")

    def _log_fault(self, who: str, error: BaseException) -> None:
        import traceback

        self._log(
            f"\n{time.strftime('%Y-%m-%d %H:%M:%S')} {who}\n{''.join(traceback.format_exception(error))}"
        )

    def _log(self, text: str) -> None:
        """It starts afresh when full, so that a flood cannot fill the disk."""
        with suppress(OSError):
            os.makedirs(self._home.path(LOG[0]), 0o700, exist_ok=True)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
            with open(os.open(self._home.path(*LOG), flags, PRIVATE), "ab") as file:
                if file.tell() > MAX_LOG_BYTES:
                    file.truncate(0)
                file.write(printable(text[-MAX_LOG_BYTES:]).encode("utf-8", "replace"))
