"""What a session remembers besides its messages."""

from __future__ import annotations

from typing import Any, NamedTuple

from crystalcode.conversation import Json, Usage

TODO_MARKS = {"pending": " ", "in_progress": "~", "completed": "x", "cancelled": "-"}
_USAGE_FIELDS = ("inputTokenCount", "outputTokenCount", "reasoningTokenCount", "cachedTokenCount")
_COUNTS = {"userTurns": "user_turns", "modelCalls": "model_calls", "toolCalls": "tool_calls"}
_USAGES = {"usage": "last_usage", "cumulativeUsage": "total_usage"}


class Todo(NamedTuple):
    id: str
    content: str
    status: str


class State:
    def __init__(self) -> None:
        self.mode = "work"
        self.todos: tuple[Todo, ...] = ()
        self.user_turns = self.model_calls = self.tool_calls = 0
        self.last_usage: Usage | None = None
        self.total_usage: Usage | None = None
        self.stamps: dict[str, str] = {}  # Each file's content when the model last saw it.
        self._new_stamps: dict[str, str] = {}
        self._recorded: Json = {}

    def saw(self, path: str, stamp: str) -> None:
        self.stamps[path] = self._new_stamps[path] = stamp

    def changes(self, everything: bool = False) -> Json:
        """The fields that differ from the last time this was called."""
        fields: Json = {"mode": self.mode, "todos": [todo._asdict() for todo in self.todos]}
        fields |= {field: getattr(self, name) for field, name in _COUNTS.items()}
        for field, name in _USAGES.items():
            counts = zip(_USAGE_FIELDS, getattr(self, name) or (), strict=False)
            fields[field] = {key: count for key, count in counts if count is not None}
        changed = {k: v for k, v in fields.items() if everything or self._recorded.get(k) != v}
        if stamps := self.stamps if everything else self._new_stamps:
            changed["files"] = dict(stamps)
        self._recorded, self._new_stamps = fields, {}
        return changed

    def apply(self, fields: Json) -> None:
        """A field of the wrong shape is passed over, so that it cannot cost the conversation."""
        if fields.get("mode") in ("plan", "work"):
            self.mode = fields["mode"]
        if isinstance(todos := fields.get("todos"), list):
            self.todos = tuple(todo for entry in todos if (todo := _todo(entry)))
        for field, name in _COUNTS.items():
            if isinstance(fields.get(field), int):
                setattr(self, name, fields[field])
        for field, name in _USAGES.items():
            if isinstance(usage := fields.get(field), dict):
                counts: list[Any] = [
                    n if isinstance(n := usage.get(key), int) else None for key in _USAGE_FIELDS
                ]
                setattr(self, name, None if None in counts[:2] else Usage(*counts))
        if isinstance(stamps := fields.get("files"), dict):
            self.stamps.update(stamps)


def _todo(entry: Any) -> Todo | None:
    values = [entry.get(field) for field in Todo._fields] if isinstance(entry, dict) else []
    texts = [value for value in values if isinstance(value, str)]
    return Todo(*texts) if len(texts) == 3 and texts[2] in TODO_MARKS else None
