"""Everything that files define for one workspace. Each part is read when it is first wanted."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.library import instructions, manifests, roles, skills
from crystalcode.engine.library.roles import Role
from crystalcode.engine.library.skills import Skill
from crystalcode.engine.library.texts import Forced, Texts
from crystalcode.engine.workspace.fence import Fence


class Library:
    def __init__(
        self,
        fence: Fence,
        settings: Settings,
        forced: Forced,
        restricted: bool,
        tool_writes: Mapping[str, bool],
        note: Callable[[str], None],
    ) -> None:
        """`tool_writes` says of each built-in tool whether it is there to change things."""
        self.project = None if restricted else fence.workspace
        self._fence = fence
        self._settings = settings
        self._forced = forced
        self._tool_writes = tool_writes
        self._note = note

    @cached_property
    def instructions(self) -> str:
        return instructions.gather(self._fence, self._settings, not self.project, self._note)

    def forget_instructions(self) -> None:
        vars(self).pop("instructions", None)

    @cached_property
    def texts(self) -> Texts:
        return Texts(self._settings.home, self.project, self._forced, self._note)

    @cached_property
    def modes(self) -> dict[str, Role]:
        return roles.load(manifests.MODES, self._settings.home, self.project, self._tool_writes, self._note)

    @cached_property
    def agents(self) -> dict[str, Role]:
        return roles.load(manifests.AGENTS, self._settings.home, self.project, self._tool_writes, self._note)

    @cached_property
    def skills(self) -> dict[str, Skill]:
        if not self._settings.skills:
            return {}
        found, self._fence.skill_folders = skills.discover(self._fence, bool(self.project), self._note)
        return found
