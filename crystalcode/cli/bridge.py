"""`crystal bridge`: checks its flags, and gives the front end the data directory."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from crystalcode.base import filesystem
from crystalcode.base.disk import PRIVATE
from crystalcode.base.errors import UserError, reason
from crystalcode.base.streams import Out
from crystalcode.bridge import server
from crystalcode.cli.flag_values import at_most_one, value_of
from crystalcode.cli.session_flags import launch_of
from crystalcode.engine.agent.launch import Launch
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.saved_sessions import Summary, shown
from crystalcode.engine.contract.selectors import ALL, USUAL
from crystalcode.engine.store import listing, log

_WHOLE_LISTS = {"--all-config-options": ALL, "--default-config-options": USUAL}


def _option_ids(value: str) -> list[str]:
    if not set(names := value.lower().replace(",", " ").split()) <= set(ALL):
        raise ValueError(f"a list such as mode,model, from {', '.join(ALL)}")
    return names


class _DataDirectory:
    def __init__(self, given: dict[str, Any]) -> None:
        self._launch = launch_of(given)
        self._home = Home(self._launch.home)
        whole = _WHOLE_LISTS.get(at_most_one(given, "--config-options", *_WHOLE_LISTS))
        self._option_ids: Sequence[str] | None = whole or value_of(given, "--config-options", _option_ids)

    def launch(self) -> tuple[Launch, Sequence[str]]:
        settings, launch, names = Settings(self._home), self._launch, self._option_ids
        if not launch.trust and settings.bridge_trust is not None:
            launch = launch._replace(trust="on" if settings.bridge_trust else "off")
        if names is None:
            names = settings.bridge_options if settings.bridge_has_options else USUAL
        return launch, [name for name in dict.fromkeys(names) if name in ALL]  # The original has more.

    def sessions(self, workspace: str | None) -> Sequence[Summary]:
        found = listing.sessions(self._home)
        if workspace:  # The editor gets its own spelling back, since it compares the two.
            real = filesystem.real(workspace)
            found = [each._replace(workspace=workspace) for each in found if each.workspace == real]
        return shown(found, with_scripted=False).sessions

    def has(self, session_id: str) -> bool:
        return log.is_id(session_id) and os.path.exists(listing.file_of(self._home, session_id))

    def delete(self, session_id: str) -> None:
        from crystalcode.engine.store import removal

        removal.delete(self._home, [session_id])


def _debug_log(path: str) -> Callable[[str], object]:
    if not path:
        return Out(in_a_hurry=lambda: True, descriptor=2).write
    try:
        descriptor = os.open(os.path.expanduser(path), os.O_WRONLY | os.O_APPEND | os.O_CREAT, PRIVATE)
    except OSError as error:
        raise UserError(f"--debug cannot write to {path}: {reason(error)}. Name another file.") from None
    if os.path.samestat(os.fstat(descriptor), os.fstat(1)):
        raise UserError("--debug cannot write to standard output, which is the editor's. Name a file.")

    def write(text: str) -> None:
        with suppress(OSError):
            os.write(descriptor, text.encode())

    return write


def run(given: dict[str, Any]) -> int:
    server.serve(_DataDirectory(given), _debug_log(given["--debug"]) if "--debug" in given else None)
    return 0
