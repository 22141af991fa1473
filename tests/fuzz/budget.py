"""Ends a parse that hangs. It counts processor time, so a busy machine does not trip it."""

import signal
from contextlib import contextmanager


class Hang(BaseException):
    """Not an Exception, which a parser might catch."""


def _stop(*_):
    raise Hang


@contextmanager
def cpu_seconds(seconds):
    previous = signal.signal(signal.SIGVTALRM, _stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
