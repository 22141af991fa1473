"""JSON-RPC as MCP uses it, and what a transport owes the rest of the client."""

from __future__ import annotations

from typing import Any, Protocol

from crystalcode.conversation import Json
from crystalcode.engine.mcp.address import McpError
from crystalcode.providers import wire
from crystalcode.providers.framing import MAX_LINE_BYTES

HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07")
STATELESS_REVISION = "2026-07-28"
META = "io.modelcontextprotocol/"
METHOD_NOT_FOUND, INVALID_PARAMS, UNSUPPORTED_REVISION = -32601, -32602, -32022

MAX_MESSAGE_BYTES = MAX_LINE_BYTES
TOO_LARGE = (
    f"The server sent a message of more than {MAX_MESSAGE_BYTES >> 20} MiB, which is refused. "
    "Ask it for less at a time."
)


class Refusal(McpError):
    """The server said no, with a JSON-RPC error code, an HTTP status or both."""

    def __init__(self, text: str, code: object = None, status: int = 0) -> None:
        super().__init__(text)
        self.code = code
        self.status = status


class Expired(McpError):
    """The server has forgotten the session and did not run the request, so it can be sent again."""


class Unsent(McpError):
    """The request never reached the server."""


class Channel(Protocol):
    """A transport. Only `close` may block."""

    def start(self) -> None: ...

    def send(self, message: Json) -> None: ...

    def release(self, number: int, answered: bool) -> None:
        """Nobody waits for that request any longer."""

    def evidence(self) -> str:
        """What to append to a failure's text."""

    def close(self) -> None: ...


def encode(message: Json) -> bytes:
    try:
        data = wire.dumps({"jsonrpc": "2.0", **message})
    except (TypeError, ValueError, RecursionError):
        raise Unsent("The request cannot be written as JSON. Send simpler arguments.") from None
    if len(data) > MAX_MESSAGE_BYTES:
        raise Unsent(f"The request is larger than {MAX_MESSAGE_BYTES >> 20} MiB. Send less at a time.")
    return data


def decode(data: bytes) -> list[Json]:
    """One message, those of a batch, or none if this is not JSON-RPC."""
    if not data.lstrip().startswith((b"{", b"[")):
        return []
    try:
        value = wire.loads(data)
    except ValueError:
        return []
    batch = value if isinstance(value, list) else [value]
    return [message for message in batch if isinstance(message, dict) and "jsonrpc" in message]


def member(value: Any, name: str) -> Json:
    """The object under `name`, or an empty one whatever else is there."""
    found = value.get(name) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}


def request_number(message: Json) -> int | None:
    """The id of a message of ours, if it is a request."""
    return message.get("id") if "method" in message else None


def answers(message: Json, number: int | None) -> bool:
    """Whether it answers that request. Some servers give a numeric id back as a string."""
    return number is not None and "method" not in message and message.get("id") in (number, str(number))
