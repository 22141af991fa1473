"""A project's own `.crystal/config.json`. Whoever can commit writes it, so only a few fields are read."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from crystalcode.base import document, values
from crystalcode.base.errors import UserError
from crystalcode.base.record import Record
from crystalcode.base.wording import one_line, printable, some
from crystalcode.engine.config import trust
from crystalcode.engine.config.home import Home, user_directory
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import Settings

MODE: Setting[str | None] = Setting("mode", None, lambda value: values.name(value).lower(), "The first mode")
# For each value, the others that allow nothing which it does not.
STRICTER: dict[Setting[Any], dict[Any, tuple[Any, ...]]] = {
    Settings.approval: {
        "default": (),
        "edit": ("default",),
        "audit": ("default",),
        "review": ("default", "edit", "audit"),
        "full": ("default", "edit", "audit", "review"),
    },
    Settings.sandbox: {"read-only": (), "workspace": ("read-only",), "off": ("read-only", "workspace")},
    Settings.sandbox_network: {False: (), True: (False,)},
}
_ALLOWED: tuple[Setting[Any], ...] = (Settings.provider, Settings.model, Settings.thinking, MODE, *STRICTER)
_FIELDS = {setting.path[0].lower(): setting for setting in _ALLOWED} | {"thinking": Settings.thinking}
_NAMED_FIELDS, _NAME_CHARACTERS = 50, 60


class ProjectFile(Record):
    path: str = ""  # Empty if there is none.
    values: Mapping[Setting[Any], Any] = {}
    notes: tuple[str, ...] = ()  # About what is not used.


def shown(value: str | bool) -> str:
    return value if isinstance(value, str) else "on" if value else "off"


def described(chosen: Mapping[Setting[Any], Any]) -> str:
    return ", ".join(f"{each.path[0]} {shown(chosen[each])}" for each in _ALLOWED if each in chosen)


def is_within(setting: Setting[Any], value: Any, other: Any) -> bool:
    return value == other or value in STRICTER[setting][other]


def is_a_projects(home: Home, path: str) -> bool:
    """Whether a config.json is there. The user's own is no project's, also while --home names another."""
    if not os.path.lexists(path):
        return False
    homes = (home.root, Home().root, f"{user_directory()}/.crystal")
    return os.path.realpath(path) not in {os.path.realpath(f"{each}/config.json") for each in homes}


def _path(home: Home, workspace: str) -> str:
    paths = (f"{folder}/.crystal/config.json" for folder in (workspace, trust.project_root(home, workspace)))
    return next((path for path in paths if is_a_projects(home, path)), "")


def read(home: Home, workspace: str) -> ProjectFile:
    """What the workspace's file says, or else that at the top of its work tree. The caller checks trust."""
    if not (path := _path(home, workspace)):
        return ProjectFile()
    try:
        members = document.load(path).members()
    except UserError as error:
        return ProjectFile(path, {}, (f"{error} Until then, it is not used.",))
    found, notes, ignored = {}, [], []
    for name, member in members:
        if (setting := _FIELDS.get(name.lower())) is None:
            ignored += [name] * (name.lower() != "permissions")  # Those are read with all other rules.
        elif member.value is not None:
            try:
                found[setting] = member.require(setting.read)
            except UserError as error:
                notes.append(f"{error} It is ignored.")
    if ignored:
        names = some([one_line(printable(name), _NAME_CHARACTERS) for name in ignored], _NAMED_FIELDS)
        allowed = ", ".join(setting.path[0] for setting in _ALLOWED)
        notes.append(f"Ignored in {path}: {names}. A project may set only {allowed}, permissions.")
    return ProjectFile(path, found, tuple(notes))


def tightened(
    file: ProjectFile, own: Mapping[Setting[Any], Any]
) -> tuple[dict[Setting[Any], Any], list[str]]:
    """Those of its rights that are stricter than the user's `own`, and notes about any that are looser."""
    asked = {each: value for each, value in file.values.items() if each in STRICTER and value != own[each]}
    taken = {each: value for each, value in asked.items() if is_within(each, value, own[each])}
    notes = []
    if looser := {each: value for each, value in asked.items() if each not in taken}:
        notes.append(
            f"Ignored in {file.path}: {described(looser)}. A project may only tighten your settings."
        )
    approval = taken.get(Settings.approval, own[Settings.approval])
    if (
        own[Settings.sandbox] == "off"
        and approval in ("edit", "review")
        and taken.pop(Settings.sandbox, None)
    ):
        notes.append(
            f"Ignored in {file.path}: sandbox. With approval {approval}, commands would run in it "
            "without asking. /sandbox turns it on."
        )
    return taken, notes
