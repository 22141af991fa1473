"""A transcript for each child agent, to look at in place of the parent's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crystalcode.base.record import Record
from crystalcode.base.wording import short_count
from crystalcode.engine.contract.events import ChildEvent
from crystalcode.engine.store import log
from crystalcode.terminal.screen.feed import Feed
from crystalcode.terminal.screen.overlays.panels import Children
from display.composer.picker import Item
from display.paint import text
from display.paint.rows import Row
from display.paint.widgets import rule
from display.transcript.log import Log
from display.transcript.viewport import Viewport

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session
    from crystalcode.terminal.screen.app import App


class _Child(Record):
    view: Viewport
    feed: Feed


class ChildViews:
    def __init__(self, app: App, session: Session) -> None:
        self.shown = ""
        self._app = app
        self._session = session
        self._views: dict[str, _Child] = {}

    def _view(self, child_id: str, saved_bytes: int | None = None) -> _Child:
        if child_id not in self._views:
            session, view = self._session, Viewport(Log())
            feed = Feed(view.log, lambda: session.settings)
            path = log.path_of(session.settings.home, child_id, session.thread.log.id)
            feed.replay(session, path, log.size_of(path) if saved_bytes is None else saved_bytes)
            self._views[child_id] = _Child(view, feed)
        return self._views[child_id]

    def follow(self, event: ChildEvent) -> None:
        self._view(event.child.id, event.child.saved_bytes).feed.show(event.event)

    def show(self, child_id: str) -> None:
        """With no id, the parent."""
        self.shown = child_id
        self._app.view = self._view(child_id).view if child_id else self._app.own_view

    def release(self) -> None:
        """While no child runs. A transcript is read from its file again when it is wanted."""
        self._views = {child_id: view for child_id, view in self._views.items() if child_id == self.shown}

    def _item(self, child_id: str) -> Item:
        record = self._session.thread.state.children[child_id]
        used = " ".join(
            f"{name} {short_count(count)}"
            for name, count in zip(("IN", "OUT"), record.get("usage", ()), strict=False)
        )
        facts = (record.get("status"), record.get("model", {}).get("model"), used, child_id[:8])
        return Item(
            f"{record.get('agent')}: {record.get('label')}", " · ".join(map(str, filter(None, facts)))
        )

    def pick(self) -> None:
        children = self._session.thread.state.children

        def chosen(index: int | None) -> None:
            if index is not None:
                self.show(list(children)[index])

        self._app.open(Children(lambda: [*map(self._item, list(children))]), chosen)

    def status(self, columns: int) -> Row:
        label, facts = map(text.flat, self._item(self.shown))
        return rule((("accent bold", label), ("muted", f" · {facts}")), (("muted", "Esc returns"),), columns)
