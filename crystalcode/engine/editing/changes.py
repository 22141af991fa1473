"""A file tool's change: planned in memory, shown, then made whole or not at all."""

from __future__ import annotations

import errno
import os
import re
import stat
import threading
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from crystalcode.base import disk
from crystalcode.base.encoding import Encoding, as_read, detect
from crystalcode.base.errors import ToolError, reason
from crystalcode.base.filesystem import folded, on_disk
from crystalcode.conversation import well_formed
from crystalcode.engine.editing import excerpts, losses, syntax
from crystalcode.engine.tool import ToolContext
from crystalcode.engine.workspace import diffs
from crystalcode.engine.workspace.edits import EditPlan, File, FileChange
from crystalcode.engine.workspace.secrets.masking import mask_in

MAX_EDIT_BYTES = 32 * 1024 * 1024
_WARNING_CHARACTERS = 300
_BEYOND_ASCII = r"[^\x00-\x7f]+"
_writing = threading.Lock()


def stamp(data: bytes) -> str:
    return f"{len(data)}:{zlib.crc32(data):08x}"


def unreadable(context: ToolContext, path: str, error: OSError) -> ToolError:
    name = context.fence.shown(path)
    if isinstance(error, FileNotFoundError):
        return ToolError(f"{name} does not exist. Find the right path with glob or list.")
    advice = " Use list to see what it holds." if isinstance(error, IsADirectoryError) else ""
    return ToolError(f"Cannot read {name}: {reason(error)}.{advice}")


def _current(path: str) -> bytes | None:
    try:
        return disk.read_bytes(path, MAX_EDIT_BYTES)
    except FileNotFoundError:
        return None


def _stale(name: str) -> ToolError:
    return ToolError(
        f"{name} has changed since you last read it, so nothing was written. Read it again first."
    )


def load(context: ToolContext, given: str, must_exist: bool = True, binary: bool = False) -> File:
    path = context.fence.resolve(given)
    name = context.fence.shown(path)
    try:
        data = disk.read_bytes(path, MAX_EDIT_BYTES) if must_exist else _current(path)
    except OSError as error:
        raise unreadable(context, path, error) from None
    if data is None:
        if given.endswith("/"):
            raise ToolError(f"{given} names a directory. Give the path of a file.")
        return File(path, name, None, Encoding(), "")
    if context.state.stamps.get(path, stamp(data)) != stamp(data):
        # An edit finds its own text, so a formatter that the agent ran need not cost it another read.
        is_edit = must_exist and not binary
        if not (is_edit and context.agent.shell.was_at_work(os.stat(path).st_ctime_ns)):
            raise _stale(name)
    encoding = detect(data, context.settings.file_encoding)
    if encoding is None and not binary:
        raise ToolError(f"{name} is a binary file, which the file tools do not change. Use bash.")
    return File(path, name, data, encoding, encoding.decode(data) if encoding else "")


def unmasked(context: ToolContext, file: File, text: str) -> str:
    """The model quotes what it saw: masks for the file's secrets, and U+FFFD for bytes that are not text."""
    text = context.agent.masker.restored(text, file.text)
    if "\ufffd" not in text or well_formed(file.text) == file.text:
        return text
    real = {
        as_read(line.rstrip("\r")): line.rstrip("\r") for line in file.text.split("\n") if not line.isascii()
    }
    text = re.sub(r"[^\r\n]+", lambda line: real.get(line[0], line[0]), text)
    if text.count("\ufffd") > file.text.count("\ufffd"):
        raise ToolError(
            f"Nothing was written: \ufffd stands for bytes of {file.name} that are not text, and would "
            "replace them. Leave such a line as it is, or edit the part beside that character."
        )
    return text


def _encoded(file: File, text: str) -> bytes:
    encoding = file.encoding or Encoding()
    if encoding.guessed and (
        added := Counter(re.findall(_BEYOND_ASCII, text)) - Counter(re.findall(_BEYOND_ASCII, file.text))
    ):
        raise ToolError(
            f"{file.name} is not UTF-8, and {encoding.codec} is only a guess, so "
            f"{next(iter(added))[:20]!r} might be written wrongly. Nothing was written. "
            "Keep to ASCII, or ask the user to set fileEncoding in config.json."
        )
    try:
        return encoding.encode(text)
    except UnicodeEncodeError as error:
        raise ToolError(
            f"{file.name} is {encoding.codec}, which cannot hold {error.object[error.start]!r}. "
            "Nothing was written. Use an escape, or ask the user about converting the file."
        ) from None


