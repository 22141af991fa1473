"""The approval mode and the sandbox: which value holds, and for how long.

What was typed in this session outranks a flag, a flag the project's saved value, and that config.json,
which the project's own file may tighten.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, Literal

from crystalcode.base.errors import UserError
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.agent.project_choices import ProjectChoices
from crystalcode.engine.config import project_file, projects, trust
from crystalcode.engine.config.project_file import STRICTER, is_within, shown
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import Settings

Scope = Literal["session", "project", "all"]


class Rights:
    def __init__(self, agent: Agent, flags: Mapping[Setting[Any], Any], choices: ProjectChoices) -> None:
        self._agent = agent
        self._choices = choices
        self._tightened: dict[Setting[Any], Any] = {}
        self._everywhere = {setting: setting.find(agent.settings.root) for setting in STRICTER}
        self._project: dict[Setting[Any], Any] = {}
        self._flags = {setting: flags[setting] for setting in STRICTER if setting in flags}
        self._typed: dict[Setting[Any], Any] = {}
        self._lock = threading.Lock()  # A typed command and a card's answer come on different threads.

    @property
    def _root(self) -> str:
        return trust.trust_root(self._agent.settings.home, self._agent.fence.workspace)

    def settle(self, is_new_session: bool = False) -> None:
        """Applies the values that hold, at the start and after a change of workspace or conversation."""
        agent = self._agent
        ended, self._project = self._typed if is_new_session else {}, {}
        if is_new_session:
            self._typed = {}
        try:
            saved = projects.entry(agent.settings.home, self._root)
            found = {setting: saved[setting.path[0]].get(setting.read, None) for setting in STRICTER}
            self._project = {setting: value for setting, value in found.items() if value is not None}
        except UserError as error:
            agent.note(f"{error} Until then, what it saves for this project is not used.")
        own = self._project | self._flags | self._typed
        self._tighten(own)
        for setting, value in (self._everywhere | self._tightened | own).items():
            if ended.get(setting, value) != value:
                now, before = shown(value), shown(ended[setting])
                agent.note(f"The {setting.path[0]} is {now} again: {before} ended with its session.")
            if value != agent.settings[setting]:
                self._apply(setting, value)

    def _tighten(self, own: Mapping[Setting[Any], Any]) -> None:
        """Takes what the project's file makes stricter, unless the user has chosen for this project."""
        is_new, file = self._choices.read(), self._choices.file
        left = file._replace(values={each: value for each, value in file.values.items() if each not in own})
        self._tightened, notes = project_file.tightened(left, {**self._everywhere, **own})
        if level := self._tightened.get(Settings.sandbox):
            from crystalcode.engine.shell.sandbox import levels

            try:
                levels.require(level)
            except UserError as error:
                del self._tightened[Settings.sandbox]
                notes.append(f"Ignored in {file.path}: sandbox. {error}")
        if self._tightened:
            notes.append(
                f"From {self._agent.fence.shown(file.path)}: {project_file.described(self._tightened)}."
            )
        for message in notes if is_new else ():
            self._agent.note(message)

    def _apply(self, setting: Setting[Any], value: Any) -> None:
        toolbox = self._agent.services.toolbox
        if setting is Settings.sandbox:
            toolbox.set_sandboxed(value != "off")
        self._agent.settings.values[setting] = value
        toolbox.rights_revision += 1  # Last, so that a prompt which is being built counts as stale.

    def set(self, setting: Setting[Any], value: Any, scope: Scope | None) -> Scope:
        """Sets it from the next call on, and gives how far it holds. Any thread may call it, also in a turn.

        With no scope, only a tightening is saved. Raises UserError.
        """
        if setting is Settings.sandbox:
            from crystalcode.engine.shell.sandbox import levels

            levels.require(value)
        with self._lock:
            return self._set(setting, value, scope)

    def _set(self, setting: Setting[Any], value: Any, scope: Scope | None) -> Scope:
        here, before = self._tightened | self._project, self._agent.settings[setting]
        saved = (self._everywhere | here)[setting]
        if scope is None:
            is_lasting = value == saved or all(is_within(setting, value, each) for each in (saved, before))
            scope = "session" if not is_lasting else "project" if setting in here else "all"
        self._apply(setting, value)
        self._typed[setting] = value
        if is_within(setting, value, self._flags.get(setting, value)) and setting in self._flags:
            self._flags[setting] = value  # A new session must not bring back what was given up.
        if scope == "session":
            return scope
        try:
            self._save(setting, value, scope)
        except UserError as error:
            self._agent.note(f"{error} The change is not saved.")
            if is_within(setting, value, before):
                self._flags[setting] = value
            return "session"
        del self._typed[setting]
        self._flags.pop(setting, None)
        return scope

    def _save(self, setting: Setting[Any], value: Any, scope: Scope) -> None:
        settings, name = self._agent.settings, setting.path[0]
        if scope == "project":
            projects.change(settings.home, self._root, **{name: value})
            self._project[setting] = value
            return
        settings.save({setting: value})
        self._everywhere[setting] = value
        if self._project.pop(setting, None) is not None:
            projects.change(settings.home, self._root, **{name: None})
