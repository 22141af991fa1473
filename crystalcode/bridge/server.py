"""The methods that an editor calls. Each of its threads is a session, and they work side by side."""

from __future__ import annotations

import gc
import os
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count
from typing import Protocol

import crystalcode
from crystalcode.base.streams import tell
from crystalcode.base.wording import one_line, printable
from crystalcode.bridge import params, prompt
from crystalcode.bridge.connection import Connection
from crystalcode.bridge.errors import BAD_PARAMS, BAD_REQUEST, NO_METHOD, NOT_FOUND, RpcError, failure
from crystalcode.bridge.session import EditorSession, Steps
from crystalcode.conversation import Cancel, Json
from crystalcode.engine import Launch
from crystalcode.engine.contract.saved_sessions import Summary

_PAGE = 50
_AWAKE = 4  # Each session has servers of its own, and not every editor closes the sessions that it has left.
_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "audio": False, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {
        name: {} for name in ("list", "resume", "close", "delete", "additionalDirectories")
    },
}


class DataDirectory(Protocol):
    """The data directory, which is there without a session. Each method may raise UserError."""

    def launch(self) -> tuple[Launch, Sequence[str]]:
        """What the flags and the settings now ask for, with the ids of the config options."""

    def sessions(self, workspace: str | None) -> Sequence[Summary]: ...
    def has(self, session_id: str) -> bool: ...
    def delete(self, session_id: str) -> None: ...


class _OpenRequest:
    """A request of the editor's that has not been answered yet."""

    def __init__(self, message: Json) -> None:
        self.id, self.method = message["id"], message["method"]
        self.cancel = Cancel()
        self.steps: Steps[Json] | None = None
        self.may_go_on: Callable[[], object] = lambda: True
        self.params: Json = {}
        self.session_id = ""


def _place(summary: Summary) -> tuple[float, str]:
    return summary.updated, summary.id


def _numbered(path: str, number: int) -> str:
    stem, extension = os.path.splitext(path)
    return path if number == 1 else f"{stem}-{number}{extension}"


def _listed(summary: Summary) -> Json:
    return {
        "sessionId": summary.id,
        "cwd": summary.workspace,
        "title": one_line(printable(summary.title)),
        "updatedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(summary.updated)),
    }