def _warning(context: ToolContext, file: File, before: str, after: str) -> str:
    breakage = syntax.breakage(file.path, well_formed(before), well_formed(after), context.cancel.waking)
    if not breakage:
        return ""
    words = excerpts.clipped(context.agent.masker, breakage, _WARNING_CHARACTERS, 0, len(breakage))
    verdict = "no longer parses" if before else "does not parse"
    return f"[The change was made, but {file.name} {verdict} as {words}]"


def rewrite(
    context: ToolContext,
    file: File,
    text: str,
    destination: File | None = None,
    shown: tuple[str, str] | None = None,
) -> FileChange:
    """The change that gives a file this text. `shown` is its before and after, if `read` shows another."""
    if mask := mask_in(text, spared=file.text):
        raise ToolError(
            f"Nothing was written: {mask} is a mask, not the secret itself. Have the program read the secret "
            "from its variable or file, or ask the user to fill it in."
        )
    data = _encoded(file, text)
    shown = shown or (file.text, text)
    diff = diffs.unified(None if file.data is None else file.name, (destination or file).name, *shown)
    losses.check_placeholders(context, file.name, diff)
    warning = _warning(context, destination or file, file.text, text)
    return FileChange(file, data, diff, destination.path if destination else "", warning, shown)


def delete(file: File) -> FileChange:
    return FileChange(file, None, diffs.unified(file.name, None, file.text, ""))


def commit(context: ToolContext, plan: EditPlan, recording: AbstractContextManager[None]) -> None:
    """Makes a planned change. `recording` is entered once no other session can come between."""
    guard = context.agent.shell.guard
    # Child agents must each see what the other wrote, and the sandbox's guard must not judge half a write.
    with _writing, guard.lock if guard else nullcontext():
        slots = (zlib.crc32(os.fsencode(folded(path))) for path in plan.outcome)
        try:
            with disk.locked(context.settings.home.path(".edits.lock"), slots), recording:
                _commit(context, plan)
        except TimeoutError:
            raise ToolError(
                "Another session is writing that file, so nothing was changed. Try again."
            ) from None


def _commit(context: ToolContext, plan: EditPlan) -> None:
    undo: list[Callable[[], object]] = []
    name = ""
    try:
        for change in plan.changes:  # Approval may have taken minutes.
            name = change.file.name
            if _is_overtaken(change):
                raise _stale(name)
        # Deletions go last: they are the hardest to take back.
        for change in sorted(plan.changes, key=lambda change: change.data is None):
            name = change.file.name
            _apply(change, undo)
    except OSError as error:
        for step in reversed(undo):
            with suppress(OSError):
                step()
        raise ToolError(f"Cannot write {name}: {reason(error)}. Nothing was changed.") from None
    for change in plan.changes:
        if change.data is not None:
            context.state.saw(change.destination or change.file.path, stamp(change.data))


def _is_overtaken(change: FileChange) -> bool:
    """Whether a link has come into a path, the file has changed, or its destination is taken."""
    file, destination = change.file, change.destination
    relinked = any(os.path.realpath(path) != path for path in (file.path, destination or file.path))
    return relinked or _current(file.path) != file.data or _is_taken(change)


def _is_taken(change: FileChange) -> bool:
    """Where letter case is ignored, a move that changes only that finds the file itself there."""
    return os.path.lexists(change.destination) and on_disk(change.destination) != change.file.path


def _apply(change: FileChange, undo: list[Callable[[], object]]) -> None:
    old, path = change.file.data, change.destination or change.file.path
    if change.data is None:
        mode = stat.S_IMODE(os.stat(path).st_mode)
        os.unlink(path)
        undo.append(lambda: disk.write_bytes(path, old or b"", mode))
        return
    _make_folder(os.path.dirname(path), undo)
    if _is_taken(change) or (old is None and os.path.lexists(path)):
        raise FileExistsError(errno.EEXIST, "This file system takes it for another name in the same change")
    if change.destination:
        os.rename(change.file.path, path)
        undo.append(lambda: os.rename(path, change.file.path))
    if change.data != old:
        disk.write_bytes(path, change.data)
        undo.append(lambda: os.unlink(path) if old is None else disk.write_bytes(path, old))


def _make_folder(folder: str, undo: list[Callable[[], object]]) -> None:
    missing = []
    while not os.path.isdir(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    for folder in reversed(missing):
        os.mkdir(folder)
        undo.append(partial(os.rmdir, folder))
