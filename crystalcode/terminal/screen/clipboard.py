"""The image on the desktop's clipboard, through whichever reader this machine has."""

from __future__ import annotations

import base64
import shutil
import subprocess
from collections.abc import Callable, Mapping

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record

MAX_READER_SECONDS = 5
_POWERSHELL = (
    "Add-Type -AssemblyName System.Windows.Forms; $i = [Windows.Forms.Clipboard]::GetImage(); if ($i) "
    "{ $m = New-Object IO.MemoryStream; $i.Save($m, 'Png'); [Convert]::ToBase64String($m.ToArray()) }"
)


class _Reader(Record):
    argv: list[str]
    decode: Callable[[bytes], bytes] | None = None  # For output that is not the image's bytes as they are.
    needs: str = ""  # A variable that must be set.


def _from_applescript(output: bytes) -> bytes:
    return bytes.fromhex(output.decode().partition("PNGf")[2].strip("»\n"))


_READERS = (
    _Reader(["wl-paste", "--no-newline", "--type", "image"], needs="WAYLAND_DISPLAY"),
    _Reader(["xclip", "-selection", "clipboard", "-target", "image/png", "-out"], needs="DISPLAY"),
    _Reader(["osascript", "-e", "the clipboard as «class PNGf»"], _from_applescript),
    _Reader(["powershell.exe", "-NoProfile", "-STA", "-Command", _POWERSHELL], base64.b64decode),
)


def contents(environment: Mapping[str, str]) -> bytes:
    usable = [
        reader
        for reader in _READERS
        if (not reader.needs or environment.get(reader.needs)) and shutil.which(reader.argv[0])
    ]
    if not usable:
        raise UserError("Use /attach <path>: there is no clipboard reader (wl-paste or xclip) here.")
    problem = "There is no image on the clipboard."
    for command, decode, _ in usable:
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=environment,
                timeout=MAX_READER_SECONDS,
            )
            if done.returncode:
                continue
            data = decode(done.stdout) if decode else done.stdout
        except subprocess.TimeoutExpired:
            problem = f"{command[0]} took over {MAX_READER_SECONDS} seconds. Use /attach <path>."
            continue
        except (OSError, ValueError):
            continue
        if data:
            return data
    raise UserError(problem)
