"""An archive as one web page, made to be shared: it runs nothing, loads nothing, and masks known secrets."""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Iterator
from html import escape
from itertools import chain
from pathlib import Path

from crystalcode.base import wording
from crystalcode.base.wording import counted, one_line
from crystalcode.conversation import MARKER, Item, Message, Reasoning, ToolCall, ToolResult, unmarked
from crystalcode.engine.config import credentials
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.store import own_commands, reminders, undo_notices
from crystalcode.engine.store.archive import markup
from crystalcode.engine.store.archive.contents import AnsweredPlan, Archive, ChildArchive, rounds, with_plans
from crystalcode.engine.store.archive.texts import plain
from crystalcode.engine.workspace.secrets import masking, project
from crystalcode.providers import wire

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
# A call is named by the first of these arguments that it has. The tools themselves need an open session.
_SUBJECTS = ("command", "pattern", "path", "url", "label", "name", "query")
_FOLD_END = "</div></details>"
_TITLE_CHARACTERS = 80
_SUBJECT_CHARACTERS = 160
_TODO_SIGNS = {"pending": "○", "in_progress": "◐", "completed": "✓", "cancelled": "✗"}


def written(archive: Archive) -> Iterator[str]:
    writer = _Writer(archive, _masker(archive))
    title = writer.line(archive.title, _TITLE_CHARACTERS) or "Crystal Code session"
    facts = " · ".join(map(writer.line, filter(None, _facts(archive))))
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    head = f"""<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header><h1 dir="auto">{title}</h1><p>{facts}</p></header>
<main>
"""
    foot = f"</main>\n<footer>Crystal Code session {escape(archive.id)}</footer>\n</body>\n</html>\n"
    # Last, because Markdown can spell a control character as an entity.
    return map(plain, chain([head], writer.conversation(), [foot]))


def _masker(archive: Archive) -> masking.Masker:
    """Masks every known secret: results were masked as they came, but not what the user or model said."""
    home = archive.home
    keys = credentials.every_key(home, Catalog(home, home.load("config.json")).endpoints)
    results = (
        item.text for own in _all(archive) for item in own.items() if isinstance(item, Message | ToolResult)
    )
    with_keys = "\n".join(text for text in results if "PRIVATE KEY" in text)
    of_the_project = project.secrets(with_keys, archive.workspace, from_git=True)
    secrets = [*keys, *masking.in_environment(os.environ), *of_the_project]
    in_json = [(name, json.dumps(value, ensure_ascii=False)[1:-1]) for name, value in secrets]
    return masking.Masker(secrets + in_json)


def _all(archive: Archive) -> list[Archive]:
    return [archive, *(child.archive for child in archive.children)]


def _facts(archive: Archive) -> list[str]:
    """The folder goes by its last name alone: the rest of its path says more of the user than of the work."""
    state, usage = archive.state, archive.state.total_usage
    return [
        os.path.basename(archive.workspace),
        state.surroundings.get("branch", ""),
        state.model.get("model", ""),
        archive.created[:10],
        counted(state.user_turns, "turn"),
        f"{wording.short_count(usage.input + usage.output)} tokens" if usage else "",
    ]


def _fold(kind: str, head: str, body: str) -> str:
    return f'<details class="{kind}"><summary>{head}</summary><div>{body}{_FOLD_END}'


