"""Forks the session off the process that the shell started, which stays behind as its front."""

from __future__ import annotations

import os
import signal
import sys

from crystalcode.terminal.attach.channel import Channel
from crystalcode.terminal.attach.front import Front
from crystalcode.terminal.attach.link import Link


def obstacle() -> str:
    """Why no session here can outlive its terminal, if none can."""
    if sys.platform != "linux":  # Elsewhere, nothing tells a terminal from a command of the session's own.
        return "that needs Linux"
    if os.getpid() == 1:
        return "it is process 1, so the container would end"
    try:
        return "" if os.readlink("/proc/self") == str(os.getpid()) else "/proc is another namespace's"
    except OSError:
        return "there is no /proc"


def fork() -> Link | None:
    """Call before any thread starts. It returns only in the session's process; None if there is no other."""
    if obstacle():
        return None
    down, up, front_pid = os.pipe(), os.pipe(), os.getpid()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH, signal.SIGINT, signal.SIGTSTP])
    try:
        pid = os.fork()
    except OSError:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for descriptor in (*down, *up):
            os.close(descriptor)
        return None
    if pid:
        os.close(down[0])
        os.close(up[1])
        os._exit(Front(Channel(up[0], down[1]), pid, is_parent=True).run())
    os.setsid()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    os.close(down[1])
    os.close(up[0])
    return Link(Channel(down[0], up[1]), front_pid)
