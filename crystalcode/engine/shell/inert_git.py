"""Asks Git about a repository in such a way that nothing which the repository configures can run."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Mapping

from crystalcode.engine.shell.runner import program_on_path
from crystalcode.engine.workspace.fence import inside

_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "core.quotePath=false", "color.ui=false")
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# A submodule has a configuration of its own.
STATUS = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=all")


class InertGit:
    def __init__(self, root: str, environment: Mapping[str, str], seconds: float) -> None:
        """All its commands together get `seconds`."""
        self._root, self._environment = root, {**environment, **_VARIABLES}
        self._deadline = time.monotonic() + seconds
        program = program_on_path("git")
        is_usable = program and not any(inside(path, root) for path in (program, os.path.realpath(program)))
        self._start = [program or "", "--no-pager"] if is_usable else []
        names = self.run("config", "-z", "--name-only", "--list")
        # Git passes a changed file through its filter before it compares.
        filters = {
            name.rpartition(".")[0] for name in (names or "").split("\0") if name.startswith("filter.")
        }
        blanks = (f"{name}.{part}" for name in filters for part in ("clean=", "process=", "required=false"))
        self._start += [word for setting in (*_SETTINGS, *blanks) for word in ("-c", setting)]
        if names is None or any("=" in name for name in filters):
            self._start = []

    def run(self, *words: str) -> str | None:
        """What it printed, or None if it failed or took too long."""
        if not self._start:
            return None
        try:
            done = subprocess.run(
                [*self._start, *words],
                cwd=self._root,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=self._deadline - time.monotonic(),
                start_new_session=True,
                check=True,
            )
        except (OSError, ValueError, subprocess.SubprocessError):
            return None
        return done.stdout.decode("utf-8", "replace")

    def changes(self, folder: str) -> list[tuple[str, str]] | None:
        """Each changed or new path in a folder, as seen from there, after Git's letters for its state."""
        if (listed := self.run("--literal-pathspecs", *STATUS, "--", folder)) is None:
            return None
        stem = os.path.join(os.path.relpath(folder, self._root), "").removeprefix("./")
        return [(row[:2].strip(), row[3:].removeprefix(stem) or ".") for row in listed.split("\0") if row]
