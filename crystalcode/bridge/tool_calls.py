"""The tool calls that the editor shows, from their start to their result."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from itertools import count

from crystalcode.base.wording import fenced, one_line, printable, title
from crystalcode.bridge import content, diffs
from crystalcode.conversation import Json, ToolCall, ToolResult
from crystalcode.engine.contract import event_text
from crystalcode.engine.contract.events import Child, FileEdit, ToolKind
from crystalcode.providers import wire

_KINDS = {
    **dict.fromkeys(("read", "list", "skill"), "read"),
    **dict.fromkeys(("command", "background"), "execute"),
    **dict.fromkeys(("edit", "patch"), "edit"),
    **dict.fromkeys(("task", "todos"), "think"),
    "search": "search",
    "plan": "switch_mode",
}
_INPUT_LEVELS = 32  # Some clients refuse a whole message that is nested much deeper.


def _is_shallow(value: object, levels: int = _INPUT_LEVELS) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels > 0 and all(_is_shallow(each, levels - 1) for each in inner)


class Card:
    """One call, as the editor has it."""

    def __init__(self, fields: Json, call: ToolCall | None, summary: str) -> None:
        self.fields = fields  # Those that name it.
        self.call = call
        self.summary = summary
        self.change: Json = {}


class ToolCalls:
    """The calls that are open in the editor. Their ids are our own, since those of a model may repeat."""

    def __init__(self, update: Callable[..., None], workspace: Callable[[], str]) -> None:
        self._update = update
        self._workspace = workspace
        self._ids = map(f"{os.urandom(4).hex()}-{{}}".format, count(1))
        self._open: dict[tuple[str, str], Card] = {}  # By the child's invocation, if any, and the call's id.

    def begin(
        self, key: tuple[str, str], fields: Json, call: ToolCall | None = None, summary: str = ""
    ) -> Card:
        card = self._open[key] = Card({"toolCallId": next(self._ids), **fields}, call, summary)
        self._update("tool_call", **{"status": "pending", **card.fields})
        return card

    def change(self, key: tuple[str, str], **fields: object) -> None:
        if card := self._open.get(key):
            self._update("tool_call_update", toolCallId=card.fields["toolCallId"], **fields)

    def end(self, key: tuple[str, str], ok: bool, **fields: object) -> None:
        self.change(key, status="completed" if ok else "failed", **fields)
        self._open.pop(key, None)

    def end_all(self) -> None:
        """Fails each call that a fault left open, which would spin in the editor for ever."""
        for key in list(self._open):
            self.end(key, False)

    def find(self, call: ToolCall) -> Card | None:
        return next((card for card in self._open.values() if card.call == call), None)

    def started(self, child: Child | None, call: ToolCall, summary: str, kind: ToolKind) -> Card:
        arguments = wire.arguments_object(call.arguments)
        what = (
            summary if kind == "command" and summary else f"{title(call.name)} {summary * (kind != 'plan')}"
        )
        fields: Json = {
            "title": one_line(printable(f"{child.label}: {what}" if child else what)),
            "name": call.name,
            "kind": _KINDS.get(kind, "fetch" if kind == "other" and "url" in arguments else "other"),
        }
        if _is_shallow(arguments):
            fields["rawInput"] = arguments
        if kind in ("read", "edit") and isinstance(path := arguments.get("path"), str) and "\0" not in path:
            place: Json = {
                "path": os.path.normpath(os.path.join(self._workspace(), os.path.expanduser(path)))
            }
            if type(line := arguments.get("offset")) is int and 0 < line < 1 << 32:
                place["line"] = line
            fields["locations"] = [place]
        return self.begin(key_of(child, call.id), fields, call, summary)

    def change_of(self, edits: Sequence[FileEdit], unified: str) -> Json:
        return diffs.fields(edits, unified, self._workspace())

    def approved(self, child: Child | None, call: ToolCall, edits: Sequence[FileEdit]) -> None:
        if card := self._open.get(key := key_of(child, call.id)):
            card.change = self.change_of(edits, "")
            self.change(key, status="in_progress")

    def finished(self, child: Child | None, call: ToolCall, result: ToolResult, kind: ToolKind) -> None:
        if not (card := self._open.get(key := key_of(child, call.id))):
            return
        if result.ok and kind == "plan":
            plan = event_text.plan_in(card.summary, result)
            shown = [content.item(plan), content.item(content.literal(event_text.plan_outcome(result)))]
        else:
            shown = [content.item(fenced(printable(result.text)))] * bool(result.text.strip())
        change = (card.change or self.change_of((), result.diff)) if result.ok else {}
        self.end(key, result.ok, **{"content": shown, **change})


def key_of(child: Child | None, call_id: str) -> tuple[str, str]:
    return child.invocation if child else "", call_id
