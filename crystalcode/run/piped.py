"""Whether standard input is meant for a run that has been given its task as an argument.

`git diff | crystal run "Review this"` means it. A `while read` loop does not, and a parent may leave a
pipe open and never write to it. What tells them apart is who else holds the pipe, which Linux shows in /proc.
"""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress
from typing import Literal

# "ours": nobody else has it. "fed": an ancestor writes to it, and may never close it.
Owner = Literal["ours", "fed", "another's", "unknown"]
_SHELL = r"-?(ba|da|z|k|mk|a|c|tc|fi)?sh[\d.]*|busybox"
# These hand their input to the command that they run, and never read it.
_WRAPPER = r"timeout|time|sudo|doas|su|runuser|flock|strace|perf|unshare|uvx?|poetry|pipx|make|tini|dumb-init"
_SCRIPT_BYTES = 1 << 20


def _contents(path: str) -> str:
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        return os.fsdecode(file.read(_SCRIPT_BYTES))


def _held(pid: int, ours: os.stat_result) -> dict[str, bool]:
    """Its descriptors for our input, each with whether it writes. Raises OSError."""
    held = {}
    for name in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):
            if os.path.samestat(os.stat(f"/proc/{pid}/fd/{name}"), ours):
                held[name] = bool(os.lstat(f"/proc/{pid}/fd/{name}").st_mode & stat.S_IWUSR)
    return held


def _may_be_in_a_loop(pid: int) -> bool:
    """For a shell. One that has read nothing since it was forked is not, nor is a script with no `read`."""
    with suppress(OSError):
        if re.match(r"rchar: 0\n", _contents(f"/proc/{pid}/io")):
            return False
    words = _contents(f"/proc/{pid}/cmdline").split("\0")[1:]
    script = next((word for word in words if word[:1] not in ("", "-")), None)
    if script is None or "-s" in words:  # Its commands are typed, or are themselves our input.
        return True
    if not any(re.fullmatch(r"-\w*c\w*", word) for word in words[: words.index(script)]):
        try:
            script = _contents(os.path.join(f"/proc/{pid}/cwd", script))
        except OSError:
            return True
    return bool(re.search(r"\bread\b", script) and re.search(r"\b(while|until|for)\b", script))


def _by_holders(ours: os.stat_result) -> Owner:
    """Goes up from the parent for as long as each process has our input as its own."""
    owner: Owner = "ours"
    pid, own_command = os.getppid(), _contents("/proc/self/cmdline")
    while held := _held(pid, ours):
        if stat.S_ISFIFO(ours.st_mode) and any(held.values()):
            return "fed"
        if "0" not in held:  # It opened this for us.
            break
        status = _contents(f"/proc/{pid}/status")
        program = os.path.basename(os.readlink(f"/proc/{pid}/exe"))
        if re.fullmatch(_SHELL, program):
            if not stat.S_ISREG(ours.st_mode) and _may_be_in_a_loop(pid):
                return "another's"
        elif not re.fullmatch(_WRAPPER, program) and _contents(f"/proc/{pid}/cmdline") != own_command:
            owner = "unknown"
        pid = int(status.partition("\nPPid:")[2].split()[0])
    return owner


def owner() -> Owner:
    ours = os.fstat(0)
    if stat.S_ISREG(ours.st_mode):
        if os.lseek(0, 0, os.SEEK_CUR) or not ours.st_size:  # Someone is part of the way through it.
            return "another's"
    elif not (stat.S_ISFIFO(ours.st_mode) or stat.S_ISSOCK(ours.st_mode)):
        return "another's"
    try:
        found = _by_holders(ours)
    except OSError:
        return "unknown"
    # A socket's other end cannot be traced, and is usually the parent's.
    return "fed" if found == "ours" and stat.S_ISSOCK(ours.st_mode) else found


def has_data() -> bool:
    """Whether some waits now. It takes none."""
    import fcntl
    import termios

    return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
