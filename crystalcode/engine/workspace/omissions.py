"""What a search left out, so that its result never claims more than it knows."""

from __future__ import annotations

from collections.abc import Iterable

from crystalcode.base.wording import some
from crystalcode.engine.workspace.fence import Fence

IGNORED, LINKED = "ignored", "links or special files"
BESIDE_CELLS = "the metadata of notebooks (use query)"
_EXPECTED = (IGNORED, LINKED, BESIDE_CELLS)  # They are named only where nothing was found.
_MOST_NAMES = 8


class Omissions:
    def __init__(self, fence: Fence) -> None:
        self._fence = fence
        self._paths: dict[str, list[str]] = {}  # By reason. A folder's ends with a slash.

    def add(self, reason: str, paths: Iterable[str]) -> None:
        self._paths.setdefault(reason, []).extend(paths)

    def remarks(self, found_any: bool) -> str:
        """Lines to end a result with."""
        remarks = ""
        for reason, paths in sorted(self._paths.items()):
            if paths and not (found_any and reason in _EXPECTED):
                paths.sort(key=lambda path: (path.rstrip("/").count("/"), path))
                names = [self._fence.shown(path) for path in paths[:_MOST_NAMES]] + paths[_MOST_NAMES:]
                lead = "Matches in binary files" if reason == "binary" else f"Not searched, {reason}"
                remarks += f"\n[{lead}: {some(names, _MOST_NAMES)}]"
        return remarks

    def nothing_found(self) -> str:
        remarks = self.remarks(found_any=False)
        if self.remarks(found_any=True):
            return f"Not found in the text that was searched.{remarks}"
        return f"No matches in the files that were searched.{remarks}" if remarks else "No matches."
