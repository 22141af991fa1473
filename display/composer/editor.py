"""The draft in the user's own editor."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

MAX_BYTES = 8 * 1024 * 1024
_GRACE_SECONDS = 1.0  # Between asking the editor to end and killing it.
_POLL_SECONDS = 0.2


class EditorError(Exception):
    """Editing failed, and the draft is as it was."""


class NoEditor(EditorError):
    """No editor is named, and none of the usual ones is installed."""


def command(environment: Mapping[str, str] = os.environ) -> list[str]:
    named = environment.get("VISUAL", "").strip() or environment.get("EDITOR", "").strip()
    if found := named or next(filter(shutil.which, ("editor", "nano", "vi")), None):
        return shlex.split(found)
    raise NoEditor("There is no editor. Name one in EDITOR.")


def run(argv: list[str], must_stop: Callable[[], bool], streams: Sequence[int]) -> int:
    """Runs the editor and returns its exit code. The terminal must be in its ordinary mode."""
    child = subprocess.Popen(argv, stdin=streams[0], stdout=streams[1], stderr=streams[2])
    while child.poll() is None:
        if must_stop():
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
            child.kill()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_POLL_SECONDS)
    return child.returncode


def edit(draft: str, runner: Callable[[list[str]], int], environment: Mapping[str, str] = os.environ) -> str:
    """The draft once edited. `runner` runs a command line on the terminal, and returns its exit code."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "message.md")
            with open(path, "w", encoding="utf-8") as file:
                file.write(draft)
            if code := runner([*command(environment), path]):
                raise EditorError(f"The editor ended with code {code}, so the draft is unchanged.")
            if os.path.getsize(path) > MAX_BYTES:
                raise EditorError(
                    f"The text is over {MAX_BYTES >> 20} MiB. Name the file in a message instead."
                )
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return file.read().rstrip("\n")
    except (OSError, ValueError) as error:
        raise EditorError(f"Cannot run the editor: {error}. Check VISUAL and EDITOR.") from None
