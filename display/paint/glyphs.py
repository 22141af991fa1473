"""Stand-ins of equal width for what a terminal cannot show. Widgets draw in Unicode and never ask."""

from __future__ import annotations

from display.paint import text

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧"
_CACHED_GRAPHEMES = 8192


def _table(wanted: str, shown: str) -> dict[str, str]:
    return dict(zip(wanted, shown, strict=True))


_SPINNING = _table(SPINNER, "||//--\\\\")
STAND_INS = {
    "unicode": {},
    # The Linux console's fonts have little beyond code page 437.
    "basic": _SPINNING | _table("╭╮╰╯▌┃✓✗›●◐○…↵▸▾", "┌┐└┘││+x>*~o~\\>v"),
    "ascii": _SPINNING | _table("╭╮╰╯┌┐└┘┼─│▌┃✓✗›●◐○•·…↑↓←→█░↵▸▾", "+++++++++-|||+x>*~o*-~^v<>#.\\>v"),
}
_PUNCTUATION = _table("‘’“”–—‑\xa0×", "''\"\"--- x")


class Charset(dict[str, tuple[str, ...]]):
    """Each grapheme's cells. The second cell of a wide one is empty."""

    def __init__(self, encoding: str, glyphs: str) -> None:
        self.encoding = encoding
        self._stand_ins = STAND_INS[glyphs]

    def __missing__(self, grapheme: str) -> tuple[str, ...]:
        columns, shown = text.grapheme_width(grapheme), self._stand_ins.get(grapheme, grapheme)
        cells = (shown, "")[:columns]
        try:
            shown.encode(self.encoding)
        except UnicodeEncodeError:
            cells = tuple(self._nearest(grapheme).ljust(columns, "?"))[:columns]
        if len(self) > _CACHED_GRAPHEMES:
            self.clear()
        self[grapheme] = cells
        return cells

    @staticmethod
    def _nearest(grapheme: str) -> str:
        from unicodedata import normalize

        base = normalize("NFD", grapheme)[0]
        return (STAND_INS["ascii"] | _PUNCTUATION).get(grapheme, base if base.isascii() else "?")

    def spell(self, line: str) -> str:
        """A clean line as this terminal can show it."""
        return line if line.isascii() else "".join("".join(self[part]) for part in text.graphemes(line))
