"""What in other agents' files runs code or grants rights, and so needs consent."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from crystalcode.base import repository
from crystalcode.base.wording import one_line, written_out
from crystalcode.engine.approvals import rule_lists
from crystalcode.engine.config import trust
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.rule_files import RuleFile
from crystalcode.engine.extensions import digests
from crystalcode.engine.extensions.command_hooks import handlers
from crystalcode.engine.extensions.consent import Code
from crystalcode.engine.library.skills import Skill
from crystalcode.engine.shell import loose_line
from crystalcode.engine.shell.secret_lines import NOT_THE_PROJECTS
from crystalcode.engine.workspace.fence import inside

_TOP = "$(git rev-parse --show-toplevel)"


def _scripts(project: str, lines: Sequence[str]) -> Iterator[str]:
    commands = [command for line in lines for command in loose_line.commands(line)]
    words = [word for command in commands for word in (*command.words, *command.inputs, *command.quoted)]
    yield from digests.scripts(words, project)
    for command in commands:  # What a shell is given is a script, whatever its name.
        if command.program in ("sh", "bash", "zsh", "source", ".") and command.words[1:]:
            path = os.path.normpath(os.path.join(project, digests.from_project(command.words[1])))
            if inside(path, project) and os.path.isfile(path):
                yield path
    for folder, folders, names in os.walk(f"{project}/.claude/hooks"):  # A script may load its neighbours.
        folders[:] = sorted(name for name in folders if name not in NOT_THE_PROJECTS and name[0] != ".")
        yield from filter(digests.is_script, (f"{folder}/{name}" for name in sorted(names)))


def digest(file: RuleFile) -> str:
    """Digests a file's hooks and allow rules, and for a project's file the scripts that those run."""
    assert file.root
    lines = [each.line.replace(_TOP, ".") for each in handlers.read(file).handlers]
    scripts = [*_scripts(file.folder, lines)] if lines and file.scope == "project" else []
    allowed = [rule.text for rule in rule_lists.read(file, file.folder).allowing]
    return digests.of([file.root["hooks"].value, allowed], scripts, file.folder)


def in_settings(home: Home, files: Sequence[RuleFile]) -> Iterator[Code]:
    for file in (file for file in files if file.is_foreign and file.root):
        found = handlers.read(file).handlers
        runs = [
            f"{each.event} hook{f' for {each.matcher}' * bool(each.matcher)}: {each.line}" for each in found
        ]
        if allowed := [rule.text for rule in rule_lists.read(file, file.folder).allowing]:
            runs.append(f"allows {', '.join(allowed)}")
        if not runs:
            continue
        name, owner = os.path.basename(file.path), os.path.dirname(file.path)
        if file.scope == "project":
            place = os.path.relpath(f"{file.folder}/.claude/{name}", trust.project_root(home, file.folder))
            name, owner = place, repository.main_root(trust.project_root(home, file.folder))
        shown = name if file.scope == "project" else one_line(file.path, 200)
        said = "".join(f"\n  {written_out(each)}" for each in runs)
        yield Code("settings", "settings", shown, file.path, name, digest(file), said, owner, True)


def command_digest(command: Skill) -> str:
    """Consent is to a file's inline commands and its allowed tools, so its prose may change."""
    return digests.of([command.inline, command.allowed_tools], (), "")


def in_commands(home: Home, workspace: str, commands: Sequence[Skill]) -> Iterator[Code]:
    root = trust.project_root(home, workspace)
    owner = repository.main_root(root)
    for each in commands:
        runs = [f"runs {line}" for line in each.inline]
        runs += [f"allows {', '.join(each.allowed_tools)}"] * bool(each.allowed_tools)
        key, said = os.path.relpath(each.path, root), "".join(f"\n  {line}" for line in runs)
        yield Code(
            "commands", "command", f"/{each.name}", each.path, key, command_digest(each), said, owner, True
        )
