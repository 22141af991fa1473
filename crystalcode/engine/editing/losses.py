"""Refuses, once, a change that would lose what the model does not know it is losing.

The conversation itself is the record of what the model has seen and what was refused. So a file counts as
seen however it was shown, and no longer does once a compaction has dropped it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from crystalcode.base.encoding import as_read
from crystalcode.base.errors import ToolError
from crystalcode.base.wording import counted, one_line
from crystalcode.conversation import Item, ToolCall, ToolResult
from crystalcode.engine.store import model_context
from crystalcode.engine.tool import ToolContext
from crystalcode.providers import wire

_COMMENT = (
    r"""(?:^|[\s{(;])(?:#+|//+|/\*+|<!--|--\s|;+|%+|\(\*|\*\s|"{3}|'{3})(.*)"""
    r"|^\s*([\[(<]?(?:\.\.\.|…)(?!\w).*|\[[^,=]*\]|\([^,=]*\))$"
)
# What a comment that stands for code has: dots, a word for that code, or a word for its being kept.
_SIGNS = (
    r"\.\.\.|…|\betc\b",
    r"\b(rest|remainder|remaining|existing|other|previous|original|everything else)\b|其余|其他",
    r"\b(unchanged|unmodified|untouched|identical|omitted|elided|truncated|snip(ped)?|remains?|keep|kept|same"
    r"|as (before|above|is|they were|it was)|no changes?|go(es)? here|for brevity)\b|不变|省略",
)
_LINE_NUMBER = r"(?m)^(?= {1,5}\d|\d{6}) *\d+[|\t]"  # As `read` and `cat -n` write it.
_FEW_LINES, _MANY_LINES = 3, 20


def _answered(context: ToolContext) -> Sequence[Item]:
    """What the model had before it when it made this call. Results of the same batch came too late."""
    items = context.agent.thread.items
    latest = model_context.latest_round(items)
    is_its_batch = any(isinstance(item, ToolCall) and item.id == context.call_id for item in items[latest:])
    return items[:latest] if is_its_batch else items


def _refuse_once(context: ToolContext, problem: str, advice: str) -> None:
    told = f"Nothing was written: {problem}"
    if not any(isinstance(item, ToolResult) and item.text.startswith(told) for item in _answered(context)):
        raise ToolError(f"{told} {advice}")


def _lines(text: str) -> Counter[str]:
    return Counter(filter(None, map(str.strip, text.split("\n"))))


def _shown(item: Item) -> str:
    if not isinstance(item, ToolCall):
        return re.sub(_LINE_NUMBER, "", item.text)
    given = wire.arguments_object(item.arguments)
    text = "\n".join(value for value in given.values() if isinstance(value, str))
    return re.sub(r"(?m)^[-+]", "", text) if "patchText" in given else text


def check_seen(context: ToolContext, name: str, old: str, new: str) -> None:
    """Refuses, once, to replace a whole file of which the model has not seen every line."""
    masked = context.agent.masker.masked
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


def _is_code(line: str) -> bool:
    return not re.match(r"""\s*(#|//|/?\*|\{/\*|<!--|--|;|"{3}|'{3}|\.\.\.|pass\b)""", line)


def _stands_for_code(line: str, lost: int, heads_code: bool) -> bool:
    """The more lines go, the less it takes. A comment with new code right below it is usually about that."""
    if not (found := re.search(_COMMENT, line[:400])):
        return False
    signs = sum(bool(re.search(sign, (found[1] or found[2] or "").lower())) for sign in _SIGNS)
    if line.strip() == "...":  # It is code too, in a stub.
        return lost >= _MANY_LINES
    if heads_code:
        return signs > 0 and lost >= (_FEW_LINES if signs > 1 else _MANY_LINES)
    return signs > 0 and lost >= (1 if signs > 1 else _FEW_LINES)


def _runs(diff: str) -> Iterator[tuple[list[str], list[str]]]:
    """The removed and the added lines of each stretch of changes. A blank line does not end one."""
    rows = (row for row in diff.partition("\n@@")[2].split("\n")[1:] if row[1:].strip())
    for is_change, group in groupby(rows, lambda row: row[0] in "-+\\"):
        run = list(group) if is_change else []
        yield [row[1:] for row in run if row[0] == "-"], [row[1:] for row in run if row[0] == "+"]


def check_placeholders(context: ToolContext, name: str, diff: str) -> None:
    for removed, added in _runs(diff):
        code = [_is_code(line) and not _stands_for_code(line, _MANY_LINES, False) for line in added]
        lost = sum(map(_is_code, removed)) - sum(code)
        for at, line in enumerate(added) if lost > 0 else ():
            if _stands_for_code(line, lost, any(code[at + 1 : at + 2])) and line not in removed:
                comment = one_line(context.agent.masker.masked(line))
                _refuse_once(
                    context,
                    f"in {name}, the comment `{comment}` would replace real code.",
                    "Such a comment does not keep what it stands for. Edit just the lines that change, "
                    "or send the code in full. If the code really is to go, send this again.",
                )
