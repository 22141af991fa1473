"""An `api.Tool`, of a set or of a plugin, as the engine calls it."""

from __future__ import annotations

import copy
import inspect
import json
import os
from collections.abc import Callable, Sequence
from typing import Any

from crystalcode import api
from crystalcode.conversation import Cancelled, Image, Json, ToolSpec
from crystalcode.engine.approvals.risk import Authority, Risk
from crystalcode.engine.errors import ToolError
from crystalcode.engine.extensions import discovery, external
from crystalcode.engine.extensions.guard import Fault, Late
from crystalcode.engine.library.manifests import Kind
from crystalcode.engine.tools.tool import Context
from crystalcode.record import Record

CLASSIFY_SECONDS = 2
UNKNOWN = (Risk.PRIVILEGED, Authority.PRIVILEGED_ESCALATION)


class Owner(Record):
    who: str  # As a sentence about it would start.
    kind: Kind
    directory: str
    seconds: float | None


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
    """Under guard, since an attribute may be a property. Raises ValueError with a whole sentence."""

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
        member("name", external.tool_name), member("description", text), member("schema", external.schema)
    )
    if inspect.iscoroutinefunction(getattr(tool, "run", None)):
        raise ValueError(f"The tool {spec.name} may not be async; call asyncio.run inside it.")
    paths = member("path_arguments", external.argument_names)
    return Definition(
        spec, member("catalogs", external.catalogs), paths, tool, overrides(tool, api.Tool, "classify")
    )


def levels(risk: object, authority: object) -> tuple[Risk, Authority]:
    """Letter case and underscores do not count. Raises ValueError."""

    def level(kind: Any, word: object) -> Any:
        for member in kind:
            if isinstance(word, str) and word.replace("_", "").upper() == member.name.replace("_", ""):
                return member
        raise ValueError(f"{str(word)[:40]!r} is no {kind.__name__.lower()}")

    return level(Risk, risk), level(Authority, authority)


def _context(context: Context, owner: Owner) -> api.Context:
    session, workspace = context.session, context.fence.workspace
    data, project_data = discovery.data_folders(owner.kind, session.settings.home, workspace, owner.directory)
    return api.Context(
        workspace,
        session_id=(session.parent or session).log.id,
        approval=session.settings.approval,
        accepts_images=session.selection.model.images,
        data_directory=data,
        project_data_directory=project_data,
    )


class Classifier:
    """Whatever goes wrong gives UNKNOWN. One that was abandoned is not asked again."""

    def __init__(
        self, owner: Owner, classify: Callable[[str, Json, api.Context], Any], may_pass: bool
    ) -> None:
        self._owner = owner
        self._classify = classify
        self._may_pass = may_pass
        self._retired = False

    def ask(self, context: Context, name: str, arguments: Json) -> tuple[Risk, Authority] | None:
        if self._retired:
            return UNKNOWN
        session, given, who = context.session, _context(context, self._owner), self._owner.who

        def work() -> tuple[Risk, Authority] | None:
            found = self._classify(name, copy.deepcopy(arguments), given)
            if found is None and not self._may_pass:
                raise ValueError("it gave no classification")
            return None if found is None else levels(found.risk, found.authority)

        try:
            return session.extensions.guard.run(who, work, CLASSIFY_SECONDS, context.cancel)
        except Cancelled:
            self._retired = True
            raise
        except Fault as fault:
            self._retired |= isinstance(fault, Late)  # Child agents ask side by side.
            lasting = (
                "its calls count as privileged until a reload" if self._retired else "this call is privileged"
            )
            session.note(f"{who}: the classifier of {name} {fault}, so {lasting}.")
            return UNKNOWN
        finally:
            given.stop.set()


def own_classifier(owner: Owner, definition: Definition) -> list[Classifier]:
    def classify(name: str, arguments: Json, context: api.Context) -> Any:
        return definition.tool.classify(arguments, context)

    return [Classifier(owner, classify, may_pass=False)] * definition.classifies


def _path_text(value: object) -> str:
    if not isinstance(value, os.PathLike):
        raise TypeError(f"its result holds a {type(value).__name__}, which has no JSON form")
    return os.fsdecode(value)


def as_result(value: object) -> api.Result:
    """Raises TypeError."""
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


def run(owner: Owner, definition: Definition, paths: Sequence[str], context: Context, arguments: Json) -> str:
    given, name = _context(context, owner), definition.spec.name
    arguments = external.fenced(context, arguments, paths)

    def work() -> api.Result:
        try:
            return as_result(definition.tool.run(arguments, given))
        except api.ToolError as error:
            return api.Result(str(error), ok=False)

    try:
        result = context.session.extensions.guard.run(owner.who, work, owner.seconds, context.cancel)
    except Cancelled:
        raise ToolError("Interrupted before it finished. It may have had effects.") from None
    except Fault as fault:
        context.session.note(f"{owner.who}: {name} {fault}.")
        lingers = " It was told to stop, and may have had effects." * isinstance(fault, Late)
        raise ToolError(f"{name} {fault}.{lingers}") from None
    finally:
        given.stop.set()
    if not result.ok:
        raise ToolError(result.text or f"{name} failed.")
    return external.with_images(context, result.text, result.images) or "(No output.)"
