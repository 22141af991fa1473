"""Takes paths from one recorded content to the other.

Each step is one atomic change that is checked just before it is made, and both sides stay in the store.
So a crash loses nothing, and running it again finishes the job.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress

from crystalcode.base import disk
from crystalcode.base.errors import reason
from crystalcode.base.record import Record
from crystalcode.engine.undo import content
from crystalcode.engine.undo.content import ABSENT, ANY_MODE, SPECIAL, Content

_USUAL_MODE, _USUAL_FOLDER_MODE = 0o644, 0o755
CHANGED, _OCCUPIED = "it has changed since", "it holds other files"


class Step(Record):
    path: str
    source: Content
    target: Content


class Outcome(Record):
    made: list[Step]
    left: dict[str, str]  # Each path with the reason.
    failed: bool = False  # Another attempt may get further.


def is_direct(path: str) -> bool:
    return os.path.realpath(parent := os.path.dirname(path)) == parent


def current(path: str, expected: Content = ABSENT, keep: Callable[[bytes], str] = content.digest) -> Content:
    """What lies behind a link is another file. One that was too large to hold is known by its stamp."""
    if not is_direct(path):
        return ABSENT
    if expected.kind == "large" and (found := content.at(path, 0)) == expected:
        return found
    return content.at(path, keep=keep)


def _reshapes(step: Step) -> bool:
    """Whether a change needs more than one move, by which only a file or a link can replace another."""
    return step.target == ABSENT or (step.source.kind == "folder") != (step.target.kind == "folder")


def _is_due(step: Step, now: Content, resumed: bool) -> bool | None:
    """Whether a step is still to be made. False if it is done, and None if someone else changed the path."""
    kinds = (step.source.kind, step.target.kind)
    if now == step.target:
        return False
    if now == step.source != SPECIAL or (now.kind == "folder" and kinds[0] == "folder" != kinds[1]):
        return True
    if resumed and ((now == ABSENT and _reshapes(step)) or now.kind == kinds[1] == "folder"):
        return True  # Stopped between two moves.
    return False if now.kind == kinds[1] == "folder" != kinds[0] else None


def foresee(steps: Sequence[Step], resumed: bool, going: set[str]) -> Outcome:
    """What the steps would do, without making them. `going` holds what is moved away besides."""
    outcome = Outcome([], {})
    for step in sorted(steps, reverse=True):
        due = _is_due(step, now := current(step.path, step.source), resumed)
        if due and now.kind == "folder" != step.target.kind and not _will_be_empty(step.path, going):
            outcome.left[step.path] = _OCCUPIED
        elif due:
            outcome.made.append(step)
            going.add(step.path)
        elif due is None:
            outcome.left[step.path] = CHANGED
    return outcome


def _will_be_empty(folder: str, going: set[str]) -> bool:
    try:
        return all(os.path.join(folder, name) in going for name in os.listdir(folder))
    except OSError:
        return True


class _Run:
    """Three passes: open folders to writing, clear from the inside out, fill from the outside in."""

    def __init__(self, steps: Sequence[Step], resumed: bool, data: Callable[[str], bytes | None]) -> None:
        self.left: dict[str, str] = {}
        self.failed = False
        self.made: dict[str, Step] = {}
        self._steps = sorted(steps)  # A folder comes before what it holds.
        self._resumed = resumed
        self._data = data
        self._modes: dict[str, int] = {}  # Set last, since a folder may end up closed to us.

    def run(self) -> None:
        for phase, steps in (
            (self._open, self._steps),
            (self._clear, self._steps[::-1]),
            (self._fill, self._steps),
        ):
            for step in steps:
                try:
                    if step.path not in self.left:
                        phase(step)
                except OSError as error:
                    self.left[step.path], self.failed = reason(error).lower(), True
        for path, mode in sorted(self._modes.items(), reverse=True):
            try:
                if current(path).kind == "folder":
                    os.chmod(path, mode)
            except OSError as error:
                if path in self.made:
                    self.left[path] = reason(error).lower()

    def _due(self, step: Step, now: Content) -> bool:
        due = _is_due(step, now, self._resumed or step.path in self.made)
        if due is None:
            self.left[step.path] = CHANGED
        return bool(due)

    def _open(self, step: Step) -> None:
        parent = os.path.dirname(step.path)
        if not os.access(parent, os.W_OK) and (around := current(parent)).kind == "folder":
            self._modes.setdefault(parent, around.mode)
            with suppress(PermissionError):  # Another user's; the step itself then says so.
                os.chmod(parent, around.mode | 0o200)
        if "folder" not in (step.source.kind, step.target.kind):
            return
        if (now := current(step.path, step.source)).kind == "folder" and self._due(step, now):
            self.made[step.path] = step
            self._modes[step.path] = (
                step.target.mode if step.target.kind == "folder" and step.target.mode >= 0 else now.mode
            )
            os.chmod(step.path, now.mode | 0o700)

    def _clear(self, step: Step) -> None:
        now = current(step.path, step.source) if _reshapes(step) else ABSENT
        if now == ABSENT or not self._due(step, now):
            return
        if now.kind == step.target.kind == "folder" or not self._is_stored(step):
            return
        if now.kind == "folder" and os.listdir(step.path):
            self.left[step.path] = _OCCUPIED
            return
        (os.rmdir if now.kind == "folder" else os.unlink)(step.path)
        self.made[step.path] = step

    def _is_stored(self, step: Step) -> bool:
        if step.target.kind in ("large", "special"):
            self.left[step.path] = "undo holds no copy of it"
        elif step.target.kind == "file" and self._data(step.target.ref) is None:
            self.left[step.path] = "its saved copy is damaged"
        return step.path not in self.left

    def _fill(self, step: Step) -> None:
        path, _, target = step
        if target == ABSENT or not self._due(step, now := current(path, step.source)) or now.kind == "folder":
            return
        if not is_direct(path):
            self.left[path] = "its folder is now a link"
        elif now == ABSENT and os.path.lexists(path):
            self.left[path] = "another spelling of its name is taken"
        elif self._is_stored(step):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if target.kind == "folder":
                os.mkdir(path, 0o700)
                self._modes[path] = _USUAL_FOLDER_MODE if target.mode == ANY_MODE else target.mode
            else:
                data = self._data(target.ref) if target.kind == "file" else None
                _put(path, target, data or b"")
            self.made[path] = step


def _put(path: str, target: Content, data: bytes) -> None:
    """Swaps in a file or a link. Never in place: the turn may have made the file a hard link to another."""
    temporary = disk.temporary_beside(path)
    owner = os.lstat(path if os.path.lexists(path) else os.path.dirname(path))
    try:
        if target.kind == "link":
            os.symlink(target.ref, temporary)
        else:
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(data)
                file.flush()
                with suppress(OSError):  # Only root can, and only root would otherwise take it over.
                    os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
                if stat.S_ISREG(owner.st_mode):
                    disk.copy_attributes(path, file.fileno())
                os.fchmod(file.fileno(), _USUAL_MODE if target.mode == ANY_MODE else target.mode)
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def apply(steps: Sequence[Step], resumed: bool, data: Callable[[str], bytes | None]) -> Outcome:
    run = _Run(steps, resumed, data)
    run.run()
    return Outcome([step for path, step in run.made.items() if path not in run.left], run.left, run.failed)
