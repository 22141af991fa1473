"""What a session remembers besides its messages."""

from __future__ import annotations

import threading
from contextlib import suppress
from typing import Any

from crystalcode.conversation import Json, Usage
from crystalcode.engine.config.setting import tool_lists
from crystalcode.engine.contract import pursuit
from crystalcode.engine.contract.todos import TODO_MARKS, Todo

_USAGE_FIELDS = ("inputTokenCount", "outputTokenCount", "reasoningTokenCount", "cachedTokenCount")
_COUNTS = {
    "userTurns": "user_turns",
    "modelCalls": "model_calls",
    "toolCalls": "tool_calls",
    "contextCount": "context_count",
}
# With their types.
_PLAIN: dict[str, Any] = {"mode": str, "title": str, "scripted": bool, "cost": int | float, "access": dict}
_USAGES = {"usage": "last_usage", "cumulativeUsage": "total_usage"}
_MAPS = {
    "files": ("stamps", str),
    "images": ("images", dict),
    "children": ("children", dict),
    "tools": ("tool_counts", int),
}


class State:
    def __init__(self) -> None:
        self.mode = "work"
        self.title = ""  # As the user named the session.
        self.scripted = False  # A script began it, and no person has taken part since.
        self.todos: tuple[Todo, ...] = ()
        self.user_turns = self.model_calls = self.tool_calls = 0
        # The server's, for the latest request; 0 once the context or the model changes.
        self.context_count = 0
        self.last_usage: Usage | None = None
        self.total_usage: Usage | None = None
        self.cost = 0.0  # Dollars, for the models that have prices.
        self.model: Json = {}  # See `remembered`. Empty where a log does not name one.
        self.surroundings: dict[str, str] = {}  # As the model last knew them.
        self.overview: dict[str, str] = {}  # The `text` that the prompt has of a `folder`.
        self.pursuit: pursuit.Pursuit | None = None
        self.access: dict[str, str] = {}
        self.disabled_tools: dict[str, list[str]] = {}
        # These only grow, so a record holds just their new entries.
        self.stamps: dict[str, str] = {}  # Each file's content when the model last saw it.
        self.images: dict[str, Json] = {}
        self.children: dict[str, Json] = {}
        self.tool_counts: dict[str, int] = {}
        self._new: dict[str, Json] = {}
        self._recorded: Json = {}
        self._lock = threading.Lock()  # A child in the background saves while its parent works.

    def put(self, field: str, key: str, value: Any) -> None:
        """Sets an entry of one of the growing maps."""
        with self._lock:
            getattr(self, _MAPS[field][0])[key] = self._new.setdefault(field, {})[key] = value

    def driven(self, by_script: bool) -> None:
        """Notes who is about to add to the session. Once a person has, it stays theirs."""
        self.scripted = by_script and (self.scripted or not self.user_turns)

    def saw(self, path: str, stamp: str) -> None:
        self.put("files", path, stamp)

    def changes(self, everything: bool = False) -> Json:
        """The fields that differ from the last time this was called."""
        fields: Json = {"mode": self.mode, "todos": [todo._asdict() for todo in self.todos]}
        fields |= {
            "title": self.title,
            "scripted": self.scripted,
            "cost": self.cost,
            "model": self.model,
            "surroundings": self.surroundings,
            "overview": self.overview,
            "pursuit": self.pursuit._asdict() if self.pursuit else {},
            "access": dict(self.access),
            "disabledBuiltInTools": dict(self.disabled_tools),
        }
        fields |= {field: getattr(self, name) for field, name in _COUNTS.items()}
        for field, name in _USAGES.items():
            counts = zip(_USAGE_FIELDS, getattr(self, name) or (), strict=False)
            fields[field] = {key: count for key, count in counts if count is not None}
        changed = {k: v for k, v in fields.items() if everything or self._recorded.get(k) != v}
        with self._lock:
            whole = {field: getattr(self, name) for field, (name, _) in _MAPS.items()}
            maps = whole if everything else self._new
            changed |= {field: dict(entries) for field, entries in maps.items() if entries}
            self._recorded, self._new = fields, {}
        return changed

    def apply(self, fields: Json) -> None:
        """A field of the wrong shape is passed over, so that it cannot cost the conversation."""
        for field, kind in _PLAIN.items():
            if isinstance(fields.get(field), kind):
                setattr(self, field, fields[field])
        if _has_texts(fields.get("model"), ("provider", "model", "thinking", "address")):
            self.model = fields["model"]
        if _has_texts(fields.get("surroundings"), ("folder", "branch", "date")):
            self.surroundings = fields["surroundings"]
        if _has_texts(fields.get("overview"), ("folder", "text")):
            self.overview = fields["overview"]
        if "pursuit" in fields:
            self.pursuit = pursuit.stored(fields["pursuit"])
        with suppress(ValueError):
            self.disabled_tools = tool_lists(fields.get("disabledBuiltInTools"))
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
        for field, (name, kind) in _MAPS.items():
            if isinstance(entries := fields.get(field), dict):
                getattr(self, name).update({k: v for k, v in entries.items() if isinstance(v, kind)})


def _has_texts(value: Any, names: tuple[str, ...]) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(name), str) for name in names)


def _todo(entry: Any) -> Todo | None:
    values = [entry.get(field) for field in Todo._fields] if isinstance(entry, dict) else []
    texts = [value for value in values if isinstance(value, str)]
    return Todo(*texts) if len(texts) == 3 and texts[2] in TODO_MARKS else None
