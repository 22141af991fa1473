"""The full screen's main thread: it reads keys, takes the engine's mail, and paints.

Nothing here imports the engine. The composer is on screen first, and the rest loads behind it.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping
from math import inf

from crystalcode.terminal.screen import frame
from crystalcode.terminal.screen.state import ScreenState
from display.input.decoder import MAX_PASTE_BYTES
from display.input.events import Click, Event, Key, Paste, Signal, Wheel
from display.light_typing import TYPE_CHECKING, Any
from display.paint import text
from display.screen.screen import FRAME_SECONDS

if TYPE_CHECKING:
    from crystalcode.engine import Launch
    from crystalcode.terminal.attach.attachment import Attachment
    from crystalcode.terminal.attach.link import Link
    from crystalcode.terminal.screen.front_end import ScreenFrontEnd
    from crystalcode.terminal.screen.keymap import Binding

_LAUNCH_POLL_SECONDS = 0.002
_WHEEL_LINES = 3


class App:
    def __init__(
        self,
        launch: Callable[[], Launch],
        first_mode: str = "Work",
        link: Link | None = None,
        flags: Mapping[str, Any] | None = None,
    ) -> None:
        """With `flags`, which would start it again, the session may outlive its terminal."""
        self.state = ScreenState(first_mode, link)
        self.screen = self.state.screen
        self._launch = launch
        self._flags = flags
        self._front_end: ScreenFrontEnd | None = None
        self._attachment: Attachment | None = None
        self._performing = False
        self._error: Exception | None = None  # Raised once the terminal is restored.
        self._mail_read_at = 0.0
        self._stack = frame.Stack(self.state)
        self._stale = True  # Something besides the draft has changed since the last frame.

    def run(self, check_first: bool = False) -> int:
        """Runs the screen. With `check_first` it opens only once the launch has got that far."""
        state = self.state
        sys.setswitchinterval(0.001)  # Keys must not wait for a thread that is importing.
        if check_first:
            self._split()
            self._load()
            while not (state.leaving or state.overlay or state.opened):
                time.sleep(_LAUNCH_POLL_SECONDS)
                if self.screen.interrupted:
                    raise KeyboardInterrupt
                self._read_mail()
        try:
            if not state.leaving:
                with self.screen:
                    self._step()
                    if not check_first:
                        import threading

                        self._split()  # Only now, because a new process is slow for its first moments.
                        threading.Thread(target=self._load, daemon=True).start()
                    while not state.leaving:
                        self._step()
        finally:
            if self._attachment:
                self._attachment.shut_socket()
            if self._front_end:
                self._front_end.close()
            if self._attachment:
                self._attachment.close()
        if self._error:
            raise self._error
        return self._front_end.exit_code() if self._front_end else 0

    def send(self, message: str) -> None:
        """Queues a message as if it had been typed, to go once the session is open."""
        self.state.submit(text.clean(message))

    @property
    def unsent(self) -> list[str]:
        """What was waiting for a session that never opened."""
        return [] if self.state.opened else [*self.state.queue, self.state.composer.draft.whole]

    def perform(self, task: str) -> int:
        """Runs one task in view, then leaves its transcript in the terminal's history."""
        self.state.early.append(task)
        self._performing, self.state.is_new = True, False
        return self.run()

    def _split(self) -> None:
        if self._flags is not None:
            from crystalcode.terminal.attach import split

            self.state.link = split.fork(self.screen)

    def _load(self) -> None:
        try:
            from crystalcode.terminal.screen.front_end import ScreenFrontEnd

            if self._flags is not None:
                from crystalcode.terminal.attach.attachment import Attachment

                self.state.attachment = self._attachment = Attachment(self.state, self._flags)

            def start() -> None:
                self._front_end = ScreenFrontEnd(self.state, self._performing)
                self._front_end.controller.open(self._launch)

            self.state.post(start)
        except Exception as error:
            self._error, self.state.leaving = error, True
            self.screen.wake()

    def _read_mail(self) -> None:
        self.state.has_mail, self._mail_read_at = False, time.monotonic()
        for _ in range(len(self.state.mail)):
            self.state.mail.popleft()()
            self._stale = True

    def _step(self) -> None:
        """Waits for a key, mail or the next thing that is due, deals with it, and paints what changed."""
        state = self.state
        unseen = self.screen.tty.closed
        due = min(
            state.router.due(state.overlay),
            state.hint_until if state.hint else inf,
            state.bars.next_tick() if state.bars and not unseen else inf,
        )
        wait = (
            min(due, self._mail_due(), self._attachment.due if self._attachment else inf) - time.monotonic()
        )
        if (self._stale or self.screen.behind) and not unseen:
            wait = min(wait, self.screen.frame_delay())
        events = self.screen.wait(None if wait == inf else wait)  # Idle, nothing wakes us.
        if state.has_mail and (events or time.monotonic() >= self._mail_due()):
            self._read_mail()
        for event in events:
            if not state.leaving:
                self._handle(event)
        now = time.monotonic()
        self._stale |= now >= due
        if state.hint and now >= state.hint_until:
            state.hint, self._stale = "", True
        if state.overlay and not events:
            self._stale |= state.router.tick(state.overlay)
        if self._attachment and not state.leaving:
            self._attachment.tick(self._stale)
        if self._stale:
            state.retitle()
        if events or ((self._stale or self.screen.behind) and not self.screen.frame_delay()):
            self.screen.draw(self._stack.build() if self._stale else self._stack.retyped())
            self._stale = False
            state.router.shown(state.overlay, self.screen.active and not self.screen.behind)

    def _mail_due(self) -> float:
        return max(self._mail_read_at, self.screen.drawn_at) + FRAME_SECONDS if self.state.has_mail else inf

    def _handle(self, event: Event) -> None:
        state = self.state
        binding = _binding_of(state, event.name) if isinstance(event, Key) else None
        is_letter = isinstance(event, Key) and event.is_text and not binding
        self._stale |= not is_letter or bool(state.hint or state.overlay)
        if isinstance(event, Signal):
            self._on_signal(event.kind)
        elif isinstance(event, Wheel):
            if state.overlay and state.overlay.takes_wheel:
                state.overlay.handle(event)
            else:
                state.view.scroll(_WHEEL_LINES * event.steps)
        elif isinstance(event, Click):
            state.view.click(event.row)
        elif isinstance(event, Paste) and event.refused:
            state.complain(
                f"That paste is over {MAX_PASTE_BYTES >> 20} MiB. Save it as a file, and name the file."
            )
        else:
            state.router.typed_at = time.monotonic()
            if state.controller:
                state.controller.operator_is_here()
            self._press(event, binding)
            state.typed()

    def _on_signal(self, kind: str) -> None:
        if kind == "terminate":
            self.state.leaving = True
        elif kind == "hangup":
            self.state.leaving = not (self._attachment and self._attachment.outlives_hang_up())
        elif kind == "returned":
            self.state.disarm()
        elif kind == "interrupt":
            self._handle(Key("ctrl+c"))

    def _press(self, event: Event, binding: Binding | None) -> None:
        state = self.state
        overlay = state.overlay
        if not (binding and binding.name in ("interrupt", "exit")):
            state.hint = ""
        if overlay:
            if not state.router.route(overlay, event) and binding and binding.anywhere:
                binding.action(state)
        elif binding and (state.composer.is_empty or not binding.on_empty):
            binding.action(state)
        else:
            state.composer.field.handle(event)


def _binding_of(state: ScreenState, key: str) -> Binding | None:
    from crystalcode.terminal.screen.keys import binding_of  # The first frame need not wait for it.

    return binding_of(state, key)
