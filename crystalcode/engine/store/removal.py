"""Deletes a saved session, with all that belongs to it alone."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from glob import escape, glob

from crystalcode.base import disk
from crystalcode.base.errors import InUse, UserError, reason
from crystalcode.engine.config.home import Home
from crystalcode.engine.store import listing, log

_BLOCK_BYTES = 1 << 20
_OVERLAP_BYTES = 128  # More than a name that is looked for.
_IMAGE = re.compile(rb'"[cC]ontentHash"\s*:\s*"([0-9a-fA-F]{64})"')
_OUTPUTS = re.compile(rb"/outputs/([0-9a-f]{32})/")


def delete(home: Home, session_ids: list[str]) -> None:
    """Deletes all of them, or none if one is missing or open. Raises UserError."""
    try:
        with ExitStack() as locks:
            changed = max(_hold(home, session_id, locks) for session_id in session_ids)
            # The logs go last, so that after a failure the sessions can be deleted again.
            for path in _shared_by_no_other(home, session_ids, changed):
                _remove(path)
            for session_id in session_ids:
                for path in glob(f"{escape(home.path('undo'))}/*-{session_id}.*"):
                    _remove(path)
                for ending in ("children", "workspace", "json", "jsonl"):
                    _remove(home.path("sessions", f"{session_id}.{ending}"))
    except OSError as error:
        raise UserError(
            f"Cannot delete: {error.filename}: {reason(error)}. Mend that and try again."
        ) from None
    listing.sessions(home)  # This takes their words out of the index.


def _hold(home: Home, session_id: str, locks: ExitStack) -> float:
    """Keeps other processes from opening the session, and gives the time of its last change."""
    path = listing.file_of(home, session_id)
    try:
        # NFS locks only a file that is open for writing.
        descriptor = os.open(path, (os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY) | os.O_NONBLOCK)
        locks.callback(os.close, descriptor)
        log.lock(descriptor, session_id)
    except FileNotFoundError:
        raise UserError(f"There is no session {session_id}. To list them: crystal sessions --all") from None
    except InUse:
        raise UserError(
            f"Session {session_id} is open, so nothing was deleted. Close it first; "
            f"crystal attach {session_id[:8]} brings it here."
        ) from None
    return os.fstat(descriptor).st_mtime


def _shared_by_no_other(home: Home, session_ids: list[str], changed: float) -> list[str]:
    """Their images and saved outputs, less those that another session names, as a fork does."""
    folder = escape(home.path("sessions"))
    files = [*glob(f"{folder}/*.json*"), *glob(f"{folder}/*.children/*.jsonl")]
    own = {path for path in files if os.path.relpath(path, home.path("sessions"))[:32] in session_ids}
    paths = {session_id.encode(): home.path("outputs", session_id) for session_id in session_ids}
    for block in (block for path in own for block in _blocks(path)):
        paths |= {name: home.path("outputs", name.decode()) for name in _OUTPUTS.findall(block)}
        paths |= {name: home.path("media", name.decode().lower()) for name in _IMAGE.findall(block)}

    def may_go(name: str, path: str) -> bool:
        if len(name) == 32:  # A fork names its source's outputs, which are the fork's once that is deleted.
            return name in session_ids or not os.path.exists(listing.file_of(home, name))
        return os.path.getmtime(path) <= changed  # If it is newer, an open session may have just attached it.

    paths = {
        name: path for name, path in paths.items() if os.path.exists(path) and may_go(name.decode(), path)
    }
    for other in set(files) - own:
        try:
            for block in _blocks(other) if paths else ():
                paths = {name: path for name, path in paths.items() if name not in block}
        except PermissionError:  # Nobody can tell what that session needs.
            return []
    return [*paths.values()]


def _blocks(path: str) -> Iterator[bytes]:
    if os.path.isfile(path):
        with suppress(FileNotFoundError), disk.open_regular(path) as file:
            last = b""
            while block := file.read(_BLOCK_BYTES):
                yield last + block
                last = block[-_OVERLAP_BYTES:]


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.unlink(path)
