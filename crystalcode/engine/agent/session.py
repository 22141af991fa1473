"""The main agent, which owns the services and can change its conversation, workspace and mode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

from crystalcode.conversation import Cancel, Item, Json
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.agent.overview import Overview
from crystalcode.engine.agent.project_choices import ProjectChoices
from crystalcode.engine.agent.prompt import RESERVED_SLOTS
from crystalcode.engine.agent.rights import Rights
from crystalcode.engine.agent.services import Services, Terms
from crystalcode.engine.approvals.rulebook import Rulebook
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Emit
from crystalcode.engine.contract.front_end import Divert, Reserved
from crystalcode.engine.contract.operator import Offer
from crystalcode.engine.extensions.loader import Extensions
from crystalcode.engine.library.roles import Role
from crystalcode.engine.models.clients import Models
from crystalcode.engine.store.log import Log
from crystalcode.engine.store.state import State
from crystalcode.engine.tool import AgentView, Tool
from crystalcode.engine.workspace.fence import inside

if TYPE_CHECKING:
    from crystalcode.engine.extensions.python_runner import PythonRunner
    from crystalcode.engine.work_trees import WorkTree


class Session(Agent):
    """It is also the host of the extensions."""

    def __init__(
        self,
        models: Models,
        terms: Terms,
        workspace: str,
        emit: Emit,
        reserved: Reserved,
        divert: Divert | None,
        session_id: str = "",
    ) -> None:
        self.emit = emit  # The services may have something to say as they are made.
        extensions = Extensions(self, reserved._replace(placeholders=RESERVED_SLOTS))
        services = Services(models, terms, workspace, self.note, extensions)
        super().__init__(services, Log(models.settings.home, workspace, self.note), emit)
        self.thread.log.id = session_id or self.thread.log.id
        self.choices = ProjectChoices(self)
        self.rights = Rights(self, terms.overrides, self.choices)
        self._divert = divert
        self._trees: list[WorkTree] = []  # Those of ours that it has worked in.
        self._settle()

    @cached_property
    def runner(self) -> PythonRunner:
        from crystalcode.engine.extensions.python_runner import PythonRunner

        return PythonRunner(self.settings.home, self.note, self._divert)

    @property
    def rules(self) -> Rulebook:
        return self.services.rules

    @property
    def claude_config(self) -> bool | None:
        return self.services.terms.claude_config

    @property
    def given_servers(self) -> Sequence[tuple[str, Json]]:
        return self.services.terms.servers

    @contextmanager
    def running_hooks(self, agent: AgentView, cancel: Cancel) -> Iterator[None]:
        recording = self.services.undo.going_on(cancel) if agent.fence is self.fence else nullcontext()
        with recording, self.shell.at_work(agent.fence.workspace):
            yield

    def offer(self, tools: Sequence[Tool]) -> list[Tool]:
        return self.services.toolbox.extend(tools)

    def _settle(self) -> None:
        self._overview: Overview | None = None
        self.services.undo.follow((self.fence, self.thread))
        self.outputs.turn_to(self.thread.log.id)
        self.fence.outputs_folder = self.outputs.folder
        self.refresh()
        workspace, home = self.fence.workspace, self.settings.home
        if inside(workspace, home.work_trees) and not any(inside(workspace, t.root) for t in self._trees):
            from crystalcode.engine import work_trees

            self._trees += filter(None, [work_trees.holding(home, workspace, self.shell.environment)])

    def work_tree(self, workspace: str, name: str) -> str:
        """That folder in the work tree of a branch, which is held until the session closes."""
        from crystalcode.engine import work_trees

        there, tree = work_trees.open_tree(self.settings.home, workspace, name, self.shell.environment)
        is_held = any(inside(there, each.root) for each in self._trees)
        self._trees += filter(None, [tree])
        remark = ""
        if tree and tree.made_at:
            remark = " It holds only what is committed."
        elif tree and tree.is_shared and not is_held:
            remark = " Another session is working there too."
        self.note(f"Working on the branch {name} in {there}.{remark}")
        return there

    def begin(self, log: Log, items: list[Item], state: State) -> None:
        """Takes up another conversation."""
        thread = self.thread
        self.services.crew.stop_all()
        self.services.forget_conversation()
        thread.log.close()
        if thread.items and not thread.log.saved:
            self.note(f"The session that was open, {thread.log.id}, is not saved whole.")
        thread.open(log, items, state)
        self._settle()

    def enter(self, workspace: str) -> None:
        self.services.crew.stop_all()
        self.services.enter(workspace)
        self.thread.log.workspace = workspace
        self._settle()

    def reload(self) -> None:
        """Has the files that define prompts, skills, modes and agents read again."""
        self.services.reload()
        self.refresh()

    def set_mode(self, mode: str) -> None:
        self.thread.state.mode = mode
        self.refresh()
        self.thread.record()

    def get_ready(self) -> None:
        """Opens the way to the model and has undo take its first copy, while a message is being written."""
        self.model.connect()
        self.look_around()
        if not self.services.undo.has_looked:
            self.look_ahead()

    def take_offer(self, offer: Offer) -> None:
        if offer.answer == "sandbox":
            self.rights.set(Settings.sandbox, "workspace", "session")
        if self.settings.approval == "default":
            self.rights.set(Settings.approval, "edit", "session")

    def look_around(self) -> None:
        """Begins the overview of the workspace, unless the conversation has one."""
        workspace = self.fence.workspace
        if self.thread.state.overview.get("folder") != workspace and not self._overview:
            self._overview = Overview(workspace, self.shell.environment)

    def take_overview(self) -> None:
        """Puts it in the prompt. It is saved with the conversation, so the prompt then holds still."""
        self.look_around()
        if overview := self._overview:
            state, self._overview = self.thread.state, None
            before = state.overview.get("text", "")
            state.overview = {"folder": overview.workspace, "text": self.masker.masked(overview.text())}
            if state.overview["text"] != before:
                self.thread.drop_prompt()

    @contextmanager
    def acting_as(self, role: Role) -> Iterator[None]:
        """Takes a role for one turn, whatever the mode."""
        self._role = role
        self.refresh()
        try:
            yield
        finally:
            self._role = None
            self.refresh()

    def close(self) -> None:
        self.services.crew.stop_all()
        self.thread.log.close()
        self.services.close()
        if "runner" in vars(self):
            from crystalcode.engine.extensions import modules

            for package in self.runner.packages.values():
                modules.forget(package)
        super().close()

    def leave_work_trees(self) -> list[str]:
        """Once it has closed, removes those with no change. Says what became of each."""
        trees, self._trees = self._trees, []
        of_children = self.services.crew.kept_trees  # Those are to be merged into ours.
        is_wanted = self.shell.has_released or bool(of_children)
        said = {tree.root: tree.leave(is_wanted) for tree in reversed(trees)}
        return [*filter(None, [*of_children, *said.values()])]
