"""Turns a program's output into the text that a terminal would leave: no escapes, and only the last frame.

The newest rows can still be rewritten, so they settle only once they have scrolled out of reach.
"""

from __future__ import annotations

import re

ROWS = 50
_LONGEST_ROW = 1 << 16  # What is longer is no progress line, and would be copied at every write.
_LONGEST_SEQUENCE = 4096
_FARTHEST_COLUMN = 1000
_STYLE = re.compile(r"\x1b\[[0-9;:]*m")
_CONTROL = re.compile(
    r"\x1b\[(?P<numbers>[0-?]*)[ -/]*(?P<final>[@-~])"
    rf"|\x1b[]PX^_][^\x07\x1b\n]{{,{_LONGEST_SEQUENCE}}}(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*(?P<short>[0-~])?|[\r\x08\x07\x0e\x0f]"
)
_UNFINISHED = re.compile(r"\x1b(\[[0-?]*[ -/]*|[]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")


class TerminalText:
    def __init__(self) -> None:
        self._rows = [""]
        self._row = self._column = 0
        self._saved = 0, 0
        self._held = ""  # The start of an escape sequence.
        self._given = ""  # Of the first row, by `flush`.
        self._settled: list[str] = []

    def feed(self, text: str) -> str:
        """Takes more output, and gives the text that has settled."""
        text, self._held = self._held + text, ""
        if "\x1b" in text:
            if unfinished := _UNFINISHED.search(text, max(0, len(text) - _LONGEST_SEQUENCE)):
                text, self._held = text[: unfinished.start()], unfinished[0]
            text = _STYLE.sub("", text)
        text, at = (
            text.replace("\r\n", "\n").replace("\0", "\n"),
            0,
        )  # With a NUL, the file would count as binary.
        if any(control in text for control in "\x1b\r\x08\x07\x0e\x0f"):  # Far quicker than the pattern.
            for control in _CONTROL.finditer(text):
                self._write(text[at : control.start()])
                self._obey(control)
                at = control.end()
        self._write(text[at:])
        if len(self._rows[-1]) > _LONGEST_ROW:
            self._settled.append(self.flush())
            self._rows, self._column, self._given = [""], 0, ""
        settled, self._settled = "".join(self._settled), []
        return settled

    def pending(self) -> str:
        """The text that has not settled."""
        end = len(self._rows)
        while end > self._row + 1 and not self._rows[end - 1]:
            end -= 1
        return self._after_given("\n".join(self._rows[:end]))

    def flush(self) -> str:
        """Settles everything, for a reader who is to go on from here."""
        text = self.pending()
        self._given = (
            "" if text.endswith("\n") else text.rpartition("\n")[2] if "\n" in text else self._rows[0]
        )
        self._column *= self._rows[self._row] == self._given
        self._rows, self._row, self._saved = [self._given], 0, (0, 0)
        return text

    def _after_given(self, text: str) -> str:
        return text[len(self._given) :] if text.startswith(self._given) else f"\n{text}"

    def _write(self, text: str) -> None:
        lines = text.split("\n")
        for number, line in enumerate(lines):
            if number:
                self._row, self._column = self._row + 1, 0
                if self._row == len(self._rows):
                    self._rows += lines[number:]
                    self._row, self._column = len(self._rows) - 1, len(lines[-1])
                    break
            if line:
                row, end = self._rows[self._row], self._column + len(line)
                self._rows[self._row] = row[: self._column].ljust(self._column) + line + row[end:]
                self._column = end
        if (gone := len(self._rows) - ROWS) > 0:
            self._settled.append(self._after_given("\n".join(self._rows[:gone])) + "\n")
            self._rows, self._row, self._given = self._rows[gone:], self._row - gone, ""
            self._saved = self._saved[0] - gone, self._saved[1]

    def _move(self, row: int, column: int) -> None:
        self._row = min(max(0, row), ROWS - 1)
        self._rows += [""] * (self._row + 1 - len(self._rows))
        self._column = min(max(0, column), max(_FARTHEST_COLUMN, len(self._rows[self._row])))

    def _obey(self, control: re.Match[str]) -> None:
        name = f"[{control['final']}" if control["final"] else control["short"] or control[0]
        numbers = control["numbers"] or ""
        if numbers.strip("0123456789;"):  # A private mode.
            return
        first, second, *_ = (int(number[:9] or 0) for number in f"{numbers};".split(";"))
        count, row, column, line = first or 1, self._row, self._column, self._rows[self._row]
        if name in ("[K", "[J"):
            self._rows[row] = {0: line[:column], 1: " " * (column + 1) + line[column + 1 :]}.get(first, "")
            if name == "[J" and first != 1:
                self._rows[row + 1 :] = []
            if name == "[J" and first:
                self._rows[:row] = [""] * row
        elif name in ("[s", "7"):
            self._saved = row, column
        elif name in _MOVES:
            down, right = _MOVES[name]
            self._move(row + down * count, 0 if right is None else column + right * count)
        elif name in ("[G", "[H", "[f"):
            self._move(*((row, count - 1) if name == "[G" else (count - 1, second - 1)))
        elif name in ("[u", "8"):
            self._move(*self._saved)


# Rows down and columns right; None goes to the first column.
_MOVES: dict[str, tuple[int, int | None]] = {
    "\r": (0, None),
    "\x08": (0, -1),
    "M": (-1, 0),
    "[A": (-1, 0),
    "[B": (1, 0),
    "[C": (0, 1),
    "[D": (0, -1),
    "[E": (1, None),
    "[F": (-1, None),
}
