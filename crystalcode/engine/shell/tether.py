"""Has the kernel kill a process group if we die without ending it, as by SIGKILL or for lack of memory.

We hold both ends of a pipe, and each is set to signal the group when the other closes. Whichever the
kernel closes first at our death, the other fires. It knows the group itself and not its number, so a
stranger that gets the number later is safe. Only Linux lets one choose that signal.
"""

from __future__ import annotations

import fcntl
import os
import signal
import sys
from contextlib import suppress

_F_SETSIG = 10


class Tether:
    def __init__(self, group: int) -> None:
        self._ends: list[int] = []
        if sys.platform != "linux":
            return
        with suppress(OSError):  # With no descriptor to spare, the group runs untied.
            self._ends += os.pipe()
            for end in self._ends:
                fcntl.fcntl(end, fcntl.F_SETOWN, -group)
                fcntl.fcntl(end, _F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)

    def cut(self) -> None:
        """Lets the group outlive us. Any thread may call it, and more than once."""
        ends = self.__dict__.pop("_ends", ())  # In one step, so that only one thread closes them.
        for end in ends:
            fcntl.fcntl(end, fcntl.F_SETFL, 0)
        for end in ends:
            os.close(end)

    __del__ = cut
