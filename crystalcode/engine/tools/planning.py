"""`todowrite`, `todoread` and `question`: keeping the operator in the picture."""

from __future__ import annotations

import json
from itertools import count

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import abridged, counted, one_line
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine.contract.event_text import ANSWERS, answers_in
from crystalcode.engine.contract.operator import Option, Question
from crystalcode.engine.contract.todos import TODO_MARKS, Todo, todo_list
from crystalcode.engine.tool import (
    BOOLEAN,
    ECHO_CHARACTERS,
    STRING,
    AgentView,
    Past,
    Tool,
    ToolContext,
    harmless,
    schema,
)
from crystalcode.providers import wire

MAX_TODOS = 50
MAX_TODO_CHARACTERS = 200
_CARRIED = "- The user's answer to "


def _with_ids(entries: list[Json], existing: dict[str, Todo]) -> list[Json]:
    """Gives each todo an id: its own, that of the todo with the same content, or a new one."""
    taken = {*existing, *(entry.get("id") for entry in entries)}
    free = (str(number) for number in count(1) if str(number) not in taken)
    known = {todo.content: todo.id for todo in existing.values()}
    return [{**e, "id": e.get("id") or known.pop(e.get("content", ""), None) or next(free)} for e in entries]


def _write_todos(context: ToolContext, arguments: Json) -> str:
    existing = {todo.id: todo for todo in context.state.todos} if arguments.get("merge") else {}
    given: dict[str, Todo] = {}
    for entry in _with_ids(arguments["todos"], existing):
        todo = existing.get(entry["id"], Todo(entry["id"], "", "pending"))._replace(**entry)
        todo = todo._replace(content=" ".join(todo.content.split()))
        if not 0 < len(todo.content) <= MAX_TODO_CHARACTERS or len(todo.id) > MAX_TODO_CHARACTERS:
            raise ToolError(
                f"Todo {todo.id[:ECHO_CHARACTERS]} needs a content of 1 to {MAX_TODO_CHARACTERS} characters."
            )
        if given.setdefault(todo.id, todo) is not todo:
            raise ToolError(f"The id {todo.id} is used twice. Give each todo its own.")
    merged = existing | given
    if arguments.get("reorder"):
        merged = given | merged  # A key keeps the place where it first came.
    if len(merged) > MAX_TODOS:
        raise ToolError(f"The list holds at most {MAX_TODOS} todos. Combine some, or drop finished ones.")
    context.state.todos = tuple(merged.values())
    return todo_list(context.state.todos)


def _ask(context: ToolContext, arguments: Json) -> str:
    questions = [
        Question(
            entry.get("header", ""),
            entry["question"],
            tuple(Option(**option) for option in entry.get("options", ())),
            entry.get("multiple", False),
            entry.get("custom", True),
        )
        for entry in arguments["questions"]
    ]
    if not questions or not all(question.options or question.custom for question in questions):
        raise ToolError("Send at least one question, and give each options or allow a custom answer.")
    answers = context.operator.answer(questions, context.cancel)
    if answers is None:
        raise ToolError(
            "The user dismissed the questions. Do not ask them again; use your judgement, or stop."
        )
    return ANSWERS + wire.arguments_text({"answers": answers})


def _answers_given(agent: AgentView, past: Past) -> list[str]:
    """The user's answers so far, or the newest if not all fit."""
    lines = [line.removeprefix(_CARRIED) for line in past.listed if line.startswith(_CARRIED)]
    for call, result in past.dropped:
        questions = wire.arguments_object(call.arguments).get("questions", ())
        for asked, answer in zip(questions, answers_in(result.text), strict=False):
            quoted = (json.dumps(each, ensure_ascii=False) for each in (one_line(asked["question"]), answer))
            lines.append(abridged(": ".join(quoted), past.characters // 2))
    while sum(map(len, lines)) > past.characters:
        del lines[0]
    return [_CARRIED + line for line in lines]


def _array(item: Json) -> Json:
    return {"type": "array", "items": item}


_TODO = schema(id=STRING, content=STRING, status={**STRING, "enum": list(TODO_MARKS)})
_OPTIONS = _array(schema({"label": STRING}, description=STRING))
_QUESTION = schema({"question": STRING}, header=STRING, options=_OPTIONS, multiple=BOOLEAN, custom=BOOLEAN)
TOOLS = (
    Tool(
        ToolSpec(
            "todowrite",
            "Replace the todo list that the user sees. merge updates by id instead; reorder then moves "
            "those first.",
            schema({"todos": _array(_TODO)}, merge=BOOLEAN, reorder=BOOLEAN),
        ),
        lambda arguments: counted(len(arguments["todos"]), "item"),
        harmless,
        _write_todos,
        kind="todos",
    ),
    Tool(
        ToolSpec("todoread", "Show the todo list.", schema()),
        lambda _: "",
        harmless,
        lambda context, _: todo_list(context.state.todos),
    ),
    Tool(
        ToolSpec(
            "question",
            "Ask the user to decide what you cannot find out. header is a short label; put the option you "
            "recommend first. They can type their own answer unless custom=false.",
            schema({"questions": _array(_QUESTION)}),
        ),
        lambda arguments: "; ".join(entry["question"] for entry in arguments["questions"]),
        harmless,
        _ask,
        kind="question",
        for_children=False,
        carry=_answers_given,
    ),
)
