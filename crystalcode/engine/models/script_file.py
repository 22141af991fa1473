"""A script that grows by one line for each turn, and can be loaded wherever a kill falls."""

from __future__ import annotations

import errno
import json
import os

from crystalcode.base import disk, document
from crystalcode.base.errors import UserError, reason
from crystalcode.conversation import Json
from crystalcode.engine.models import script

_START = b'{"version": %d, "ordered": true, "turns": [' % script.VERSION
_END = b"]}\n"


def _is_script(path: str) -> bool:
    try:
        root = document.load(path, script.MAX_SCRIPT_BYTES)
        fields = {name.lower() for name, _ in root.members()}
        script.load(path)
    except UserError:
        return False
    return "version" in fields and fields <= {"version", "ordered", "wordseconds", "turns"}


class ScriptFile:
    def __init__(self, path: str) -> None:
        """Opens and locks the file. A script in it stays until the first turn comes. Raises UserError."""
        self.path, self.turns = path, 0
        self._end = len(_START)  # Where the closing brackets are.
        try:
            if os.path.exists(path):
                disk.open_regular(path).close()
                if os.path.getsize(path) and not _is_script(path):
                    raise UserError(f"--record would overwrite {path}, which is no script. Name a new file.")
            self._file = open(os.open(path, os.O_RDWR | os.O_CREAT, disk.PRIVATE), "r+b", buffering=0)  # noqa: SIM115
            self._lock()
            if not os.path.getsize(path):
                self._write(_START + _END, 0)
        except OSError as error:
            raise UserError(f"Cannot record to {path}: {reason(error)}. Name another file.") from None

    def _lock(self) -> None:
        if not disk.takes_lock(self._file.fileno()):
            self.close()
            raise UserError(f"Another session is recording to {self.path}. Name another file.")

    def _write(self, data: bytes, offset: int) -> None:
        self._file.seek(offset)
        while data:
            data = data[self._file.write(data) :]

    def append(self, turn: Json) -> None:
        """Writes the turn as a comment behind the end, and then makes it count. Raises OSError."""
        if not (os.path.exists(self.path) and os.path.samefile(self._file.fileno(), self.path)):
            raise OSError(errno.ENOENT, "It was moved, replaced or removed")
        if not self.turns:
            disk.make_private(self._file.fileno())
            self._file.truncate(0)
            self._write(_START + _END, 0)
        line = json.dumps(turn).encode()  # In ASCII, so that no character can be cut in two.
        if self._end + len(line) + 4 + len(_END) > script.MAX_SCRIPT_BYTES:
            raise OSError(errno.EFBIG, f"A script holds at most {script.MAX_SCRIPT_BYTES >> 20} MiB")
        try:
            self._write(b"//" + line + _END, self._end + 2)
        except OSError:
            self._file.truncate(self._end + 2)
            raise
        self._write(b",\n  " if self.turns else b" \n  ", self._end)
        self._end += 4 + len(line)
        self.turns += 1

    def close(self) -> None:
        self._file.close()
