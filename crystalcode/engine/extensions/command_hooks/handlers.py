"""Reads the `hooks` of a settings file. One that cannot be used is named, and the rest are kept."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from crystalcode.base import values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.engine.config import rules
from crystalcode.engine.config.rule_files import RuleFile
from crystalcode.engine.config.rules import Rule

# Each with its time limit in seconds, unless a handler has its own.
EVENTS = {
    "SessionStart": 600,
    "UserPromptSubmit": 30,
    "PreToolUse": 600,
    "PostToolUse": 600,
    "PostToolUseFailure": 600,
    "Stop": 600,
    "SubagentStop": 600,
    "SessionEnd": 2,
}
_SPELT = {name.lower(): name for name in EVENTS}


class Handler(Record):
    event: str
    matcher: str
    command: str
    arguments: tuple[str, ...] | None  # With these, no shell is used.
    seconds: float
    condition: Rule | None
    is_async: bool
    file: RuleFile

    @property
    def line(self) -> str:
        return self.command if self.arguments is None else shlex.join([self.command, *self.arguments])

    def matches(self, names: Sequence[str]) -> bool:
        if self.matcher in ("", "*") or not names:
            return True
        if re.fullmatch(r"[\w ,|-]+", self.matcher):
            return not set(re.split(r"\s*[,|]\s*", self.matcher.strip())).isdisjoint(names)
        return any(re.search(self.matcher, name) for name in names)


class FileHooks(Record):
    handlers: list[Handler]
    problems: list[str]
    unsupported: list[str]


def _seconds(value: object) -> float:
    with suppress(ValueError):
        if seconds := values.number(0, 1e9)(value):
            return seconds
    raise ValueError("a number of seconds above 0")


def _matcher(value: object) -> str:
    try:
        return text if (text := values.verbatim(value)) == "*" else re.compile(text).pattern
    except (re.error, RecursionError, OverflowError):
        raise ValueError("names parted by |, or a regular expression") from None


def _command(value: object) -> str:
    """It may be a script of several lines."""
    text = values.text(value).replace("\r\n", "\n")
    if not (text and re.sub("[\n\t]", "", text).isprintable()):
        raise ValueError("a command, in double quotes and without control or invisible characters")
    return text


def _handler(file: RuleFile, event: str, group: Node, node: Node) -> Handler:
    return Handler(
        event,
        group["matcher"].get(_matcher, ""),
        node["command"].require(_command),
        node["args"].get(values.list_of(values.verbatim), None),
        node["timeout"].get(_seconds, EVENTS[event]),
        node["if"].get(lambda value: rules.parse(values.verbatim(value), "ask", file.path), None),
        node["async"].get(values.switch, False),
        file,
    )


def _listed(groups: Node) -> Iterator[tuple[Node, Node]]:
    """People often leave out the inner list."""
    for group in groups.elements():
        yield from (
            (group, node) for node in (group["hooks"].elements() if group["hooks"].present else [group])
        )


def read(file: RuleFile) -> FileHooks:
    found = FileHooks([], [], [])
    try:
        events = file.root["hooks"].members() if file.root and file.scope != "tightening" else []
    except UserError as error:
        return FileHooks([], [f"{error} Until then its hooks do not run."], [])
    if file.root and events:  # A guard under a misspelt event would silently never run.
        found.problems.extend(file.root["hooks"].misspellings(EVENTS))
    for name, groups in events:
        if (event := _SPELT.get(name.lower())) is None:
            found.unsupported.append(f"{name} hooks")
            continue
        try:
            for group, node in _listed(groups):
                try:
                    if (kind := node["type"].get(values.token, "command")) == "command":
                        found.handlers.append(_handler(file, event, group, node))
                    else:
                        found.unsupported.append(f"{event} hooks of type {kind}")
                except UserError as error:
                    found.problems.append(f"{error} That hook is skipped.")
        except UserError as error:
            found.problems.append(f"{error} Those hooks are skipped.")
    return found
