"""Keeps a library's warnings from the user, on any thread."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# The filters belong to the process. Two blocks that overlapped would leave all its warnings off for good.
_changing = threading.RLock()


@contextmanager
def no_warnings() -> Iterator[None]:
    with _changing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
