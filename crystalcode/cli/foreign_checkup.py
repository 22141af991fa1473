"""For `crystal doctor`: the rules and hooks that were found, which are in use, and what is not supported."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Literal

from crystalcode.base.wording import counted, some
from crystalcode.engine.approvals import rule_lists
from crystalcode.engine.config import rule_files, rules
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.rule_files import RuleFile
from crystalcode.engine.extensions import consent, foreign_code
from crystalcode.engine.extensions.command_hooks import handlers

Findings = Iterator[tuple[Literal["ok", "note", "problem"], str]]
_READ = ("$schema", "permissions", "hooks", "disableallhooks")
_WAITS = "not in use until you agree: start crystal here, or give run --claude-config on"
_MOST_NAMED = 30


def _unread_fields(file: RuleFile) -> list[str]:
    assert file.root
    lists = file.root["permissions"].value
    return [
        *(name for name, _ in file.root.members() if name.lower() not in _READ),
        *(
            f"permissions.{name}"
            for name in (lists if isinstance(lists, dict) else ())
            if name.lower() not in rules.EFFECTS
        ),
    ]


def _of_file(home: Home, workspace: str, file: RuleFile) -> Findings:
    name = file.path.removeprefix(f"{workspace}/")
    listed, hooks = rule_lists.read(file, workspace), handlers.read(file)
    yield from (("problem", problem) for problem in (*listed.problems, *hooks.problems))
    if listed.restricting:
        yield "ok", f"{name}: {counted(len(listed.restricting), 'deny or ask rule')}, in use"
    counts = {"allow rule": len(listed.allowing), "hook": len(hooks.handlers)}
    if granting := " and ".join(counted(count, noun) for noun, count in counts.items() if count):
        is_agreed = all(
            consent.saved_answer(home, code) == code.digest for code in foreign_code.in_settings(home, [file])
        )
        yield (
            ("ok", f"{name}: {granting}, in use") if is_agreed else ("note", f"{name}: {granting}, {_WAITS}")
        )
    if unsupported := [
        *dict.fromkeys(hooks.unsupported),
        *(_unread_fields(file) if file.root and file.is_foreign else ()),
    ]:
        yield "note", f"{name}: not supported: {some(unsupported, _MOST_NAMED)}"


def findings(home: Home, workspace: str) -> Findings:
    found = [
        each
        for file in rule_files.places(home, workspace)
        for each in _of_file(home, workspace, rule_files.loaded(file))
    ]
    waiting = [
        code
        for code in consent.extensions_in(home, workspace)
        if code.is_foreign and consent.saved_answer(home, code) != code.digest
    ]
    if waiting:
        place, names = os.path.basename(waiting[0].place), some([code.name for code in waiting])
        found.append(("note", f"{place}: {names}, {_WAITS}"))
    yield from found or [("ok", "None")]