class _Writer:
    """Every text of the conversation reaches the page through `_safe`, and is then escaped or parsed."""

    def __init__(self, archive: Archive, masker: masking.Masker, asker: str = "User") -> None:
        self._archive = archive
        self._masker = masker
        self._asker = asker
        self._unplaced = {child.archive.id: child for child in archive.children}

    def _safe(self, text: str) -> str:
        return self._masker.masked(plain(unmarked(text)))  # A colour may lie in the middle of a secret.

    def line(self, text: str, characters: int = _SUBJECT_CHARACTERS) -> str:
        return escape(one_line(self._safe(text), characters))  # The cut could leave half a secret.

    def _block(self, text: str) -> str:
        shown = self._safe(text).strip("\n")
        return f"<pre>{escape(shown)}</pre>" if shown.strip() else ""

    def _prose(self, text: str) -> str:
        return f'<div class="prose" dir="auto">{markup.prose(self._safe(text))}</div>'

    def _images(self, text: str) -> str:
        shown = ""
        for number in dict.fromkeys(re.findall(MARKER, text)):
            if image := self._archive.image(number):  # Its type is told by its bytes, and is never SVG.
                address = f"data:{image.mime_type};base64,{base64.b64encode(image.data).decode()}"
                shown += f'<img alt="Image #{number}" src="{address}">'
            else:
                shown += f'<p class="aside">Image #{number} is missing.</p>'
        return shown

    def conversation(self) -> Iterator[str]:
        for run in rounds(self._archive.items()):
            yield from self._entries(with_plans(run))
        for child in self._unplaced.values():
            yield from self._child(child)
        yield f"{self._todos()}\n"

    def _entries(self, items: list[Item | AnsweredPlan]) -> Iterator[str]:
        results = _results(items)
        for at, item in enumerate(items):
            if isinstance(item, AnsweredPlan):
                head = f"<h2>Plan ({escape(self._safe(item.outcome))})</h2>"
                yield f'<section class="plan">{head}{self._prose(item.text)}</section>\n'
            elif isinstance(item, ToolCall):
                yield self._call(item, result := results.get(at)) + "\n"
                for started in [each for each in self._unplaced if result and each in result.text]:
                    yield from self._child(self._unplaced.pop(started))
            elif isinstance(item, Reasoning) and item.text.strip():
                yield _fold("aside", "Thinking", self._prose(item.text)) + "\n"
            elif isinstance(item, Message) and item.text.strip():
                yield self._message(item) + "\n"

    def _message(self, message: Message) -> str:
        if message.role == "assistant":
            return self._prose(message.text)
        if message.role == "summary":
            return _fold("aside", "The context was compacted here", self._prose(message.text))
        if message.role == "system":
            return _fold("aside", "System prompt", self._block(message.text))
        if own := own_commands.found_in(message):
            return self._call(*own, name="The user ran")
        if report := undo_notices.report_in(message):
            return _fold("aside", "Undo", self._block(report))
        if reminder := reminders.text_in(message):
            return _fold("aside", "A note to the model", self._block(reminder))
        said = f'<p dir="auto">{escape(self._safe(message.text).strip())}</p>'
        return f'<section class="user"><h2>{self._asker}</h2>{said}{self._images(message.text)}</section>'

    def _call(self, call: ToolCall, result: ToolResult | None, name: str = "") -> str:
        arguments = wire.arguments_object(call.arguments)
        subject = next((value for key in _SUBJECTS if isinstance(value := arguments.get(key), str)), "")
        outcome = "unfinished" if result is None else "done" if result.ok else "failed"
        name = name or wording.title(self._safe(call.name))
        head = f"<b>{self.line(name)}</b> <code>{self.line(subject)}</code>"
        head += "" if outcome == "done" else f" <i>{outcome}</i>"
        given = "".join(
            f"<dt>{self.line(key)}</dt><dd>{self._value(value)}</dd>" for key, value in arguments.items()
        )
        body = f"<dl>{given}</dl>" if given else self._block(call.arguments.removeprefix("{}"))
        if result is None:
            return _fold(f"call {outcome}", head, body)
        parts = [_fold(f"call {outcome}", head, body + self._block(result.text)), self._images(result.text)]
        if result.diff:  # A carriage return in a line must not make two of it.
            parts.append(markup.diff(self._safe(result.diff.replace("\r", "")).split("\n")))
        return "".join(parts)

    def _value(self, value: object) -> str:
        return self._block(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

    def _child(self, child: ChildArchive) -> Iterator[str]:
        agent, label, status = map(self.line, (child.agent, child.label, child.status))
        head = f"<b>Child agent {agent}</b> {label} <i>{status}</i>"
        yield _fold("child", head, "").removesuffix(_FOLD_END)
        yield from _Writer(child.archive, self._masker, "Task").conversation()
        yield f"{_FOLD_END}\n"

    def _todos(self) -> str:
        rows = "".join(
            f'<li class="{todo.status}">{_TODO_SIGNS[todo.status]} {escape(self._safe(todo.content))}</li>'
            for todo in self._archive.state.todos
        )
        return rows and f'<section class="todos"><h2>Todos</h2><ul>{rows}</ul></section>'


def _results(items: list[Item | AnsweredPlan]) -> dict[int, ToolResult]:
    """Each result, under the place of its call. A model may use one id again in a later round."""
    places: dict[str, int] = {}
    found = {}
    for at, item in enumerate(items):
        if isinstance(item, ToolCall):
            places[item.id] = at
        elif isinstance(item, ToolResult) and item.call_id in places:
            found[places[item.call_id]] = item
    return found
