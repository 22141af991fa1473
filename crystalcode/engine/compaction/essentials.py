"""What a summary must not be trusted with, and is carried beside it word for word.

That is the user's answers, the skills in use and the running tasks. Each compaction reads the list that
the one before it wrote, so nothing fades.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from crystalcode.base import wording
from crystalcode.base.errors import ToolError
from crystalcode.conversation import Item, Message, ToolCall, ToolResult, unmarked
from crystalcode.engine.store.model_context import CHARACTERS_PER_TOKEN
from crystalcode.engine.tools import delegation, planning
from crystalcode.providers import wire

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session

HEADING = "\n\n### Kept word for word\n"
_ANSWER, _SKILL = "- The user's answer to ", "- Skill in use: "
_SHARE = 10  # Answers may take this part of the context, and so may skills.


def _earlier(items: Sequence[Item], lead: str) -> list[str]:
    first = items[0] if items else None
    text = first.text if isinstance(first, Message) and first.role == "summary" else ""
    listed = text.partition(HEADING)[2].partition("\n\n")[0]
    return [line.removeprefix(lead) for line in listed.split("\n") if line.startswith(lead)]


def _results(items: Sequence[Item], tool: str) -> Iterator[tuple[ToolCall, str]]:
    calls = {item.id: item for item in items if isinstance(item, ToolCall) and item.name == tool}
    for item in items:
        if isinstance(item, ToolResult) and item.ok and item.call_id in calls:
            yield calls[item.call_id], item.text


def _answers(items: Sequence[Item], characters: int) -> list[str]:
    """The newest, if not all fit."""
    lines = _earlier(items, _ANSWER)
    for call, text in _results(items, "question"):
        questions = wire.arguments_object(call.arguments).get("questions", ())
        for asked, answer in zip(questions, planning.answers_in(text), strict=False):
            quoted = (
                json.dumps(each, ensure_ascii=False) for each in (wording.one_line(asked["question"]), answer)
            )
            lines.append(wording.abridged(": ".join(quoted), characters // 2))
    while sum(map(len, lines)) > characters:
        del lines[0]
    return [_ANSWER + line for line in lines]


def _skills(items: Sequence[Item]) -> list[str]:
    loaded = (str(wire.arguments_object(call.arguments).get("name")) for call, _ in _results(items, "skill"))
    names = [*(re.sub(r" \(.*\)$", "", line) for line in _earlier(items, _SKILL)), *loaded]
    return list(dict.fromkeys(name.strip().lower() for name in names))


def of(session: Session, dropped: Sequence[Item], tail: Sequence[Item]) -> str:
    """`dropped` begins with the earlier summary, if there is one. Empty if there is nothing to carry."""
    room = session.limits.ceiling * CHARACTERS_PER_TOKEN // _SHARE
    lines, bodies = _answers(dropped, room), []
    for name in (name for name in _skills(dropped) if name not in _skills(tail)):
        body = ""
        with suppress(ToolError, OSError):
            body = session.masker.masked(delegation.skill_text(session, name))
        if body and len(body) <= room:
            room -= len(body)
            bodies.append(body)
        lines.append(f"{_SKILL}{name} ({'below' if body in bodies else 'load it again before you go on'})")
    for name, task in session.shell.tasks.items() if not session.parent else ():
        if task.state == "running":
            lines.append(f"- Still running, taskId {name}: {wording.one_line(task.assessment.fingerprint)}")
    return HEADING + unmarked("\n\n".join(["\n".join(lines), *bodies])) if lines else ""
