"""The full screen, as the controller sees it."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable

from crystalcode.base.streams import Out, divert
from crystalcode.base.wording import printable
from crystalcode.conversation import Cancel, Cancelled
from crystalcode.engine import Controller, Settings, warm_up
from crystalcode.engine.contract import event_text
from crystalcode.engine.contract.commands import Output
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.front_end import FrontEnd, Job
from crystalcode.engine.contract.operator import Menu
from crystalcode.terminal import commands, phrases, status
from crystalcode.terminal.screen import cards
from crystalcode.terminal.screen.mirror import Mirror
from crystalcode.terminal.screen.overlay_prompts import OverlayPrompts
from crystalcode.terminal.screen.state import ScreenState
from crystalcode.terminal.screen.surface import ScreenSurface
from display.paint import highlight, markdown
from display.transcript.lines import as_text


class ScreenFrontEnd(FrontEnd):
    def __init__(self, state: ScreenState, performing: bool) -> None:
        """With `performing`, it leaves after one turn, whose transcript stays in the terminal's history."""
        self.controller = state.controller = Controller(self, state.early)
        self._mirror = state.bars = Mirror(state, self.controller)
        self.commands = commands.table(ScreenSurface(state, self.controller, self._mirror.children))
        self.post, self.status_fields, self.divert = state.post, status.FIELDS, divert
        self._state = state
        self._performing = performing
        self._first_entry = 0  # Of the transcript, that the present job added.
        self._failure: Exception | None = None
        highlight.LEXERS.on_loaded = lambda: state.post(state.own_view.log.rebuild)

    def show(self, event: Event) -> None:
        self._mirror.show(event)

    def operator(self, cancel: Cancel) -> OverlayPrompts:
        return OverlayPrompts(self._state, self._mirror, cancel)

    def dialogue(self, cancel: Cancel) -> OverlayPrompts:
        return self.operator(cancel)

    def offer(self, menu: Menu, passed_over: Callable[[], object]) -> bool:
        from crystalcode.terminal.screen.overlays import menu_picker

        return menu_picker.offer(self._state, menu, passed_over)

    def adopt(self, settings: Settings) -> None:
        self._mirror.adopt(settings)

    def job_began(self, job: Job) -> None:
        self._first_entry = len(self._state.own_view.log.entries)

    def job_ended(self, job: Job) -> None:
        self._mirror.progress.set("")
        self._mirror.catch_up(self._first_entry)
        if job.kind == "launch":
            self._state.composer.complete = self.controller.complete
            self._state.composer.reconsider()
            threading.Thread(target=_warm_up, daemon=True).start()
        else:
            self._mirror.release()
            gc.collect()  # The collector seldom runs by itself, and a failed request is a large cycle.
        self._state.leaving |= self._performing and job.kind == "turn"

    def launch_failed(self, error: Exception) -> None:
        self._failure, self._state.leaving = error, True

    def report(self, outcome: Output | Exception, at_once: bool = False) -> None:
        self._mirror.report(outcome)
        if at_once and outcome:
            self._state.own_view.show_last_entry(from_its_start=not self.controller.is_working)

    def command_failed(self, line: str) -> None:
        self._state.composer.return_command(line)

    def hint(self, text: str) -> None:
        self._state.tell(text)

    def idle(self) -> None:
        self._state.typed()

    def hold_image(self, marker: str) -> bool:
        self._state.composer.draft.token(marker)
        return True

    def ring(self) -> None:
        self._state.post(lambda: self._state.screen.tty.write(b"\a"))

    def leave(self) -> None:
        self._state.leaving = True

    def is_leaving(self) -> bool:
        return self._state.leaving

    def close(self) -> None:
        """Stops the work, saves, and leaves the last answer and the way back, on the restored terminal."""
        state, controller, out = self._state, self.controller, Out(in_a_hurry=lambda: True)
        work_trees = controller.close(state.composer.draft.whole)
        if not controller.is_open:
            return
        medium = state.screen.size[0], state.screen.charset
        if self._performing:
            out.write(as_text((widget for _, widget in state.own_view.log.forward((0, 0))), *medium))
        elif not (controller.snapshot.is_empty or state.screen.tty.gone):
            last = controller.messages()[-1:]
            if last and last[0].role == "assistant" and state.screen.capabilities.alternate_screen:
                out.write(as_text(cards.reply(last[0].text).widgets, *medium) + "\n")
            out.write(event_text.resume_hint(controller.snapshot.id, controller.is_saved) + "\n")
        for said in () if state.screen.tty.gone else work_trees:
            out.write(f"{printable(said)}\n")

    def exit_code(self) -> int:
        """The code to exit with. Raises what the launch failed with."""
        if self._failure and not isinstance(self._failure, Cancelled):
            raise self._failure
        return phrases.INTERRUPTED_CODE if self._failure else 0


def _warm_up() -> None:
    """Loads, while the first message is being typed, what answering it will need."""
    warm_up()
    markdown.parser()
    highlight.languages()
    gc.freeze()  # So that collecting after a turn does not walk every module.
