"""Finds the Markdown files of a folder, says which may not be read, and reports those that were skipped."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from crystalcode.base.errors import reason
from crystalcode.base.wording import printable, some
from crystalcode.engine.config.home import user_directory
from crystalcode.engine.config.trust import project_root
from crystalcode.engine.library.manifests import listing
from crystalcode.engine.workspace.fence import Fence, in_data_directory, inside

MAX_FOLDER_ENTRIES = 5000
_NOTED_SINGLY = 3


class Skipped:
    """Gathers the files that cannot be used, so that many of them make one note."""

    def __init__(self, fence: Fence, note: Callable[[str], None], singly: bool = False) -> None:
        self._fence = fence
        self._note = note
        self._singly = singly
        self._found: list[tuple[str, str]] = []

    def add(self, noun: str, path: str, why: str | Exception) -> None:
        self._found.append(
            (f"{noun} {self._fence.shown(path)}", reason(why) if isinstance(why, OSError) else f"{why}")
        )

    def report(self) -> None:
        found, self._found = self._found, []
        if len(found) > _NOTED_SINGLY and not self._singly:
            names = some([name.partition(" ")[2] for name, _ in found], _NOTED_SINGLY)
            self._note(printable(f"Skipped {names}. `crystal doctor` says why."))
            return
        for name, why in found:
            self._note(printable(f"Skipped the {name}: {why}."))


def is_prose(path: str) -> bool:
    return path.lower().endswith((".md", ".mdc", ".txt"))


def require_readable(fence: Fence, path: str, root: str | None) -> str:
    """The real path of a file that may be sent to the model unasked. Raises ValueError for any other.

    A project's file comes with the `root` that it must stay in: a checkout could link to any other file.
    """
    real = os.path.realpath(path)
    subject = "it is" if real == path else f"it links to {real}, which is"
    if root and not inside(real, root):
        raise ValueError(f"{subject} outside the project")
    is_secret = not is_prose(real) and (fence.secret_at(real) or "/.git/" in real)
    if is_secret or fence.is_credential(real) or (root and in_data_directory(real, fence.home)):
        raise ValueError(f"{subject} a secret file")
    if rule := fence.rule_for(path, "read"):
        raise ValueError(f"it is closed by {rule.cited}")
    return real


def project_folders(fence: Fence) -> tuple[str, list[str]]:
    """The project's root, and each folder from there down to the workspace."""
    root = project_root(fence.home, fence.workspace)
    return root, folders_between(root, fence.workspace)


def folders_between(top: str, bottom: str) -> list[str]:
    folders = [top]
    for name in filter(None, bottom[len(top) :].split("/")):
        folders.append(os.path.join(folders[-1], name))
    return folders


def is_users(folder: str) -> bool:
    """Whether a folder is the user's home, whose `.claude` is theirs even while they work there."""
    return folder == os.path.realpath(user_directory() or os.devnull)


def markdown_files(folder: str, root: str | None, skipped: Skipped) -> Iterator[str]:
    """Those at any depth, the shallowest first. A README is about the folder, and is left out."""
    pending, seen, room = [folder] if os.path.isdir(folder) else [], set(), MAX_FOLDER_ENTRIES
    for each in pending:
        if (real := os.path.realpath(each)) in seen:
            continue
        seen.add(real)
        if root and not inside(real, root):
            skipped.add("folder", each, f"it links to {real}, which is outside the project")
            continue
        for name in listing(each):
            if (room := room - 1) < 0:
                skipped.add("folder", each, f"only {MAX_FOLDER_ENTRIES:,} entries of {folder} are looked at")
                return
            if not name.lower().endswith(".md"):
                pending += [f"{each}/{name}"] * (name != "node_modules" and os.path.isdir(f"{each}/{name}"))
            elif name.lower() != "readme.md":
                yield f"{each}/{name}"
