"""The files that hold permission rules and command hooks: our own config.json, and Claude Code's settings."""

from __future__ import annotations

import os
import re
from typing import Literal

from crystalcode.base import document, repository
from crystalcode.base.document import Node
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.engine.config import project_file, trust
from crystalcode.engine.config.home import Home, user_directory

_NAMES = ("settings.json", "settings.local.json")
# "own" needs no consent, and "tightening" may only deny or ask.
Scope = Literal["own", "personal", "project", "tightening"]


class RuleFile(Record):
    path: str
    scope: Scope
    folder: str  # The project's folder that it is about.
    root: Node | None = None  # None if it is broken.
    problem: str = ""

    @property
    def is_foreign(self) -> bool:
        return self.scope in ("personal", "project")


def personal_folder() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or f"{user_directory() or os.devnull}/.claude"


def places(home: Home, workspace: str) -> list[RuleFile]:
    """Those that are there, unread."""
    root = trust.project_root(home, workspace)
    found = [RuleFile(home.path("config.json"), "own", root)]
    found += [RuleFile(f"{personal_folder()}/{name}", "personal", root) for name in _NAMES]
    for folder in dict.fromkeys((root, workspace)):
        shared, local = (f"{folder}/.claude/{name}" for name in _NAMES)
        if not os.path.lexists(local):  # It is not committed, so a work tree goes by its main checkout's.
            local = f"{repository.in_main(folder)}/.claude/{_NAMES[1]}"
        found += [RuleFile(path, "project", folder) for path in (shared, local)]
        if project_file.is_a_projects(home, path := f"{folder}/.crystal/config.json"):
            found.append(RuleFile(path, "tightening", folder))
    there: dict[str, RuleFile] = {}
    for file in found:  # In the user's home, the project's are the personal ones.
        if os.path.lexists(file.path):
            there.setdefault(os.path.realpath(file.path), file)
    return list(there.values())


def loaded(file: RuleFile) -> RuleFile:
    try:
        data = repository.contents(file.path).replace(b"\0", b"")  # UTF-16 has one in each letter.
        is_whole = len(data) * 2 >= os.path.getsize(file.path)
        # A project's own config is mostly about other things, and its reader names its faults.
        has_rules = re.search(rb"(?i)permission|deny|ask|\\u" if file.scope == "tightening" else rb"\S", data)
        return file._replace(root=document.load(file.path if has_rules or not is_whole else f"{os.devnull}/"))
    except UserError as error:
        return file._replace(problem=str(error))
    except OSError:
        return file._replace(problem=f"{file.path} links to nothing. Mend or remove the link.")
