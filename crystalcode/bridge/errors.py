"""The errors with which a request is answered."""

from __future__ import annotations

from crystalcode.base.errors import Untrusted, UserError, explained
from crystalcode.conversation import Cancelled, Json

NOT_JSON, BAD_REQUEST, NO_METHOD, BAD_PARAMS, FAILED = -32700, -32600, -32601, -32602, -32603
NOT_FOUND, CANCELLED = -32002, -32800


class RpcError(Exception):
    def __init__(self, code: int, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.kind = kind

    @property
    def body(self) -> Json:
        data = {"data": {"crystal": {"kind": self.kind}}} if self.kind else {}
        return {"code": self.code, "message": str(self), **data}


def failure(error: Exception, kind: str = "command_refused") -> RpcError:
    """What an error of the engine comes to. `kind` names a refusal; any other fault is our own."""
    if isinstance(error, RpcError):
        return error
    if isinstance(error, Cancelled):
        return RpcError(CANCELLED, "The request was cancelled.")
    if isinstance(error, Untrusted):
        kind = "trust_refused"
    return RpcError(FAILED, explained(error), kind if isinstance(error, UserError) else "internal")
