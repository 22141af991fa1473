"""What the front-end commands do on the full screen."""

from __future__ import annotations

import threading
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.errors import UserError, explained
from crystalcode.conversation import Cancelled, Delta, TextDelta
from crystalcode.engine.contract.commands import Output, Table
from crystalcode.engine.contract.front_end import Verbatim
from crystalcode.terminal.screen import keys
from crystalcode.terminal.screen.child_views import ChildViews
from crystalcode.terminal.screen.overlays.panels import Aside, Quick
from display.paint import text as plain_text

if TYPE_CHECKING:
    from crystalcode.engine import Controller
    from crystalcode.terminal.screen.state import ScreenState

_PRINTING_SECONDS = 30  # For a slow link to take the text of `/copy print`.
_PREFIXES = "Type / for commands, @ to name a file, or ! to run a shell command yourself."
_SELECTING = "While the wheel scrolls, hold Shift to select text, or turn that off with /mouse."


class ScreenSurface:
    def __init__(self, state: ScreenState, controller: Controller, children: ChildViews) -> None:
        self.controller = controller
        self._state = state
        self._children = children

    def leave(self) -> None:
        self._state.leaving = True

    def detach(self) -> None:
        if not self._state.attachment:
            raise UserError("The demo cannot detach. Start crystal for a session of your own.")
        self._state.attachment.detach()

    def keys(self) -> list[str | Table]:
        return [_PREFIXES, Table(("Key", "Effect"), keys.in_force(self._state).help_rows()), _SELECTING]

    def copy(self, text: str, bare: bool) -> Output:
        if not bare:
            return self._state.copy(plain_text.clean(text))
        self._print(plain_text.clean(text))
        return None

    def _print(self, text: str) -> None:
        """Prints on the ordinary screen, where the terminal wraps it and a selection is the source text."""
        screen = self._state.screen
        with screen.released():
            shown = f"\n{text}\n\nSelect what you need, then press Enter. "
            screen.tty.write(shown.encode(screen.capabilities.encoding, "replace"))
            screen.tty.drain(_PRINTING_SECONDS)
            screen.await_enter()

    def edit(self) -> None:
        from crystalcode.terminal.screen.external_editor import edit_draft

        edit_draft(self._state)

    def find(self, text: str) -> Output:
        self._state.find(text)
        return None

    def aside(self, question: str) -> Output:
        state, controller = self._state, self.controller
        if not (question or controller.asides()):
            raise UserError("Ask something: /btw <question>")
        panel = Aside(exchanges := list(controller.asides()), question, controller.forget_asides)
        state.open(panel)

        def hear(delta: Delta) -> None:
            if isinstance(delta, TextDelta):
                state.post(partial(panel.hear, delta.text))

        def work() -> None:
            problem = ""
            try:
                exchanges.append((question, controller.ask_aside(question, hear, panel.cancel)))
            except Cancelled:
                return
            except Exception as error:
                problem = explained(error)
            state.post(partial(panel.end, problem))

        if question:
            threading.Thread(target=work, daemon=True).start()
        return None

    def quick(self) -> Output:
        state = self._state

        def chosen(result: tuple[str, bool] | None) -> None:
            if result is None:
                return
            prompt, sends = result
            if sends:
                state.submit(Verbatim(prompt.strip()))
            else:
                state.composer.draft.paste(prompt, fold=False)

        state.open(Quick(self.controller.quick_prompts()), chosen)
        return None

    def child(self, which: str) -> Output:
        if which:
            self._children.show("" if which == "parent" else which)
        else:
            self._children.pick()
        return None
