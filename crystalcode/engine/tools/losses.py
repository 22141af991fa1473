"""Refuses, once, a change that would lose what the model does not know it is losing.

The conversation itself is the record of what the model has seen and what was refused. So a file counts as
seen however it was shown, and no longer does once a compaction has dropped it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from crystalcode.conversation import Item, ToolCall, ToolResult
from crystalcode.engine.compaction import cuts
from crystalcode.engine.encoding import as_read
from crystalcode.engine.errors import ToolError
from crystalcode.engine.tools.tool import Context
from crystalcode.engine.wording import counted, one_line
from crystalcode.providers import wire

_COMMENT = (
    r"(?:^|[\s{(;])(?:#+|//+|/\*+|<!--|--\s|;+|%+|\(\*|\*\s)(.*)|^\s*([\[(<]?(?:\.\.\.|…).*|\[.*\]|\(.*\))$"
)
_ELLIPSIS = r"\.\.\.|…"
_SUBJECT = r"\b(rest|remainder|remaining|existing|other|previous|original|everything|all|more)\b|其余|其他"
_KEPT = (
    r"\b(unchanged|unmodified|untouched|omitted|elided|truncated|snip(ped)?|as before|as above|as[ -]is"
    r"|(remains?|stays?|is|are) the same|same as|no changes?|go(es)? here|for brevity)\b|不变|省略"
)
_WHOLE = (
    r"(keep |the )*(rest of|remainder of|existing|remaining) (the |your )?(existing )?"
    r"(code|file|class|function|method|module|component|implementation|content|logic|test|import|config)"
    r"(s|es)?( here)?"
    rf"|(\w+ ){{,2}}(is |are |remains? |stays? )?({_KEPT})( for brevity| before| above)?"
)
_MOST_COMMENT_WORDS = 14
_LEAST_LINES_FOR_DOTS = 3  # That a comment of dots alone must replace.


def _answered(context: Context) -> Sequence[Item]:
    """What the model had before it when it made this call. Results of the same batch came too late."""
    items = context.session.items
    latest = cuts.latest_round(items)
    is_its_batch = any(isinstance(item, ToolCall) and item.id == context.call_id for item in items[latest:])
    return items[:latest] if is_its_batch else items


def _refuse_once(context: Context, problem: str, advice: str) -> None:
    told = f"Nothing was written: {problem}"
    if not any(isinstance(item, ToolResult) and item.text.startswith(told) for item in _answered(context)):
        raise ToolError(f"{told} {advice}")


def _lines(text: str) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.split("\n"))))


def _shown(item: Item) -> str:
    if not isinstance(item, ToolCall):
        return re.sub(r"(?m)^ *\d+\|", "", item.text)
    given = wire.arguments_object(item.arguments)
    text = "\n".join(value for value in given.values() if isinstance(value, str))
    return re.sub(r"(?m)^[-+]", "", text) if "patchText" in given else text


def check_seen(context: Context, name: str, old: str, new: str) -> None:
    """For a change that replaces a whole file."""
    masked = context.session.masker.masked
    unseen = _lines(masked(as_read(old)))
    for item in reversed(_answered(context)):
        if unseen:
            unseen -= _lines(_shown(item))
    if unseen - _lines(masked(as_read(new))):
        size = counted(old.rstrip("\n").count("\n") + 1, "line")
        _refuse_once(
            context,
            f"{name} has {size}, and you have not seen",
            f"{unseen.total():,} of them. Read it first, or use edit. To discard them, send this again.",
        )


def _stands_for_code(line: str, removed: int) -> bool:
    if not (found := re.search(_COMMENT, line[:400])):
        return False
    comment = (found[1] or found[2] or "").lower()
    words, has_dots = re.findall(r"\w[\w-]*", comment), re.search(_ELLIPSIS, comment)
    if not words:
        return bool(has_dots and found[1]) and removed >= _LEAST_LINES_FOR_DOTS
    signs = sum(map(bool, (has_dots, re.search(_SUBJECT, comment), re.search(_KEPT, comment))))
    return len(words) <= _MOST_COMMENT_WORDS and (signs >= 2 or bool(re.fullmatch(_WHOLE, " ".join(words))))


def _runs(diff: str) -> Iterator[tuple[list[str], list[str]]]:
    """The removed and the added lines of each stretch of changes. A blank line does not end one."""
    rows = (row for row in diff.partition("\n@@")[2].split("\n")[1:] if row[1:].strip())
    for is_change, group in groupby(rows, lambda row: row[0] in "-+\\"):
        run = list(group) if is_change else []
        yield [row[1:] for row in run if row[0] == "-"], [row[1:] for row in run if row[0] == "+"]


def check_placeholders(context: Context, name: str, old: str, diff: str) -> None:
    for removed, added in _runs(diff):
        code = sum(not re.match(r"\s*(#|//|/?\*|<!--|--|;)", line) for line in removed)
        for line in added if code else ():
            if _stands_for_code(line, code) and line.strip() not in old:
                _refuse_once(
                    context,
                    f"in {name}, the comment `{one_line(line)}` would replace real code.",
                    "Such a comment does not keep what it stands for. Edit just the lines that change, "
                    "or send the code in full. If the code really is to go, send this again.",
                )
