"""The data directory, and changing its JSON files without losing another process's change."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from crystalcode.base import disk, document, jsonc
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError, reason

Changes = Mapping[tuple[str, ...], Any]  # Member path to new value; None removes the member.
_changing = threading.Lock()  # A lock on a file does not part the threads of one process.


def user_directory() -> str | None:
    """The user's home, or None: a container's user may have neither HOME nor a passwd entry."""
    path = os.path.expanduser("~")
    return None if path == "~" else path


def user_configuration() -> str:
    """Where other programs keep their settings."""
    return os.environ.get("XDG_CONFIG_HOME") or f"{user_directory() or os.devnull}/.config"


class Home:
    def __init__(self, chosen: str | None = None) -> None:
        chosen = chosen or os.environ.get("CRYSTAL_HOME") or os.path.join(user_directory() or "/", ".crystal")
        self.root = os.path.realpath(os.path.expanduser(chosen))
        self.problem = ""  # Why nothing can be saved, once `prepare` has found out.

    @cached_property
    def is_usual(self) -> bool:
        """Whether a start without --home would use it."""
        return self.root == Home().root

    @cached_property
    def work_trees(self) -> str:
        return os.path.realpath(self.path("worktrees"))

    @cached_property
    def workplaces(self) -> tuple[str, str]:
        """The folders in it that hold the user's work, and are not guarded as the rest is."""
        return self.path("space"), self.work_trees

    def path(self, *parts: str) -> str:
        return os.path.join(self.root, *parts)

    def prepare(self, starter: Changes) -> None:
        try:
            os.makedirs(self.root, 0o700, exist_ok=True)
        except OSError as error:
            self.problem = reason(error)
            return
        if not os.access(self.root, os.W_OK):
            self.problem = "It is read-only"
        elif not os.path.lexists(self.path("config.json")):
            with suppress(UserError):  # The defaults serve as well; a later save will report it.
                self.update("config.json", lambda root: {} if root.present else starter)

    def space(self) -> str:
        """The operator's own workspace, made if need be."""
        with suppress(OSError):  # Entering it says why not.
            os.makedirs(self.path("space"), 0o700, exist_ok=True)
        return self.path("space")

    def load(self, name: str) -> Node:
        """Reads a JSON file. Another user's directory, as HOME often is in a container, reads as empty."""
        if not (os.path.isabs(name) or os.access(self.root, os.X_OK)):
            return document.load(os.path.join(os.devnull, name))
        return document.load(self.path(name))

    def update(self, name: str, change: Callable[[Node], Changes], mode: int | None = None) -> None:
        """Changes a JSON file, keeping comments, order and unknown fields. A broken one is only reported."""
        try:
            with self.locked():
                root = self.load(name)
                text = root.source.text
                for path, value in change(root).items():
                    text = jsonc.with_member(text, path, value)
                if text != root.source.text:
                    disk.write_bytes(self.path(name), root.source.encoding.encode(text), mode)
        except OSError as error:
            raise UserError(f"Cannot save {self.path(name)}: {reason(error)}.") from None
        except UnicodeEncodeError:
            raise UserError(f"Cannot save {self.path(name)} in its encoding. Convert it to UTF-8.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the lock for a change to one of its files. Raises TimeoutError."""
        with _changing, disk.locked(self.path(".lock")):
            yield
