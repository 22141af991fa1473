"""The commands and flags, as one table. The help text is made from it, and docopt parses by that text."""

from __future__ import annotations

from typing import NamedTuple


class Flag(NamedTuple):
    name: str
    value: str  # A placeholder; empty for a switch.
    meaning: str
    short: str = ""


class Usage(NamedTuple):
    operands: str
    summary: str
    flags: tuple[Flag, ...] = ()


_SESSION = (
    Flag("--provider", "name", "A provider of the catalog.", "-p"),
    Flag("--model", "id", "The model.", "-m"),
    Flag("--base-url", "url", "Use this server, with no provider file."),
    Flag("--protocol", "name", "What that server speaks; openai if not given."),
    Flag("--workspace", "dir", "Work there, not in the current directory.", "-w"),
    Flag("--home", "dir", "The data directory, in place of ~/.crystal."),
    Flag("--approval", "mode", "What runs unasked: default, edit or full."),
    Flag("--plan", "", "Start in Plan mode, which only reads."),
    Flag("--work", "", "Start in Work mode."),
    Flag("--thinking", "gear", "default, off, or an effort such as high."),
    Flag("--context", "size", "One of the model's context budgets, such as 272k."),
    Flag("--tier", "token", "One of the model's service tiers."),
    Flag("--speed", "token", "One of the model's speeds."),
    Flag("--fast", "token", "Another name for the speed."),
    Flag("--rules", "switches", "Read AGENTS.md files: on, off, or global=off,project=on."),
    Flag("--model-calls", "count", "Requests allowed in a turn, or unlimited."),
    Flag("--tool-calls", "count", "Tool calls allowed in a turn, or unlimited."),
    Flag("--duration", "seconds", "Time allowed for a turn, or unlimited."),
    Flag("--bash-timeout", "seconds", "Time allowed for a command, or unlimited."),
)
COMMANDS = {
    "": Usage(
        "",
        "Talk with the agent.",
        (
            *_SESSION,
            Flag(
                "--resume",
                "which",
                "A session id, a directory or all; alone, pick from this workspace.",
                "-r",
            ),
            Flag("--theme", "name", "default, dark, light, or a theme file's name."),
            Flag("--plain", "", "Go line by line, for dumb terminals and screen readers."),
        ),
    ),
    "run": Usage(
        "[--] [<task>]",
        "Do one task unattended. With no task, or with -, read it from standard input.",
        (
            *_SESSION,
            Flag("--resume", "id", "Continue a saved session.", "-r"),
            Flag("--format", "format", "default for a readable trace, or json for JSON lines."),
            Flag("--show-thinking", "", "Include the model's reasoning."),
            Flag("--workspace-trust", "check", "on, restricted or off; on if not given."),
        ),
    ),
    "demo": Usage("", "Watch a scripted model fix a small project. Needs no key."),
    "doctor": Usage("", "Show what was detected of this terminal."),
    "version": Usage("", "Show the build and the host."),
}
HELP = Flag("--help", "", "Show this text.", "-h")


def spelling(flag: Flag) -> str:
    return f"{flag.short}{', ' * bool(flag.short)}{flag.name}" + f"=<{flag.value}>" * bool(flag.value)


def grammar(command: str, only: list[str] | None = None) -> str:
    """docopt's time grows with the square of the flags, so it is shown `only` those that were given."""
    usage = COMMANDS[command]
    flags = [*(flag for flag in usage.flags if only is None or flag.name in only), HELP]
    width = max(len(spelling(flag)) for flag in flags)
    options = "".join(f"  {spelling(flag):{width}}  {flag.meaning}\n" for flag in flags)
    line = " ".join(filter(None, ("crystal", command, "[options]", usage.operands)))
    return f"{usage.summary}\n\nUsage:\n  {line}\n\nOptions:\n{options}"


def help_text(command: str) -> str:
    if command:
        return grammar(command)
    others = "".join(f"  crystal {name:8} {usage.summary}\n" for name, usage in COMMANDS.items() if name)
    return f"Crystal Code, a coding agent. {grammar('')}\nOther commands, each with its own --help:\n{others}"
