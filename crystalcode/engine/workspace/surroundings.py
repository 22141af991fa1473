"""The folder, branch and date that the model works in. It is told when one has changed between two turns."""

from __future__ import annotations

import time

from crystalcode.base import repository
from crystalcode.base.repository import git_root
from crystalcode.base.wording import one_line

_CHANGES = {
    "folder": "The workspace is now {now}, not {then}. Earlier paths may not hold.",
    "branch": "The Git branch is now {now}, not {then}. Files may differ from what you saw.",
    "date": "The date is now {now}, not {then}.",
}


def date_of(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(seconds))


def present(workspace: str) -> dict[str, str]:
    branch = one_line(repository.branch(root)) if (root := git_root(workspace)) else ""
    identity = repository.identity(root) if root else ""  # For the lists of sessions, not for the model.
    return {"folder": workspace, "branch": branch, "date": date_of(), "repository": identity}


def changes(then: dict[str, str], now: dict[str, str]) -> str:
    """Tells the model what has changed, if anything. What was not known before has not changed."""
    changed = (name for name in _CHANGES if then.get(name) and now[name] and then[name] != now[name])
    return " ".join(_CHANGES[name].format(now=now[name], then=then[name]) for name in changed)
