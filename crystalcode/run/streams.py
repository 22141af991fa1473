"""Standard streams that may be closed, full, or in an encoding that cannot hold the text."""

from __future__ import annotations

import sys
from collections.abc import Callable

from crystalcode.engine import wording


class Out:
    """Flushes every write. When the reader has gone, says so once and writes no more."""

    def __init__(self, gone: Callable[[], object]) -> None:
        self._gone: Callable[[], object] | None = gone

    def write(self, text: str, encoding: str | None = None) -> None:
        if self._gone is None:
            return
        try:
            sys.stdout.buffer.write(text.encode(encoding or sys.stdout.encoding, "replace"))
            sys.stdout.buffer.flush()
        except (OSError, AttributeError):
            self._gone()
            self._gone = None


def tell(message: str) -> None:
    """To standard error, where a failure to write has nobody to be told to."""
    try:
        sys.stderr.write(wording.printable(message) + "\n")
        sys.stderr.flush()
    except (OSError, AttributeError):
        return
