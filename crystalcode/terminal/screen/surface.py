"""What the front-end commands do on the full screen."""

from __future__ import annotations

import threading
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.errors import UserError, explained
from crystalcode.base.wording import counted
from crystalcode.conversation import Cancelled, Delta, TextDelta
from crystalcode.engine.agent import side_question
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import Output, Table
from crystalcode.engine.library import shortcuts
from crystalcode.engine.store import media
from crystalcode.terminal import themes
from crystalcode.terminal.commands import require_images
from crystalcode.terminal.phrases import Patient
from crystalcode.terminal.screen import cards, keys
from crystalcode.terminal.screen.child_views import ChildViews
from crystalcode.terminal.screen.overlays.panels import Aside, Quick
from display.paint import text as plain_text
from display.screen import clipboard

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session
    from crystalcode.terminal.screen.app import App

_PRINTING_SECONDS = 30  # For a slow link to take the text of `/copy print`.
_TIPS = (
    "Start a message with ! to run a command yourself; type @ to name a file. While the wheel scrolls, "
    "hold Shift to select text, or turn that off with /mouse."
)


class ScreenSurface:
    def __init__(self, app: App) -> None:
        self._app = app
        self._theme: str | None = None
        self.session: Session
        self.children: ChildViews

    def leave(self) -> None:
        self._app.leaving = True

    def detach(self) -> None:
        if not self._app.presence:
            raise UserError("The demo cannot detach. Start crystal for a session of your own.")
        self._app.presence.detach()

    def keys(self) -> list[str | Table]:
        return [Table(("Key", "Effect"), keys.help_rows()), _TIPS]

    def adopt(self, settings: Settings) -> None:
        app, screen = self._app, self._app.screen
        app.guard.seconds = settings.approval_delay / 1000
        screen.escape_seconds, screen.guess_paste = settings.escape_delay / 1000, settings.guess_paste
        screen.set_mouse(settings.mouse)
        app.own_view.log.rebuild()
        try:
            screen.set_theme(*themes.load(settings.home, settings.theme))
        except UserError as error:
            if self._theme != settings.theme:
                message = f"{error} Until then the theme stays as it is."
                app.own_view.log.add(lambda: cards.note(message))
        self._theme = settings.theme

    def copy(self, text: str, bare: bool) -> Output:
        screen, text = self._app.screen, plain_text.clean(text)
        if bare:
            self._print(text)
            return None
        through_screen = "STY" in self._app.environment and "TMUX" not in self._app.environment
        request = clipboard.request(text, through_screen) if screen.capabilities.xterm else None
        if request is None:
            problem = "That is too long for" if screen.capabilities.xterm else "This terminal has no"
            raise UserError(
                f"{problem} clipboard requests. Add print to the command, and select it yourself."
            )
        screen.tty.write(request)
        size = counted(text.count("\n") + 1, "line")
        return f"Sent {size} to the terminal's clipboard. If nothing arrives, add print to the command."

    def _print(self, text: str) -> None:
        """On the ordinary screen the terminal wraps it, so a selection is the source text."""
        screen = self._app.screen
        with screen.released():
            shown = f"\n{text}\n\nSelect what you need, then press Enter. "
            screen.tty.write(shown.encode(screen.capabilities.encoding, "replace"))
            screen.tty.drain(_PRINTING_SECONDS)
            screen.await_enter()

    def edit(self) -> None:
        self._app.edit()

    def find(self, text: str) -> Output:
        self._app.find(text)
        return None

    def attach(self, marker: str) -> Output:
        queue = self._app.queue
        # The command was typed ahead, with its message behind it.
        if queue and self._app.driver and not self._app.driver.busy:
            queue[0] += f" {marker}"
        else:
            self._app.composer.draft.token(marker)
        return None

    def paste_image(self) -> None:
        from crystalcode.terminal.screen import clipboard

        require_images(self.session)
        try:
            image = media.checked(clipboard.contents(self._app.environment), self.session.model.target)
        except ValueError as error:
            raise UserError(f"What is on the clipboard {error}.") from None
        self._app.composer.draft.token(self.session.thread.attach(image))

    def aside(self, question: str) -> Output:
        app, session = self._app, self.session
        if not (question or session.thread.side_exchanges):
            raise UserError("Ask something: /btw <question>")
        panel = Aside(session.thread.side_exchanges, question)
        app.open(panel)

        def hear(delta: Delta) -> None:
            if isinstance(delta, TextDelta):
                app.post(partial(panel.hear, delta.text))

        def work() -> None:
            problem = ""
            try:
                side_question.ask(session, question, hear, panel.cancel)
            except Cancelled:
                return
            except Exception as error:
                problem = explained(error)
            app.post(partial(panel.end, problem))

        if question:
            threading.Thread(target=work, daemon=True).start()
        return None

    def quick(self) -> Output:
        app = self._app

        def chosen(result: tuple[str, bool] | None) -> None:
            if result is None:
                return
            prompt, sends = result
            if sends:
                app.submit(Patient(prompt.strip()))
            else:
                app.composer.draft.paste(prompt, fold=False)

        app.open(Quick(shortcuts.load(self.session.settings.home)), chosen)
        return None

    def child(self, which: str) -> Output:
        if which:
            self.children.show("" if which == "parent" else which)
        else:
            self.children.pick()
        return None
