"""Gathers the running text of one Markdown block, with its links, code and emphasis."""

from __future__ import annotations

import re

_PERMALINKS = ("#", "¶", "§", "🔗")


class InlineText:
    """Only one span of each kind is open at a time, so no text is copied more than a few times."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._spans: dict[str, tuple[int, str]] = {}  # By its mark: where it starts, and a link's target.
        self._links: set[tuple[str, str]] = set()  # Reference pages repeat a few links hundreds of times.

    def add(self, text: str) -> None:
        self._pieces.append(text)

    def begin(self, mark: str, target: str = "") -> bool:
        """Opens a span with `[` or a Markdown mark, and says whether it did. Code holds none."""
        if mark in self._spans or "`" in self._spans:
            return False
        self._spans[mark] = (len(self._pieces), target)
        return True

    def end(self, mark: str) -> None:
        self._wrap(mark, *self._spans.pop(mark))

    def take(self) -> str:
        """The block's text. Open spans go on in the next block, but a link's target is given only once."""
        if not self._pieces:
            return ""
        for mark, (start, target) in reversed(self._spans.items()):
            self._spans[mark] = (0, "" if self._wrap(mark, start, target) else target)
        lines = (" ".join(line.split()) for line in "".join(self._pieces).split("\n"))
        self._pieces.clear()
        return "\n".join(filter(None, lines))

    def _wrap(self, mark: str, start: int, target: str) -> bool:
        """Marks the text since `start`, and says whether there was any."""
        text = "".join(self._pieces[start:])
        if not (core := text.strip()):
            return False
        before, _, after = text.partition(core)
        if target:
            core = " ".join(core.split())
            target = "" if (core, target) in self._links else target
            self._links.add((core, target))
        self._pieces[start:] = (before, _marked(mark, core, target), after)
        return True


def _marked(mark: str, text: str, target: str) -> str:
    if mark == "[":
        if not target:
            return "" if text in _PERMALINKS else text
        return f"<{target}>" if text == target else f"[{text}]({target})"
    if mark == "^":
        return f"^{text}" if text.isalnum() or text.startswith("[") else f"^({text})"
    if mark == "`" and "`" in text:
        ticks = "`" * (1 + max(map(len, re.findall("`+", text))))
        return f"{ticks} {text} {ticks}"
    is_ambiguous = "*" in mark and "*" in text  # As in a C signature that is set in italics.
    return text if is_ambiguous else f"{mark}{text}{mark}"
