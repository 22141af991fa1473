"""What is on the screen, and the few things that keys and commands can do to it."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence

from crystalcode.terminal import detect
from crystalcode.terminal.screen.composer import Composer
from crystalcode.terminal.screen.key_router import KeyRouter
from display.light_typing import TYPE_CHECKING, Any, Protocol
from display.paint.rows import Row
from display.paint.widgets import Text
from display.screen.screen import Screen
from display.transcript.log import Log
from display.transcript.viewport import Viewport

if TYPE_CHECKING:
    from crystalcode.engine import Controller
    from crystalcode.terminal.attach.link import Link
    from crystalcode.terminal.screen.overlays.overlay import Overlay

    class Bars(Protocol):
        """The rows that follow the session."""

        @property
        def is_busy(self) -> bool: ...
        def status_row(self, columns: int) -> Row: ...
        def progress_row(self) -> Row: ...
        def todo_rows(self, columns: int, height: int) -> list[Row]: ...
        def next_tick(self) -> float: ...

    class Detachable(Protocol):
        def open(self) -> None: ...
        def detach(self) -> None: ...


_IMAGE_MARK = "\u2063"  # `conversation.MARK`, whose module the first frame does not wait for.
_PRODUCT = "Crystal Code"
_HINT_SECONDS = 2.0
_COMPLAINT_SECONDS = 6.0


class ScreenState:
    def __init__(self, first_mode: str, link: Link | None) -> None:
        self.screen = Screen(0, detect.capabilities(), _PRODUCT, link)
        self.link = link
        self.environment: Mapping[str, str] = os.environ  # As the present terminal has it.
        self.own_view = Viewport(Log())
        self.view = self.own_view  # Or a child agent's.
        self.steered: Callable[[], str] = lambda: ""  # The id of the child in view, while it is at work.
        self.view.log.add(lambda: [Text(("accent bold", _PRODUCT))])
        self.composer = Composer()
        self.router = KeyRouter(self.composer.field)
        self.first_mode = first_mode
        self.is_new = True
        self.hint, self.hint_until = "", 0.0
        self.leaving = False
        self.mail: deque[Callable[[], object]] = deque()
        self.has_mail = False
        # These come once the engine has loaded. Until then, what is submitted waits in `early`.
        self.controller: Controller | None = None
        self.bars: Bars | None = None
        self.attachment: Detachable | None = None
        self.early: list[str] = []
        self._overlays: list[Overlay] = []

    @property
    def opened(self) -> Controller | None:
        """The controller, once it has a session."""
        return self.controller if self.controller and self.controller.is_open else None

    @property
    def queue(self) -> Sequence[str]:
        return self.controller.queue if self.controller else self.early

    @property
    def is_busy(self) -> bool:
        return bool(self.bars and self.bars.is_busy)

    @property
    def overlay(self) -> Overlay | None:
        return self._overlays[-1] if self._overlays else None

    @property
    def is_asking(self) -> bool:
        """Whether an approval or a question is open, even under something else."""
        return any(overlay.guarded for overlay in self._overlays)

    @property
    def activity(self) -> str:
        """Whether the session is "waiting" for the operator, "working" or "idle"."""
        controller = self.controller
        if self.is_asking or (self.overlay and controller and controller.job and not controller.in_mid_turn):
            return "waiting"
        return "working" if self.opened and (self.is_busy or self.opened.has_work) else "idle"

    def retitle(self) -> None:
        """Sets the window's title. The state comes first, since a tab shows only the start."""
        if self.controller:
            from crystalcode.terminal import session_label  # The first frame need not wait for it.

            name = session_label.name(self.opened.snapshot.title) if self.opened else ""
            word = session_label.state(self.activity, name)
            rest = f"{name} - {_PRODUCT}" if name else _PRODUCT
            self.screen.set_title(rest if word == "idle" else f"{word}: {rest}")

    def disarm(self) -> None:
        """Keeps every card from taking a key until it has been seen again."""
        for overlay in self._overlays:
            self.router.reset(overlay)

    def post(self, errand: Callable[[], object]) -> None:
        """Has the main thread run an errand. Any thread may call it."""
        self.mail.append(errand)
        if not self.has_mail:  # Mail is read once a frame, so a stream need not wake us for every word.
            self.has_mail = True
            self.screen.wake()

    def open(self, overlay: Overlay, done: Callable[[Any], object] | None = None) -> None:
        """Opens an overlay. A card waits under what is open already, so that it takes none of its keys."""

        def close(result: Any) -> None:
            self.close(overlay)
            if done:
                done(result)

        overlay.done = close
        if self.overlay and self.overlay.is_passing:
            self.overlay.dismiss()
        if overlay.notice and self.controller:
            self.controller.call_operator(overlay.notice)
        self._overlays.insert(0 if overlay.guarded else len(self._overlays), overlay)

    def close(self, overlay: Overlay) -> None:
        if overlay in self._overlays:
            self._overlays.remove(overlay)

    def tell(self, hint: str, seconds: float = _HINT_SECONDS) -> None:
        self.hint, self.hint_until = hint, time.monotonic() + seconds

    def complain(self, problem: str) -> None:
        """A hint that stays long enough to be read."""
        self.tell(problem, _COMPLAINT_SECONDS)

    def leave_on_second_press(self, key: str) -> None:
        hint = f"Press {key} again to exit"
        self.leaving |= self.hint == hint
        self.tell(hint)

    def submit(self, message: str) -> None:
        message = type(message)(message.strip())  # A quick prompt stays `Verbatim`.
        self.view = self.own_view
        self.view.follow()
        if message:
            self.is_new = False
            if _IMAGE_MARK not in message:  # An image's number means nothing later.
                self.composer.history.add(message)
        if self.opened:
            self.opened.remember(message)
        if self.controller:
            self.controller.submit(message)
        elif message:
            self.early.append(message)

    def take_back(self) -> str:
        return self.controller.take_back() if self.controller else self.early.pop()

    def run_command(self, line: str, quiet: bool = True) -> None:
        """Runs the command that a key stands for."""
        if self.controller:
            self.controller.command(line, quiet)
        else:
            self.early.append(line)

    def typed(self) -> None:
        """Lets the engine get ready while a message is being written."""
        if self.controller and self.composer.draft.text[:1] not in ("", "/", "!"):
            self.controller.get_ready()

    def choose(
        self, title: str, options: Iterable[tuple[str, str]], done: Callable[[int | None], object]
    ) -> None:
        """Opens a list of labels with descriptions. `done` gets the index of the one chosen."""
        from crystalcode.terminal.screen.overlays.choosing import Chooser
        from display.composer.picker import Item

        self.open(Chooser(title, [Item(*option) for option in options]), done)

    def browse_folds(self, key: str) -> None:
        """Opens or closes the last fold in view, and lets the arrows go on from there."""
        from crystalcode.terminal.screen.overlays.folds import FoldBrowser

        if self.view.select_fold():
            self.view.toggle_selected()
            self.open(FoldBrowser(self.view, self.composer.field, key))
        else:
            self.tell("Nothing is folded")

    def copy(self, text: str) -> str:
        """Puts text on the clipboard, and says how. Raises UserError."""
        from crystalcode.terminal.screen import clipboard

        send = self.screen.tty.write if self.screen.capabilities.xterm else None
        return clipboard.copy(text, self.environment, send)

    def find(self, text: str) -> None:
        from crystalcode.terminal.screen.overlays.choosing import Finder

        self.open(Finder(self.view, text))
