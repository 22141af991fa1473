"""Reads the parameters of a request, and names the one that is wrong."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, TypeVar

from crystalcode.base.wording import one_line
from crystalcode.bridge.errors import BAD_PARAMS, RpcError
from crystalcode.conversation import Json

T = TypeVar("T")
_NOUNS = {str: "a string", list: "a list", dict: "an object", int: "a whole number"}


def required(params: Json, name: str, kind: type[T]) -> T:
    if type(value := params.get(name)) is not kind:
        raise RpcError(BAD_PARAMS, f"{name} must be {_NOUNS[kind]}.")
    return value


def optional(params: Json, name: str, kind: type[T]) -> T:
    """Reads a parameter that is empty if it is absent."""
    return kind() if params.get(name) is None else required(params, name, kind)


def each(params: Json, name: str, kind: type[T]) -> list[T]:
    return [required({(at := f"Each of {name}"): entry}, at, kind) for entry in optional(params, name, list)]


def quoted(value: object) -> str:
    return f"'{one_line(str(value)[:400], 80)}'"


def absolute(path: str) -> str:
    with suppress(ValueError):
        if os.path.isabs(path) and b"\0" not in os.fsencode(path):
            return path
    raise RpcError(BAD_PARAMS, f"{quoted(path)} is not an absolute path.")


def folder(path: str) -> str:
    if not os.path.isdir(absolute(path)):
        raise RpcError(BAD_PARAMS, f"{quoted(path)} is not a directory.")
    return path


def announces(capabilities: Any, *path: str) -> bool:
    """Whether the client has a capability, which is an object if it is there."""
    for name in path:
        capabilities = capabilities.get(name) if isinstance(capabilities, dict) else None
    return isinstance(capabilities, dict)


def _pairs(server: Json, name: str) -> dict[str, str]:
    return {required(pair, "name", str): required(pair, "value", str) for pair in each(server, name, dict)}


def server(given: Json) -> tuple[str, Json]:
    """One of `mcpServers`, as its name and an entry of mcp.json."""
    name, kind = required(given, "name", str), optional(given, "type", str) or "stdio"
    if kind != "stdio":
        return name, {"type": kind, "url": optional(given, "url", str), "headers": _pairs(given, "headers")}
    command = [required(given, "command", str), *each(given, "args", str)]
    return name, {"command": command, "env": _pairs(given, "env")}
