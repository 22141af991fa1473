"""Permission rules, such as `Bash(npm test *)` and `Read(./.env)`, and the tools that they are about."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Literal

from crystalcode.base.record import Record
from crystalcode.engine.config import tool_names

MAX_PERMISSION_RULE_CHARACTERS = 10_000
Effect = Literal["deny", "ask", "allow"]
EFFECTS: tuple[Effect, ...] = ("deny", "ask", "allow")  # In the order in which they are tried.
_READS = (*tool_names.ours("Read"), *tool_names.ours("Grep"), "describe_image")
_EDITS = (*tool_names.ours("Edit"), "write")
# A rule about a job holds for every tool that can do it.
_WIDER = {"read": _READS, "edit": _EDITS, "write": ("write", "apply_patch")}
_SUBJECTS = {
    **dict.fromkeys((*_READS, *tool_names.ours("Glob")), "read"),
    **dict.fromkeys(_EDITS, "edit"),
    **dict.fromkeys(("bash", "bash_start"), "command"),
    "webfetch": "host",
    **dict.fromkeys(("task", "skill"), "name"),
}


class Rule(Record):
    effect: Effect
    text: str  # As it was written.
    source: str  # Its file or its flag.
    tools: tuple[str, ...]  # Our names, which may have a *.
    pattern: str = ""  # Empty for every call of those tools.
    subject: str = ""  # What the pattern is about: "read", "edit", "command", "host" or "name".

    def is_about(self, tool: str) -> bool:
        return any(fnmatchcase(_plain(tool), _plain(each)) for each in self.tools)

    @property
    def cited(self) -> str:
        return f"the rule {self.text} in {self.source}"


def _plain(name: str) -> str:
    """Each client makes its own tool name of a server's dots and spaces."""
    return re.sub(r"[^\w*-]", "_", name.lower())


def _tools(name: str) -> tuple[str, ...]:
    tools = tool_names.ours(name)
    return _WIDER.get(tools[0], tools)


def parse(text: str, effect: Effect, source: str) -> Rule:
    """Raises ValueError with what the text must be."""
    if len(text) > MAX_PERMISSION_RULE_CHARACTERS:
        raise ValueError(f"at most {MAX_PERMISSION_RULE_CHARACTERS:,} characters")
    # A bare path, such as `.env`, must not pass for the name of a tool and so deny nothing.
    found = re.fullmatch(r"(mcp__[\w*.:-]+|[\w*:-]+) *(?:\((.*)\))?", text := text.strip(), re.S)
    if not found or "\0" in text:
        raise ValueError("a rule such as Bash(npm test *) or Read(./.env)")
    rule, pattern = Rule(effect, text, source, _tools(found[1])), (found[2] or "").strip()
    if effect == "allow" and "*" in found[1] and not re.match(r"mcp__[^*]+__", found[1]):
        raise ValueError("a rule that names its tool, or an MCP server as in mcp__server__*")
    subject = _SUBJECTS.get(rule.tools[0], "")
    if not pattern or (pattern in ("*", ":*", "domain:*") and subject not in ("read", "edit")):
        return rule
    if not subject:
        raise ValueError(f"a bare name, since {found[1]} takes no pattern here")
    return rule._replace(pattern=pattern, subject=subject)


def in_doubt(text: str, source: str) -> Rule:
    """Stands in for a deny or ask rule that cannot be read: all that it could have meant asks."""
    name = re.match(r"\s*([\w.-]+) *\(", text)
    tools = _tools(name[1]) if name and _SUBJECTS.get(_tools(name[1])[0]) not in ("read", "edit") else ("*",)
    return Rule("ask", "that cannot be read", source, tools)


def listed(text: str) -> list[str]:
    """The rules of a list that is parted by commas or spaces, outside parentheses."""
    rules, depth, start = [], 0, 0
    for at, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth <= 0 and character in ", \t\n":
            rules.append(text[start:at])
            start = at + 1
    return [*filter(None, (*rules, text[start:]))]
