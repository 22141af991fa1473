"""A change to files, planned in memory so that it can be shown before it is made."""

from __future__ import annotations

from crystalcode.base.encoding import Encoding
from crystalcode.base.record import Record
from crystalcode.conversation import well_formed
from crystalcode.engine.contract.events import FileEdit


class File(Record):
    path: str  # Real.
    name: str  # As shown.
    data: bytes | None  # None if it does not exist.
    encoding: Encoding | None  # None if it is binary.
    text: str


class FileChange(Record):
    file: File
    data: bytes | None  # None deletes the file.
    diff: str
    destination: str = ""  # The real path that it moves to, if it does.
    warning: str = ""  # That the file no longer parses.
    shown: tuple[str, str] = ("", "")  # The text before and after, as `read` shows it.

    @property
    def edit(self) -> FileEdit:
        file = self.file
        before, after = (file.text, None) if self.data is None else self.shown
        moved_from = file.path if self.destination else ""
        return FileEdit(
            self.destination or file.path, None if file.data is None else before, after, moved_from
        )


class EditPlan(Record):
    changes: tuple[FileChange, ...]
    summary: str

    @property
    def report(self) -> str:
        return "\n".join([self.summary, *(change.warning for change in self.changes if change.warning)])

    @property
    def diff(self) -> str:
        return well_formed("\n".join(change.diff for change in self.changes))

    @property
    def outcome(self) -> dict[str, bytes | None]:
        """What each path is to hold. None is nothing."""
        emptied: dict[str, bytes | None] = {change.file.path: None for change in self.changes}
        return emptied | {change.destination or change.file.path: change.data for change in self.changes}
