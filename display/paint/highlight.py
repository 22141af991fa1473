"""Source code in colour. The language is never guessed: that costs a third of a second."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Any

from display.paint import rows, text
from display.paint.rows import Row, Run

_LONGEST_LINE = 500  # Some lexers take quadratic time over minified text.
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
def _languages() -> frozenset[str]:
    from pygments.lexers import get_all_lexers

    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


@lru_cache(32)
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    language = {"yml": "yaml", "jsonc": "json"}.get(language, language)
    return get_lexer_by_name(language, stripnl=False) if language in _languages() else None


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
        short = max(map(len, source.split("\n"))) <= _LONGEST_LINE
        if short and self._language and (lexer := _lexer(self._language)):
            runs = [(_role(token), piece) for token, piece in lexer.get_tokens(source + "\n")]
        lines = rows.lines(runs)[: source.count("\n") + 1]
        return [row for line in lines for row in rows.wrap(line, columns, words=False)]
