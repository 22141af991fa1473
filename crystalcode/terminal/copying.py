"""`/copy`: a recent answer, code block or command, as the text that it was written as."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.wording import counted, one_line
from crystalcode.conversation import Message
from crystalcode.engine import Controller
from crystalcode.engine.contract import event_text
from crystalcode.engine.contract.commands import Call, Output, Table, parts_of
from crystalcode.engine.contract.operator import Menu, Option
from crystalcode.engine.contract.snapshot import PastCall, Snapshot
from display.paint.markdown import code_blocks

_OFFERED, _LISTED = 100, 8
_GIST_CHARACTERS = 60
_NOUNS = {"code": "code block", "command": "command"}
_USAGE = "Use /copy alone, or with a number, pick, code [number] or command; add print to select it yourself."


class _Piece(Record):
    kind: str
    text: str
    message: int  # Which one it is of.

    @property
    def gist(self) -> str:
        lines = self.text.count("\n") + 1
        return one_line(self.text[:1000], _GIST_CHARACTERS) + f" ({counted(lines, 'line')})" * (lines > 1)


def _pieces(controller: Controller) -> Iterator[_Piece]:
    """The newest first, but an answer's blocks in their order."""
    for number, said in enumerate(controller.latest()):
        if isinstance(said, Message) and said.role == "assistant":
            yield _Piece("reply", said.text.strip(), number)
            yield from (_Piece("code", code, number) for _, code in code_blocks(said.text))
        elif isinstance(said, PastCall) and said.kind == "plan" and said.summary:
            yield _Piece("reply", event_text.plan_in(said.summary, said.result), number)
        elif isinstance(said, PastCall) and said.kind == "command" and said.summary:
            yield _Piece("command", said.summary, number)


def menu(controller: Controller, words: list[str]) -> Menu | None:
    if "pick" not in (words := [word.lower() for word in words]):
        return None
    pieces, ending = enumerate(islice(_pieces(controller), _OFFERED), 1), " print" * ("print" in words)
    choices = [(Option(piece.gist, piece.kind), f"/copy {number}{ending}") for number, piece in pieces]
    return Menu("Copy", choices) if choices else None


def copy(controller: Controller, send: Callable[[str, bool], Output], call: Call[Snapshot]) -> Output:
    is_printed = "print" in (words := [word.lower() for word in call.words])
    first, *rest = [word for word in words if word != "print"] or ["reply"]
    pieces = list(islice(_pieces(controller), _OFFERED))
    if not (first in ("reply", "code", "command", "pick") or first.isdecimal()) or rest[first == "code" :]:
        raise UserError(_USAGE)
    found = (
        pieces if first == "pick" or first.isdecimal() else [each for each in pieces if each.kind == first]
    )
    if not found:
        raise UserError(f"There is no {_NOUNS.get(first, 'reply')} to copy yet.")
    if first == "pick":
        return _table(pieces)
    if first == "code":
        found = [each for each in found if each.message == found[0].message]
    number = [first] if first.isdecimal() else rest or [str(len(found) if first == "code" else 1)]
    sent = send(found[call.with_words(number).word(values.count(1, len(found))) - 1].text, is_printed)
    return sent if words or len(pieces) == 1 else [*parts_of(sent), _table(pieces[:_LISTED])]


def _table(pieces: list[_Piece]) -> Table:
    rows = [(f"/copy {number}", piece.kind, piece.gist) for number, piece in enumerate(pieces, 1)]
    return Table(("Also", "", "/copy pick has more"), rows)
