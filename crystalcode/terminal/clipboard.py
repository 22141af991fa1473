"""The image on the desktop's clipboard, through whichever reader this machine has."""

from __future__ import annotations

import base64
import shutil
import subprocess
from collections.abc import Callable, Mapping

from crystalcode.conversation import Image
from crystalcode.engine.errors import UserError
from crystalcode.engine.store import media

_SECONDS = 5
_POWERSHELL = (
    "Add-Type -AssemblyName System.Windows.Forms; $i = [Windows.Forms.Clipboard]::GetImage(); if ($i) "
    "{ $m = New-Object IO.MemoryStream; $i.Save($m, 'Png'); [Convert]::ToBase64String($m.ToArray()) }"
)
# A variable that must be set, the command, and how its output becomes the image's bytes.
_READERS: tuple[tuple[str, list[str], Callable[[bytes], bytes]], ...] = (
    ("WAYLAND_DISPLAY", ["wl-paste", "--no-newline", "--type", "image"], bytes),
    ("DISPLAY", ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"], bytes),
    (
        "",
        ["osascript", "-e", "the clipboard as «class PNGf»"],
        lambda out: bytes.fromhex(out.decode().partition("PNGf")[2].strip("»\n")),
    ),
    ("", ["powershell.exe", "-NoProfile", "-STA", "-Command", _POWERSHELL], base64.b64decode),
)


def image(environment: Mapping[str, str]) -> Image:
    usable = [
        reader
        for reader in _READERS
        if (not reader[0] or environment.get(reader[0])) and shutil.which(reader[1][0])
    ]
    if not usable:
        raise UserError("Use /attach <path>: there is no clipboard reader (wl-paste or xclip) here.")
    for _, command, decode in usable:
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=_SECONDS
            )
            data = decode(done.stdout) if done.returncode == 0 else b""
        except (OSError, ValueError, subprocess.TimeoutExpired):
            continue
        try:
            if data:
                return media.checked(data)
        except ValueError as error:
            raise UserError(f"What is on the clipboard {error}.") from None
    raise UserError("There is no image on the clipboard.")
