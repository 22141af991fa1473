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

# "ours": nobody else has it. "passed on": a script has it, and may never have been meant to get any.
# "fed": an ancestor writes to it, and may never close it.
Owner = Literal["ours", "passed on", "fed", "another's", "unknown"]
_SHELL = r"-?(ba|da|z|k|mk|a|c|tc|fi)?sh[\d.]*|busybox"
# These hand their input to the command that they run, and never read it.
_WRAPPER = r"timeout|time|sudo|doas|su|runuser|flock|strace|perf|unshare|uvx?|poetry|pipx|make|tini|dumb-init"
_FEW_CALLS = 4  # Two substitutions take as many.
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


def _script_of(pid: int) -> str | None:
    """A shell's commands. None if they are typed, or are themselves our input."""
    words = _contents(f"/proc/{pid}/cmdline").split("\0")
    operands = (
        at
        for at, word in enumerate(words[1:], 1)
        if word[:1] not in ("", "-", "+") and not re.fullmatch(r"[-+]\w*[oO]", words[at - 1])
    )
    if (at := next(operands, None)) is None or "-s" in words[:at]:
        return None
    if any(re.fullmatch(r"-\w*c\w*", word) for word in words[1:at]):
        return words[at]
    try:
        return _contents(os.path.join(f"/proc/{pid}/cwd", words[at]))
    except OSError:
        return None


def _may_be_in_a_loop(pid: int) -> bool:
    """Whether a shell may be looping over our input. Its `read` would have made many system calls."""
    with suppress(OSError, ValueError, IndexError):
        read_bytes, _, calls = map(int, _contents(f"/proc/{pid}/task/{pid}/io").split()[1:6:2])
        if not calls or (calls <= _FEW_CALLS and read_bytes > calls):
            return False
    if (script := _script_of(pid)) is None:
        return True
    code = re.sub(r"""'[^'\n]*'|"[^"\n]*"|(?<!\S)#.*""", "", script)
    reads = re.search(r"(?m)(^|[;&|({]|\b(while|until|do|if)\s)\s*(\w+=\S*\s+)*read\b", code)
    return bool(reads) or "crystal" not in script  # Then it comes from another file, which may loop.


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
            owner = "passed on" if owner == "ours" else owner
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
    return "fed" if found in ("ours", "passed on") and stat.S_ISSOCK(ours.st_mode) else found


def has_data() -> bool:
    """Whether some waits now. It takes none."""
    import fcntl
    import termios

    return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
