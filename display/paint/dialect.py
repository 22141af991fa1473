"""The Markdown parser, with rules for where models mean something other than CommonMark says."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, partial
from unicodedata import category, east_asian_width

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis, strikethrough

# A drive, a dot, the home, a variable or a hive. Where backslashes are doubled, they are escaped.
_ROOT = r"(?<![A-Za-z0-9\\])(?:[A-Za-z]:|\.\.?|~|%\w+%|\$[\w:]+|HK[A-Z_]+:?)(?=\\[^\\]|\\\Z)"
_SERVER = r"(?<![A-Za-z0-9\\:])\\\\[\w.?$-]+"
# A name with spaces, as in Program Files (x86), counts where another backslash follows it.
_NAME = r"(?:[^\s\\]+(?: (?:and )?[A-Z(\d][^\s\\]*){1,3}(?=\\)|[^\s\\]*)"
_ROOTED_PATH = re.compile(rf"(?:{_ROOT}|{_SERVER})(?:\\{_NAME})*")
_WORD = re.compile(r"\S+")
# Nobody escapes a letter, or a dot between two: the word is a relative path.
_SEPARATOR = re.compile(r"[\w.]\\[^\W_]|[^\W\d]\\\.\w")
_CJK_PUNCTUATION = "“”‘’…—"  # Besides that which is wide.


def parser() -> MarkdownIt:
    # HTML and link definitions show as written: rendering them would hide text.
    made = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")
    made.inline.ruler.before("escape", "path", _backslash_in_path)
    made.inline.ruler.at("emphasis", partial(_marks_beside_cjk, emphasis.tokenize))
    made.inline.ruler.at("strikethrough", partial(_marks_beside_cjk, strikethrough.tokenize))
    return made


@lru_cache(1)
def _in_paths(source: str) -> frozenset[int]:
    """The offsets that lie in a Windows or network path."""
    relative = (word for word in _WORD.finditer(source) if _SEPARATOR.search(word[0]))
    return frozenset(at for path in (*_ROOTED_PATH.finditer(source), *relative) for at in range(*path.span()))


def _backslash_in_path(state: StateInline, silent: bool) -> bool:
    """Takes a path's backslash as text, and with it any underscores, which would open an emphasis."""
    if state.src[state.pos] != "\\" or state.pos not in _in_paths(state.src):
        return False
    end = state.pos + 1
    while end < state.posMax and state.src[end] == "_":
        end += 1
    if not silent:
        state.pending += state.src[state.pos : end]
    state.pos = end
    return True


def _marks_beside_cjk(rule: Callable[[StateInline, bool], bool], state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space outside marks that have punctuation inside. These scripts have no spaces."""
    start, known = state.pos, len(state.delimiters)
    if not rule(state, silent):
        return False
    marks = state.src[start : state.pos]
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.posMax][:1] or " "
    is_name = marks[0] == "_" or marks + after == "*."  # Such as a_b or *.py.
    if not is_name and any(east_asian_width(c) in "WFH" or c in _CJK_PUNCTUATION for c in (before, after)):
        for delimiter in state.delimiters[known:]:
            delimiter.open |= not (after.isspace() or _closes(after))
            delimiter.close |= not (before.isspace() or _opens(before))
    return True


def _opens(character: str) -> bool:
    return category(character) in ("Ps", "Pi")


def _closes(character: str) -> bool:
    return category(character) in ("Pe", "Pf")
