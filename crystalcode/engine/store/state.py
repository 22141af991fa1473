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
# By their names in a record: the attributes that hold one value, each with its type.
_SINGLE: dict[str, tuple[str, Any]] = {
    "mode": ("mode", str),
    "title": ("title", str),
    "scripted": ("scripted", bool),
    "cost": ("cost", int | float),
    "access": ("access", dict),
    "userTurns": ("user_turns", int),
    "modelCalls": ("model_calls", int),
    "toolCalls": ("tool_calls", int),
    "contextCount": ("context_count", int),
}
# Objects, each with the texts that it must hold.
_OBJECTS = {
    "model": ("provider", "model", "thinking", "address"),
    "surroundings": ("folder", "branch", "date"),
    "overview": ("folder", "text"),
}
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
        fields: Json = {field: getattr(self, name) for field, (name, _) in _SINGLE.items()}
        fields |= {field: getattr(self, field) for field in _OBJECTS}
        fields |= {
            "todos": [todo._asdict() for todo in self.todos],
            "pursuit": self.pursuit._asdict() if self.pursuit else {},
            "access": dict(self.access),  # Copies, since these two are changed in place.
            "disabledBuiltInTools": dict(self.disabled_tools),
        }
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
        """Takes a record's fields. One of the wrong shape is passed over, lest it cost the conversation."""
        for field, (name, kind) in _SINGLE.items():
            if isinstance(fields.get(field), kind):
                setattr(self, name, fields[field])
        for field, texts in _OBJECTS.items():
            value = fields.get(field)
            if isinstance(value, dict) and all(isinstance(value.get(text), str) for text in texts):
                setattr(self, field, value)
        if "pursuit" in fields:
            self.pursuit = pursuit.stored(fields["pursuit"])
        with suppress(ValueError):
            self.disabled_tools = tool_lists(fields.get("disabledBuiltInTools"))
        if isinstance(todos := fields.get("todos"), list):
            self.todos = tuple(todo for entry in todos if (todo := _todo(entry)))
        for field, name in _USAGES.items():
            if isinstance(usage := fields.get(field), dict):
                counts: list[Any] = [
                    n if isinstance(n := usage.get(key), int) else None for key in _USAGE_FIELDS
                ]
                setattr(self, name, None if None in counts[:2] else Usage(*counts))
        for field, (name, kind) in _MAPS.items():
            if isinstance(entries := fields.get(field), dict):
                getattr(self, name).update({k: v for k, v in entries.items() if isinstance(v, kind)})


def _todo(entry: Any) -> Todo | None:
    values = [entry.get(field) for field in Todo._fields] if isinstance(entry, dict) else []
    texts = [value for value in values if isinstance(value, str)]
    return Todo(*texts) if len(texts) == 3 and texts[2] in TODO_MARKS else None
