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
_PUNCTUATION = _table("‘’“”„«»–—‑−\xa0×。、", '\'\'"""<>---- x.,')
# Marks whose whole meaning is which of them it is. A stand-in is cut or padded to the mark's width.
_MARKS = {
    mark: shown
    for marks, shown in {
        "✅🆗": "OK",
        "❌❎⛔🚫🛑": "NO",
        "✔☑🗸➕": "+",
        "✘✖✕☒": "x",
        "☐⬜": "_",
        "⚠": "!",
        "❗❕‼🚨": "!!",
        "❓❔": "?",
        "ℹ💡": "i",
        "⭐★✨": "*",
        "⏳⌛": "..",
        "👍": "+1",
        "👎": "-1",
        "🟢🟩": "G",
        "🟡🟨": "Y",
        "🟠🟧": "O",
        "🔴🟥": "R",
        "🔵🟦": "B",
        "➖": "-",
        "➡➜➔⇒▶►👉": ">",
        "⬅⇐◀◄": "<",
        "⬆▲": "^",
        "⬇▼": "v",
    }.items()
    for mark in marks
}


class Charset(dict[str, tuple[str, ...]]):
    """Each grapheme's cells. The cells of a wide one are empty after the first."""

    def __init__(self, encoding: str, glyphs: str, wide: bool = False) -> None:
        """With `wide`, those of our own glyphs that the terminal would give two cells get stand-ins."""
        self.encoding = encoding
        self._stand_ins = STAND_INS[glyphs]
        self._lacks_marks = glyphs == "basic"
        if wide:
            from unicodedata import east_asian_width

            ambiguous = {
                own: shown for own, shown in STAND_INS["ascii"].items() if east_asian_width(own) == "A"
            }
            self._stand_ins = self._stand_ins | ambiguous
        self.narrowed = frozenset(self._stand_ins if wide else ())

    def __missing__(self, grapheme: str) -> tuple[str, ...]:
        columns, shown = text.grapheme_width(grapheme), self._stand_ins.get(grapheme, grapheme)
        cells = (shown, *[""] * columns)[:columns]
        if not self._can_show(shown):
            nearest = _nearest(grapheme)
            cells = tuple(nearest.ljust(columns, " " if nearest else "?"))[:columns]
        if len(self) > _CACHED_GRAPHEMES:
            self.clear()
        self[grapheme] = cells
        return cells

    def _can_show(self, grapheme: str) -> bool:
        try:
            grapheme.encode(self.encoding)
        except UnicodeEncodeError:
            return False
        return not (self._lacks_marks and grapheme[0] in _MARKS)

    def spell(self, line: str) -> str:
        """A clean line as this terminal can show it."""
        return line if line.isascii() else "".join("".join(self[part]) for part in text.graphemes(line))


def _nearest(grapheme: str) -> str:
    """The ASCII that says most nearly the same. Empty if there is none."""
    from unicodedata import east_asian_width, name, normalize

    first = grapheme[0]
    if known := (STAND_INS["ascii"] | _PUNCTUATION | _MARKS).get(first):
        return known
    if (called := name(first, "")).startswith("BOX DRAWINGS"):
        return "+" if " AND " in called else "|" if "VERTICAL" in called else "-"
    is_full_width = east_asian_width(first) == "F"
    base = normalize("NFKD" if is_full_width else "NFD", first)[0]
    # Only a letter can do without its mark: ≠ is not =.
    return base if base.isascii() and (base.isalnum() or is_full_width) else ""
