"""Finds what the model's context was before an earlier turn. The log keeps everything that came after."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record
from crystalcode.conversation import Item, Message
from crystalcode.engine.agent.session import Session
from crystalcode.engine.store import log_reader, model_context, reading
from crystalcode.engine.store.log_reader import LogReader
from crystalcode.engine.store.undo_notices import notice, report_in
from crystalcode.providers import wire

_MARKS = (b'{"type":"turn"', b'{"type":"rewind"', b'{"type":"retract"')


class Point(Record):
    number: int
    offset: int
    is_local: bool  # Undo here knows what it changed.
    text: str


@contextmanager
def _log(session: Session) -> Iterator[LogReader]:
    try:
        with log_reader.opened(session.thread.log.path) as log:
            yield log
    except OSError as error:
        raise UserError(f"Cannot read {session.thread.log.path}: {reason(error)}.") from None


def points(session: Session) -> list[Point]:
    """The turns that led here, oldest first."""
    if not os.path.exists(session.thread.log.path):
        return []
    found: list[Point] = []
    opened: Point | None = None  # The line before began a turn, so this one holds its message.
    place = session.thread.log.place
    with _log(session) as log:
        for offset, line in log.lines(0, log.size):
            matters = opened or line.startswith(_MARKS)
            record = wire.arguments_object(line.decode("utf-8", "replace")) if matters else {}
            kind, number = (
                record.get("type"),
                record["number"] if isinstance(record.get("number"), int) else 0,
            )
            if opened and record.get("role") == "user":
                found.append(opened._replace(text=str(record.get("text"))))
            elif kind == "rewind":
                found = [point for point in found if point.number < number]
            elif kind == "retract":
                del found[-1:]
            opened = Point(number, offset, record.get("place") == place, "") if kind == "turn" else None
    return found


def _still_matters(item: Item, point: Point) -> bool:
    """An undo of an earlier turn does, and so does one that left something."""
    about = re.match(r"\w+ turn (\d+).*?( left alone)?\.$", report_in(item) or "", re.M)
    return about is not None and (int(about[1]) < point.number or bool(about[2]))


def go_back(session: Session, point: Point, remarks: list[str]) -> None:
    """`remarks` say what became of the files."""
    with _log(session) as log:
        then = reading.replayed(log, point.offset)
        since = [item for item in reading.archived(log, point.offset) if _still_matters(item, point)]
    told = notice("\n".join(["Later messages were taken back.", *remarks]))
    session.thread.state.todos, session.thread.state.last_usage = then.state.todos, None
    rewound = f"Rewound to before turn {point.number}. The model no longer sees it or what followed."
    marker = Message("summary", "\n\n".join([rewound, *remarks]))
    session.thread.log.mark("rewind", point.number)
    session.thread.replace([*model_context.unbound(then.items), *since, told], marker)
