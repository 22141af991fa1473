"""The message in `crystal "fix the build"`, which is sent as if it had been typed."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from typing import Any

from crystalcode.base.errors import UserError
from crystalcode.conversation import well_formed


def of(given: Mapping[str, Any]) -> str:
    """The message on the command line. Raises UserError."""
    is_fed = stat.S_IFMT(os.fstat(0).st_mode) in (stat.S_IFIFO, stat.S_IFREG)
    if is_fed and "--plain" not in given:  # A piped file's lines would be obeyed one by one, `!` and all.
        raise UserError(
            'To send piped input with a message, use: crystal run "the message". '
            "To send each of its lines as if typed, add --plain."
        )
    return well_formed(given["<message>"])
