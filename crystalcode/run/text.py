"""The readable trace: blocks with one blank line between them."""

from __future__ import annotations

from crystalcode.base import wording
from crystalcode.base.streams import Out
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.events import Event


class TextTrace:
    def __init__(self, out: Out, show_thinking: bool) -> None:
        self._out = out
        self._show_thinking = show_thinking
        self._gap = ""
        self._held: list[str] | None = None  # Notes wait while a tool's block is open.
        # Of calls that overlap, and so are printed when they end.
        self._headings: dict[str, str] = {}

    def _block(self, text: str) -> None:
        if self._held is not None:
            self._held.append(text)
            return
        self._out.write(f"{self._gap}{wording.printable(text)}\n")
        self._gap = "\n"

    def show(self, event: Event) -> None:
        if isinstance(event, events.RoundFinished):
            reasoning, reply = event_text.said(event.items)
            if reasoning and self._show_thinking:
                self._block(f"[Thinking]\n{reasoning}")
            if reply:
                self._block(("[Assistant]\n" if self._show_thinking else "") + reply.lstrip("\n"))
        elif isinstance(event, events.ToolStarted):
            heading = event_text.heading(event.call, event.summary)
            if event.kind == "task" or self._held is not None:
                self._headings[event.call.id] = heading
            else:
                self._block(heading)
                self._held = []
        elif isinstance(event, events.ChildEvent) and isinstance(event.event, events.TurnFinished):
            self._block(event_text.settled(event.child, event.event))
        elif isinstance(event, events.Compacted) and event.tokens_after < event.tokens_before:
            self._block(f"[Note]\n{event_text.compacted(event)}")
        elif isinstance(event, events.ToolFinished):
            if event.call.id in self._headings:
                self._block(self._headings.pop(event.call.id))
            lines = event_text.excerpt(event.kind, event.result)
            self._out.write("".join(f"  {line}".rstrip() + "\n" for line in lines))
            self._release()
        elif isinstance(event, events.Note):
            self._block(f"[Note]\n{event.message}")
        elif isinstance(event, events.PursuitChecked | events.PursuitEnded):
            self._block(f"[Pursuit]\n{event_text.of_pursuit(event)}")
        elif isinstance(event, events.Failure):
            self._block(f"[Error]\n{event.message}")
        elif isinstance(event, events.Retrying):
            self._block(f"[Note]\n{event_text.retrying(event)}")

    def _release(self) -> None:
        held, self._held = self._held or [], None
        for text in held:
            self._block(text)

    def crashed(self) -> None:
        self._release()

    def finish(self, status: str | None, hint: str | None) -> None:
        if status:
            self._block(f"[Stopped] {status}")
        if hint:
            self._block(hint)


class QuietTrace(TextTrace):
    """For `--format answer`: only notes and failures. It keeps the latest reply for its caller to print."""

    reply = ""

    def show(self, event: Event) -> None:
        if isinstance(event, events.RoundFinished):
            self.reply = wording.printable(event_text.said(event.items)[1]).lstrip("\n")
        elif isinstance(event, events.Note | events.Failure | events.Retrying | events.PursuitEnded):
            super().show(event)

    def finish(self, status: str | None, hint: str | None) -> None:
        super().finish(status, status and hint)
