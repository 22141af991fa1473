"""The MCP server: JSON-RPC 2.0, a message a line, a tool for each verb."""

from __future__ import annotations

import base64
import traceback
from collections.abc import Callable
from typing import BinaryIO
from urllib.parse import quote

from crystalcode import __version__
from crystalcode.xtal import _verbs, _wire
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import ATOMS, GRID_POINTS, INPUT_BYTES
from crystalcode.xtal._parameters import Json
from crystalcode.xtal._session import Outcome, Session, perform

PROTOCOL = "2024-11-05"
_SKIPPED_BYTES = 1 << 20  # At a time, of a line that is too long.
NOT_JSON, BAD_REQUEST, NO_METHOD, BAD_PARAMETERS, INTERNAL = -32700, -32600, -32601, -32602, -32603
MAX_LINE_BYTES = 2 * INPUT_BYTES.refuse  # Escapes make a file's text longer.
_EDITING = ", ".join(verb.name for verb in _verbs.VERBS.values() if verb.mutation)
INSTRUCTIONS = f"""\
Crystal structures, in Å, degrees, eV and g/cm³. Start with load, then diagnostics, and settle any error \
that it reports before you calculate. Verbs act on the document last loaded, unless given another's name. \
These change it, in memory only: {_EDITING}. Every edit is logged: show the user changes before you save. \
Only save, and render with a path, write files. Nothing here builds a structure from scratch.
Each answer is one JSON object with a kind; quote its numbers with the settings that gave them, and pass on \
any warnings. A failure is {{code, message}} and has changed nothing.
Work is refused above {ATOMS.refuse:,} atoms or {GRID_POINTS.refuse:,} grid points, with a message \
that says what would fit. Calls run one at a time, to their end."""


class _Refusal(Exception):
    def __init__(self, code: int, message: str) -> None:
        self.error = {"code": code, "message": message}


def _initialize(session: Session, parameters: Json) -> Json:
    return {
        "protocolVersion": PROTOCOL,
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "crystal-xtal", "version": __version__},
        "instructions": INSTRUCTIONS,
    }


def _list(session: Session, parameters: Json) -> Json:
    tools = [
        {"name": verb.name, "description": verb.summary, "inputSchema": _verbs.schema(verb)}
        for verb in _verbs.VERBS.values()
    ]
    return {"tools": tools}


def _pictures(outcome: Outcome) -> list[Json]:
    answer, picture = outcome
    if picture and answer["format"] == "png":
        return [{"type": "image", "mimeType": "image/png", "data": base64.b64encode(picture).decode()}]
    if not picture or answer["path"]:
        return []
    # Clients hand an image block to the model, and no provider takes SVG as an image.
    uri = f"xtal://picture/{quote(answer['document'], safe='', errors='replace')}.svg"
    return [
        {"type": "resource", "resource": {"uri": uri, "mimeType": "image/svg+xml", "text": picture.decode()}}
    ]


def _call(session: Session, parameters: Json) -> Json:
    name, arguments = parameters.get("name"), parameters.get("arguments")
    if not (isinstance(name, str) and isinstance(arguments, dict | None)):
        raise _Refusal(BAD_PARAMETERS, "tools/call takes a tool's name, and its arguments as an object.")
    try:
        outcome = perform(session, name, arguments)
        text = {"type": "text", "text": _wire.encoded(outcome.answer)}
    except XtalError as error:
        return {"content": [{"type": "text", "text": _wire.encoded(_wire.failure(error))}], "isError": True}
    return {"content": [text, *_pictures(outcome)], "isError": False}


_METHODS: dict[str, Callable[[Session, Json], Json]] = {
    "initialize": _initialize,
    "ping": lambda session, parameters: {},
    "tools/list": _list,
    "tools/call": _call,
}


def _result(session: Session, message: Json) -> Json:
    method, parameters = message["method"], message.get("params")
    if method not in _METHODS:
        raise _Refusal(NO_METHOD, f"There is no method {method[:80]}.")
    if not isinstance(parameters, dict | None):
        raise _Refusal(BAD_PARAMETERS, "params must be an object.")
    try:
        return _METHODS[method](session, parameters or {})
    except _Refusal:
        raise
    except Exception as error:  # A fault of ours must not cost the client its open documents.
        traceback.print_exc()
        raise _Refusal(
            INTERNAL, f"Internal error: {type(error).__name__}: {error}. Please report it."
        ) from None


def _reply(number: object, **body: Json) -> Json:
    return {"jsonrpc": "2.0", "id": number, **body}


def respond(session: Session, line: bytes) -> Json | None:
    """The reply to one line, or None for a notification or a response."""
    number = None
    try:
        message = _wire.decoded(line)
        if not isinstance(message, dict):
            raise _Refusal(BAD_REQUEST, "Send one JSON object a line.")
        if "method" not in message and message.keys() & {"result", "error"}:
            return None
        number = message["id"] if type(message.get("id")) in (int, str) else None
        is_whole = message.get("jsonrpc") == "2.0" and isinstance(message.get("method"), str)
        if not is_whole or (number is None and "id" in message):
            raise _Refusal(
                BAD_REQUEST, 'A request has "jsonrpc": "2.0", a method, and a string or integer id.'
            )
        return None if number is None else _reply(number, result=_result(session, message))
    except XtalError as error:
        code = NOT_JSON if error.code == "json" else BAD_REQUEST
        return _reply(None, error={"code": code, "message": error.message})
    except _Refusal as refusal:
        return _reply(number, error=refusal.error)


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    session = Session()
    while line := requests.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = requests.readline(_SKIPPED_BYTES)
            message = f"A message may have {MAX_LINE_BYTES:,} bytes. Load a large file by its path."
            _wire.send(replies, _reply(None, error={"code": BAD_REQUEST, "message": message}))
        elif not line.isspace() and (reply := respond(session, line)):
            _wire.send(replies, reply)
