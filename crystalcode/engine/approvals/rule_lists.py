"""Reads the `permissions` of a file. What cannot be read allows nothing, and makes what it could deny ask."""

from __future__ import annotations

import re
from collections.abc import Iterable

from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.wording import counted
from crystalcode.engine.config import rules
from crystalcode.engine.config.rule_files import RuleFile
from crystalcode.engine.config.rules import EFFECTS, Effect, Rule
from crystalcode.engine.workspace import path_rules

_ASKS = "Until then, calls that it could have denied ask first."


class FileRules(Record):
    restricting: list[Rule]
    allowing: list[Rule]
    in_doubt: list[Rule]
    problems: list[str]


def checked(text: object, effect: Effect, source: str, workspace: str) -> Rule:
    """Reads one rule. Raises ValueError with what it must be."""
    if not isinstance(text, str):
        raise ValueError("text in quotes")
    rule = rules.parse(text, effect, source)
    try:
        if rule.subject in ("read", "edit"):
            path_rules.compiled(rule, workspace)
    except (re.error, RecursionError):
        raise ValueError("a rule with a simple .gitignore pattern") from None
    return rule


def _lists(root: Node) -> list[tuple[Effect, Node]]:
    """Each entry of the three lists, with its effect. Raises UserError."""
    permissions = root["permissions"]
    root.require_once(["permissions"])
    permissions.require_once(EFFECTS[:2])  # A list that is given twice would lose its first half unseen.
    return [(effect, node) for effect in EFFECTS for node in permissions[effect].elements()]


def read(file: RuleFile, workspace: str) -> FileRules:
    found, skipped = FileRules([], [], [], []), []
    try:
        if not file.root:
            raise UserError(file.problem)
        entries = _lists(file.root)
        found.problems.extend(
            file.root["permissions"].misspellings((*EFFECTS, "defaultMode", "additionalDirectories"))
        )
    except UserError as error:
        return FileRules([], [], [rules.in_doubt("", file.path)], [f"{error} {_ASKS}"])
    for effect, node in entries:
        try:
            rule = checked(node.value, effect, file.path, workspace)
            (found.allowing if effect == "allow" else found.restricting).append(rule)
        except ValueError as error:
            if effect == "allow":
                skipped.append((node, error))
            else:
                found.in_doubt.append(rules.in_doubt(str(node.value), file.path))
                if len(found.in_doubt) == 1:
                    found.problems.append(f"{node.remark(f'must be {error}')} {_ASKS}")
    if skipped:
        more = f", with {counted(len(skipped) - 1, 'other')}" * bool(skipped[1:])
        found.problems.append(f"{skipped[0][0].remark(f'must be {skipped[0][1]}')} It is skipped{more}.")
    if file.scope == "tightening" and found.allowing:
        found.problems.append(
            f"Ignored in {file.path}: permissions.allow. A project may only deny or ask there."
        )
        found.allowing.clear()
    return found


def rules_of(effect: Effect, source: str, given: Iterable[str]) -> list[Rule]:
    """The rules that a flag or a program gives, each text perhaps a list. Raises ValueError."""
    return [checked(text, effect, source, "/") for each in given for text in rules.listed(each) or [""]]
