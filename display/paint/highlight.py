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


@cache
def languages() -> frozenset[str]:
    from pygments.lexers import get_all_lexers

    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


class Lexers:
    """Loads lexers, which is slow. With `on_loaded` set a thread does it, and code is plain meanwhile."""

    def __init__(self) -> None:
        self.on_loaded: Callable[[], object] | None = None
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
            if self.on_loaded:
                self.on_loaded()


LEXERS = Lexers()


@cache
def _role(token: Any) -> str:
    name = str(token).removeprefix("Token.")
    return next((role for prefix, role in _ROLES if name.startswith(prefix)), "")


class Code:
    def __init__(self, source: str, language: str = "") -> None:
        self.source = source
        self._language = language.lower()

    def rows(self, columns: int) -> list[Row]:
        source = text.clean(self.source).expandtabs(4)
        runs: list[Run] = [("", source)]
        short = max(map(len, source.split("\n"))) <= MAX_COLOURED_LINE_CHARACTERS
        if short and self._language and (lexer := LEXERS.get(self._language)):
            runs = [(_role(token), piece) for token, piece in lexer.get_tokens(source + "\n")]
        lines = rows.lines(runs)[: source.count("\n") + 1]
        return [row for line in lines for row in rows.wrap_code(line, columns)]
