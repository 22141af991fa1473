"""Everything that files define for one workspace. Each part is read when it is first wanted."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from crystalcode.engine.config.home import user_directory
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.library import manifests, roles, skills, sources
from crystalcode.engine.library.instructions import Instructions, Slot
from crystalcode.engine.library.roles import Role
from crystalcode.engine.library.skills import Skill
from crystalcode.engine.library.sources import Skipped
from crystalcode.engine.library.texts import Forced, Texts
from crystalcode.engine.workspace.fence import Fence

if TYPE_CHECKING:
    from crystalcode.engine.library.nested import Nested


class Library:
    def __init__(
        self,
        fence: Fence,
        settings: Settings,
        forced: Forced,
        restricted: bool,
        tool_writes: Mapping[str, bool],
        note: Callable[[str], None],
        notes_each: bool = False,
    ) -> None:
        """`tool_writes` says of each built-in tool whether it is there to change things.

        Many broken files make one note, unless `notes_each`.
        """
        self.project = None if restricted else fence.workspace
        self._fence = fence
        self._settings = settings
        self._forced = forced
        self._tool_writes = tool_writes
        self._note = note
        self._notes_each = notes_each

    @cached_property
    def instructions(self) -> Instructions:
        return Instructions(self._fence, self._settings, not self.project, self._note, self._skipped())

    @cached_property
    def nested(self) -> Nested:
        from crystalcode.engine.library.nested import Nested

        return Nested(self.instructions)

    def slots_now(self) -> list[Slot]:
        """The instruction files as they are on disk, whatever the model has been told."""
        return Instructions(self._fence, self._settings, not self.project, self._note, self._skipped()).slots

    def forget_instructions(self) -> None:
        vars(self).pop("instructions", None)
        vars(self).pop("nested", None)

    @cached_property
    def texts(self) -> Texts:
        return Texts(self._settings.home, self.project, self._forced, self._note)

    @cached_property
    def modes(self) -> dict[str, Role]:
        return roles.load(manifests.MODES, self._settings.home, self.project, self._tool_writes, self._note)

    @cached_property
    def agents(self) -> dict[str, Role]:
        own = roles.load(manifests.AGENTS, self._settings.home, self.project, self._tool_writes, self._note)
        return own | {
            name: role for name, role in self.agent_files.items() if not (name in own and own[name].entry)
        }

    @cached_property
    def agent_files(self) -> dict[str, Role]:
        root, above = sources.project_folders(self._fence)
        places: list[tuple[str, str | None]] = [
            (f"{folder}/{name}", root)
            for folder in (reversed(above) if self.project else ())
            for name in (".crystal", ".claude")
            if not sources.is_users(folder)
        ]
        places += [(self._settings.home.root, None), (f"{user_directory() or os.devnull}/.claude", None)]
        folders = [(f"{place}/agents", root) for place, root in places if os.path.isdir(f"{place}/agents")]
        if not folders:
            return {}
        from crystalcode.engine.library import agent_files

        return agent_files.load(self._fence, folders, self._skipped())

    @property
    def offers_agents(self) -> bool:
        """Whoever brings agent files expects them to work, unless they have turned agents off."""
        return bool(self.agent_files) if self._settings.agents is None else self._settings.agents

    @cached_property
    def skills(self) -> dict[str, Skill]:
        if not self._settings.skills:
            return {}
        found, self._fence.skill_folders = skills.discover(self._fence, bool(self.project), self._skipped())
        return found

    @property
    def skills_for_model(self) -> dict[str, Skill]:
        return {name: skill for name, skill in self.skills.items() if skill.is_for_model}

    @cached_property
    def commands(self) -> dict[str, Skill]:
        """The commands and the skills, by name. A skill beats a command."""
        return skills.commands(self._fence, bool(self.project), self._skipped()) | self.skills

    def _skipped(self) -> Skipped:
        return Skipped(self._fence, self._note, self._notes_each)
