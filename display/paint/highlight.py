"""Source code in colour. The language is never guessed: that costs a third of a second."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from display.paint import rows, text
from display.paint.rows import Row, Run

MAX_COLOURED_LINE_CHARACTERS = 500  # Some lexers take quadratic time over minified text.
_ROLES = (
    ("Comment.Preproc", "keyword"),
    ("Comment", "comment"),
    ("Keyword", "keyword"),
    ("Operator.Word", "keyword"),
    ("Literal.String", "string"),
    ("Literal.Number", "number"),
    ("Name.Function", "name"),
    ("Name.Class", "name"),
    ("Name.Tag", "name"),
    ("Name.Decorator", "name"),
    ("Generic.Inserted", "added"),
    ("Generic.Deleted", "removed"),
    ("Generic.Subheading", "comment"),
)
_ENDINGS = {
    "h": "c",
    "hpp": "cpp",
    "cc": "cpp",
    "pyi": "py",
    "ipynb": "py",
    "mjs": "js",
    "cjs": "js",
    "kt": "kotlin",
}


@cache
def languages() -> frozenset[str]:
    from pygments.lexers import get_all_lexers

    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


class Lexers:
    """Loads lexers, which is slow. With `on_loaded` set a thread does it, and code is plain meanwhile."""

    def __init__(self) -> None:
        self.on_loaded: Callable[[], object] | None = None
        self.edition = 0  # It goes up with each lexer, so that rows made without it can be made again.
        self._loaded: dict[str, Any] = {}

    def get(self, language: str) -> Any:
        if language not in self._loaded:
            self._loaded[language] = None
            if self.on_loaded:
                threading.Thread(target=self._load, args=(language,), daemon=True).start()
            else:
                self._load(language)
        return self._loaded[language]

    def _load(self, language: str) -> None:
        from pygments.lexers import get_lexer_by_name

        name = {"yml": "yaml", "jsonc": "json"}.get(language, language)
        if name in languages():
            self._loaded[language] = get_lexer_by_name(name, stripnl=False)
            self.edition += 1
            if self.on_loaded:
                self.on_loaded()


LEXERS = Lexers()


@cache
def _role(token: Any) -> str:
    name = str(token).removeprefix("Token.")
    return next((role for prefix, role in _ROLES if name.startswith(prefix)), "")


def language_of(path: str) -> str:
    """Most endings are also the name of their lexer."""
    ending = path.rpartition("/")[2].rpartition(".")[2].lower()
    return _ENDINGS.get(ending, ending)


def coloured(source: str, language: str) -> list[Row]:
    """Each line of clean source."""
    runs: list[Run] = [("", source)]
    short = max(map(len, source.split("\n"))) <= MAX_COLOURED_LINE_CHARACTERS
    if short and language and (lexer := LEXERS.get(language)):
        runs = [(_role(token), piece) for token, piece in lexer.get_tokens(source + "\n")]
    return rows.lines(runs)[: source.count("\n") + 1]


class Code:
    def __init__(self, source: str, language: str = "") -> None:
        self.source = source
        self._language = language.lower()

    def rows(self, columns: int) -> list[Row]:
        lines = coloured(text.clean(self.source).expandtabs(4), self._language)
        return [row for line in lines for row in rows.wrap_code(line, columns)]
