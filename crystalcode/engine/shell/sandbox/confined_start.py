"""Starts one program under a Landlock ruleset and a seccomp filter, here or in the helper."""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Sequence

from crystalcode.engine.shell.child import Program, start_plainly
from crystalcode.engine.shell.sandbox import kernel, seccomp


def start_confined(
    program: Program, streams: Sequence[int], ruleset: int, allowed: seccomp.Allowed, spared: Sequence[int]
) -> tuple[subprocess.Popen[bytes], int | None]:
    """Gives the child, and for one that may write, a descriptor that hangs up when all of it has ended.

    The `spared` processes take no signal from it. Raises OSError.
    """

    def confined() -> tuple[subprocess.Popen[bytes], int | None]:
        own_ids = *spared, threading.get_native_id()
        listener = kernel.restrict(
            ruleset, seccomp.program(os.uname().machine, allowed, own_ids), allowed.writes
        )
        try:
            return start_plainly(program, streams), listener
        except BaseException:
            if listener is not None:
                os.close(listener)
            raise

    return kernel.on_own_thread(confined)
