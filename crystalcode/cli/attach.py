"""`crystal attach`: finds the session, and becomes its front or starts it again."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record
from crystalcode.engine.config.home import Home
from crystalcode.terminal import detect, session_label
from crystalcode.terminal.attach import attach_socket, split
from crystalcode.terminal.attach.front import Front
from crystalcode.terminal.attach.registry import FOLDER, PARKED, Registry, SessionRecord

_ENDING_SECONDS = 5.0
_POLL_SECONDS = 0.05
_QUOTED_CHARACTERS = 40
_MAX_ANSWER_BYTES = 4096


class _Candidate(Record):
    name: str  # In the registry, if it is there.
    record: SessionRecord


def attach(home: Home, prefix: str, converse: Callable[[dict[str, Any], str], int]) -> int:
    """Brings the session with that id prefix here. `converse` starts one from flags and a draft."""
    registry = _registry(home)
    found = _candidates(home, registry, prefix)
    if not detect.has_screen():
        raise UserError(
            f"{_table(found)}Attaching needs a terminal that can show the full screen. "
            "Line by line, a session that has ended opens with crystal --resume <id>."
        )
    running = [each for each in found if each.record.activity != PARKED]
    is_obvious = len(running) == 1 and not (prefix or running[0].record.attached)
    name, record = found[0] if is_obvious or len(found) == 1 else _choose(found)
    if registry and record.activity != PARKED:
        is_elsewhere = record.host != os.uname().nodename  # A shared home.
        if is_elsewhere and not attach_socket.is_open(registry.address(name)):
            raise UserError(f"That session runs on {record.host}. Log in there to attach.")
        if not _has_ended(registry, name):
            return Front(*attach_socket.hand_over(registry.address(name)), is_parent=False).run()
        record = _candidates(home, registry, record.id)[0].record
    if registry and "--resume" not in record.flags:  # Only a draft, which goes on under a new id.
        registry.remove(name)
    with suppress(OSError):
        os.chdir(record.directory or record.workspace)
    return converse({**record.flags, "--home": home.root, "--workspace": record.workspace}, record.draft)


def listed(home: Home, prefix: str) -> str:
    """The table of the sessions that run or are parked; with a prefix, of those that `attach` would offer."""
    registry = _registry(home)
    found = _candidates(home, registry, prefix) if prefix else _registered(registry, "")
    return _table(found) if found else f"{_none_running()}\n"


def _none_running() -> str:
    why = f" None can detach here: {split.obstacle()}." if split.obstacle() else ""
    return f"No session is detached or running.{why} For a saved one: crystal --resume all"


def _registry(home: Home) -> Registry | None:
    try:
        return Registry(home.root, create=False) if os.path.isdir("/proc/self/fd") else None
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UserError(f"Cannot use {home.path(FOLDER)}: {reason(error)}. Check --home.") from None


def _has_ended(registry: Registry, name: str) -> bool:
    """Whether the session has ended. It may have while the list was on screen, or be saving now."""
    deadline = time.monotonic() + _ENDING_SECONDS
    while (record := registry.records().get(name)) and record.activity != PARKED:
        if attach_socket.is_open(registry.address(name)) or time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _registered(registry: Registry | None, prefix: str) -> list[_Candidate]:
    """The registered sessions with that id prefix. Those that run come first."""
    records = registry.records() if registry else {}
    found = [_Candidate(name, record) for name, record in records.items() if record.id.startswith(prefix)]
    return sorted(found, key=lambda each: each.record.activity == PARKED)


def _candidates(home: Home, registry: Registry | None, prefix: str) -> list[_Candidate]:
    if found := _registered(registry, prefix):
        return found
    if not prefix:
        raise UserError(_none_running())
    from crystalcode.engine.store import listing

    saved = [each for each in listing.sessions(home) if each.id.startswith(prefix)]
    if not saved:
        start = prefix[:_QUOTED_CHARACTERS]
        raise UserError(f"No session has an id that starts with '{start}'. Try crystal attach alone.")
    return [
        _Candidate(
            "", SessionRecord(each.id, each.workspace, PARKED, title=each.title, flags={"--resume": each.id})
        )
        for each in saved
    ]


def _table(found: list[_Candidate]) -> str:
    def row(record: SessionRecord) -> tuple[str, ...]:
        name, place = session_label.name(record.title), "on a terminal" if record.attached else "detached"
        state = f"{session_label.state(record.activity, name)}, {place}"
        return record.id[:8], PARKED if record.activity == PARKED else state, name, record.workspace

    rows = [(str(number), *row(record)) for number, (_, record) in enumerate(found, 1)]
    return detect.table_text(("", "Session", "State", "Name", "Workspace"), rows)


def _choose(found: list[_Candidate]) -> _Candidate:
    print(_table(found), end="")
    while True:
        print(f"Attach to which? (1-{len(found)}) ", end="", flush=True)
        # Unbuffered, so that keys typed after it reach the session.
        if not (answer := os.read(0, _MAX_ANSWER_BYTES).decode(errors="replace").strip()):
            raise UserError("No session was chosen.")
        if answer.isdecimal() and 1 <= int(answer) <= len(found):
            return found[int(answer) - 1]
