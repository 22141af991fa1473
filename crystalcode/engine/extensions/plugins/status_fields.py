"""The status fields that plugins push text to."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from crystalcode import api
from crystalcode.base.wording import one_line, printable
from crystalcode.engine.contract.events import StatusChanged
from crystalcode.engine.contract.snapshot import StatusField

if TYPE_CHECKING:
    from crystalcode.engine.extensions.host import Host
    from crystalcode.engine.extensions.plugins.plugin import Loaded

MAX_CHARACTERS = 64
MAX_DESCRIPTION_CHARACTERS = 80


class Board:
    def __init__(self, host: Host) -> None:
        self.texts: dict[str, str] = {}  # Every accepted field, blank or not.
        self.descriptions: dict[str, str] = {}
        self._host = host
        self._owners: dict[str, Loaded] = {}
        self._retired: set[Loaded] = set()
        self._lock = threading.Lock()

    def add(self, loaded: Loaded, field: api.StatusField) -> None:
        name = field.name.lower()
        self.texts[name], self._owners[name] = "", loaded
        self.descriptions[name] = one_line(printable(str(field.description)), MAX_DESCRIPTION_CHARACTERS)

    def fields(self) -> dict[str, StatusField]:
        return {name: StatusField(self.texts[name], about) for name, about in list(self.descriptions.items())}

    def has_fields(self, loaded: Loaded) -> bool:
        return loaded in self._owners.values()

    def put(self, loaded: Loaded, name: str, text: str) -> None:
        line = "".join(filter(str.isprintable, " ".join(printable(text[:4096]).split())))[:MAX_CHARACTERS]
        with self._lock:
            is_own = self._owners.get(name) is loaded
            changed = is_own and loaded not in self._retired and self.texts[name] != line
            if changed:
                self.texts[name] = line
        if changed:
            self._host.emit(StatusChanged())
        elif not is_own and loaded not in self._retired:
            loaded.note(f"ignored text for the status field {name[:40]}, which is not its own.")

    def retire(self, loaded: Loaded) -> None:
        with self._lock:
            self._retired.add(loaded)
            shown = [name for name, owner in self._owners.items() if owner is loaded and self.texts[name]]
            self.texts.update(dict.fromkeys(shown, ""))
        if shown:
            self._host.emit(StatusChanged())


class Sink:
    """The `api.Status` of one plugin."""

    def __init__(self, board: Board, loaded: Loaded) -> None:
        self._board = board
        self._loaded = loaded

    def set(self, name: str, text: str) -> None:
        self._board.put(self._loaded, str(name).lower(), "" if text is None else str(text))

    def clear(self, name: str) -> None:
        self.set(name, "")
