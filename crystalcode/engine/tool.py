"""What a tool is, and what it is given to work with."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Protocol

from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Json, ToolSpec
from crystalcode.engine import arguments
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.budget import Budget
from crystalcode.engine.contract.events import Emit, ToolKind
from crystalcode.engine.contract.operator import Operator, Proposal
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.library.library import Library
from crystalcode.engine.library.roles import Role
from crystalcode.engine.models.clients import ActiveModel
from crystalcode.engine.shell.runner import Shell
from crystalcode.engine.store.outputs import Outputs
from crystalcode.engine.store.reading import Exchange
from crystalcode.engine.store.state import State
from crystalcode.engine.store.thread import Thread
from crystalcode.engine.workspace.fence import Fence

if TYPE_CHECKING:
    from crystalcode.engine.workspace.edits import EditPlan
    from crystalcode.engine.workspace.secrets.masking import Masker

MAX_OUTPUT_CHARACTERS = 30_000  # A longer result goes to a file.
MAX_WHOLE_CHARACTERS = 4_000_000  # Of such a result.
NOTICE_CHARACTERS = 100  # Kept free in a result, to say that it was cut.
ECHO_CHARACTERS = 80  # Of a wrong name that an error repeats.
_FEW, _MANY, _MANY_BYTES = 10, 30, 24_000
WORK = ("work",)
STRING: Json = {"type": "string"}
BOOLEAN: Json = {"type": "boolean"}
POSITIVE: Json = {"type": "integer", "minimum": 1}


class Reassessed(Exception):
    """Raised by a call that changed nothing, to be approved on another assessment and run again."""

    def __init__(self, assessment: Assessment) -> None:
        self.assessment = assessment


class AgentView(Protocol):
    """What a tool may know and use of the agent that calls it. Grants, undo and extensions are not in it."""

    settings: Settings
    shell: Shell
    thread: Thread
    model: ActiveModel
    emit: Emit

    @property
    def fence(self) -> Fence: ...
    @property
    def library(self) -> Library: ...
    @property
    def masker(self) -> Masker: ...
    @property
    def outputs(self) -> Outputs: ...
    @property
    def only_plans(self) -> bool:
        """Whether its role, or its parent's, may only read."""

    @property
    def is_attended(self) -> bool: ...
    @property
    def role(self) -> Role: ...
    @property
    def root(self) -> AgentView:
        """The agent that the user talks to: this one, or its parent."""

    @property
    def known_tools(self) -> Mapping[str, Tool]:
        """Every tool by its name, whether or not this agent is offered it."""

    def tools(self) -> Mapping[str, Tool]:
        """Those that this agent may call."""

    def disabled_tools(self) -> set[str]: ...
    def note(self, message: str) -> None: ...
    def render(self, name: str, slots: Mapping[str, str] | None = None) -> str:
        """Fills the prompt of that name."""


class ToolContext(Record):
    """What one call works with."""

    agent: AgentView
    call_id: str
    operator: Operator
    cancel: Cancel
    budget: Budget
    result_characters: int  # What the model's window can spare.
    denials: list[str]  # The tools whose calls have been denied so far in this call's batch.
    delegate: Callable[[ToolContext, Json], str]  # Runs a child agent, and gives its report.
    approve: Callable[[ToolContext, Proposal], None]  # For a further step of the call. A denial raises.
    # What the call was approved on. Judged afresh, a line that passed as reading might run unconfined.
    approved: Assessment = Assessment(Risk.FORBIDDEN, Authority.WORKSPACE, "Not judged yet")
    on_approved: Callable[[], object] = lambda: None

    @property
    def fence(self) -> Fence:
        return self.agent.fence

    @property
    def settings(self) -> Settings:
        return self.agent.settings

    @property
    def state(self) -> State:
        return self.agent.thread.state

    def room(self, characters: int = MAX_OUTPUT_CHARACTERS) -> int:
        return min(characters, self.result_characters)


