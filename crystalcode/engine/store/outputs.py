"""Files that hold the whole of a long result, of which the model gets only the start and the end."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from itertools import count
from typing import BinaryIO

from crystalcode.base.disk import PRIVATE
from crystalcode.conversation import unmarked
from crystalcode.engine.config.home import Home

MAX_FILE_BYTES = 32 * 1024 * 1024
MAX_TOTAL_BYTES = 256 * 1024 * 1024
MAX_FILES = 500
MAX_AGE_SECONDS = 3 * 86_400
EXCERPT_CHARACTERS = 16_000  # The model will search the file anyway.
_NOTICE_CHARACTERS = 300


class Outputs:
    """The open session's folder of them, made when first needed. With no writable home, a temporary one."""

    def __init__(self, home: Home) -> None:
        self.is_wanted_later = False  # A command that outlives the session writes there.
        self._temporary = None
        self._parent = self.folder = home.path("outputs")
        if home.problem:
            from crystalcode.base.temporary_folder import TemporaryFolder

            self._temporary = TemporaryFolder(os.environ.get("TMPDIR") or "/tmp")
            self.folder = self._temporary.path

    def turn_to(self, session_id: str) -> None:
        if not self._temporary:
            self.folder = os.path.join(self._parent, session_id)

    def create(self) -> tuple[str, BinaryIO]:
        """A new file and its path. Raises OSError."""
        if self._temporary:
            self._temporary.make()
        else:
            os.makedirs(self._parent, 0o700, exist_ok=True)
            self._prune()
        os.makedirs(self.folder, 0o700, exist_ok=True)
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL
        stems = (name.partition(".")[0] for name in os.listdir(self.folder))
        for number in count(max(map(int, filter(str.isdecimal, stems)), default=0) + 1):
            with suppress(FileExistsError):
                descriptor = os.open(path := os.path.join(self.folder, f"{number}.txt"), flags, PRIVATE)
                break
        return path, open(descriptor, "ab", buffering=0)

    def shortened(self, text: str, room: int) -> str:
        """The text if it fits, or else its start, its end and the path of a file with all of it."""
        if len(text) <= room:
            return text
        data = unmarked(text).replace("\0", "\ufffd").encode("utf-8", "replace")
        try:
            path, file = self.create()
            with file:
                if file.write(data[:MAX_FILE_BYTES]) < min(len(data), MAX_FILE_BYTES):
                    path = ""
        except OSError:
            path = ""
        return excerpt(text, text, text.count("\n"), room, path, len(data) <= MAX_FILE_BYTES)

    def _prune(self) -> None:
        """Removes the oldest files of all sessions, until the rest are within the limits."""
        files, folders = [], [entry.path for entry in os.scandir(self._parent) if not entry.is_symlink()]
        for folder in folders:
            with suppress(OSError):
                files += [(entry.stat(follow_symlinks=False), entry.path) for entry in os.scandir(folder)]
        total_bytes, oldest = 0, time.time() - MAX_AGE_SECONDS
        for number, (found, path) in enumerate(sorted(files, key=lambda file: -file[0].st_mtime)):
            total_bytes += found.st_size
            if number >= MAX_FILES or total_bytes > MAX_TOTAL_BYTES or found.st_mtime < oldest:
                with suppress(OSError):
                    os.unlink(path)
                    os.rmdir(os.path.dirname(path))

    def close(self) -> None:
        with suppress(OSError):
            if self._temporary:
                self._temporary.close(keep=self.is_wanted_later)
            else:
                self._prune()


def excerpt(start: str, end: str, line_ends: int, room: int, path: str, is_whole: bool) -> str:
    """Whole lines from the start and the end of a text, and between them where the rest is."""
    size = max(0, min(EXCERPT_CHARACTERS, room - _NOTICE_CHARACTERS - len(path)))
    head, tail = start[: size // 4], end[len(end) - size * 3 // 4 :]
    head = head[: head.rfind("\n") + 1] if "\n" in head[len(head) // 2 :] else head
    tail = tail.partition("\n")[2] if "\n" in tail[: len(tail) // 2] else tail
    first, last = head.count("\n") + 1, line_ends - tail.count("\n")
    cut = f"Lines {first} to {last} are left out." if last >= first else "The middle is left out."
    whole = "The whole" if is_whole else f"The first {MAX_FILE_BYTES >> 20} MiB and the end"
    kept = f"{whole}, for grep or read: {path}" if path else "No file could be written to keep it."
    return f"{head.removesuffix(chr(10))}\n[{cut} {kept}]\n{tail}"
