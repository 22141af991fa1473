"""What the first request tells of the project, so that the model need not spend rounds on finding it out."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice

from crystalcode.base import repository, threads
from crystalcode.base.repository import git_root

MAX_WAIT_SECONDS = 0.2
_GIT_SECONDS = 5  # While the user types, Git may take longer.
_MOST_ENTRIES = 1000
_TOP_BYTES, _CHANGED_BYTES, _NAME_CHARACTERS = 220, 160, 60
_CLUTTER = ("node_modules", "__pycache__")


class Overview:
    """It has Git look on a thread, from when it is made."""

    def __init__(self, workspace: str, environment: Mapping[str, str]) -> None:
        self.workspace, self._root = workspace, git_root(workspace)
        self._changes: list[tuple[str, str]] | None = None
        self._deadline = time.monotonic() + MAX_WAIT_SECONDS
        self._looker = threads.try_start(self._ask_git, environment) if self._root else None

    def _ask_git(self, environment: Mapping[str, str]) -> None:
        from crystalcode.engine.shell.inert_git import InertGit

        self._changes = InertGit(self._root or "", environment, _GIT_SECONDS).changes(self.workspace)

    def text(self) -> str:
        """Empty for an empty folder. It leaves out the changes if Git is not done in time."""
        entries: dict[str, bool] = {}
        with suppress(OSError), os.scandir(self.workspace) as found:
            entries = {
                entry.name: entry.is_dir(follow_symlinks=False) for entry in islice(found, _MOST_ENTRIES)
            }
        if not entries:
            return ""
        from crystalcode.engine.workspace import testing_command

        names = sorted((not is_folder, name) for name, is_folder in entries.items())
        top = [
            _shown(name + "/" * (not is_file))
            for is_file, name in names
            if name[0] != "." and name not in _CLUTTER
        ]
        if self._looker:
            self._looker.join(max(0, self._deadline - time.monotonic()))
        changes = self._changes
        changed = [f"{state} {_shown(path)}" for state, path in changes or ()]
        rows = {
            "Branch": self._root and _shown(repository.branch(self._root)),
            "Changed": changes is not None and (_as_fits(changed, ", ", _CHANGED_BYTES) or "nothing"),
            "Top": _as_fits(top, " ", _TOP_BYTES),
            "Tests": testing_command.evident(self.workspace, entries),
        }
        return "\n".join(f"{name}: {row}" for name, row in rows.items() if row)


def _shown(name: str) -> str:
    """A name is the project's text, so it is cut short and cannot start a line or pass for prose."""
    plain = re.sub(r"[^\w ./@+#=,()\[\]-]", "?", name[:_NAME_CHARACTERS]) + "…" * (
        len(name) > _NAME_CHARACTERS
    )
    return f'"{plain}"' if " " in plain else plain


def _as_fits(names: Sequence[str], between: str, room_bytes: int) -> str:
    kept = 0
    while kept < len(names) and (room_bytes := room_bytes - len((names[kept] + between).encode())) > 0:
        kept += 1
    return between.join([*names[:kept], *[f"(+{len(names) - kept:,} more)"] * (kept < len(names))])
