"""The page of `/diff`: a table of the files that a session changed, what it cannot show, and the diffs."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence

from crystalcode.base.record import Record
from crystalcode.base.wording import counted, some
from crystalcode.conversation import Cancel
from crystalcode.engine.contract.commands import Patch, Table
from crystalcode.engine.undo import coverage, patches, traces
from crystalcode.engine.undo.content import ABSENT, Change, Content
from crystalcode.engine.undo.history import History
from crystalcode.engine.undo.net_change import Net, NetChange
from crystalcode.engine.undo.store import EVERYTHING, RecordedTurn
from crystalcode.engine.workspace import diffs
from crystalcode.engine.workspace.fence import inside

_NAMED = 20
_MIXED = "With someone else's changes"


class _File(Record):
    change: Change
    patch: str
    remarks: list[str]
    added: int
    removed: int
    is_cut: bool


class SessionDiff:
    def __init__(self, history: History, masked: Callable[[str], str], within: Sequence[str]) -> None:
        """`within` holds the files and folders that are asked for, or none for all. Raises UserError."""
        self._history = history
        self._masked = masked
        self._within = within
        self._turns = history.recorded()
        self._net = NetChange(history.store, self._turns)

    def _is_wanted(self, path: str) -> bool:
        """What a test run leaves in its caches would bury the work, so it shows only when it is named."""
        if self._within:
            return any(inside(path, each) for each in self._within)
        return not any(
            map(coverage.is_cache, os.path.relpath(path, self._history.store.workspace).split("/"))
        )

    def _file(self, net: Net) -> _File:
        """A file that is asked for by name is not cut."""
        diff, remarks = patches.compared(self._history, net.change, self._net.data)
        remarks += [_MIXED] * net.is_mixed
        signs = Counter(row[:1] for row in diff.split("\n")[2:])
        whole = self._masked(diff)
        shown = whole if net.change.path in self._within else diffs.shortened(whole)
        patch = patches.with_remarks(shown, remarks)
        return _File(net.change, patch, remarks, signs["+"], signs["-"], shown != whole)

    def _files(self, cancel: Cancel) -> tuple[list[_File], int]:
        """Those that are shown, and how many paths there was no room to compare."""
        renames = [c for c in self._net.renames() if self._is_wanted(c.path) or self._is_wanted(c.after.ref)]
        files = [self._file(Net(change)) for change in renames[: patches.MAX_FILES]]
        paths = [*filter(self._is_wanted, self._net.paths())][::-1]
        while paths and len(files) < patches.MAX_FILES:
            cancel.check()
            if net := self._net.of(paths.pop()):
                files.append(self._file(net))
        files = sorted(self._paired(files), key=lambda file: file.change.path)
        return files, len(paths) + len(renames[patches.MAX_FILES :])

    def _paired(self, files: list[_File]) -> list[_File]:
        """A deleted file and a new one with the same content are one rename."""
        gone = {
            f.change.before: f for f in files if f.change.after == ABSENT and f.change.before.kind == "file"
        }
        kept = list(files)
        for new in files:
            has_content = new.added or new.remarks  # All empty files are alike.
            if new.change.before == ABSENT and has_content and (old := gone.pop(new.change.after, None)):
                rename = Change(old.change.path, Content("moved"), Content("moved", 0, new.change.path))
                kept = [*(file for file in kept if file not in (old, new)), self._file(Net(rename))]
        return kept

    def _row(self, file: _File) -> tuple[str, ...]:
        before, after = file.change.before, file.change.after
        what = ["new"] * (before == ABSENT) + ["deleted"] * (after == ABSENT)
        if after.kind == "moved":
            what.append(f"renamed to {self._history.shown(after.ref)}")
        counts = [f"+{file.added:,}"] * bool(file.added) + [f"-{file.removed:,}"] * bool(file.removed)
        notes = ", ".join([*what, *(remark.lower() for remark in file.remarks)])
        return patches.name_of(self._history, file.change), " ".join(counts), notes or "changed"

    def _names(self, names: Sequence[str]) -> str:
        top = self._history.store.workspace
        paths = {
            name: os.path.normpath(os.path.join(top, name)) for name in names if not coverage.is_cache(name)
        }
        wanted = (
            name
            for name, path in paths.items()
            if self._is_wanted(path) or any(inside(each, path) for each in self._within)
        )
        return some([*map(self._history.shown, wanted)], _NAMED)

    def _gaps(self, turns: Sequence[RecordedTurn]) -> list[str]:
        """Says what the session may have changed besides."""
        if not turns:
            return []
        store = self._history.store
        changed, unsearched = traces.glance(store, turns)
        uncovered = self._names([*(n for turn in turns for n in turn.uncovered if n != EVERYTHING), *changed])
        blind = [str(turn.number) for turn in turns if EVERYTHING in turn.uncovered]
        with store.transaction():
            is_running = store.open_span() is not None
        said = {
            f"Also changed, with no copy to compare: {uncovered}.": uncovered,
            f"Too large to search for changes: {self._names(unsearched)}.": self._names(unsearched),
            f"Some calls of turn {some(blind)} could not be watched, so their changes are missing.": blind,
            f"The turns before turn {turns[0].number} are no longer on record.": turns[0].id > 1,
            "A command is still running. Its changes show once it ends.": is_running,
        }
        return [sentence for sentence, applies in said.items() if applies]

    def parts(self, cancel: Cancel) -> list[str | Table]:
        """Empty if the session has left no change."""
        files, left_out = self._files(cancel)
        notes = self._gaps(self._turns)
        if left_out:
            notes.append(f"{counted(left_out, 'more path')} may differ. /diff <folder> shows those in one.")
        if any(file.is_cut for file in files):
            notes.append("Long diffs are cut. /diff <file> shows one whole.")
        if not files:
            return [*notes]
        added, removed = sum(file.added for file in files), sum(file.removed for file in files)
        return [
            f"{counted(len(files), 'file')} changed: +{added:,} -{removed:,}",
            Table(("File", "Lines", "Change"), [*map(self._row, files)]),
            *notes,
            Patch("\n".join(file.patch for file in files)),
        ]
