"""The JSON-lines trace: one compact object a line, flushed at once."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from crystalcode.base.streams import Out
from crystalcode.conversation import MARKER, Json, Usage, unmarked
from crystalcode.engine.contract import event_text, events
from crystalcode.engine.contract.events import Event
from crystalcode.engine.contract.snapshot import Snapshot
from crystalcode.providers import wire

# Legal in JSON, but a terminal obeys the first kind and some line readers break at the rest.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


def _timestamp() -> str:
    seconds, nanoseconds = divmod(time.time_ns(), 1_000_000_000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{nanoseconds // 100:07}+00:00"


def _usage(usage: Usage | None) -> Json | None:
    if usage is None:
        return None
    return wire.present(
        {
            "inputTokens": usage.input,
            "outputTokens": usage.output,
            "reasoningTokens": usage.reasoning,
            "cachedTokens": usage.cached,
        }
    )


def _arguments(text: str) -> Any:
    try:
        value = wire.arguments_value(text)
    except ValueError:
        return text if text.strip() else ""
    return text if value is None else value


class JsonTrace:
    def __init__(self, out: Out, show_thinking: bool, snapshot: Callable[[], Snapshot]) -> None:
        self._out = out
        self._show_thinking = show_thinking
        self._snapshot = snapshot
        self._earlier_cost = snapshot().cost

    def _head(self, kind: str) -> Json:
        return {"type": kind, "timestamp": _timestamp(), "sessionID": self._snapshot().id}

    def _record(self, kind: str, **fields: Any) -> None:
        line = wire.dumps(self._head(kind) | wire.present(fields)).decode()
        self._out.write(_UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n", "utf-8")

    def show(self, event: Event) -> None:
        if isinstance(event, events.ChildEvent):
            self._child(event)
        elif isinstance(event, events.TurnStarted):
            self._record("step_start")
        elif isinstance(event, events.PursuitChecked):
            verdict, reason, step = event.check[:3]
            self._record(
                "pursue_check", index=event.number, verdict=verdict, reason=reason, nextStep=step or None
            )
        elif isinstance(event, events.PursuitEnded):
            ended = event.pursuit
            counts = {"checks": ended.checks, "continuations": ended.continuations}
            self._record(
                "pursue",
                status=ended.status,
                reasonCode=ended.reason_code,
                reason=ended.reason or None,
                **counts,
            )
        elif isinstance(event, events.TurnFinished):
            now = self._snapshot()
            is_priced = now.is_priced or now.cost > self._earlier_cost
            self._record(
                "step_finish",
                reason=event.stop,
                modelCalls=event.model_calls,
                toolCalls=event.tool_calls,
                usage=_usage(event.usage),
                lastRequestUsage=_usage(now.last_usage),
                cumulativeUsage=_usage(now.total_usage),
                cost=round(now.cost - self._earlier_cost, 8) if is_priced and event.usage else None,
                contextWindow=now.window,
            )
        else:
            for kind, fields in self._shared(event):
                self._record(kind, **fields)

    def _shared(self, event: Event) -> Iterator[tuple[str, Json]]:
        """The records that a child has too."""
        if isinstance(event, events.RoundFinished):
            reasoning, reply = event_text.said(event.items)
            if reasoning and self._show_thinking:
                yield "reasoning", {"text": reasoning}
            if reply:
                yield "text", {"text": reply}
        elif isinstance(event, events.ToolFinished):
            call, result = event.call, event.result
            fields = {"callId": call.id, "name": call.name, "arguments": _arguments(call.arguments)}
            fields |= {
                "status": "success" if result.ok else "failure",
                "output": unmarked(result.text).replace("\r\n", "\n"),
            }
            yield "tool_use", {**fields, "images": [*map(int, re.findall(MARKER, result.text))] or None}
        elif isinstance(event, events.Note | events.Failure):
            yield "note" if isinstance(event, events.Note) else "error", {"message": event.message}
        elif isinstance(event, events.Compacted) and event.tokens_after < event.tokens_before:
            yield "note", {"message": event_text.compacted(event)}
        elif isinstance(event, events.Retrying):
            yield (
                "retry",
                {"attempt": event.attempt, "message": event.message, "delaySeconds": event.delay_seconds},
            )

    def _child(self, wrapped: events.ChildEvent) -> None:
        child, event, images = wrapped
        ids = {"childSessionID": child.id, "invocationID": child.invocation}
        for kind, fields in self._shared(event):
            self._record(f"child_{kind}", **ids, **fields)
        if isinstance(event, events.TurnFinished):
            self._record(
                "child_status",
                **ids,
                agent=child.agent,
                label=child.label,
                status=event.stop,
                modelCalls=event.model_calls,
                toolCalls=event.tool_calls,
                images=[
                    {"number": int(n), **image, "source": "child_tool"}
                    for n, image in images.items()
                    if n.isdecimal()
                ],
                usage=_usage(event.usage),
            )

    def answer(self, text: str) -> None:
        """Spliced in as it is: encoding it again would lose a null, and the digits of a long integer."""
        head = wire.dumps(self._head("output")).decode()
        self._out.write(f'{head[:-1]},"value":{text}}}\n', "utf-8")

    def crashed(self) -> None:
        self._record("step_finish", reason="failed")

    def finish(self, status: str | None, hint: str | None) -> None:
        if status:
            self._record("stopped", status=status)
        self._record("session", text=hint)
