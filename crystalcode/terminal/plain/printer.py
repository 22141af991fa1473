"""Events and command output as labelled lines."""

from __future__ import annotations

from crystalcode.base.wording import printable
from crystalcode.conversation import ReasoningDelta, TextDelta
from crystalcode.engine import Settings
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.commands import Output, Table, parts_of
from crystalcode.engine.contract.events import Event
from crystalcode.terminal import detect, outcomes, phrases
from crystalcode.terminal.plain.console import Console


class Printer:
    def __init__(self, console: Console) -> None:
        self._console = console
        self.settings: Settings
        self._label = ""  # Of the stream that is being written.

    def show(self, event: Event) -> None:
        console = self._console
        is_a_childs_step = isinstance(event, events.ChildEvent) and not isinstance(
            event.event, events.TurnFinished
        )
        if isinstance(event, events.StatusChanged) or is_a_childs_step:
            return
        if isinstance(event, ReasoningDelta) and not self.settings.verbose_thinking:
            return
        if isinstance(event, TextDelta | ReasoningDelta):
            label, text = "Assistant" if isinstance(event, TextDelta) else "Thinking", event.text
            if label != self._label and (text := text.lstrip()):
                console.end_line()
                console.write(f"[{label}] ")
                self._label = label
            console.write(text)
            return
        self._label = ""
        if isinstance(event, events.ToolStarted) and self.settings.verbose_calls and event.kind != "plan":
            console.line(event_text.heading(event.call, event.summary))
        elif isinstance(event, events.ToolFinished):
            for line in self._lines_of(event):
                console.line(f"  {line}".rstrip())
        elif (
            isinstance(event, events.ToolApproved) and event.rule == "review" and self.settings.verbose_review
        ):
            console.line(f"[Review] Allowed: {event.rationale}")
        elif isinstance(event, events.ChildEvent) and isinstance(event.event, events.TurnFinished):
            console.line(event_text.settled(event.child, event.event))
        elif isinstance(event, events.Compacted) and (
            event.summary or event.tokens_after < event.tokens_before
        ):
            shown = self.settings.show_summary if event.manual else self.settings.show_automatic_summary
            if shown and event.summary:
                console.line(f"[Earlier context]\n{event.summary}")
            console.line(f"[Note] {event_text.compacted(event)}")
        elif isinstance(event, events.Note | events.Failure):
            console.line(f"[{'Note' if isinstance(event, events.Note) else 'Error'}] {event.message}")
        elif isinstance(event, events.Loading) and event.remote:
            console.line(f"[Loading Tools] {event.name}")
        elif isinstance(event, events.PursuitChecked | events.PursuitEnded):
            console.line(f"[Pursuit] {event_text.of_pursuit(event)}")
        elif isinstance(event, events.Retrying):
            console.line(f"[Note] {event_text.retrying(event)}")
        elif isinstance(event, events.TurnFinished) and event.stop in phrases.STOPS:
            console.line(f"[Stopped] {phrases.STOPS[event.stop]}")

    def _lines_of(self, event: events.ToolFinished) -> list[str]:
        """As much of a result as the full screen shows unopened."""
        settings, (call, result, kind) = self.settings, event
        if not outcomes.shows_result(settings, kind, result):
            count = outcomes.found(kind, result)
            return [f"({count})"] if count and settings.verbose_results else []
        lines, (status, output) = event_text.excerpt(kind, result), outcomes.of_command(result.text)
        if kind not in ("command", "background") or settings.verbose_commands or not call.id:
            return lines
        if result.ok:
            return ["<earlier lines hidden>", lines[-1]] if len(lines) > 1 else lines
        telling = outcomes.telling_lines(printable(output))
        is_all = len(telling) >= len(list(filter(str.strip, output.split("\n"))))
        return lines if is_all or not status else [f"({status}; /show gives all of it)", *telling]

    def output(self, output: Output) -> None:
        for part in parts_of(output):
            self._console.line(detect.table_text(*part).rstrip("\n") if isinstance(part, Table) else part)