class Past(Record):
    """One tool's part in a conversation that is being summarized."""

    listed: list[str]  # The lines that the summary before this one carried, of every tool.
    dropped: list[Exchange]  # Its successful calls that the summary replaces.
    staying: list[Exchange]
    characters: int  # The room for what it carries.


class Tool(Record):
    """A tool's declaration, and the traits by which the engine treats it."""

    spec: ToolSpec
    summarize: Callable[[Json], str]  # One line about a call, for its card.
    assess: Callable[[ToolContext, Json], Assessment]  # Its risk, which decides whether it asks.
    run: Callable[[ToolContext, Json], str] | None = None  # It raises ToolError to fail.
    plan: Callable[[ToolContext, Json], EditPlan] | None = None  # Instead of `run`, to show a change first.
    kind: ToolKind = "other"
    modes: tuple[str, ...] = ("plan", "work")
    offered: Callable[[AgentView], bool] = lambda agent: True
    for_children: bool = True
    more: Callable[[AgentView], str] = lambda agent: ""  # Added to its description.
    in_sandbox: Callable[[Tool], Tool] | None = None  # Gives the tool as it is while the sandbox is on.
    writes: bool = False  # A custom mode or agent that lists it counts as Work.
    creates_files: bool = False  # Its `path` need not exist.
    shows_images: bool = False  # Markers in any other result are plain text.
    own_room: int = 0  # If it pages its own results: their most characters, instead of the usual limit.
    parse: Callable[[ToolSpec, str], Json] = arguments.parse
    origin: str = ""  # The extension that it comes from.
    is_bundled: bool = False  # That extension is one of our own.
    waits: Callable[[AgentView, Json], bool] = lambda agent, arguments: False  # Repeating it is then no loop.
    ends_turn: Callable[[str], bool] = lambda result: False  # After that result, the user speaks next.
    only_reads: bool = False  # Whatever it is approved as, undo need not watch it.
    overlaps: bool = False  # Calls of it that only read may run side by side.
    # For results that work depends on. They are never dropped, and a summary carries these entries for them.
    carry: Callable[[AgentView, Past], Iterable[str]] | None = None
    carrier: str = ""  # Among many such, the model gets only its name, and calls it through that tool.
    spec_bytes: int = 0  # What that saves.
    serves_carried: bool = False  # It is listed only in their place.
    unpack: Callable[[AgentView, Json], tuple[str, str] | None] | None = None  # A carrier's inner call.

    def shown(self, agent: AgentView) -> ToolSpec:
        """The spec as the model is told of it. That a count starts at 1 is not worth its bytes."""
        spec = self.spec._replace(description=self.spec.description + self.more(agent))
        if self.origin and not self.is_bundled:
            return spec
        members = {
            name: {key: value for key, value in member.items() if (key, value) != ("minimum", 1)}
            for name, member in spec.parameters["properties"].items()
        }
        return spec._replace(parameters={**spec.parameters, "properties": members})


def are_many(tools: Collection[Tool]) -> bool:
    """Whether their schemas cost more than the round in which the model looks one up."""
    return len(tools) > _MANY or (len(tools) > _FEW and sum(t.spec_bytes for t in tools) > _MANY_BYTES)


def listed(tools: Collection[Tool]) -> list[Tool]:
    """Those of an agent's tools that a request describes."""
    if are_many([tool for tool in tools if tool.carrier]):
        return [tool for tool in tools if not tool.carrier]
    return [tool for tool in tools if not tool.serves_carried]


def schema(required: Json | None = None, **optional: Json) -> Json:
    properties = {"type": "object", "properties": {**(required or {}), **optional}}
    return {**properties, "required": list(required)} if required else properties


def harmless(context: ToolContext, arguments: Json) -> Assessment:
    return Assessment(Risk.READ, Authority.WORKSPACE, "Changes no file")


def reads_path(context: ToolContext, arguments: Json) -> Assessment:
    return context.fence.assess([path_of(arguments)], Risk.READ)


def writes_path(context: ToolContext, arguments: Json) -> Assessment:
    return context.fence.assess([arguments["path"]], Risk.WRITE)


def path_of(arguments: Json) -> str:
    return str(arguments.get("path") or ".")
