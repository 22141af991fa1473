"""An `api.Tool`, of a set or of a plugin, as the engine calls it."""

from __future__ import annotations

import copy
import inspect
import json
import os
from abc import ABCMeta
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from crystalcode import api
from crystalcode.base.errors import ToolError, UserError
from crystalcode.base.record import Record
from crystalcode.conversation import Cancelled, Image, Json, ToolSpec
from crystalcode.engine import outside_tools
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.extensions import discovery
from crystalcode.engine.extensions.python_runner import Fault, Late, PythonRunner
from crystalcode.engine.library.manifests import Kind
from crystalcode.engine.tool import Tool, ToolContext

CLASSIFY_SECONDS = 2
UNKNOWN = (Risk.PRIVILEGED, Authority.PRIVILEGED_ESCALATION)


class Owner(Record):
    who: str  # As a sentence about it would start.
    kind: Kind
    directory: str
    seconds: float | None
    runner: PythonRunner


class Definition(Record):
    spec: ToolSpec
    catalogs: tuple[str, ...]
    paths: tuple[str, ...]
    tool: api.Tool
    classifies: bool


def overrides(instance: object, base: type, method: str) -> bool:
    found = getattr(instance, method, None)
    return callable(found) and getattr(found, "__func__", found) is not getattr(base, method)


def define(tool: api.Tool) -> Definition:
    """Checks a tool's attributes, which may run its code. Raises ValueError with a whole sentence."""

    def member(name: str, read: Callable[[Any], Any]) -> Any:
        try:
            return read(getattr(tool, name, None))
        except ValueError as error:
            title = getattr(tool, "name", None) or type(tool).__name__
            raise ValueError(f"The {name} of the tool {str(title)[:70]} must be {error}.") from None

    def text(value: Any) -> str:
        if not (isinstance(value, str) and value.strip()):
            raise ValueError("some text")
        return value

    spec = ToolSpec(
        member("name", outside_tools.tool_name),
        member("description", text),
        member("schema", outside_tools.schema),
    )
    if inspect.iscoroutinefunction(getattr(tool, "run", None)):
        raise ValueError(f"The tool {spec.name} may not be async; call asyncio.run inside it.")
    paths = member("path_arguments", outside_tools.argument_names)
    return Definition(
        spec, member("catalogs", outside_tools.catalogs), paths, tool, overrides(tool, api.Tool, "classify")
    )


def _is_tool_class(member: Any) -> bool:
    # On Python 3.10, `list[int]` claims to be a type, and then fails `issubclass`.
    return isinstance(member, ABCMeta) and api.Tool in member.__mro__ and not inspect.isabstract(member)


def found_in(module: ModuleType, types: Sequence[str] | None) -> list[Definition]:
    """A module's tools: those that `types` names, or else its own public ones. Raises UserError."""
    package = module.__name__.partition(".")[0]

    def is_wanted(name: str, member: Any) -> bool:
        if not (name in types if types else not name.startswith("_")):
            return False
        if _is_tool_class(member):
            return bool(types) or member.__module__.partition(".")[0] == package
        return isinstance(member, api.Tool)

    found = {name: member for name, member in list(vars(module).items()) if is_wanted(name, member)}
    if absent := [name for name in types or () if name not in found]:
        raise UserError(f"Its module has no tool {absent[0]}, which types names.")
    if not found:
        raise UserError("Its module has no tools. Put @tool from crystalcode.api on a function.")
    # A class with an instance has been built by its author, perhaps with arguments.
    built = {id(type(member)) for member in found.values()}
    members = {id(member): member for member in found.values() if id(member) not in built}.values()
    tools = [member() if isinstance(member, type) else member for member in members]
    try:
        return [define(tool) for tool in tools]
    except ValueError as error:
        raise UserError(str(error)) from None


def levels(risk: object, authority: object) -> tuple[Risk, Authority]:
    """Reads a risk and an authority, in any letter case, with or without underscores. Raises ValueError."""

    def level(kind: Any, word: object) -> Any:
        for member in kind:
            if isinstance(word, str) and word.replace("_", "").upper() == member.name.replace("_", ""):
                return member
        raise ValueError(f"{str(word)[:40]!r} is no {kind.__name__.lower()}")

    return level(Risk, risk), level(Authority, authority)


def _context(context: ToolContext, owner: Owner) -> api.Context:
    agent, workspace = context.agent, context.fence.workspace
    data, project_data = discovery.data_folders(owner.kind, agent.settings.home, workspace, owner.directory)
    return api.Context(
        workspace,
        session_id=agent.root.thread.log.id,
        approval=agent.settings.approval,
        accepts_images=agent.model.selection.model.images,
        data_directory=data,
        project_data_directory=project_data,
    )


