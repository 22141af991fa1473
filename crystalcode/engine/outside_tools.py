"""What the tools of sets, plugins and servers have in common."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from crystalcode.base.errors import ToolError
from crystalcode.base.schema import misfits
from crystalcode.base.values import MAX_NAME_CHARACTERS
from crystalcode.conversation import Image, Json, ToolSpec, unmarked
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.store import media
from crystalcode.engine.tool import MAX_WHOLE_CHARACTERS, Tool, ToolContext
from crystalcode.providers import schemas, wire

MAX_IMAGES = 8
DEFAULT_SECONDS = 120
TOOL_NAME = rf"[A-Za-z][A-Za-z0-9_-]{{0,{MAX_NAME_CHARACTERS - 1}}}"
MODES = ("plan", "work")
INTERRUPTED = "Interrupted before it finished. It may have had effects."
NO_OUTPUT = "(No output.)"
_CUT_CHARACTERS = 50  # For the remark that a text was cut.


def tool_name(value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch(TOOL_NAME, value)):
        raise ValueError(f"a letter, then up to {MAX_NAME_CHARACTERS - 1} letters, digits, _ or -")
    return value


def schema(value: Any) -> Json:
    """Reads a tool's schema. Providers refuse a whole request over one that is not of an object."""
    try:
        copy = wire.arguments_value(json.dumps(dict(value), allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        copy = None
    is_mapping = isinstance(copy, dict) and hasattr(value, "keys")  # `dict` also takes a list of pairs.
    whole = {"type": "object", "properties": {}, **copy} if is_mapping else {}
    required = whole.get("required", [])
    names = isinstance(required, list) and all(isinstance(name, str) for name in required)
    if whole.get("type") != "object" or not isinstance(whole["properties"], dict) or not names:
        raise ValueError('a JSON schema of an object: {"type": "object", "properties": {...}}')
    return whole


def catalogs(value: Any) -> tuple[str, ...]:
    names = [str(name).lower() for name in value] if isinstance(value, list | tuple | set | frozenset) else []
    if not names or set(names) - set(MODES):
        raise ValueError('a list of "plan", "work" or both')
    return tuple(name for name in MODES if name in names)


def argument_names(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)):
        raise ValueError("a list of argument names")
    return tuple(value)


def parse(spec: ToolSpec, text: str) -> Json:
    """Reads a call's arguments, and checks only the top of the schema. The rest is the tool's to enforce."""
    try:
        given = wire.arguments_value(text) if text.strip() else {}
    except ValueError as error:
        raise ToolError(f"Nothing ran: the arguments are not valid JSON ({error}).") from None
    if not isinstance(given, dict):
        raise ToolError(f"Nothing ran: send {spec.name} one JSON object.")
    for name in spec.parameters.get("required", ()):
        if name not in given:
            takes = ", ".join(dict.fromkeys([*spec.parameters["properties"], name]))
            raise ToolError(f"Nothing ran: {name} is missing. {spec.name} takes: {takes}.")
    if not spec.parameters.keys().isdisjoint(schemas.ROOT_RULES) and (
        problem := misfit(spec.parameters, given)
    ):
        raise ToolError(f"Nothing ran: {problem}. Send arguments that fit.")
    return given


def misfit(parameters: Json, given: Json) -> str:
    """What the real schema objects to. The model may have been shown a looser one, or none."""
    try:
        return next(misfits(parameters, given, checks_patterns=False), "")
    except (AttributeError, TypeError, ValueError, ArithmeticError, RecursionError):
        return ""  # A schema that cannot be read is for its tool to enforce.


def summarize(arguments: Json) -> str:
    """Shows every argument, since that is what the operator approves."""
    return " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())


def tool(
    spec: ToolSpec,
    assess: Callable[[ToolContext, Json], Assessment],
    run: Callable[[ToolContext, Json], str],
    **traits: Any,
) -> Tool:
    """A tool whose schema is someone else's, and whose results may hold images."""
    return Tool(spec, summarize, assess, run, parse=parse, shows_images=True, **traits)


def _paths(arguments: Json, name: str) -> list[str]:
    value = arguments.get(name)
    paths = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(path, str) for path in paths):
        raise ToolError(f"Nothing ran: {name} must be a path, as a string.")
    return paths


def fenced(context: ToolContext, arguments: Json, names: Iterable[str]) -> Json:
    """The arguments, with each path made the absolute one that was judged."""
    made = dict(arguments)
    for name in names:
        if real := [context.fence.resolve(path) for path in _paths(arguments, name)]:
            made[name] = real if isinstance(arguments[name], list) else real[0]
    return made


def raised(floor: Assessment, risk: Risk, authority: Authority, reason: str) -> Assessment:
    if risk <= floor.risk and authority <= floor.authority:
        return floor
    reason = floor.reason if floor.barred else reason
    return floor._replace(
        risk=max(risk, floor.risk), authority=max(authority, floor.authority), reason=reason
    )


def with_paths(
    floor: Assessment, context: ToolContext, arguments: Json, names: Iterable[str], risk: Risk
) -> Assessment:
    """Raises an assessment by the paths in the arguments. `risk` is what the tool may do to them."""
    paths = [path for name in names for path in _paths(arguments, name)]
    if not paths:
        return floor
    found = context.fence.assess(paths, risk)
    made = raised(floor, found.risk, found.authority, found.reason)._replace(
        barred=found.barred, folder=found.folder, paths=found.paths
    )
    if found.secret:  # A grant for the tool as a whole does not reach it.
        return made._replace(secret=True, reason=found.reason, fingerprint=found.fingerprint)
    return made


def cut(text: str, characters: int) -> str:
    if len(text) <= characters:
        return text
    kept = characters - _CUT_CHARACTERS
    return f"{text[:kept]}\n[Cut: {len(text) - kept:,} more characters.]"


def with_images(context: ToolContext, text: str, images: Sequence[Image]) -> str:
    """A result's text, followed by the markers of its images. Raises ToolError."""
    agent = context.agent
    if not images:
        return unmarked(text)
    if not agent.model.selection.model.images:
        raise ToolError(f"The tool returned an image, and {agent.model.selection.name} takes none.")
    if len(images) > MAX_IMAGES:
        raise ToolError(f"The tool returned more than {MAX_IMAGES} images.")
    try:
        checked = [media.checked(image.data, agent.model.target) for image in images]
    except ValueError as error:
        raise ToolError(f"An image that the tool returned {error}.") from None
    markers = [agent.thread.attach(image) for image in checked]
    return "\n".join([cut(agent.masker.masked(unmarked(text)), MAX_WHOLE_CHARACTERS), *markers]).lstrip("\n")