class _Server:
    def __init__(self, connection: Connection, store: DataDirectory) -> None:
        self.sessions: dict[str, EditorSession] = {}  # By id. The one that was used last comes last.
        self._connection = connection
        self._store = store
        self._capabilities: Json | None = None
        self._requests: list[_OpenRequest] = []
        self._numbers = count(1)  # Each session has a recording of its own.
        self._line: list[_OpenRequest] = []  # Those that have a session to themselves, one after another.
        self._methods: dict[str, Callable[[_OpenRequest], Json | Steps[Json]]] = {
            "initialize": self._initialize,
            "authenticate": self._authenticate,
            "session/new": self._open,
            "session/load": self._open,
            "session/resume": self._open,
            "session/list": self._list,
            "session/close": self._close,
            "session/delete": self._delete,
            "session/prompt": self._prompt,
            "session/set_mode": self._set_mode,
            "session/set_config_option": self._set_option,
        }

    def called(self, message: Json) -> None:
        given = message.get("params")
        if "id" in message:
            self._requests.append(request := _OpenRequest(message))
            request.steps = self._steps(request, message)
        elif isinstance(given, dict) and message["method"] == "session/cancel":
            self._cancel_prompts(given.get("sessionId"))
        elif isinstance(given, dict) and message["method"] == "$/cancel_request":
            for request in self._requests:
                if request.id == given.get("requestId"):
                    request.cancel.set()

    def _steps(self, request: _OpenRequest, message: Json) -> Steps[Json]:
        if not (method := self._methods.get(request.method)):
            raise RpcError(NO_METHOD, f"There is no method {params.quoted(request.method)}.")
        if self._capabilities is None and request.method != "initialize":
            raise RpcError(BAD_REQUEST, "Send initialize first.")
        request.params = params.optional(message, "params", dict)
        result = method(request)
        return result if isinstance(result, dict) else (yield from result)

    def advance(self) -> None:
        """Takes each request as far as it can go, the oldest first."""
        while request := next((each for each in self._requests if each.may_go_on()), None):
            assert request.steps
            try:
                request.may_go_on = next(request.steps)
            except StopIteration as end:
                self._answer(request, end.value)
            except Exception as error:
                self._answer(request, failure(error))

    def _answer(self, request: _OpenRequest, result: Json | RpcError) -> None:
        self._requests.remove(request)
        if request in self._line:
            self._line.remove(request)
        self._connection.answer(request.id, result)
        try:
            if isinstance(result, dict) and "modes" in result:  # Only now does the editor know the id.
                self.sessions[request.session_id].synchronize()
            self._rest_the_oldest()
        except Exception as error:
            tell(str(failure(error)))

    def _rest_the_oldest(self) -> None:
        wanted = {request.session_id for request in self._requests}
        for session in [each for each in self.sessions.values() if each.is_awake][:-_AWAKE]:
            if session.id not in wanted:
                session.rest()

    def _line_of(self, request: _OpenRequest) -> list[_OpenRequest]:
        return [each for each in self._line if each.session_id == request.session_id]

    def _in_line(self, request: _OpenRequest) -> Steps[None]:
        self._line.append(request)
        yield lambda: self._line_of(request)[0] is request or request.cancel.reason

    def _cancel_prompts(self, session_id: object) -> None:
        for request in self._line:
            if request.method == "session/prompt" and request.session_id == session_id:
                request.cancel.set()

    def _named(self, request: _OpenRequest) -> EditorSession:
        wanted = request.session_id = params.required(request.params, "sessionId", str)
        if not ((session := self.sessions.get(wanted)) and session.is_ready):
            raise RpcError(NOT_FOUND, f"The session {params.quoted(wanted)} is not open. Load or resume it.")
        self.sessions[wanted] = self.sessions.pop(wanted)
        return session

    def _end_session(self, request: _OpenRequest) -> Steps[None]:
        """Closes the request's session, if that is open. Its prompts are answered as cancelled first."""
        self._cancel_prompts(wanted := request.session_id)
        yield from self._in_line(request)
        yield lambda: request.cancel.reason or not (wanted in self.sessions and self.sessions[wanted].is_busy)
        request.cancel.check()
        if session := self.sessions.pop(wanted, None):
            session.close()

    # The methods.

    def _initialize(self, request: _OpenRequest) -> Json:
        params.required(request.params, "protocolVersion", int)
        self._capabilities = params.optional(request.params, "clientCapabilities", dict)
        return {
            "protocolVersion": 1,
            "agentCapabilities": _CAPABILITIES,
            "agentInfo": {
                "name": "crystal-code",
                "title": "Crystal Code",
                "version": crystalcode.__version__,
            },
            "authMethods": [],
        }

    def _authenticate(self, request: _OpenRequest) -> Json:
        raise RpcError(
            BAD_PARAMS, "There is no way to sign in here. Start `crystal` on a terminal to save a key."
        )

    def _open(self, request: _OpenRequest) -> Steps[Json]:
        given, is_new = request.params, request.method == "session/new"
        workspace = params.folder(params.required(given, "cwd", str))
        folders = [*map(params.folder, params.each(given, "additionalDirectories", str))]
        servers = [*map(params.server, params.each(given, "mcpServers", dict))]
        wanted = request.session_id = (
            os.urandom(16).hex() if is_new else params.required(given, "sessionId", str)
        )
        if not (is_new or wanted in self.sessions or self._store.has(wanted)):
            raise RpcError(NOT_FOUND, f"There is no saved session {params.quoted(wanted)}.")
        session = None
        try:
            launch, option_ids = self._store.launch()
            yield from self._end_session(request)
            launch = launch._replace(
                workspace=launch.workspace or workspace,
                new_id=wanted,
                resume=wanted if self._store.has(wanted) else None,  # Nothing is saved before a message.
                more_folders=folders,
                terms=launch.terms._replace(servers=servers),
                record=launch.record and _numbered(launch.record, next(self._numbers)),
            )
            session = EditorSession(self._connection, self._capabilities or {}, launch, option_ids)
            self.sessions[wanted] = session
            yield from session.open(request.method == "session/load", request.cancel)
            return {**({"sessionId": wanted} if is_new else {}), **session.offers()}
        except Exception as error:
            if session:
                self.sessions.pop(wanted).close()
            raise failure(error, "launch_refused") from None

    def _list(self, request: _OpenRequest) -> Json:
        """Lists a page of sessions. A cursor names the last of a page, so that new ones shift nothing."""
        workspace, cursor = (params.optional(request.params, name, str) for name in ("cwd", "cursor"))
        updated, _, last = cursor.partition(" ")
        try:
            end = (float(updated or "inf"), last)
        except ValueError:
            raise RpcError(BAD_PARAMS, f"{params.quoted(cursor)} is no cursor of this list.") from None
        found = self._store.sessions(params.absolute(workspace) if workspace else None)
        found = [each for each in found if _place(each) < end and os.path.isabs(each.workspace)]
        page = sorted(found, key=_place, reverse=True)[:_PAGE]
        more = {"nextCursor": f"{page[-1].updated!r} {page[-1].id}"} if len(found) > _PAGE else {}
        return {"sessions": [*map(_listed, page)], **more}

    def _close(self, request: _OpenRequest) -> Steps[Json]:
        self._named(request)
        yield from self._end_session(request)
        return {}

    def _delete(self, request: _OpenRequest) -> Steps[Json]:
        wanted = request.session_id = params.required(request.params, "sessionId", str)
        yield from self._end_session(request)
        if self._store.has(wanted):
            self._store.delete(wanted)
        return {}

    def _prompt(self, request: _OpenRequest) -> Steps[Json]:
        self._named(request)
        asked = prompt.read(request.params)
        yield from self._in_line(request)
        if request.cancel.reason and self._line_of(request)[0] is not request:
            return {"stopReason": "cancelled"}

        def is_relieved() -> bool:
            return any(each.method == "session/prompt" for each in self._line_of(request)[1:2])

        try:
            stop = yield from self._named(request).prompt(asked, request.cancel, is_relieved)
        finally:
            # The collector seldom runs by itself, and failed requests and closed sessions are large cycles.
            self._connection.post(gc.collect)
        return {"stopReason": stop}

    def _set_mode(self, request: _OpenRequest) -> Steps[Json]:
        mode = params.required(request.params, "modeId", str)
        yield from self._named(request).select("mode", mode, request.cancel)
        return {}

    def _set_option(self, request: _OpenRequest) -> Steps[Json]:
        session, name = self._named(request), params.required(request.params, "configId", str)
        yield from session.select(name, request.params.get("value"), request.cancel)
        return {"configOptions": session.offers()["configOptions"]}


def serve(store: DataDirectory, log: Callable[[str], object] | None) -> None:
    """Serves one editor until it has gone. `log` gets each message."""
    connection = Connection(log)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: connection.end())
    server = _Server(connection, store)
    try:
        connection.serve(server.called, server.advance)
    finally:
        with ExitStack() as closing:  # A fault in one must not leave the commands of the others running.
            for session in server.sessions.values():
                closing.callback(session.close)
