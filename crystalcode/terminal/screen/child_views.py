"""A transcript for each child agent, to look at in place of the parent's."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.base.record import Record
from crystalcode.base.wording import short_count
from crystalcode.engine.contract.events import ChildEvent
from crystalcode.engine.contract.snapshot import ChildSummary
from crystalcode.terminal.screen.feed import Feed
from crystalcode.terminal.screen.overlays.panels import Children
from display.composer.picker import Item
from display.paint import text
from display.paint.rows import Row
from display.paint.widgets import rule
from display.transcript.log import Log
from display.transcript.viewport import Viewport

if TYPE_CHECKING:
    from crystalcode.engine import Controller, Settings
    from crystalcode.terminal.screen.state import ScreenState

_HINTS_COLUMNS = 70


class _Child(Record):
    view: Viewport
    feed: Feed


class ChildViews:
    def __init__(self, state: ScreenState, controller: Controller, settings: Callable[[], Settings]) -> None:
        self._shown = ""
        self._state = state
        self._controller = controller
        self._settings = settings
        self._views: dict[str, _Child] = {}
        state.steered = self._steered

    def _at_work(self) -> list[str]:
        return [child.id for child in self._controller.children() if child.status == "running"]

    def _steered(self) -> str:
        is_in_view = self._state.view is not self._state.own_view
        return self._shown if is_in_view and self._shown in self._at_work() else ""

    def _view(self, child_id: str, saved_bytes: int | None = None) -> _Child:
        if child_id not in self._views:
            view, file = Viewport(Log()), self._controller.log_file(child_id)
            feed = Feed(view.log, self._settings)
            feed.replay(self._controller, file if saved_bytes is None else file._replace(size=saved_bytes))
            self._views[child_id] = _Child(view, feed)
        return self._views[child_id]

    def follow(self, event: ChildEvent) -> None:
        self._view(event.child.id, event.child.saved_bytes).feed.show(event.event)

    def show(self, child_id: str) -> None:
        """Shows a child's transcript, or with no id the parent's."""
        self._shown = child_id
        self._state.view = self._view(child_id).view if child_id else self._state.own_view

    def release(self) -> None:
        """Drops the transcripts of ended children that are not in view. Their files still have them."""
        at_work = self._at_work() if self._views else []
        self._views = {
            child_id: view
            for child_id, view in self._views.items()
            if view.view is self._state.view or child_id in at_work
        }

    def pick(self) -> None:
        children = self._controller.children

        def chosen(index: int | None) -> None:
            if index is not None:
                self.show(children()[index].id)

        self._state.open(Children(lambda: [*map(_item, children())]), chosen)

    def status(self, columns: int) -> Row:
        shown = next((child for child in self._controller.children() if child.id == self._shown), None)
        label, facts = map(text.flat, _item(shown) if shown else ("", ""))
        keys = "Enter steers · Ctrl+C stops it · " * bool(self._steered() and columns >= _HINTS_COLUMNS)
        return rule(
            (("accent bold", label), ("muted", f" · {facts}")), (("muted", f"{keys}Esc returns"),), columns
        )


def _item(child: ChildSummary) -> Item:
    used = " ".join(f"{name} {short_count(n)}" for name, n in zip(("IN", "OUT"), child.tokens, strict=False))
    facts = (child.status, child.model, used, child.id[:8])
    return Item(f"{child.agent}: {child.label}", " · ".join(filter(None, facts)))
