"""The `script` protocol: replays model turns from a JSON file while the tools really run."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from crystalcode.base import document, values
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.conversation import (
    Cancel,
    Delta,
    Item,
    Message,
    Reasoning,
    ReasoningDelta,
    Reply,
    TextDelta,
    ToolCall,
)
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Request, Target

VERSION = 1
MAX_DELAY_SECONDS = 86_400
MAX_WORD_SECONDS = 60


class _Turn(Record):
    items: tuple[Item, ...]
    delay_seconds: float
    word_seconds: float


def _verbatim(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text, in double quotes")
    return value


def _turn(node: Node, word_seconds: float) -> _Turn:
    said = (
        Reasoning(node["reasoning"].get(_verbatim, "")),
        Message("assistant", node["text"].get(_verbatim, "")),
    )
    calls = [
        ToolCall("", call["name"].require(values.name), json.dumps(call["arguments"].value or {}))
        for call in node["calls"].elements()
    ]
    return _Turn(
        (*(item for item in said if item.text), *calls),
        node["delaySeconds"].get(values.number(0, MAX_DELAY_SECONDS), 0),
        node["wordSeconds"].get(values.number(0, MAX_WORD_SECONDS), word_seconds),
    )


class ScriptClient:
    def __init__(self, target: Target) -> None:
        self._path = target.base_url
        root = document.load(self._path)
        if not root.present:
            raise UserError(f"There is no script at {self._path}. Name a JSON file as the address.")
        root.require_version(VERSION)
        if not root["turns"].present:
            raise root["turns"].error('is missing. Give a list such as [{"text": "Hello."}]')
        word_seconds = root["wordSeconds"].get(values.number(0, MAX_WORD_SECONDS), 0)
        self._turns = iter([_turn(node, word_seconds) for node in root["turns"].elements()])

    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        turn = next(self._turns, None)
        if turn is None:
            raise ProviderError(f"The script has no turn left. Add one to {self._path}.")
        cancel.sleep(turn.delay_seconds)
        for item in turn.items:
            if isinstance(item, Message | Reasoning):
                for word in re.findall(r"\S+\s*|\s+", item.text) if turn.word_seconds else [item.text]:
                    emit(TextDelta(word) if isinstance(item, Message) else ReasoningDelta(word))
                    cancel.sleep(turn.word_seconds)
        return Reply(turn.items)

    def close(self) -> None:
        """A script holds nothing open."""
