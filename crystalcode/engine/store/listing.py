"""The saved sessions, known from the start of their files alone."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable

from crystalcode.base.record import Record
from crystalcode.conversation import Json, unmarked
from crystalcode.engine.config.home import Home
from crystalcode.engine.store import header

PICKER_TITLE = "Resume a session"
_ORIGINAL_BYTES = 1 << 16  # Its first message follows the system prompt.
_TEXT = rb'\s*:\s*"((?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u]){0,%d})'


class Summary(Record):
    updated: float
    id: str
    workspace: str
    title: str

    @property
    def when(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.updated))

    def option(self, with_workspace: bool) -> tuple[str, str]:
        """A picker's label and description."""
        return self.title or self.id, "  ".join([self.when, *[self.workspace] * with_workspace, self.id])


def sessions(home: Home, workspace: str | None = None, note: Callable[[str], object] = len) -> list[Summary]:
    """The saved sessions, newest first. Unreadable files are left out, and named in one note."""
    folder = home.path("sessions", "")
    try:
        names = set(os.listdir(folder))
    except OSError:
        return []
    found, broken = [], []
    for name in names:
        session_id, kind = name[:32], name[32:]
        if kind != ".jsonl" and (kind != ".json" or f"{name}l" in names):
            continue
        first, updated = _start(folder + name, header.read if kind == ".jsonl" else _original_header)
        if not first:
            broken += [name] * bool(updated)
            continue
        place = f"{session_id}.workspace" in names and header.moved_to(home, session_id)
        summary = Summary(
            updated, session_id, place or str(first.get("workspace")), str(first.get("title", ""))
        )
        if workspace in (None, summary.workspace):
            found.append(summary)
    if broken:
        named = ", ".join(sorted(broken)[:5]) + ", ..." * (len(broken) > 5)
        note(f"Left out what cannot be read in {folder}: {named}")
    return sorted(found, reverse=True)


def _start(path: str, read: Callable[[int], Json]) -> tuple[Json, float]:
    """The header and the time of the last change, which is 0 for an empty file."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            return read(descriptor), status.st_mtime * bool(status.st_size)
        finally:
            os.close(descriptor)
    except OSError:
        return {}, 1


def _original_header(descriptor: int) -> Json:
    start = os.pread(descriptor, _ORIGINAL_BYTES, 0)
    place = re.search(rb'"[wW]orkspace"' + _TEXT % 4096, start)
    first = re.search(rb'"[uU]ser"\s*,\s*"[tT]ext"' + _TEXT % 200, start)
    if not place or not (first or len(start) == _ORIGINAL_BYTES or b"## Earlier context" in start):
        return {}
    cut = (first[1] if first else b"").decode("utf-8", "ignore").encode()  # Perhaps inside a character.
    fields = header.fields(b'{"workspace":"%s","title":"%s"}' % (place[1], cut))
    return fields and {**fields, "title": " ".join(unmarked(fields["title"]).split())}
