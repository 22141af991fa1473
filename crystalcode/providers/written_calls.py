"""Finds tool calls that a model wrote into its text, and tells them from markup that it only quotes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Literal

from crystalcode.base.record import Record
from crystalcode.conversation import Message, ToolCall, ToolResult
from crystalcode.providers import wire
from crystalcode.providers.target import Request

_TAG_NAME = r"(?:\w+:)?(?:tool_calls?|function_calls?|tool_use|tools)"
_TAG = rf"<{_TAG_NAME}>|<\|python_tag\|>|\[TOOL_CALLS\]"
_END_TAG = rf"</{_TAG_NAME}>|<\|\w+\|>"
_FUNCTION = r"""<(?:function=|(?:function|invoke) name=)["']?([^\s<>"']{1,200})["']?>"""
_PARAMETER = r"""<parameter(?:=| name=)["']?([^\s<>"']{1,200})["']?>"""
_BARE_JSON = r"""\[?\s{0,99}\{\s{0,99}"(?:name|arguments|parameters|type|id|function|tool\w*)"\s*:"""
_BARE_GLM = r"[\w.-]{1,99}\s{0,9}<arg_key>"
# Where a call can begin: a tag anywhere, the forms without one at the start of a line.
_START = rf"{_TAG}|{_FUNCTION}|^[ \t]*(?:{_BARE_JSON}|{_BARE_GLM})"
_FENCE = r"(?m)^[ \t>]*(`{3,}|~{3,})([^\n]*)$"
# What the words before some markup say of it. Where they say neither, the model is asked.
_EXAMPLE = r"(?i)\b(example|e\.g\.|for instance|sample)"
_NOT_NOW = (
    r"(?i)\b(would|could|never|won't|I \w+ not|you can|such as|looks? like|like (this|so)|quot\w+)\b"
    r"|[?？]\s*$|(\bnot|n't) (\w+ )?(run|execut|call|do\b|mak)"
)
_INTENT = (
    r"(?i)\b(I('ll|’ll| will|'m| am| need| must| have to| should)|let me|let's|we('ll| will| need)"
    r"|now|next|first)\b"
)
_LOOKS_LIKE_A_CALL = rf"(?:(?:{_TAG})\s*)*(?:{_FUNCTION}\s*(?:[<{{]|\Z)|[\[{{]|{_BARE_GLM}|\Z)"
_STARTS_TRIED = 20
_MEMBERS = {
    "tool": "name",
    "tool_name": "name",
    **dict.fromkeys(("parameters", "input", "args"), "arguments"),
}


# "meant" where it surely tried to call, "maybe" where it could be quoting.
Doubt = Literal["", "maybe", "meant"]


class Written(Record):
    prose: str  # What came before the calls.
    calls: tuple[ToolCall, ...] = ()
    doubt: Doubt = ""  # If there are none.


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
        members = entry.items() if isinstance(entry, dict) else ()
        fields = {_MEMBERS.get(name, name): value for name, value in members if name not in ("id", "type")}
        if fields.keys() != {"name", "arguments"} or not isinstance(fields["name"], str):
            raise ValueError("no call")
        calls.append(ToolCall("", fields["name"], wire.arguments_text(fields["arguments"])))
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


def _squeezed(text: str) -> str:
    """Folds a text, so that it is the same however it is indented, wrapped or escaped."""
    return re.sub(r"\\+[nrt]|[\s\\]+", "", text)


def _sources(request: Request) -> Iterator[str]:
    yield request.system
    for item in reversed(request.items):
        if isinstance(item, ToolResult) or (isinstance(item, Message) and item.role != "assistant"):
            yield item.text


def _is_copied(calls: list[ToolCall], request: Request) -> bool:
    """Whether the model was shown one of these calls. Tools mark lines, so each is sought by itself."""
    by_name: dict[str, list[ToolCall]] = {}
    for call in dict.fromkeys(calls):
        by_name.setdefault(call.name, []).append(call)
    for source in _sources(request):
        names = [name for name in by_name if name in source]
        text = _squeezed(source) if names else ""
        for name, spelt in zip(names, map(re.escape, names), strict=True):
            forms = rf"""(name|tool)"?[:=]["']{spelt}["']|function={spelt}>|(call>|CALLS]){spelt}"""
            for call in by_name[name] if re.search(rf"{forms}|{spelt}.{{0,80}}<arg_key>", text) else ():
                values = [v for v in wire.arguments_object(call.arguments).values() if isinstance(v, str)]
                if all(_squeezed(line) in text for value in values for line in value.split("\n")):
                    return True
    return False


def _stance(prose: str) -> Literal["shows", "unclear", "neutral", "acts"]:
    """What the words before some markup say that it is for."""
    recent = prose[-300:]
    sentence = re.split(r"(?<=[.!?。！？])\s+|\n", recent.rstrip())[-1]
    if re.search(_EXAMPLE, sentence) or re.search(_NOT_NOW, sentence):
        return "shows"
    if not prose or re.search(_INTENT, sentence):
        return "acts"
    if sentence.endswith((".", "!", "。", "！")) and not re.search(_EXAMPLE, recent):
        return "neutral"
    return "unclear"


def find(text: str, is_tool: Callable[[str], bool], request: Request) -> Written:
    """Calls count only where they end the text, unquoted, and repeat nothing that the request showed."""
    doubt: Doubt = ""
    reader = _Reader(text, 0)
    for start in islice(re.finditer(_START, text, re.M), _STARTS_TRIED):
        before, lead = text[: start.start()], text[: start.start()].rpartition("\n")[2]
        # It may lie in the arguments of a call that was read, in inline code, or in a block quote.
        if start.start() < reader.at or (lead.count("`") % 2 and "```" not in lead) or lead.startswith(">"):
            continue
        fence, reader = _open_fence(before), _Reader(text, start.start())
        prose = before[:fence].rstrip()
        stance, is_tagged = _stance(prose), bool(re.match(rf"{_TAG}|{_FUNCTION}|\s*{_BARE_GLM}", start[0]))
        try:
            calls = reader.calls()
        except ValueError:
            reader.at, rest = start.start(), text[start.start() :].lstrip()
            named = re.match(r'[\s\[{]*"name"\s*:\s*"([^"]+)"\s*,\s*"(arguments|parameters)"', rest)
            is_attempt = re.match(_LOOKS_LIKE_A_CALL, rest) if is_tagged else named and is_tool(named[1])
            if is_attempt and fence is None and stance != "shows":
                return Written(text, doubt="maybe" if stance == "unclear" else "meant")
            continue
        rest = text[reader.at :].strip("`~ \n" if fence is not None else " \n\r\t")
        is_set_apart = fence is not None or ((lead or start[0]).startswith(("    ", "\t")) and bool(prose))
        if (is_set_apart or not is_tagged) and not all(is_tool(call.name) for call in calls):
            continue
        if stance == "shows" or _is_copied(calls, request):
            doubt = doubt or ("" if rest else "maybe")
        elif stance == "unclear" or (stance == "neutral" and is_set_apart):
            doubt = doubt or ("" if rest and is_set_apart else "maybe")
        elif rest or is_set_apart or doubt:
            is_a_subject = re.match(r" [a-z]", text[reader.at :])  # As in "{...} is how it looks."
            doubt = doubt if is_a_subject else "meant"
        else:
            return Written(prose, tuple(calls))
    return Written(text, doubt=doubt)
