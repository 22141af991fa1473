"""The command line's help and the api reference, both made from the table."""

from __future__ import annotations

import json

from crystalcode.xtal._limits import PROFILES, SIZES
from crystalcode.xtal._parameters import Parameter, accepted
from crystalcode.xtal._verbs import DOCUMENT, VERBS, Verb

LIMITS = Parameter("limits", "string", "How large the work may be.", "standard", choices=tuple(PROFILES))
HOME = Parameter("home", "path", "The data directory, in place of ~/.crystal.")
_FORMATS = {name: next(p for p in VERBS[name].parameters if p.name == "format") for name in ("load", "save")}
_INPUT = _FORMATS["load"]._replace(name="input_format", summary="The format of FILE, if its name misleads.")
_OUTPUT = (
    Parameter("output", "path", "Save the result there. Without it, no file changes."),
    _FORMATS["save"]._replace(name="output_format"),
)
COMMANDS = {
    "script": ("script FILE [--limits PROFILE]", "Run a JSON script of verbs in one session."),
    "mcp": ("mcp", "Serve the verbs over MCP on standard input and output."),
    "skill": (
        "skill (show [PAGE] | install [DIR])",
        "Print a page of the skill, or write it to DIR/xtal. DIR is ~/.agents/skills if not given.",
    ),
    "enable": ("enable [--home DIR]", "Give Crystal Code the tools and the skill."),
    "disable": ("disable [--home DIR]", "Take them away again."),
}


def takes_file(verb: Verb) -> bool:
    return DOCUMENT in verb.parameters or verb.name == "load"


def options(verb: Verb) -> list[Parameter]:
    """The verb's flags. FILE stands for the document, and for load's path or text."""
    if not takes_file(verb):
        return []
    if verb.name == "load":
        return [*(each for each in verb.parameters if each.name not in ("path", "text")), LIMITS]
    own = [each for each in verb.parameters if each is not DOCUMENT]
    return [*own, *_OUTPUT * verb.mutation, _INPUT, LIMITS]


def flag(parameter: Parameter) -> str:
    return "--" + parameter.name.replace("_", "-")


def _terms(parameter: Parameter) -> str:
    default = "" if parameter.default is None else f"; default {parameter.default}"
    return accepted(parameter) + "; required" * parameter.required + default


def overview() -> str:
    others = "".join(f"  crystal xtal {usage}\n      {summary}\n" for usage, summary in COMMANDS.values())
    verbs = "".join(f"  {verb.name + '*' * verb.mutation:18} {verb.summary}\n" for verb in VERBS.values())
    return (
        "Work on crystal structures.\n\nUsage:\n  crystal xtal <verb> FILE [--parameter value]...\n"
        f"      Load FILE (- for standard input), run the verb and print one JSON object.\n{others}\n"
        f"Verbs, each with its own --help. Those with * edit, and take --output FILE:\n{verbs}\n"
        "Exit codes: 0 done, 1 wrong usage, 2 the work failed, 3 the xtal extra is missing, 5 interrupted.\n"
    )


def of(name: str) -> str:
    if name in COMMANDS:
        return "{1}\n\nUsage:\n  crystal xtal {0}\n".format(*COMMANDS[name])
    verb = VERBS[name]
    rows = "".join(f"  {flag(each):17} {each.summary} ({_terms(each)})\n" for each in options(verb))
    usage = f"crystal xtal {name}"
    if takes_file(verb):
        usage += f" FILE [options]\n\nOptions:\n{rows[:-1]}"
    return f"{verb.summary}\n\nUsage:\n  {usage}\n\nAnswer:\n  {verb.result}\n"


def reference() -> str:
    """Markdown: the limits, then the verbs."""
    sizes = [f"| {size.what} | {size.warn:,} | {size.refuse:,} |" for size in SIZES]
    parts = ["\n".join(["| Size | Warns above | Refuses above |", "|---|---|---|", *sizes]), "## Verbs"]
    for verb in VERBS.values():
        rows = [f"| `{p.name}` | {_terms(p)} | {p.summary} |" for p in verb.parameters if p is not DOCUMENT]
        kind, _, fields = verb.result.partition(": ")
        parts += [f"### {verb.name}", verb.summary + " A mutation." * verb.mutation]
        if rows:
            parts.append("\n".join(["| Parameter | Takes | Meaning |", "|---|---|---|", *rows]))
        parts += [f"Kind `{kind}`: `{fields}`", f"```json\n{json.dumps(verb.example)}\n```"]
    return "\n\n".join(parts)
