"""The todo list that the model keeps and the user sees."""

from __future__ import annotations

from collections.abc import Sequence

from crystalcode.base.record import Record

TODO_MARKS = {"pending": " ", "in_progress": "~", "completed": "x", "cancelled": "-"}


class Todo(Record):
    id: str
    content: str
    status: str


def todo_list(todos: Sequence[Todo]) -> str:
    return "\n".join(f"- [{TODO_MARKS[t.status]}] {t.content} (id {t.id})" for t in todos) or "No todos."
