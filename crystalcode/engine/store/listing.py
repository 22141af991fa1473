"""The saved sessions, known from their first line alone."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

from crystalcode.engine.config.home import Home
from crystalcode.engine.store import log


class Summary(NamedTuple):
    updated: float
    id: str
    workspace: str
    title: str

    @property
    def when(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.updated))

    def description(self, with_workspace: bool) -> str:
        return "  ".join([self.when, *[self.workspace] * with_workspace, self.id])


def sessions(home: Home, workspace: str | None = None) -> list[Summary]:
    """Newest first. Unreadable files are left out."""
    try:
        names = os.listdir(home.path("sessions"))
    except OSError:
        return []
    ids = [name[:-6] for name in names if name.endswith(".jsonl") and log.is_id(name[:-6])]
    found = [summary for session_id in ids if (summary := _summary(home, session_id))]
    return sorted((summary for summary in found if workspace in (None, summary.workspace)), reverse=True)


def _summary(home: Home, session_id: str) -> Summary | None:
    try:
        descriptor = os.open(log.path_of(home, session_id), os.O_RDONLY | os.O_NONBLOCK)
        try:
            header, updated = log.read_header(descriptor), os.fstat(descriptor).st_mtime
        finally:
            os.close(descriptor)
    except OSError:
        return None
    if not header:
        return None
    workspace = log.moved_to(home, session_id) or str(header.get("workspace", ""))
    return Summary(updated, session_id, workspace, str(header.get("title", "")))
