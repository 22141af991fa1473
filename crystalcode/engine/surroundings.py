"""The folder, branch and date that the model works in. It is told when one has changed between two turns."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from crystalcode.engine import disk
from crystalcode.engine.config.trust import git_root
from crystalcode.engine.wording import one_line

_POINTER_BYTES = 4096
_SHORT_HASH = 12
_CHANGES = {
    "folder": "The workspace is now {now}, not {then}. Earlier paths may not hold.",
    "branch": "The Git branch is now {now}, not {then}. Files may differ from what you saw.",
    "date": "The date is now {now}, not {then}.",
}


def _branch(workspace: str) -> str:
    if root := git_root(workspace):
        with suppress(OSError):
            folder = f"{root}/.git"
            if os.path.isfile(folder):  # A work tree or a submodule.
                pointer = disk.read_text(folder, _POINTER_BYTES)
                folder = os.path.join(root, pointer.removeprefix("gitdir:").strip())
            head = disk.read_text(f"{folder}/HEAD", _POINTER_BYTES).strip()
            is_named = head.startswith("ref:")
            return one_line(
                head.partition("refs/heads/")[2] if is_named else f"detached at {head[:_SHORT_HASH]}"
            )
    return ""


def date_of(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(seconds))


def present(workspace: str) -> dict[str, str]:
    return {"folder": workspace, "branch": _branch(workspace), "date": date_of()}


def changes(then: dict[str, str], now: dict[str, str]) -> str:
    """Empty if there are none. What was not known before has not changed."""
    changed = (name for name in _CHANGES if then.get(name) and now[name] and then[name] != now[name])
    return " ".join(_CHANGES[name].format(now=now[name], then=then[name]) for name in changed)