class Classifier:
    """Asks an extension for a call's risk. Any fault gives UNKNOWN, and one too slow is not asked again."""

    def __init__(
        self, owner: Owner, classify: Callable[[str, Json, api.Context], Any], may_pass: bool
    ) -> None:
        self._owner = owner
        self._classify = classify
        self._may_pass = may_pass
        self._retired = False

    def ask(self, context: ToolContext, name: str, arguments: Json) -> tuple[Risk, Authority] | None:
        if self._retired:
            return UNKNOWN
        agent, given, who = context.agent, _context(context, self._owner), self._owner.who

        def work() -> tuple[Risk, Authority] | None:
            found = self._classify(name, copy.deepcopy(arguments), given)
            if found is None and not self._may_pass:
                raise ValueError("it gave no classification")
            return None if found is None else levels(found.risk, found.authority)

        try:
            return self._owner.runner.run(who, work, CLASSIFY_SECONDS, context.cancel)
        except Cancelled:
            self._retired = True
            raise
        except Fault as fault:
            self._retired |= isinstance(fault, Late)  # Child agents ask side by side.
            lasting = (
                "its calls count as privileged until a reload" if self._retired else "this call is privileged"
            )
            agent.note(f"{who}: the classifier of {name} {fault}, so {lasting}.")
            return UNKNOWN
        finally:
            given.stop.set()


def own_classifier(owner: Owner, definition: Definition) -> list[Classifier]:
    def classify(name: str, arguments: Json, context: api.Context) -> Any:
        return definition.tool.classify(arguments, context)

    return [Classifier(owner, classify, may_pass=False)] if definition.classifies else []


def classified_tool(
    owner: Owner,
    definition: Definition,
    origin: str,
    reason: str,
    unclassified: Assessment,
    others: Callable[[], Iterable[Classifier]] = tuple,
) -> Tool:
    """A tool whose risk is what the first classifier to answer says: its own, then the `others`."""
    own, paths = own_classifier(owner, definition), definition.paths

    def assess(context: ToolContext, arguments: Json) -> Assessment:
        given = outside_tools.fenced(context, arguments, paths)
        answers = (each.ask(context, definition.spec.name, given) for each in (*own, *others()))
        said = next(filter(None, answers), None)
        floor = Assessment(*said, reason) if said else unclassified
        return outside_tools.with_paths(floor, context, arguments, paths, min(floor.risk, Risk.WRITE))

    call = partial(run, owner, definition, paths)
    return outside_tools.tool(definition.spec, assess, call, modes=definition.catalogs, origin=origin)


def _path_text(value: object) -> str:
    if not isinstance(value, os.PathLike):
        raise TypeError(f"its result holds a {type(value).__name__}, which has no JSON form")
    return os.fsdecode(value)


def as_result(value: object) -> api.Result:
    """Makes a Result of whatever a tool returned. Raises TypeError."""
    if value is None or isinstance(value, str | os.PathLike):
        return api.Result(os.fsdecode(value or ""))
    if not isinstance(value, api.Result):
        return api.Result(json.dumps(value, ensure_ascii=False, default=_path_text))
    images = tuple(value.images)
    if not (
        isinstance(value.text, str)
        and all(isinstance(i, Image) and isinstance(i.data, bytes) for i in images)
    ):
        raise TypeError("a Result holds text, and images of type Image")
    return api.Result(value.text, images, bool(value.ok))


def run(
    owner: Owner, definition: Definition, paths: Sequence[str], context: ToolContext, arguments: Json
) -> str:
    given, name = _context(context, owner), definition.spec.name
    arguments = outside_tools.fenced(context, arguments, paths)

    def work() -> api.Result:
        try:
            return as_result(definition.tool.run(arguments, given))
        except api.ToolError as error:
            return api.Result(str(error), ok=False)

    try:
        result = owner.runner.run(owner.who, work, owner.seconds, context.cancel)
    except Cancelled:
        raise ToolError(outside_tools.INTERRUPTED) from None
    except Fault as fault:
        context.agent.note(f"{owner.who}: {name} {fault}.")
        lingers = " It was told to stop, and may have had effects." if isinstance(fault, Late) else ""
        raise ToolError(f"{name} {fault}.{lingers}") from None
    finally:
        given.stop.set()
    if not result.ok:
        raise ToolError(result.text or f"{name} failed.")
    return outside_tools.with_images(context, result.text, result.images) or outside_tools.NO_OUTPUT
