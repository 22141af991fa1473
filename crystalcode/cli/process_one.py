"""What a container asks of its process 1: to collect orphans, and to heed signals.

The work goes on in a child. In a single process, waiting for any child would take the exit codes that
`subprocess` and plugins wait for, and the kernel would drop each signal that has no handler yet.
The child stays in our process group, so a terminal's keys and resizes reach it directly.
"""

from __future__ import annotations

import os
import signal
from typing import NoReturn

_FORWARDED = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_AWAITED = {signal.SIGCHLD, *_FORWARDED}
_FROM_KEYS = {signal.SIGINT, signal.SIGQUIT}
_SI_KERNEL = 0x80


def fork() -> None:
    """Forks the worker, and returns only in it. Call before any thread starts."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Were it ignored, the exit code would be thrown away.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    try:
        worker = os.fork()
    except OSError:  # At a limit on processes, the task may still need no other.
        worker = 0
    if worker:
        _serve(worker)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _serve(worker: int) -> NoReturn:
    while True:
        caught = signal.sigwaitinfo(_AWAITED)
        if caught.si_signo == signal.SIGCHLD:
            _collect(worker)
        elif not (caught.si_signo in _FROM_KEYS and caught.si_code == _SI_KERNEL):  # A terminal told us both.
            os.kill(worker, caught.si_signo)


def _collect(worker: int) -> None:
    """Collects every child that has ended. With the worker, we and the container end."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if not pid:
            return
        if pid == worker:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)  # As a shell reports a signal.
