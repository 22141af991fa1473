"""The desktop's clipboard, through whichever programs this machine has: images from it, and text to it."""

from __future__ import annotations

import base64
import shutil
import subprocess
from collections.abc import Callable, Mapping

from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.wording import counted
from display.screen import clipboard as terminal_clipboard

MAX_READER_SECONDS = 5
_POWERSHELL = (
    "Add-Type -AssemblyName System.Windows.Forms; $i = [Windows.Forms.Clipboard]::GetImage(); if ($i) "
    "{ $m = New-Object IO.MemoryStream; $i.Save($m, 'Png'); [Convert]::ToBase64String($m.ToArray()) }"
)


class _Program(Record):
    argv: list[str]
    convert: Callable[[bytes], bytes] = bytes  # From what it prints to an image, or from UTF-8 to its input.
    needs: str = ""  # A variable that must be set.


def _from_applescript(output: bytes) -> bytes:
    return bytes.fromhex(output.decode().partition("PNGf")[2].strip("»\n"))


_READERS = (
    _Program(["wl-paste", "--no-newline", "--type", "image"], needs="WAYLAND_DISPLAY"),
    _Program(["xclip", "-selection", "clipboard", "-target", "image/png", "-out"], needs="DISPLAY"),
    _Program(["osascript", "-e", "the clipboard as «class PNGf»"], _from_applescript),
    _Program(["powershell.exe", "-NoProfile", "-STA", "-Command", _POWERSHELL], base64.b64decode),
)


_WRITERS = (
    _Program(["wl-copy", "--type", "text/plain;charset=utf-8"], needs="WAYLAND_DISPLAY"),
    _Program(["xclip", "-selection", "clipboard", "-in"], needs="DISPLAY"),
    _Program(["xsel", "--clipboard", "--input"], needs="DISPLAY"),
    _Program(["pbcopy"]),
    _Program(["clip.exe"], lambda text: text.decode().encode("utf-16")),
)
_SSH_VARIABLES = ("SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY")


def _is_usable(program: _Program, environment: Mapping[str, str]) -> bool:
    return bool((not program.needs or environment.get(program.needs)) and shutil.which(program.argv[0]))


def copy(text: str, environment: Mapping[str, str], send: Callable[[bytes], object] | None) -> str:
    """Copies in each way that there is, and says what it did. `send` writes to a terminal that has OSC 52."""
    through_screen = "STY" in environment and "TMUX" not in environment
    request = terminal_clipboard.request(text, through_screen) if send else None
    if send and request:
        send(request)
    size, failure = counted(text.count("\n") + 1, "line"), ""
    # Over SSH, this machine's clipboard is not the user's.
    for writer in () if any(map(environment.get, _SSH_VARIABLES)) else _WRITERS:
        if _is_usable(writer, environment):
            if _wrote(writer, text, environment):
                return f"Copied {size} with {writer.argv[0]}."
            failure = f"{writer.argv[0]} failed. "
    if request:
        return (
            f"{failure}Sent {size} to the terminal's clipboard. If nothing arrives, add print to the command."
        )
    problem = "That is too long for" if send else "This terminal has no"
    raise UserError(
        f"{failure}{problem} clipboard requests. Add print to the command, and select it yourself."
    )


def _wrote(writer: _Program, text: str, environment: Mapping[str, str]) -> bool:
    if writer.argv == ["pbcopy"]:  # It decodes by the locale.
        environment = {**environment, "LC_ALL": "en_US.UTF-8"}
    try:
        # It may stay behind to own the selection, so it holds no pipe, folder or terminal of ours.
        done = subprocess.run(
            writer.argv,
            input=writer.convert(text.encode("utf-8", "replace")),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=environment,
            start_new_session=True,
            timeout=MAX_READER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0


def contents(environment: Mapping[str, str]) -> bytes:
    """Reads the image on the clipboard. Raises UserError."""
    usable = [reader for reader in _READERS if _is_usable(reader, environment)]
    if not usable:
        raise UserError("Use /attach <path>: there is no clipboard reader (wl-paste or xclip) here.")
    problem = "There is no image on the clipboard."
    for command, convert, _ in usable:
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
            data = convert(done.stdout)
        except subprocess.TimeoutExpired:
            problem = f"{command[0]} took over {MAX_READER_SECONDS} seconds. Use /attach <path>."
            continue
        except (OSError, ValueError):
            continue
        if data:
            return data
    raise UserError(problem)
