"""A program to start, and the process that comes of it. The sandbox's helper loads this, so it is small."""

from __future__ import annotations

import fcntl
import os
import subprocess
import termios
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from crystalcode.base.record import Record


class Program(Record):
    argv: list[str]
    folder: str
    environment: dict[str, str]


class Child(Protocol):
    """The part of `subprocess.Popen` that a command started by the sandbox's helper has too."""

    pid: int

    def poll(self) -> int | None: ...


Start = Callable[[Program, Sequence[int]], Child]  # It gets standard input, output and error.


def start_plainly(program: Program, streams: Sequence[int]) -> subprocess.Popen[bytes]:
    """Starts it as the leader of a new session, so that it has no hold on the user's terminal."""
    return subprocess.Popen(
        program.argv,
        cwd=program.folder,
        env=program.environment | {"PWD": program.folder},
        stdin=streams[0],
        stdout=streams[1],
        stderr=streams[2],
        start_new_session=True,
        # Given a terminal of its own, it makes that the controlling one, so that Ctrl+C and /dev/tty work.
        preexec_fn=partial(fcntl.ioctl, 0, termios.TIOCSCTTY, 0) if os.isatty(streams[0]) else None,
    )
