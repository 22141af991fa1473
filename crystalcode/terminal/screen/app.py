"""The full-screen front end's main thread: it reads keys, takes the engine's mail, and paints.

Nothing here imports the engine. The composer is on screen first, and the driver loads behind it.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from math import inf
from typing import TYPE_CHECKING, Any

from crystalcode.terminal import detect
from crystalcode.terminal.screen import frame, keys
from crystalcode.terminal.screen.composer import Composer
from crystalcode.terminal.screen.key_router import KeyRouter
from display.input.decoder import MAX_PASTE_BYTES
from display.input.events import Event, Key, Paste, Signal, Wheel
from display.paint.widgets import Text
from display.screen.screen import FRAME_SECONDS, Screen
from display.transcript.log import Log
from display.transcript.viewport import Viewport

if TYPE_CHECKING:
    from crystalcode.engine.agent.launch import Launch
    from crystalcode.terminal.attach.attachment import Attachment
    from crystalcode.terminal.attach.link import Link
    from crystalcode.terminal.screen.driver import Driver
    from crystalcode.terminal.screen.overlays.overlay import Overlay

_IMAGE_MARK = "\u2063"  # `conversation.MARK`, whose module the first frame does not wait for.
_HINT_SECONDS = 2.0
_COMPLAINT_SECONDS = 6.0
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
        self.screen: Screen = Screen(0, detect.capabilities(), "Crystal Code", link)
        self.environment: Mapping[str, str] = os.environ  # As the present terminal has it.
        self.presence: Attachment | None = None
        self.link, self._flags = link, flags
        self.own_view: Viewport = Viewport(Log())
        self.view: Viewport = self.own_view  # Or a child agent's.
        self.view.log.add(lambda: [Text(("accent bold", "Crystal Code"))])
        self.composer: Composer = Composer()
        self.queue: list[str] = []
        self.driver: Driver | None = None
        self.first_mode = first_mode
        self.is_new = True
        self.hint = ""
        self.guard: KeyRouter = KeyRouter(self.composer.field)
        self.leaving = self.performing = False
        self.error: BaseException | None = None  # Raised once the terminal is restored.
        self._launch = launch
        self._overlays: list[Overlay] = []
        self._mail: deque[Callable[[], object]] = deque()
        self._hint_until = 0.0
        self._mail_read_at = 0.0
        self._has_mail = False
        self._stack = frame.Stack(self)
        self._stale = True  # Something besides the draft has changed since the last frame.

    @property
    def overlay(self) -> Overlay | None:
        return self._overlays[-1] if self._overlays else None

    @property
    def is_asking(self) -> bool:
        """Whether an approval or a question is open, even under something else."""
        return any(overlay.guarded for overlay in self._overlays)

    def disarm(self) -> None:
        """No card may take a key until it has been seen again."""
        for overlay in self._overlays:
            self.guard.reset(overlay)

    def post(self, errand: Callable[[], object]) -> None:
        """From any thread: has the main thread run it."""
        self._mail.append(errand)
        if not self._has_mail:  # Mail is read once a frame, so a stream need not wake us for every word.
            self._has_mail = True
            self.screen.wake()

    def run(self, check_first: bool = False) -> int:
        """With `check_first` the screen opens only once the launch has got that far."""
        sys.setswitchinterval(0.001)  # Keys must not wait for a thread that is importing.
        if check_first:
            self._split()
            self._load()
            while not (self.leaving or self.overlay or (self.driver and self.driver.session)):
                time.sleep(_LAUNCH_POLL_SECONDS)
                if self.screen.interrupted:
                    raise KeyboardInterrupt
                self._read_mail()
        try:
            if not self.leaving:
                with self.screen:
                    self._step()
                    if not check_first:
                        self._split()  # Only now, because a new process is slow for its first moments.
                        threading.Thread(target=self._load, daemon=True).start()
                    while not self.leaving:
                        self._step()
        finally:
            if self.presence:
                self.presence.shut_door()
            code = self.driver.close() if self.driver else 0
            if self.presence:
                self.presence.close()
        if self.error:
            raise self.error
        return code

    def perform(self, task: str) -> int:
        """Runs one task in view, then leaves its transcript in the terminal's history."""
        self.queue.append(task)
        self.performing, self.is_new = True, False
        return self.run()

    def _split(self) -> None:
        if self._flags is not None:
            from crystalcode.terminal.attach import split

            self.link = split.fork(self.screen)

    def _load(self) -> None:
        try:
            from crystalcode.terminal.screen.driver import Driver

            if self._flags is not None:
                from crystalcode.terminal.attach.attachment import Attachment

                self.presence = Attachment(self, self.link, self._flags)
            self.post(Driver(self, self._launch).start)
        except Exception as error:
            self.error, self.leaving = error, True
            self.screen.wake()

    def _read_mail(self) -> None:
        self._has_mail, self._mail_read_at = False, time.monotonic()
        for _ in range(len(self._mail)):
            self._mail.popleft()()
            self._stale = True

    def _step(self) -> None:
        """Waits for a key, mail or the next thing that is due, deals with it, and paints what changed."""
        unseen = self.screen.tty.closed
        due = min(
            self.guard.due(self.overlay),
            self._hint_until if self.hint else inf,
            self.driver.mirror.progress.next_tick() if self.driver and not unseen else inf,
        )
        wait = min(due, self._mail_due(), self.presence.due if self.presence else inf) - time.monotonic()
        if (self._stale or self.screen.behind) and not unseen:
            wait = min(wait, self.screen.frame_delay())
        events = self.screen.wait(None if wait == inf else wait)  # Idle, nothing wakes us.
        if self._has_mail and (events or time.monotonic() >= self._mail_due()):
            self._read_mail()
        for event in events:
            if not self.leaving:
                self._handle(event)
        if self.presence and not self.leaving:
            self.presence.tick()
        now = time.monotonic()
        self._stale |= now >= due
        if self.hint and now >= self._hint_until:
            self.hint, self._stale = "", True
        if self.overlay and not events:
            self._stale |= self.guard.tick(self.overlay)
        if events or ((self._stale or self.screen.behind) and not self.screen.frame_delay()):
            self.screen.draw(self._stack.build() if self._stale else self._stack.retyped())
            self._stale = False
            self.guard.shown(self.overlay, self.screen.active and not self.screen.behind)

    def _mail_due(self) -> float:
        return max(self._mail_read_at, self.screen.drawn_at) + FRAME_SECONDS if self._has_mail else inf

    def _handle(self, event: Event) -> None:
        is_letter = isinstance(event, Key) and event.is_text and event.name not in keys.BY_KEY
        self._stale |= not is_letter or bool(self.hint or self.overlay)
        if isinstance(event, Signal):
            self._on_signal(event.kind)
        elif isinstance(event, Wheel):
            if self.overlay and self.overlay.takes_wheel:
                self.overlay.handle(event)
            else:
                self.view.scroll(_WHEEL_LINES * event.steps)
        elif isinstance(event, Paste) and event.refused:
            self.complain(
                f"That paste is over {MAX_PASTE_BYTES >> 20} MiB. Save it as a file, and name the file."
            )
        else:
            self.guard.typed_at = time.monotonic()
            if self.driver:
                self.driver.notifier.cancel()
            self._press(event)
            if self.driver:
                self.driver.typed()

    def _on_signal(self, kind: str) -> None:
        if kind == "terminate":
            self.leaving = True
        elif kind == "hangup":
            self.leaving = not (self.presence and self.presence.outlives_hang_up())
        elif kind == "returned":
            self.disarm()
        elif kind == "interrupt":
            self._handle(Key("ctrl+c"))

    def _press(self, event: Event) -> None:
        name, overlay = event.name if isinstance(event, Key) else "", self.overlay
        binding = keys.BY_KEY.get(name)
        if name not in ("ctrl+c", "ctrl+d"):
            self.hint = ""
        if overlay:
            if not self.guard.route(overlay, event) and binding and binding.anywhere:
                binding.action(self)
        elif binding and not (binding.on_empty and self.composer.draft.text):
            binding.action(self)
        else:
            self.composer.field.handle(event)

    def open(self, overlay: Overlay, done: Callable[[Any], object] | None = None) -> None:
        """A card waits under whatever is open already, so that it takes none of its keys."""

        def close(result: Any) -> None:
            self.close(overlay)
            if done:
                done(result)

        overlay.done = close
        if overlay.notice and self.driver and self.driver.session:
            self.driver.notifier.call(self.driver.session, overlay.notice)
        self._overlays.insert(0 if overlay.guarded else len(self._overlays), overlay)

    def close(self, overlay: Overlay) -> None:
        if overlay in self._overlays:
            self._overlays.remove(overlay)

    def tell(self, hint: str, seconds: float = _HINT_SECONDS) -> None:
        self.hint, self._hint_until = hint, time.monotonic() + seconds

    def complain(self, problem: str) -> None:
        """A hint that stays long enough to be read."""
        self.tell(problem, _COMPLAINT_SECONDS)

    def leave_on_second_press(self, key: str) -> None:
        hint = f"Press {key} again to exit"
        self.leaving |= self.hint == hint
        self.tell(hint)

    def submit(self, message: str) -> None:
        message = type(message)(message.strip())  # A quick prompt stays `Patient`.
        self.view.follow()
        if message:
            self.is_new = False
            if _IMAGE_MARK not in message:  # An image's number means nothing later.
                self.composer.history.add(message)
        if self.driver:
            self.driver.submit(message)
        elif message:
            self.queue.append(message)

    def run_command(self, line: str, quiet: bool = True) -> None:
        """For a key that stands for a command."""
        if self.driver and self.driver.ready:
            self.driver.command(line, quiet)
        else:
            self.queue.append(line)

    def find(self, text: str) -> None:
        from crystalcode.terminal.screen.overlays.choosing import Finder

        self.open(Finder(self.view, text))

    def edit(self) -> None:
        from crystalcode.terminal.screen.external_editor import edit_draft

        edit_draft(self)
