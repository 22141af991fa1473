"""The verbs as Crystal Code's own tools. The set that `crystal xtal enable` installs imports `TOOLS`.

The host fences only the arguments that a tool declares, and approves a tool as a whole. So each tool refuses
what its schema lacks, and `render` is two tools: one that only shows, and one that writes.
"""

from __future__ import annotations

import threading
from typing import Any

from crystalcode.api import Context, Image, Result, Tool
from crystalcode.xtal import _verbs, _wire
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._parameters import Json
from crystalcode.xtal._session import Outcome, Session, perform
from crystalcode.xtal._verbs import VERBS, Verb

MAX_CONVERSATIONS = 8
_sessions: dict[str, Session] = {}  # The one last used comes last.
_lock = threading.Lock()


def _session_of(context: Context) -> Session:
    with _lock:
        session = _sessions[context.session_id] = _sessions.pop(context.session_id, Session())
        if len(_sessions) > MAX_CONVERSATIONS:
            del _sessions[next(iter(_sessions))]
        return session


class _VerbTool(Tool):
    def __init__(self, verb: Verb, suffix: str = "", writes: bool = False) -> None:
        self.name = f"xtal_{verb.name}{suffix}"
        self.description = f"Crystal structures: {verb.summary}"
        self.schema = _verbs.schema(verb)
        self.path_arguments = [each.name for each in verb.parameters if each.kind == "path"]
        self.catalogs = ("work",) if writes else ("plan", "work")
        self.writes = writes
        self._verb = verb

    def run(self, arguments: dict[str, Any], context: Context) -> Result:
        try:
            _verbs.checked(self._verb, arguments)
            session = _session_of(context)
            outcome = perform(session, self._verb.name, arguments, abandoned=context.stop.is_set)
            images = _shown(session, arguments, outcome, context) if outcome.picture else []
        except XtalError as error:
            return Result(_wire.encoded(_wire.failure(error)), ok=False)
        return Result(_wire.encoded(outcome.answer), images)


def _shown(session: Session, arguments: Json, outcome: Outcome, context: Context) -> list[Image]:
    """The picture as a PNG, which is drawn anew if the call made an SVG."""
    answer, picture = outcome
    if not context.accepts_images:
        if not answer["path"]:
            answer.setdefault("warnings", []).append(
                "You take no images. xtal_render_file writes one to a file."
            )
        return []
    if answer["format"] != "png":
        again = {**arguments, "document": answer["document"], "format": "png", "path": None}
        picture = perform(session, "render", again).picture
    return [Image("image/png", picture)]


def _tools(verb: Verb) -> list[_VerbTool]:
    if verb.name != "render":
        has_path = any(each.kind == "path" for each in verb.parameters)
        return [_VerbTool(verb, writes=has_path and verb.name != "load")]
    showing = tuple(each for each in verb.parameters if each.kind != "path")
    writing = tuple(each._replace(required=each.kind == "path") for each in verb.parameters)
    return [
        _VerbTool(verb._replace(parameters=showing, summary=f"{verb.summary} You are shown the picture.")),
        _VerbTool(verb._replace(parameters=writing, summary=f"{verb.summary} Writes a file."), "_file", True),
    ]


TOOLS = {tool.name: tool for verb in VERBS.values() for tool in _tools(verb)}


def manifest() -> Json:
    """The set's tools.json. It names the tools that run unasked, so that a later release's new one asks."""
    unasked = {
        name: {"approval": "always", "readOnly": True} for name, tool in TOOLS.items() if not tool.writes
    }
    return {"runner": "python", "module": "xtal.py", "timeoutSeconds": "unlimited", "tools": unasked}
