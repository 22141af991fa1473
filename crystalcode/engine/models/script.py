"""The `script` protocol: a JSON file of model turns, which are played while the tools really run."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, get_args

from crystalcode.base import document, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import (
    Cancel,
    Delta,
    Finish,
    Item,
    Message,
    Reasoning,
    ReasoningDelta,
    Reply,
    TextDelta,
    ToolCall,
    Usage,
)
from crystalcode.engine.config.known_models import Model
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Request, Target

VERSION = 2
TURN = "turn"  # The purpose of a request that is part of an agent's conversation.
MAX_SCRIPT_BYTES = 32 * 1024 * 1024
MAX_DELAY_SECONDS = 86_400
MAX_WORD_SECONDS = 60


class ScriptTurn(Record):
    """What one request gets. The fields are described in docs/formats.md."""

    place: int  # In the file.
    reply: Reply
    delay_seconds: float
    word_seconds: float
    child: str
    purpose: str
    opens_turn: bool
    error: str
    stopped: str
    is_retry: bool
    asked_at: int  # How many turns had ended when this one was asked for.
    after: tuple[str, ...]


class Script(Record):
    path: str
    version: int
    turns: list[ScriptTurn]
    is_ordered: bool
    names: Mapping[str, str]
    models: Mapping[str, Model]


def _verbatim(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text, in double quotes")
    return value


def _call(node: Node) -> ToolCall:
    arguments = node["argumentsText"].get(_verbatim, json.dumps(node["arguments"].value or {}))
    return ToolCall("", node["name"].require(_verbatim), arguments)


def _usage(node: Node) -> Usage | None:
    if node.value is None:
        return None
    count = values.count(0)
    known = (node[name].get(count, None) for name in ("reasoning", "cached"))
    return Usage(node["input"].require(count), node["output"].require(count), *known)


def _turn(place: int, node: Node, word_seconds: float) -> ScriptTurn:
    said = (
        Reasoning(node["reasoning"].get(_verbatim, "")),
        Message("assistant", node["text"].get(_verbatim, "")),
    )
    items: tuple[Item, ...] = (*(item for item in said if item.text), *map(_call, node["calls"].elements()))
    finish: Any = node["finish"].get(values.one_of(*get_args(Finish)), "stop")
    return ScriptTurn(
        place,
        Reply(items, finish, _usage(node["usage"]), node["reason"].get(_verbatim, finish)),
        node["delaySeconds"].get(values.number(0, MAX_DELAY_SECONDS), 0),
        node["wordSeconds"].get(values.number(0, MAX_WORD_SECONDS), word_seconds),
        node["child"].get(_verbatim, ""),
        node["for"].get(_verbatim, TURN),
        node["user"].present,
        node["error"].get(_verbatim, ""),
        node["stopped"].get(_verbatim, ""),
        node["retry"].get(values.switch, False),
        place - node["overlaps"].get(values.count(0), 0),
        tuple(name.require(_verbatim) for name in node["after"].elements()),
    )


def _model(node: Node) -> Model:
    return Model(
        node["contextWindow"].get(values.count(1), None),
        max_tokens=node["maxTokens"].get(values.count(1), None),
        images=node["imageInput"].get(values.switch, False),
    )


def load(path: str) -> Script:
    """Reads a script of any version. Raises UserError."""
    root = document.load(path, MAX_SCRIPT_BYTES)
    if not root.present:
        raise UserError(f"There is no script at {path}. Name a JSON file as the address.")
    root.require_version(VERSION)
    if not root["turns"].present:
        raise root["turns"].error('is missing. Give a list such as [{"text": "Hello."}]')
    word_seconds = root["wordSeconds"].get(values.number(0, MAX_WORD_SECONDS), 0)
    nodes = root["turns"].elements()
    return Script(
        path,
        root["version"].get(values.count(1), 1),
        [_turn(place, node, word_seconds) for place, node in enumerate(nodes)],
        root["ordered"].get(values.switch, False),
        {role: value.require(_verbatim) for node in nodes for role, value in node["names"].members()},
        {name: _model(facts) for node in nodes for name, facts in node["models"].members()},
    )


def play(turn: ScriptTurn, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
    """Streams a turn, and ends as that did. Raises ProviderError or Cancelled."""
    cancel.sleep(turn.delay_seconds)
    for item in turn.reply.items:
        if isinstance(item, Message | Reasoning):
            for word in re.findall(r"\S+\s*|\s+", item.text) if turn.word_seconds else [item.text]:
                emit(TextDelta(word) if isinstance(item, Message) else ReasoningDelta(word))
                cancel.sleep(turn.word_seconds)
    if turn.stopped:
        cancel.set(turn.stopped)
        cancel.check()
    if turn.error:
        error = ProviderError(turn.error, overflow=turn.reply.finish == "overflow")
        error.refused = False  # A repair would take the turn of another request.
        raise error
    return turn.reply


class ScriptClient:
    """Gives each request the next turn, whoever asks, as version 1 does."""

    def __init__(self, target: Target) -> None:
        self.script = load(target.base_url)
        self._turns = iter(self.script.turns)

    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        if (turn := next(self._turns, None)) is None:
            raise ProviderError(f"The script has no turn left. Add one to {self.script.path}.")
        return play(turn, emit, cancel)

    def close(self) -> None:
        """A script holds nothing open."""
