"""Takes up the model, thinking and mode of a project's `.crystal/config.json`, unless the user has chosen."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from crystalcode.base.errors import UserError
from crystalcode.engine.config import project_file, trust
from crystalcode.engine.config.project_file import MODE, ProjectFile
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.operator import Dialogue, Option
from crystalcode.engine.models import selector
from crystalcode.engine.models.selector import Choice, Selection

if TYPE_CHECKING:
    from crystalcode.engine.agent.agent import Agent
    from crystalcode.engine.config.catalog import Catalog
    from crystalcode.engine.config.setting import Setting

CHOICES: tuple[Setting[Any], ...] = (Settings.model, Settings.thinking, MODE)


def usable_file(
    settings: Settings, workspace: str, restricted: bool, vouched: Collection[str] = ()
) -> ProjectFile:
    """The project's file, or an empty one where it may not be used."""
    home = settings.home
    if restricted or not (file := project_file.read(home, workspace)).path:
        return ProjectFile()
    is_trusted = not settings.workspace_trust or trust.is_trusted(home, workspace)
    return file if is_trusted or trust.trust_root(home, workspace) in vouched else ProjectFile()


def _model_in(file: ProjectFile) -> str:
    return " ".join(file.values[each] for each in (Settings.provider, Settings.model) if each in file.values)


def first_model(
    file: ProjectFile, catalog: Catalog, settings: Settings, note: Callable[[str], None]
) -> Selection | None:
    """The model to open with, so that the user's default need not work. `take_up` says why there is none."""
    if _model_in(file):
        from crystalcode.engine.models import project_model

        with suppress(UserError):
            return project_model.select(file, catalog, settings, note)
    return None


class ProjectChoices:
    """They hold for this process only: nothing of them is ever saved."""

    def __init__(self, agent: Agent) -> None:
        self.file = self._taken_up = ProjectFile()
        # Those of CHOICES that a flag, a variable, a command or a resumed session has made.
        self.outranked: set[Setting[Any]] = set()
        self._agent = agent
        self._has_set_model = self._has_set_thinking = False

    def _present(self) -> ProjectFile:
        now = self._agent.services
        return usable_file(now.settings, now.fence.workspace, now.terms.restricted, now.vouched)

    @property
    def is_unread(self) -> bool:
        return self._present() != self.file

    def read(self) -> bool:
        """Reads the file of the present workspace, and says whether that gave anything new."""
        before, self.file = self.file, self._present()
        for message in self.file.notes if self.file != before else ():
            self._agent.note(message)
        return self.file != before

    def overrule(self, setting: Setting[Any], value: str) -> str:
        """Records the user's own choice. Gives a remark if the project has another."""
        self.outranked.add(setting)
        own = _model_in(self.file) if setting is Settings.model else self.file.values.get(setting)
        if not own or set(own.split()) <= set(value.split()):
            return ""
        return f"\nThis project's choice, {own}, returns at the next start. It is in {self.file.path}."

    def take_up(self, dialogue: Dialogue | None, first: Selection | None = None) -> None:
        """Applies them, at the start and in another project. `first` is what `first_model` gave."""
        if self.file == self._taken_up:
            return
        agent, settings, self._taken_up = self._agent, self._agent.settings, self.file
        wanted = {each: value for each, value in self.file.values.items() if each not in self.outranked}
        taken: dict[Setting[Any], Any] = {}
        if Settings.model not in self.outranked and self._take_model(dialogue, first):
            chosen = agent.model.selection
            taken |= {Settings.provider: chosen.endpoint.provider, Settings.model: chosen.name}
        gear = wanted.get(Settings.thinking)
        if gear and gear not in ("default", *agent.model.selection.gears):
            self._pass_over(f"thinkingEffort {gear}", f"{agent.model.selection.name} has no such effort.")
            gear = None
        if gear or (self._has_set_thinking and Settings.thinking not in self.outranked):
            settings.values[Settings.thinking] = gear or Settings.thinking.find(Settings(settings.home).root)
            self._has_set_thinking = bool(gear)
            agent.model.take(agent.model.selection)
            taken |= {Settings.thinking: gear} if gear else {}
        if (mode := wanted.get(MODE)) and self._take_mode(mode):
            taken[MODE] = mode
        if taken:
            provider = taken.get(Settings.provider, settings.provider)
            where = f" Your code goes to {provider}, not to your default, {settings.provider}."
            agent.note(
                f"From {agent.fence.shown(self.file.path)}: {project_file.described(taken)}."
                + where * (provider != settings.provider)
            )

    def _pass_over(self, what: str, why: object) -> None:
        self._agent.note(f"Ignored in {self.file.path}: {what}. {why}")

    def _take_mode(self, mode: str) -> bool:
        agent = self._agent
        if (role := agent.library.modes.get(mode)) is None:
            self._pass_over(f"mode {mode}", f"The modes are {', '.join(agent.library.modes)}.")
        if role is None or (agent.only_plans and not role.reads_only):  # Only the user leaves Plan.
            return False
        agent.thread.state.mode = mode
        agent.refresh()
        return True

    def _take_model(self, dialogue: Dialogue | None, first: Selection | None) -> bool:
        """Goes to the project's model, or from an earlier project's to the user's. True for the former."""
        agent, shared = self._agent, self._agent.model.shared
        if first:
            self._has_set_model = True
            return True
        if named := _model_in(self.file):
            from crystalcode.engine.models import project_model

            try:
                found = project_model.select(self.file, shared.catalog, agent.settings, agent.note)
                is_taken = self._switch(found, dialogue)
                self._has_set_model |= is_taken
                return is_taken
            except UserError as error:
                self._pass_over(f"model {named}", f"{error} Your own default is used.")
        if self._has_set_model:
            try:
                if self._switch(shared.select(Choice(), agent.note), dialogue):
                    self._has_set_model = False
                    agent.note(f"The model is your default again: {_name(agent.model.selection)}.")
            except UserError as error:
                agent.note(f"{error} So the model stays {_name(agent.model.selection)}.")
        return False

    def _switch(self, wanted: Selection, dialogue: Dialogue | None) -> bool:
        """A conversation reaches another provider only if the operator says so."""
        agent, present = self._agent, self._agent.model.selection
        if agent.thread.items and wanted.place != present.place:
            options = [
                Option(f"Stay with {_name(present)}"),
                Option(f"Go on with {_name(wanted)}", "the whole conversation is sent there"),
            ]
            if not dialogue or dialogue.choose("Another model is the choice for this folder.", options) != 1:
                agent.note(f"The model stays {_name(present)}. To change: /model {_name(wanted)}")
                return False
        agent.model.use(wanted)
        return True


def _name(selection: Selection) -> str:
    return f"{selection.endpoint.provider} {selection.name}"


def flagged(choice: Choice, overrides: Collection[Setting[Any]], mode: str | None) -> set[Setting[Any]]:
    """Those of CHOICES that flags or variables have made."""
    given = (any(selector.with_environment(choice)), Settings.thinking in overrides, mode)
    return {setting for setting, is_given in zip(CHOICES, given, strict=True) if is_given}
