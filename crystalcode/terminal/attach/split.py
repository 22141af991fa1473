"""Forks the session off the process that the shell started, which stays behind as its front."""

from __future__ import annotations

import os
import signal
import sys

from crystalcode.terminal.attach.channel import Channel
from crystalcode.terminal.attach.front import Front
from crystalcode.terminal.attach.link import Link
from display.screen.job import SIGNALS
from display.screen.screen import Screen


def obstacle() -> str:
    """Why no session here can outlive its terminal, if none can."""
    if sys.platform != "linux":  # Elsewhere, nothing tells a terminal from a command of the session's own.
        return "that needs Linux"
    try:
        if os.getpid() == 1 or _is_forked_from_process_one():
            return "it is process 1, so the container would end"
        return "" if os.readlink("/proc/self") == str(os.getpid()) else "/proc is another namespace's"
    except OSError:
        return "there is no /proc"


def _is_forked_from_process_one() -> bool:
    """Whether process 1 is our own, which only waits for us. A shell that is process 1 would go on."""
    if os.getppid() != 1:
        return False
    try:
        with open("/proc/1/cmdline", "rb") as parent, open("/proc/self/cmdline", "rb") as own:
            return parent.read() == own.read()
    except OSError:
        return False


def fork(screen: Screen) -> Link | None:
    """Forks the session off and returns only in it; None if it cannot. Call before any thread starts."""
    if obstacle():
        return None
    (from_front, to_session), (from_session, to_front) = os.pipe(), os.pipe()
    front_pid = os.getpid()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # Until the front has handlers of its own.
    try:
        pid = os.fork()
    except OSError:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for descriptor in (from_front, to_session, from_session, to_front):
            os.close(descriptor)
        return None
    if pid:
        os.close(from_front)
        os.close(to_front)
        screen.close_descriptors()
        os._exit(Front(Channel(from_session, to_session), pid, is_parent=True).run())
    os.setsid()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    os.close(to_session)
    os.close(from_session)
    link = Link(Channel(from_front, to_front), front_pid)
    screen.rely_on(link)
    return link
