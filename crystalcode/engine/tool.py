"""What a tool is, and what it is given to work with."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.base.record import Record
from crystalcode.conversation import Cancel, Json, ToolSpec
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.operator import Operator
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.tools import arguments
from crystalcode.engine.workspace.fence import Fence

if TYPE_CHECKING:
    from crystalcode.engine.agent.session import Session
    from crystalcode.engine.contract.budget import Budget
    from crystalcode.engine.store.state import State
    from crystalcode.engine.workspace.edits import EditPlan

MAX_OUTPUT_CHARACTERS = 100_000
NOTICE_CHARACTERS = 100  # Kept free in a result, to say that it was cut.
ECHO_CHARACTERS = 80  # Of a wrong name that an error repeats.
WORK = ("work",)
STRING: Json = {"type": "string"}
BOOLEAN: Json = {"type": "boolean"}
POSITIVE: Json = {"type": "integer", "minimum": 1}


class ToolContext(Record):
    session: Session
    call_id: str
    operator: Operator
    cancel: Cancel
    budget: Budget
    result_characters: int  # What the model's window can spare.
    denials: list[str]  # The tools whose calls have been denied so far in this call's batch.

    @property
    def fence(self) -> Fence:
        return self.session.fence

    @property
    def settings(self) -> Settings:
        return self.session.settings

    @property
    def state(self) -> State:
        return self.session.state

    def room(self, characters: int = MAX_OUTPUT_CHARACTERS) -> int:
        return min(characters, self.result_characters)


class Tool(Record):
    """`run` raises ToolError to fail. A file tool has `plan` instead, so its change can be shown first."""

    spec: ToolSpec
    summarize: Callable[[Json], str]
    assess: Callable[[ToolContext, Json], Assessment]
    run: Callable[[ToolContext, Json], str] | None = None
    plan: Callable[[ToolContext, Json], EditPlan] | None = None
    modes: tuple[str, ...] = ("plan", "work")
    offered: Callable[[Session], bool] = lambda session: True
    more: Callable[[Session], str] = lambda session: ""  # Added to its description.
    shows_images: bool = False  # Markers in any other result are plain text.
    parse: Callable[[ToolSpec, str], Json] = arguments.parse
    origin: str = ""  # The extension that it comes from.
    is_bundled: bool = False  # That extension is one of our own.
    waits: Callable[[Session, Json], bool] = lambda session, arguments: False  # Repeating it is then no loop.
    delegates: bool = False  # Whatever it is approved as, the calls that it leads to may write.
    only_reads: bool = False  # Whatever it is approved as, undo need not watch it.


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


MAX_TOOL_NAME_CHARACTERS = 64
