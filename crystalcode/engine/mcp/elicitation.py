"""A server's request for input, put to the operator as questions."""

from __future__ import annotations

import math
from typing import Any

from crystalcode.base.errors import ToolError
from crystalcode.base.record import Record
from crystalcode.base.schema import is_number, unmet
from crystalcode.conversation import Json
from crystalcode.engine.contract.operator import Option, Question
from crystalcode.engine.tool import ToolContext

MAX_FIELDS = 8
MAX_TEXT_CHARACTERS = 2000
MAX_TRIES = 3
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength")
_SKIP = Option("(Skip)", "leave it out")
_DECLINE, _CANCEL = {"action": "decline"}, {"action": "cancel"}


class _Field(Record):
    name: str
    schema: Json
    choices: dict[str, Any]  # By label; empty where the answer is typed.
    required: bool


def _field(name: str, schema: Any, required: bool) -> _Field:
    """Reads one field of a form. Raises ValueError for a kind that cannot be asked."""
    if not isinstance(schema, dict):
        raise ValueError(name)
    choices: dict[str, Any] = {}
    if isinstance(listed := schema.get("oneOf"), list):
        choices = {str(each.get("title", each["const"])): each["const"] for each in listed}
    elif isinstance(listed := schema.get("enum"), list):
        labels = schema.get("enumNames") or listed
        choices = dict(zip(map(str, labels), listed, strict=True))
    elif schema.get("type") == "boolean":
        choices = {"Yes": True, "No": False}
    if not choices and (listed is not None or schema.get("type") not in ("string", "number", "integer")):
        raise ValueError(name)
    return _Field(name, schema, choices, required)


def _question(field: _Field, lead: str, complaint: str) -> Question:
    title, default = str(field.schema.get("title") or field.name), field.schema.get("default")
    options = [Option(label, "default" if value == default else "") for label, value in field.choices.items()]
    if default is not None and not field.choices:
        options.append(Option(str(default), "default"))
    if not field.required:
        options.append(_SKIP)
    about = str(field.schema.get("description") or title)[:MAX_TEXT_CHARACTERS]
    text = "\n".join(filter(None, (lead, complaint, about)))
    return Question(title[:30], text, tuple(options), custom=not field.choices)


def _value(field: _Field, answer: str) -> Any:
    """Reads an answer as its field's type. Raises ValueError with what it must be."""
    schema, kind = field.schema, field.schema.get("type")
    if field.choices:
        return field.choices[answer]
    try:
        value: Any = answer if kind == "string" else int(answer) if kind == "integer" else float(answer)
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError
    except ValueError:
        raise ValueError("a whole number" if kind == "integer" else "a number") from None
    bounds = {name: schema[name] for name in _BOUNDS if is_number(schema.get(name))}
    for demand in unmet(bounds, value):
        raise ValueError(demand.partition(" ")[2])
    return value


def _ask(context: ToolContext, questions: list[Question]) -> list[list[str]] | None:
    try:
        return context.operator.answer(questions, context.cancel)
    except ToolError:  # Nobody is there.
        return None


def answer(server: str, context: ToolContext, params: Json) -> Json:
    try:
        form = params["requestedSchema"]
        required = form.get("required") or ()
        left = [_field(name, schema, name in required) for name, schema in form.get("properties", {}).items()]
    except (AttributeError, KeyError, TypeError, ValueError):
        return _DECLINE
    if len(left) > MAX_FIELDS or params.get("mode", "form") != "form":
        return _DECLINE
    lead = f"The MCP server {server} asks: {str(params.get('message', ''))[:MAX_TEXT_CHARACTERS]}"
    if not left:
        said = _ask(context, [Question(server, lead, (Option("Accept"), Option("Decline")), custom=False)])
        if said is None:
            return _CANCEL
        return {"action": "accept", "content": {}} if said == [["Accept"]] else _DECLINE
    content: Json = {}
    complaints: dict[str, str] = {}
    for _ in range(MAX_TRIES):
        answers = _ask(context, [_question(field, lead, complaints.get(field.name, "")) for field in left])
        if answers is None:
            return _CANCEL
        complaints = {}
        for field, chosen in zip(left, answers, strict=True):
            try:
                if chosen and (field.required or chosen != [_SKIP.label]):
                    content[field.name] = _value(field, chosen[0])
                elif field.required:
                    raise ValueError("answered")
            except ValueError as error:
                complaints[field.name] = f"It must be {error}."
        if not (left := [field for field in left if field.name in complaints]):
            return {"action": "accept", "content": content}
    return _DECLINE
