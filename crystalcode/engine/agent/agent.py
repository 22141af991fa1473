"""An agent: a thread and a model on the shared services, with the tools and the prompt of its role."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from crystalcode.conversation import Cancel, Json
from crystalcode.engine.agent import prompt
from crystalcode.engine.agent.services import Services
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.events import Emit, Note
from crystalcode.engine.contract.operator import Offer
from crystalcode.engine.library import roles
from crystalcode.engine.library.library import Library
from crystalcode.engine.library.roles import Role
from crystalcode.engine.models import selector
from crystalcode.engine.models.clients import ActiveModel
from crystalcode.engine.store.log import Log
from crystalcode.engine.store.outputs import Outputs
from crystalcode.engine.store.thread import Thread
from crystalcode.engine.tool import Tool, listed
from crystalcode.engine.workspace import access
from crystalcode.engine.workspace.fence import Fence
from crystalcode.providers.target import Request

if TYPE_CHECKING:
    from crystalcode.engine.workspace.secrets.masking import Masker


class Agent:
    def __init__(
        self, services: Services, log: Log, emit: Emit, parent: Agent | None = None, role: Role | None = None
    ) -> None:
        """A child has a parent and a fixed role. The main agent's role is the session's mode."""
        self.services = services
        self.settings: Settings = services.settings
        self.shell = services.shell
        self.parent = parent
        self.own_fence: Fence | None = None  # Of a child in a work tree of its own.
        self.thread: Thread = Thread(services.settings.home, log, self.note, self._prompt, self._model_record)
        self.model: ActiveModel = ActiveModel(services.models, self.thread)
        self.emit = emit
        self.reached: list[str] = []  # The paths that calls have worked on since the last request.
        self._role = role
        self._prompt_revision = services.toolbox.rights_revision

    @property
    def fence(self) -> Fence:
        return self.own_fence or self.services.fence

    @property
    def library(self) -> Library:
        return self.services.library

    @property
    def masker(self) -> Masker:
        return self.services.models.masker

    @property
    def known_tools(self) -> Mapping[str, Tool]:
        return self.services.toolbox.tools

    @property
    def outputs(self) -> Outputs:
        return self.services.outputs

    @property
    def only_plans(self) -> bool:
        return self.role.reads_only or self.root.role.reads_only

    @property
    def is_attended(self) -> bool:
        return not self.services.terms.unattended

    @property
    def root(self) -> Agent:
        return self.parent or self

    @property
    def role(self) -> Role:
        mode = self.thread.state.mode
        return self._role or roles.MODES.get(mode) or self.library.modes.get(mode) or roles.MODES["plan"]

    def note(self, message: str) -> None:
        self.emit(Note(message))

    def refresh(self) -> None:
        """Has the prompt built again, after a change to something that it or the tool list is made of."""
        rules = self.root.thread.state.access
        if self.own_fence:
            rules = access.in_tree(rules, self.root.fence.workspace, self.own_fence.workspace)
        self.fence.rules = rules
        self.thread.drop_prompt()
        for member in () if self.parent else self.services.crew.in_background:
            member.refresh()

    def disabled_tools(self) -> set[str]:
        root, terms = self.root, self.services.terms
        lists = (self.settings.disabled_tools, terms.disabled_tools, root.thread.state.disabled_tools)
        return {name for each in lists for name in each.get(root.role.base, ())}

    def tools(self) -> dict[str, Tool]:
        """The tools that the model is offered. A child has none that its parent's mode lacks."""
        hidden = self.disabled_tools() | self.model.lessons.left_out
        return {
            name: tool
            for name, tool in self.known_tools.items()
            if name not in hidden
            and not self.services.rules.hides(name)
            and (tool.for_children or not self.parent)
            and all(self._allows(role, tool) for role in (self.role, self.root.role))
            and tool.offered(self)
        }

    def _allows(self, role: Role, tool: Tool) -> bool:
        """A mode's list chooses only among the built-in tools; an agent's is all that it gets."""
        if role is roles.REVIEW and tool.origin and not tool.only_reads:  # Plan's catalog proves nothing.
            return False
        if role.file:
            name = tool.spec.name
            is_listed = role.tools is None or roles.is_named(name, role.tools)
            return is_listed and role.base in tool.modes and not roles.is_named(name, role.file.denied)
        if role.tools is None or (tool.origin and role is not self._role):
            return role.base in tool.modes
        return tool.spec.name in role.tools or tool.serves_carried

    def render(self, name: str, slots: Mapping[str, str] | None = None) -> str:
        return prompt.render(self, name, slots)

    def reworded(self, part: str, text: str, cancel: Cancel) -> str:
        hooks = self.services.extensions.hooks
        return hooks.compaction(part, text, cancel) if hooks else text

    def _prompt(self) -> Request:
        revision = self.services.toolbox.rights_revision
        specs = tuple(tool.shown(self) for tool in listed(self.tools().values()))
        built = Request(prompt.build(self), specs, (), cache_key=self.thread.log.id)
        self._prompt_revision = revision
        return built

    def _model_record(self) -> Json:
        return selector.record_of(self.model.selection, self.settings.thinking)

    def request(self) -> Request:
        """The next request to the model, as things stand."""
        if self._prompt_revision != self.services.toolbox.rights_revision:
            self.thread.drop_prompt(keeps_count=True)
        image = self.thread.image if self.model.selection.model.images else None
        return self.thread.prompt()._replace(items=self.thread.items, image=image)

    def take_instructions(self) -> None:
        """Tells the model of the instructions for the paths that it has reached, unless it has them."""
        if self.reached:
            from crystalcode.engine.agent import nested_instructions

            reached, self.reached = self.reached, []
            nested_instructions.tell(self, reached)

    def take_offer(self, offer: Offer) -> None:
        """Only the main agent has modes to change."""

    def take_overview(self) -> None:
        """A child has its parent's."""

    def look_ahead(self, delay_seconds: float = 0) -> None:
        """Has undo take its copy of the workspace in free time, if this agent may go on to change it."""
        if self.role.base == "work" and not self.parent:
            self.services.undo.look_ahead(delay_seconds)

    def close(self) -> None:
        self.thread.log.close()
        self.model.drop_clients()
