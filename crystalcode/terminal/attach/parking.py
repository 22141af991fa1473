"""What a session that exits by itself leaves behind, so that `crystal attach` can start it again."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from crystalcode.conversation import MARKER
from crystalcode.engine.contract.snapshot import Snapshot
from crystalcode.terminal.attach.registry import PARKED, SessionRecord

_IN_THE_LOG = (
    "--resume",
    "--continue",
    "--workspace",
    "--space",
    "--plan",
    "--work",
    "--mode",
    "--allow-read",
    "--allow-write",
    "--image",
)
_OF_THE_MODEL = (
    "--provider",
    "--model",
    "--base-url",
    "--protocol",
    "--context",
    "--tier",
    "--speed",
    "--fast",
)


def record(
    session: Snapshot, is_saved: bool, flags: Mapping[str, Any], same_model: bool, unsent: Iterable[str]
) -> SessionRecord | None:
    """What starts the session again, or None if there is nothing to come back to."""
    draft = re.sub(MARKER, "", "\n".join(unsent)).strip()
    saved = is_saved and not session.is_empty
    if not (saved or draft):
        return None
    # A second recording would replace the first.
    dropped = (*_IN_THE_LOG, "--record", *(() if same_model else _OF_THE_MODEL))
    again = {flag: value for flag, value in flags.items() if flag.startswith("--") and flag not in dropped}
    # A flag must not bring back rights that were given up since.
    now = {"--approval": session.settings.approval, "--sandbox": session.settings.sandbox}
    now["--sandbox-network"] = "on" if session.settings.sandbox_network else "off"
    again |= {flag: value for flag, value in now.items() if flag in again}
    again |= {"--resume": session.id} if saved else {"--mode": session.mode}
    directory = ""
    with suppress(OSError):
        directory = os.getcwd()  # Where a relative path in a flag starts.
    return SessionRecord(
        session.id,
        session.workspace,
        PARKED,
        title=session.title,
        draft=draft,
        directory=directory,
        flags=again,
    )
