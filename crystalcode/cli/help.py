"""The text of `--help`: examples and the most used flags first, and then the rest of the table in groups."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable

from crystalcode.cli import flags
from crystalcode.cli.flags import Flag

COLUMNS = 80
_FLAG_COLUMNS = 38  # A longer flag has its meaning on the next line.
EXAMPLES = {
    "": (
        ("Start in the current folder", "crystal"),
        ("Start with a message", 'crystal "fix the failing test"'),
        ("Go on with the last session", "crystal --continue"),
        ("Edit and run without asking", "crystal --approval edit --sandbox workspace"),
        ("Use a local model", "crystal -p ollama -m qwen3:8b"),
        ("Do one task from a script", 'git diff | crystal run "Review this"'),
        ("Watch a demo, with no key", "crystal demo"),
    ),
    "run": (
        ("Let it edit files", 'crystal run --approval edit "add a --verbose flag"'),
        ("Print only the answer", 'git diff | crystal run --format answer "Review"'),
        ("Work until tests pass", 'crystal run --approval edit --until pytest "fix it"'),
        ("Follow up on the last run", 'crystal run --continue "now update the docs"'),
        ("Use an untrusted folder", 'crystal run --workspace-trust restricted "explain"'),
    ),
    "sessions": (
        ("Find one by its words", "crystal sessions search parser"),
        ("Save one as a web page", "crystal sessions export 7be0 session.html"),
    ),
    "mcp": (
        ("Add a program", "crystal mcp add time -- uvx mcp-server-time"),
        ("Add a remote server", "crystal mcp add wiki https://wiki.example.test/mcp"),
        ("Sign in to it", "crystal mcp login wiki"),
    ),
}
_EVERYDAY = "--provider --model --base-url --approval --sandbox --plan --continue --resume"
MOST_USED = {
    "": f"{_EVERYDAY} --workspace --worktree --thinking --plain".split(),
    "run": f"{_EVERYDAY} --workspace-trust --format --until --max-cost".split(),
}


def help_text(command: str) -> str:
    usage = flags.COMMANDS[command]
    summary = usage.summary if command else f"Crystal Code. {usage.summary}"
    sections = [textwrap.fill(summary, COLUMNS), _usage(command)]
    if command in EXAMPLES:
        width = max(len(purpose) for purpose, _ in EXAMPLES[command]) + 1
        lines = (f"  {purpose + ':':{width}} {line}" for purpose, line in EXAMPLES[command])
        sections.append("\n".join(["Examples:", *lines]))
    rest = {flag.name: flag for flag in usage.flags}
    first = [rest.pop(name) for name in MOST_USED.get(command, ())]
    groups = {"": [*first, *(flag for flag in rest.values() if not flag.group), flags.HELP]}
    for flag in rest.values():
        if flag.group:
            groups.setdefault(flag.group, []).append(flag)
    sections.append(_flags("Most used flags" if first else "Flags", groups.pop("")))
    if not command:
        others = ((f"crystal {name}", other.summary) for name, other in flags.COMMANDS.items() if name)
        sections.append(_section("Commands, each with its own --help", others, width=19))
    sections += (_flags(heading, members) for heading, members in groups.items())
    return "\n\n".join(sections) + "\n"


def _usage(command: str) -> str:
    """The ways to call the command, with a line for each action in a form such as `(list | show <name>)`."""
    operands = flags.COMMANDS[command].operands
    actions = re.fullmatch(r"\[?\((.*<.*)\)\]?", operands)
    forms = actions[1].split(" | ") if actions else [operands]
    lines = (" ".join(filter(None, ("  crystal", command, "[flags]", form))) for form in forms)
    return "\n".join(["Usage:", *lines])


def _flags(heading: str, members: list[Flag]) -> str:
    rows = [(flags.spelling(flag), flag.meaning) for flag in members]
    return _section(heading, rows, min(_FLAG_COLUMNS, max(len(name) for name, _ in rows)))


def _section(heading: str, rows: Iterable[tuple[str, str]], width: int) -> str:
    lines, indent = [f"{heading}:"], " " * (width + 4)
    for name, meaning in rows:
        start = f"  {name:{width}}  "
        if len(name) > width:
            lines.append(start.rstrip())
            start = indent
        lines += textwrap.wrap(
            meaning, COLUMNS, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
        )
    return "\n".join(lines)
