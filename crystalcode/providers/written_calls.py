"""Finds tool calls that a model wrote into its text, and tells them from markup that it only quotes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal

from crystalcode.conversation import Item, Message, ToolCall, ToolResult
from crystalcode.providers import wire
from crystalcode.record import Record

_TAG = r"<(?:\w+:)?(?:tool_calls?|function_calls?)>|<\|python_tag\|>|\[TOOL_CALLS\]"
_END_TAG = r"</(?:\w+:)?(?:tool_calls?|function_calls?)>"
_FUNCTION = r"""<(?:function=|(?:function|invoke) name=)["']?([^\s<>"']{1,200})["']?>"""
_PARAMETER = r"""<parameter(?:=| name=)["']?([^\s<>"']{1,200})["']?>"""
_BARE_JSON = r"""\[?\s{0,99}\{\s{0,99}"(?:name|arguments|parameters|type|id|function|tool_calls)"\s*:"""
_BARE_GLM = r"[\w.-]{1,99}\s{0,9}<arg_key>"
# Where a call can begin: a tag anywhere, the forms without one at the start of a line.
_START = rf"{_TAG}|{_FUNCTION}|^[ \t]*(?:{_BARE_JSON}|{_BARE_GLM})"
_FENCE = r"(?m)^[ \t>]*(`{3,}|~{3,})([^\n]*)$"
_SHOWING = (
    r"(?i)\b(example|e\.g\.|for instance|such as|(looks?|something) like|like (this|so)|format|syntax|would"
    r"|you (can|could)|contains?|contents? (is|are)|says|reads|quot\w+|markup|found)\b"
)
_STARTS_TRIED = 20


class Written(Record):
    prose: str  # What came before the calls.
    calls: tuple[ToolCall, ...] = ()
    # With no calls: "meant" where it surely tried to make one, "maybe" where it could be quoting.
    doubt: Literal["", "meant", "maybe"] = ""


class _Reader:
    """Reads calls from a place in a text. A method that meets anything else raises ValueError."""

    def __init__(self, text: str, at: int) -> None:
        self.text = text
        self.at = at

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := re.compile(rf"\s*(?:{pattern})", re.S).match(self.text, self.at):
            self.at = match.end()
        return match

    def calls(self) -> list[ToolCall]:
        """As many as follow one another."""
        found: list[ToolCall] = []
        while True:
            is_tagged = False
            while self.take(_TAG):
                is_tagged = True
            if head := self.take(_FUNCTION):
                found.append(ToolCall("", head[1], self._parameters()))
            elif self.take(r"(?=[\[{])"):
                found += _from_json(self._json())
            elif head := self.take(r"([\w.-]+)\s*(?:\[ARGS\])?(?=\{)") if is_tagged else None:
                found.append(ToolCall("", head[1], wire.arguments_text(self._json())))
            elif head := self.take(rf"([\w.-]+)(?=\s*(?:<arg_key>{f'|{_END_TAG}' * is_tagged}))"):
                found.append(ToolCall("", head[1], self._pairs()))
            elif is_tagged or not found:
                raise ValueError("no call")
            else:
                return found
            while self.take(_END_TAG):
                pass

    def _json(self) -> Any:
        try:
            value, self.at = json.JSONDecoder(strict=False).raw_decode(self.text, self.at)
            return wire.arguments_value(json.dumps(value))
        except RecursionError:
            raise ValueError("nested too deeply") from None

    def _parameters(self) -> str:
        """Qwen's form. Every value is text, and may itself hold these tags."""
        end, arguments = r"</(?:function|invoke)>", {}
        if self.take(r"(?=\{)"):  # Llama puts JSON in the same tag.
            arguments = self._json()
        while pair := self.take(rf"{_PARAMETER}(.*?)</parameter>(?=\s*(?:<parameter[= ]|{end}|{_END_TAG}))"):
            arguments[pair[1]] = pair[2].removeprefix("\n").removesuffix("\n")
        if not self.take(rf"{end}|(?={_END_TAG})"):
            raise ValueError("unfinished")
        return wire.arguments_text(arguments)

    def _pairs(self) -> str:
        """GLM's form."""
        arguments, follows = {}, rf"(?=\s*(?:<arg_key>|{_END_TAG}|\Z))"
        while pair := self.take(rf"<arg_key>([^<]*)</arg_key>\s*<arg_value>(.*?)</arg_value>{follows}"):
            arguments[pair[1].strip()] = pair[2]
        if not self.take(rf"(?={_END_TAG})|\Z"):
            raise ValueError("unfinished")
        return wire.arguments_text(arguments)


def _from_json(value: Any) -> list[ToolCall]:
    if isinstance(value, dict) and value.keys() == {"tool_calls"}:
        value = value["tool_calls"]
    calls = []
    for entry in value if isinstance(value, list) else [value]:
        if isinstance(entry, dict) and isinstance(entry.get("function"), dict):
            entry = entry["function"]
        fields = entry.keys() - {"id", "type"} if isinstance(entry, dict) else set()
        if fields not in ({"name", "arguments"}, {"name", "parameters"}) or not isinstance(
            entry["name"], str
        ):
            raise ValueError("no call")
        calls.append(
            ToolCall("", entry["name"], wire.arguments_text(entry.get("arguments", entry.get("parameters"))))
        )
    if not calls:
        raise ValueError("no call")
    return calls


def _open_fence(before: str) -> int | None:
    """Where the code fence begins that is still open at the end of this text."""
    opening: re.Match[str] | None = None
    for fence in re.finditer(_FENCE, before):
        if opening is None:
            opening = None if "`" in fence[2] else fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            opening = None
    return opening and opening.start()


def _sources(items: Sequence[Item]) -> Iterator[str]:
    """What the model was shown, without white space and the numbers that `read` and `grep` put on lines."""
    for item in reversed(items):
        if isinstance(item, ToolResult) or (isinstance(item, Message) and item.role != "assistant"):
            yield "".join(re.sub(r"(?m)^(?: *\d+\||[^\s:]+:\d+:)", "", item.text).split())


def _is_copied(markup: str, calls: list[ToolCall], items: Sequence[Item]) -> bool:
    core = "".join(re.sub(f"{_TAG}|{_END_TAG}", "", markup).split())
    # A model that repeats a call from a file may also put it in another form.
    texts = [
        v for call in calls for v in wire.arguments_object(call.arguments).values() if isinstance(v, str)
    ]
    parts = ["".join(text.split()) for text in (*(call.name for call in calls), *texts)]
    return any(
        core in source
        or (
            re.search(f'{_TAG}|<function=|"arguments":', source) and texts and all(p in source for p in parts)
        )
        for source in _sources(items)
    )


def find(text: str, is_tool: Callable[[str], bool], items: Sequence[Item]) -> Written:
    """Calls count only where they end the text, unquoted, and do not repeat what `items` showed the model."""
    doubt: Literal["", "meant", "maybe"] = ""
    reader = _Reader(text, 0)
    for start in islice(re.finditer(_START, text, re.M), _STARTS_TRIED):
        if start.start() < reader.at:  # Inside the arguments of one that was read.
            continue
        before, reader = text[: start.start()], _Reader(text, start.start())
        fence = _open_fence(before)
        prose = before[:fence].rstrip()
        lead = before.rpartition("\n")[2]
        is_bare = not re.match(rf"{_TAG}|{_FUNCTION}|\s*{_BARE_GLM}", start[0])
        if (
            fence is None
            and lead.strip()
            and (not re.search(r"[.:!。：！]\s*$", lead) or lead.count("`") % 2)
        ):
            continue  # In the middle of a sentence, it is being spoken of.
        is_shown = (
            fence is not None
            or lead.startswith((">", "    "))
            or bool(re.search(_SHOWING, prose.rpartition("\n")[2]))
        )
        try:
            calls = reader.calls()
        except ValueError:
            reader.at, named = (
                start.start(),
                re.match(
                    r'[\s\[{]*"name"\s*:\s*"([^"]+)"\s*,\s*"(arguments|parameters)"', text[start.start() :]
                ),
            )
            if not is_shown and (not is_bare or (named and is_tool(named[1]))):
                return Written(
                    text,
                    doubt="maybe" if prose and not re.search(f"{_END_TAG}|</function>", text) else "meant",
                )
            continue
        if is_bare and not all(is_tool(call.name) for call in calls):
            continue
        markup, rest = text[start.start() : reader.at], text[reader.at :].strip()
        is_last = not (rest.strip("`~ \n") if fence is not None else rest)
        if _is_copied(markup, calls, items):
            doubt = "maybe" if is_last and not prose else doubt
        elif is_last and not is_shown and not doubt:
            return Written(prose, tuple(calls))
        elif is_last or not (is_shown or is_bare):
            doubt = "meant" if is_last and not prose else "maybe"
    return Written(text, doubt=doubt)
